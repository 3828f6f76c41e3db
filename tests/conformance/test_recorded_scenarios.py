"""Scenarios that ran on Kubernetes 1.34.3, several times each."""

import json

import pytest

import podplan
from tests.support.files import SHARED

FILE = SHARED / "truth" / "scenarios.jsonl"
SCENARIOS = [json.loads(line) for line in FILE.read_text().splitlines()] if FILE.exists() else []
RULES = {
    "deploy": "unschedulable",
    "restart": "rollout-deadlock",
    "drain": "drain-blocked",
    "zone-down": "zone-recovery",
}

pytestmark = [
    pytest.mark.usefixtures("shared"),
    pytest.mark.parametrize("scenario", SCENARIOS or [None], ids=lambda scenario: scenario and scenario["name"]),
]


def steps_of(scenario):
    match scenario["action"]:
        case {"type": "deploy"}:
            return []
        case {"type": "restart"}:
            return [f"restart {scenario['workload']}"]
        case {"type": "scale", "replicas": replicas}:
            return [f"scale {scenario['workload']} {replicas}"]
        case {"type": "drain", "node": node}:
            return [f"drain {node}"]
        case {"type": "zone-down", "zone": zone}:
            return [f"zone-down {zone}"]


def occupied(placement):
    return {workload: nodes for workload, nodes in placement.items() if nodes}


def all_outcomes(scenario, steps):
    found = podplan.simulate(*scenario["cluster"], *scenario["manifests"], steps=steps, all_outcomes=True)
    assert found.complete
    return found.outcomes


def test_every_real_outcome_is_listed(scenario):
    steps = steps_of(scenario)
    outcomes = all_outcomes(scenario, steps)
    for run in scenario["runs"]:
        ending = occupied(run["after"]), run["stuck"]
        alike = [each for each in outcomes if (occupied(each.placement), each.stuck) == ending]
        assert alike, run
        if "nodes are available" in (run["message"] or ""):
            assert run["message"] in {pending.message for each in alike for pending in each.pending}
    if steps:
        deployed = [occupied(each.placement) for each in all_outcomes(scenario, [])]
        assert all(occupied(run["before"]) in deployed for run in scenario["runs"])


def test_the_verdict_fits_the_real_runs(scenario):
    results = podplan.check(*scenario["cluster"], *scenario["manifests"]).results
    assert results
    assert [each.rule for each in results if each.verdict == "unknown"] == []
    action, stuck = scenario["action"]["type"], {run["stuck"] for run in scenario["runs"]}
    if action not in RULES:
        return
    (verdict,) = [
        each.verdict for each in results if (each.workload, each.rule) == (scenario["workload"], RULES[action])
    ]
    if True in stuck:
        assert verdict in ("always", "possible")
    # A drain's or a lost zone's rule asks about every node or zone, and the runs tried one.
    if action in ("deploy", "restart") and False in stuck:
        assert verdict in (("possible",) if True in stuck else ("never", "unguarded"))
