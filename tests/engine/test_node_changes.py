"""The steps `uncordon` and `remove`."""

import pytest

import podplan
from conformance import builders as b

WEB = "Deployment/default/web"


@pytest.mark.parametrize("later", [[], ["upgrade"], ["upgrade surge"]])
def test_an_uncordoned_node_takes_pods_from_then_on(later):
    nodes = b.node("node-1") | {"spec": {"unschedulable": True}}, b.node("node-2")
    web = b.deployment("web", 2, affinity=b.apart_from("web"))
    outcomes = podplan.simulate(*nodes, web, steps=["uncordon node-1", *later], all_outcomes=True).outcomes
    assert {sum(one.placement[WEB].values()) for one in outcomes} == {2}


def test_a_removed_node_loses_its_pods_whatever_their_budget_allows():
    web = b.deployment("web", 2, affinity=b.apart_from("web"))
    objects = *b.nodes(2), web, b.disruption_budget("web", minAvailable=2)
    (outcome,) = podplan.simulate(*objects, steps=["remove node-1", "uncordon node-1"]).outcomes
    assert (outcome.stuck, outcome.placement[WEB]) == (True, {"node-2": 1})
