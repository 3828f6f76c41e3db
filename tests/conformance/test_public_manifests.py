"""Public manifests, and what Kubernetes 1.34.3 did with each on three nodes."""

import json

import pytest

import podplan
from tests.support.files import SHARED

FOLDER = SHARED / "real"
OBSERVED = json.loads((FOLDER / "observed.json").read_text()) if FOLDER.exists() else {}
CLUSTER = str(FOLDER / "clusters" / "three-nodes.yaml")
SAFE = ("never", "unguarded")

pytestmark = [pytest.mark.usefixtures("shared"), pytest.mark.parametrize("file", OBSERVED or [None])]


def test_as_many_pods_are_placed(file, tmp_path):
    """The real runs were made without the HorizontalPodAutoscalers."""
    documents = (FOLDER / file).read_text().split("\n---\n")
    applied = tmp_path / file
    applied.write_text("\n---\n".join(each for each in documents if "kind: HorizontalPodAutoscaler" not in each))
    (outcome,) = podplan.simulate(applied, cluster=CLUSTER).outcomes
    placed = {each["workload"]: sum(outcome.placement.get(each["workload"], {}).values()) for each in OBSERVED[file]}
    assert placed == {each["workload"]: each["placed"] for each in OBSERVED[file]}


def test_the_same_rollouts_stick(file):
    results = {(each.workload, each.rule): each for each in podplan.check(FOLDER / file, cluster=CLUSTER).results}
    assert [key for key, each in results.items() if each.verdict == "unknown"] == []
    for seen in OBSERVED[file]:
        assert (results[seen["workload"], "unschedulable"].verdict in SAFE) == (seen["placed"] == seen["wanted"]), seen
        if seen["restart"] == "completes":
            assert results[seen["workload"], "rollout-deadlock"].verdict in SAFE, seen
        elif seen["restart"] == "stuck":
            rollout = results[seen["workload"], "rollout-deadlock"]
            assert (rollout.verdict, rollout.scheduler_message) == ("always", seen["message"])
