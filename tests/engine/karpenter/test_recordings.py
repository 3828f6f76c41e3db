"""What the real Karpenter did is among podplan's outcomes, and no outcome or verdict contradicts it."""

import json
from collections import Counter

import pytest

import podplan
from tests.support.cli import invoke
from tests.support.files import SHARED, write_yaml

FILE = SHARED / "truth/karpenter.jsonl"
RECORDINGS = [json.loads(line) for line in FILE.read_text().splitlines()] if FILE.exists() else []


def ending(nodes, placement, pending, stuck):
    """Each node's pool, type, zone and pods. The names of new nodes are left out."""
    pods = {name: frozenset((one, at[name]) for one, at in placement.items() if name in at) for name in nodes}
    shape = Counter((node["pool"], node["type"], node["zone"], pods[name]) for name, node in nodes.items())
    return frozenset(shape.items()), frozenset((+Counter(pending)).items()), stuck


@pytest.mark.parametrize("case", RECORDINGS, ids=lambda case: case["name"])
def test_a_recording_is_foreseen(case, shared, tmp_path):
    action, workload = case["action"], case["workload"]
    steps = {
        "deploy": [],
        "restart": [f"restart {workload}"],
        "scale": [f"scale {workload} {action.get('replicas')}", "consolidate"],
    }[action["type"]]
    manifests = write_yaml(tmp_path / "app.yaml", case["manifests"])
    cluster = write_yaml(tmp_path / "cluster.yaml", case["cluster"])
    run = invoke("simulate", manifests, "--cluster", cluster, "--all", "-o", "json", *(f"--do={one}" for one in steps))
    simulation = json.loads(run.stdout)
    assert simulation["complete"]
    assert not simulation["notChecked"]
    foreseen = {
        ending(one["nodes"], one["placement"], {p["workload"]: p["count"] for p in one["pending"]}, one["stuck"])
        for one in simulation["outcomes"]
    }
    seen = {ending(one["nodes"], one["after"], one["pending"], one["stuck"]) for one in case["runs"]}
    assert seen <= foreseen
    assert {one[1:] for one in foreseen} == {one[1:] for one in seen}

    rule = "rollout-deadlock" if action["type"] == "restart" else "unschedulable"
    (result,) = podplan.check(manifests, cluster=cluster, only=[rule], workloads=[workload]).results
    is_stuck = case["runs"][0]["stuck"]
    assert result.verdict in (("always",) if is_stuck else ("never", "unguarded")), result.message
