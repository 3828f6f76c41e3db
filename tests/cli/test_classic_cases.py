"""The standard lessons of pod placement, with the results that Kubernetes 1.34.3 gave."""

import json
from collections import Counter

import pytest

from tests.support.cli import invoke

# By file: the last workload's pods by zone, largest first; the Pending pods; and its verdicts.
CASES = {
    "affinity-deadlock": ([1, 1], 0, {"rollout-deadlock": "always"}),
    "affinity-deadlock-fixed": ([1, 1], 0, {"rollout-deadlock": "never"}),
    "zone-spread": ([2, 2, 2], 0, {"unschedulable": "never", "rollout-deadlock": "never"}),
    "excluded-node": ([2, 2], 0, {"unschedulable": "never"}),
    "excluded-node-counted": ([1, 1], 2, {"unschedulable": "always"}),
    "anti-affinity": ([1, 1, 1], 7, {"unschedulable": "always"}),
    "min-domains": ([1, 1], 2, {"unschedulable": "always"}),
    "tainted-zone": ([1, 1], 2, {"unschedulable": "always"}),
    "tainted-zone-honored": ([2, 2], 0, {"unschedulable": "never"}),
    "lopsided": ([5, 1], 0, {"zone-outage": "always"}),
    "zone-and-host": ([2, 2, 2], 0, {"rollout-deadlock": "never"}),
}


def answer(command, shared, case):
    return json.loads(invoke(command, shared / "cases" / f"{case}.yaml", "-o", "json").stdout)


@pytest.mark.parametrize("case", CASES)
def test_placement_and_verdicts(shared, case):
    placed, pending, verdicts = CASES[case]
    results = answer("check", shared, case)["results"]
    workload = results[-1]["workload"]
    assert {one["rule"]: one["verdict"] for one in results if one["workload"] == workload}.items() >= verdicts.items()

    simulation = answer("simulate", shared, case)
    (outcome,) = simulation["outcomes"]
    domains = {node["name"]: node["zone"] or node["name"] for node in simulation["nodes"]}
    by_domain = Counter()
    for node, count in outcome["placement"][workload].items():
        by_domain[domains[node]] += count
    assert sorted(by_domain.values(), reverse=True) == placed
    assert sum(one["count"] for one in outcome["pending"]) == pending


def test_only_the_pod_that_wants_prod_has_no_node(shared):
    results = answer("check", shared, "node-affinity")["results"]
    verdicts = {one["workload"]: one["verdict"] for one in results if one["rule"] == "unschedulable"}
    assert verdicts.pop("Pod/default/wants-prod") == "always"
    assert list(verdicts.values()) == ["never"] * 3
