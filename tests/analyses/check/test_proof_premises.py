"""Inputs on which a proof must hold back, and like ones on which it must not."""

import pytest

from conformance import builders as b
from tests.support.files import write_yaml
from tests.support.objects import dump, failing, judged

CPU = {"cpu": "1"}
DISKS = b.resource(
    "storage.k8s.io/v1", "StorageClass", "ssd", provisioner="x", volumeBindingMode="WaitForFirstConsumer"
)
IN_ZONE_A = {
    "nodeAffinity": {
        b.PREFERRED: [
            {
                "weight": 100,
                "preference": {"matchExpressions": [{"key": b.ZONE, "operator": "In", "values": ["zone-a"]}]},
            }
        ]
    }
}


def test_terminating_pods_can_fill_the_zone_that_a_spread_finds_emptiest(tmp_path):
    def web(**rules):
        return b.deployment("web", 3, strategy=b.rolling(0, 1), requests=CPU, priorityClassName="high", **rules)

    low = b.pod("low", requests=CPU, nodeName="node-1")
    cluster = dump(tmp_path, *b.nodes(3), b.priority_class("high", 100), low, web(nodeSelector={b.ZONE: "zone-a"}))
    result = judged("rollout-preempts", web(topologySpreadConstraints=[b.spread("web")]), cluster=cluster)
    assert result.verdict == "possible"


def without(folder, plugin):
    """A configuration in which the profile `loose` lacks the filter."""
    loose = {"schedulerName": "loose", "plugins": {"filter": {"disabled": [{"name": plugin}]}}}
    config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    return write_yaml(folder / "config.yaml", config | {"profiles": [{"schedulerName": "default-scheduler"}, loose]})


def test_a_spread_that_is_not_enforced_does_not_limit_a_rival(tmp_path):
    def spread_out(name, **spec):
        return b.deployment(name, 2, requests=CPU, topologySpreadConstraints=[b.spread(name)], **spec)

    objects = *b.nodes(2, cpu="2"), spread_out("other", schedulerName="loose", affinity=IN_ZONE_A), spread_out("web")
    failing("unschedulable", *objects, scheduler_config=without(tmp_path, "PodTopologySpread"))


@pytest.mark.parametrize(
    ("plugin", "rules"),
    [
        ("PodTopologySpread", {"topologySpreadConstraints": [b.spread("web", matchLabelKeys=["pod-template-hash"])]}),
        ("InterPodAffinity", {"affinity": IN_ZONE_A | b.apart_from("web")}),
    ],
)
def test_a_rule_that_is_not_enforced_keeps_no_pods_apart(tmp_path, plugin, rules):
    web = b.deployment("web", 2, schedulerName="loose", **{"affinity": IN_ZONE_A} | rules)
    result = judged("node-outage", *b.nodes(2), web, scheduler_config=without(tmp_path, plugin))
    assert result.verdict != "never"


def mounting(name, claim, replicas=1, **spec):
    return b.deployment(name, replicas, volumes=[b.claim_volume(claim)], **spec)


def with_own_claims(name, **spec):
    template = {"metadata": {"name": "data"}, "spec": b.claim_spec("ssd")}
    return b.stateful_set(name, 2, fields={"volumeClaimTemplates": [template]}, **spec)


def test_a_stateful_set_can_pick_the_zone_of_a_claim_that_another_pod_names():
    web = mounting("web", "data-db-1", nodeSelector={b.ZONE: "zone-b"})
    failing("unschedulable", *b.nodes(2), DISKS, with_own_claims("db"), web)


def test_another_pod_can_pick_the_zone_of_a_later_ordinals_claim():
    db = with_own_claims("db", nodeSelector={b.ZONE: "zone-a"})
    web = mounting("web", "data-db-1", nodeSelector={b.ZONE: "zone-b"})
    failing("unschedulable", *b.nodes(2), DISKS, db, web, workload="StatefulSet/default/db")


def test_a_neighbour_can_pick_the_zone_of_a_shared_claim():
    web = mounting("web", "data", nodeSelector={b.ZONE: "zone-b"})
    failing("unschedulable", *b.nodes(2), mounting("api", "data"), web)


@pytest.mark.parametrize("rule", ["unschedulable", "rollout-deadlock"])
@pytest.mark.parametrize("mode", [None, "ReadWriteMany"])
def test_a_claim_that_all_can_mount_costs_no_proof(rule, mode):
    claims = (
        [b.resource("v1", "PersistentVolumeClaim", "data", "default", spec=b.claim_spec("nfs", mode))] if mode else []
    )
    others = (mounting(f"api-{number}", "data", 2) for number in range(20))
    assert judged(rule, *b.nodes(6), *claims, *others, mounting("web", "data", 2)).verdict == "never"


def test_a_claim_for_one_pod_is_not_shared():
    claim = b.resource("v1", "PersistentVolumeClaim", "data", "default", spec=b.claim_spec("ssd", "ReadWriteOncePod"))
    failing("unschedulable", *b.nodes(2), DISKS, claim, mounting("api", "data"), mounting("web", "data"))


def sized(*cpus):
    return [b.node(f"n{number}", "abc"[number % 3], cpu=str(cpu)) for number, cpu in enumerate(cpus)]


@pytest.mark.parametrize(("policy", "verdict"), [("Honor", "unguarded"), ("Ignore", "never")])
def test_a_cordon_can_take_a_zone_from_a_neighbours_spread(policy, verdict):
    """With this many nodes that differ, the drains are proved in groups."""
    closed = (b.node(f"closed-{n}", "a", cpu=str(n), taints=[b.taint(f"t{n}")]) for n in range(1, 22))
    spread = [b.spread("other", nodeTaintsPolicy=policy)]
    other = b.deployment("other", 6, requests={"cpu": "2"}, topologySpreadConstraints=spread)
    web = b.deployment("web", 2, requests=CPU), b.disruption_budget("web", maxUnavailable=1)
    assert judged("drain-blocked", *sized(30, 6, 6), *closed, other, *web).verdict == verdict


def test_a_restart_can_skew_pods_into_the_room_of_another_under_their_budget():
    web = b.deployment("web", 3, requests={"cpu": "2"}, topologySpreadConstraints=[b.spread("web")])
    other = b.deployment("other", requests=CPU, affinity=b.on_nodes(b.HOSTNAME, "n0", "n1"))
    budget = b.disruption_budget("web", maxUnavailable=1, selector={})
    assert judged("drain-blocked", *sized(30, 4, 30, 30, 30, 30), web, other, budget).verdict != "never"
