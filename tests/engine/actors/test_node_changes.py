"""The steps `uncordon` and `remove`."""

import podplan
from conformance import builders as b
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
