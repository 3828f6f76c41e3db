"""Another workload's autoscaler withdraws `never` where a budget, a hard rule or a tight quota ties the two."""

import pytest

from conformance.builders import apart_from, deployment, disruption_budget, nodes, resource
from tests.support.objects import autoscaler, judged


def quota(pods):
    return resource("v1", "ResourceQuota", "pods", "default", spec={"hard": {"pods": pods}})


def budget_over_both():
    both = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web", "api"]}]}
    budget = disruption_budget("web", maxUnavailable=2)
    return budget | {"spec": budget["spec"] | {"selector": both}}


@pytest.mark.parametrize(
    ("rule", "objects", "shared"),
    [
        ("rollout-deadlock", [deployment("web", 2), quota(7)], "a ResourceQuota"),
        ("rollout-deadlock", [deployment("web", 2, affinity=apart_from("api"))], "a placement rule"),
        ("drain-blocked", [deployment("web", 2), budget_over_both()], "a PodDisruptionBudget"),
    ],
)
def test_a_tied_neighbours_size_is_a_premise(rule, objects, shared):
    fixed = [*nodes(5), deployment("api", 2), *objects]
    assert judged(rule, *fixed).verdict == "never"

    result = judged(rule, *fixed, autoscaler(2, 5, "api"))

    assert result.verdict == "unguarded"
    assert result.premises == (
        f"The autoscaler of Deployment/default/api, with which it shares {shared}, leaves its size alone.",
    )


@pytest.mark.parametrize("objects", [[], [quota(8)], [disruption_budget("web", maxUnavailable=1)]])
@pytest.mark.parametrize("rule", ["rollout-deadlock", "drain-blocked"])
def test_a_neighbour_that_is_not_tied_costs_no_proof(rule, objects):
    neighbour = [deployment("api", 2), autoscaler(2, 5, "api")]
    assert judged(rule, *nodes(5), *neighbour, deployment("web", 2), *objects).verdict == "never"
