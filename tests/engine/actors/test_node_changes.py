"""The steps `uncordon`, `remove`, `resize` and `upgrade POOL`."""

import re

import pytest

import podplan
from conformance import builders as b
from tests.support.karpenter import machines, pool
from tests.support.objects import WEB


def outcome(*objects, steps):
    (found,) = podplan.simulate(*objects, steps=steps, all_outcomes=True).outcomes
    return found


def test_a_pending_pod_goes_to_a_node_that_is_uncordoned():
    objects = [b.node("node-1"), b.node("node-2", unschedulable=True), b.deployment("web", 2, host_port=80)]
    assert outcome(*objects, steps=[]).stuck
    assert outcome(*objects, steps=["uncordon node-2"]).placement[WEB] == {"node-1": 1, "node-2": 1}


def test_a_removed_node_takes_its_pods_along_and_is_no_spread_domain():
    web = b.deployment("web", 2, topologySpreadConstraints=[b.spread("web")])
    objects = [*b.nodes(2), web, b.daemon_set("agent"), b.disruption_budget("web", minAvailable=2)]
    assert outcome(*objects, steps=["node-down node-1"]).stuck
    removed = outcome(*objects, steps=["remove node-1", "uncordon node-1"])
    assert not removed.stuck
    assert removed.placement == {WEB: {"node-2": 2}, "DaemonSet/default/agent": {"node-2": 1}}


def pools(*pools):
    return [b.resource("podplan.io/v1", "NodePool", name, spec=spec) for name, spec in pools]


def test_a_shape_shrinks_to_its_first_nodes_and_grows_by_the_next():
    web, cluster = b.deployment("web", 4, host_port=80), "zones=3,nodes=6"
    shrunk = podplan.simulate(web, cluster=cluster, steps=["resize node 4"], all_outcomes=True).outcomes
    assert [(list(one.nodes), one.stuck) for one in shrunk] == [(["node-1", "node-2", "node-3", "node-4"], False)]
    (short,) = podplan.simulate(web, cluster=cluster, steps=["resize node 3"]).outcomes
    assert short.pending[0].count == 1
    (grown,) = podplan.simulate(web, cluster=cluster, steps=["resize node 3", "resize node 8"]).outcomes
    assert not grown.stuck
    assert [one.zone[-1] for one in grown.nodes.values()] == list("abcabcab")


def test_a_resize_respects_a_budget_and_a_removal_does_not():
    objects = [b.deployment("web", 3, host_port=80), b.disruption_budget("web", minAvailable=3)]
    (held,) = podplan.simulate(*objects, cluster="nodes=3", steps=["resize node 2"]).outcomes
    assert "Draining node-3 never finishes" in held.message
    (removed,) = podplan.simulate(*objects, cluster="nodes=3", steps=["remove node-3"]).outcomes
    assert (len(held.nodes), len(removed.nodes)) == (3, 2)


def test_a_node_group_loses_any_node_of_a_fullest_zone():
    group = b.nodes(3, zones=2, labels={"eks.amazonaws.com/nodegroup": "apps"})
    objects = [*group, b.node("other", "zone-a"), b.daemon_set("agent")]
    outcomes = podplan.simulate(*objects, steps=["resize apps 2"], all_outcomes=True).outcomes
    assert {frozenset(one.nodes) for one in outcomes} == {
        frozenset(("node-1", "node-2", "other")),
        frozenset(("node-2", "node-3", "other")),
    }
    grown = outcome(*objects, steps=["resize apps 4"])
    assert grown.nodes["apps-new-1"].zone == "zone-b"
    assert "apps-new-1" in grown.placement["DaemonSet/default/agent"]


def test_an_autoscaler_brings_back_a_node_but_not_in_a_lost_zone():
    early = podplan.simulate(b.deployment("web", 3, host_port=80), cluster="nodes=3..4", steps=["resize node 1"])
    assert len(early.outcomes[0].nodes) == 3
    late = podplan.simulate(
        b.deployment("web", 1, host_port=80),
        cluster="zones=2,nodes=2..3",
        steps=["resize node 1", "zone-down zone-b", "scale web 3"],
    )
    assert list(late.outcomes[0].nodes) == ["node-1", "node-3"]


def test_karpenters_pool_is_resized_and_upgraded():
    objects = [pool(), *machines("zone-a", "zone-b"), b.deployment("web", 1)]

    def nodes_after(*steps):
        (found,) = podplan.simulate(*objects, steps=steps).outcomes
        assert not found.stuck
        return found.nodes

    assert sorted(one.zone for one in nodes_after("resize main 4").values()) == ["zone-a"] * 2 + ["zone-b"] * 2
    assert len(nodes_after("resize main 4", "resize main 2")) == 2
    assert len(nodes_after("resize main 0")) == 1
    assert nodes_after("upgrade main").keys().isdisjoint(nodes_after())


def test_an_upgrade_of_one_pool_leaves_the_others():
    objects = [*pools(("apps", {"min": 1}), ("db", {"min": 1})), b.deployment("web", 2, host_port=80)]
    assert list(outcome(*objects, steps=["upgrade surge db"]).nodes) == ["apps-1", "db-1-new"]


@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        ("resize workers 3", "no pool 'workers'; there are apps and db"),
        ("upgrade surge workers", "no pool 'workers'; there are apps and db"),
        ("resize apps -1", "the number of nodes must be a whole number"),
        ("resize apps", "write it as: resize POOL N"),
        ("upgrade apps db", "write it as: upgrade [surge] [POOL]"),
    ],
)
def test_a_wrong_step_says_what_is_right(step, complaint):
    with pytest.raises(podplan.InputError, match=re.escape(complaint)):
        podplan.simulate(*pools(("apps", {}), ("db", {})), b.deployment("web"), steps=[step])
