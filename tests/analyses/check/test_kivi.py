"""Failure cases of Kivi, a research verifier of cluster management. Each has a twin that is safe."""

import podplan
from conformance import builders as b
from tests.support.objects import WEB, autoscaler, failing, judged, running

REQUESTS = {"cpu": "8", "memory": "8Gi"}


def nodes(count=3, zones=3):
    return b.nodes(count, zones, cpu="64", memory="64Gi")


def web(replicas, **spec):
    return b.deployment("web", replicas, requests=REQUESTS, **spec)


def test_c2_applying_a_manifest_without_its_replicas_goes_below_the_autoscalers_minimum():
    cluster = [*nodes(), autoscaler(3, 5)]
    assert judged("replicas-reset", *cluster, web(3), web(None)).verdict == "always"
    assert judged("replicas-reset", *cluster, web(3), web(1)).verdict == "always"


def test_c2_twin_a_manifest_that_never_had_replicas_leaves_them_alone():
    assert judged("replicas-reset", *nodes(), autoscaler(3, 5), web(None), web(None)).verdict == "never"


def c3(*keys):
    """zone-a has two nodes and three pods, and zone-b one node and two pods."""
    spread = web(5, topologySpreadConstraints=[b.spread("web", key) for key in keys])
    return [*nodes(zones=2), autoscaler(5, 6), *running(spread, "node-1", "node-1", "node-3", "node-2", "node-2")]


def test_c3_spread_over_hosts_and_uneven_zones_leaves_the_next_pod_no_node():
    result = failing("scale-up-blocked", *c3(b.HOSTNAME, b.ZONE))
    assert result.verdict == "always"
    assert result.message.startswith("Scaling up stops at 5 replicas")


def test_c3_twin_spread_over_hosts_alone_scales_up():
    assert judged("scale-up-blocked", *c3(b.HOSTNAME)).verdict == "never"


def fewest_running_in_maintenance(**spec):
    """Each node goes down and returns in turn, and takes down the pods that it has at that moment."""
    objects, steps, fewest = [*nodes(), *running(web(3, **spec), "node-1", "node-2", "node-3")], [], 3
    for node in ("node-1", "node-2", "node-3"):
        for outcome in podplan.simulate(*objects, steps=steps, all_outcomes=True).outcomes:
            fewest = min(fewest, sum(pods for host, pods in outcome.placement[WEB].items() if host != node))
        steps += [f"drain {node}", f"uncordon {node}"]
    return fewest


def test_c6_maintenance_of_one_node_at_a_time_takes_down_two_pods():
    assert fewest_running_in_maintenance(topologySpreadConstraints=[b.spread("web", b.HOSTNAME, hard=False)]) == 1


def test_c6_twin_under_a_hard_spread_each_pod_waits_for_its_node():
    assert fewest_running_in_maintenance(topologySpreadConstraints=[b.spread("web", b.HOSTNAME)]) == 2


def c7(*taints):
    first = b.node("node-0", "zone-a", cpu="128", memory="128Gi", taints=list(taints))
    return [first, *nodes(2), web(15, nodeName="node-0")]


def test_c7_pods_pinned_to_a_tainted_node_are_created_and_evicted_for_ever():
    objects = c7(b.taint("key1", "value1", "NoExecute"))
    assert judged("unschedulable", *objects).verdict == "always"
    (outcome,) = podplan.simulate(*objects).outcomes
    assert outcome.stuck


def test_c7_twin_without_the_taint_they_run():
    assert judged("unschedulable", *c7()).verdict == "never"
