"""A lack of room names what took it, and the advice fits the cause."""

import pytest

import podplan
from conformance import builders as b
from tests.support.objects import judged


def pool(least, most, cpu):
    spec = {"min": least, "max": most, "zones": ["zone-a"], "size": {"cpu": cpu, "memory": "8Gi"}}
    return b.resource("podplan.io/v1", "NodePool", "small", spec=spec)


def web(replicas=1, cpu="1", **spec):
    return b.deployment("web", replicas, requests={"cpu": cpu}, **spec)


def tenant(name, cpu, **spec):
    return b.deployment(name, requests={"cpu": cpu}, **spec)


def agent(cpu, name="agent", **spec):
    return b.daemon_set(name, requests={"cpu": cpu}, **spec)


LACKS = {
    "DaemonSets on a new node": (
        [pool(0, 3, "2"), agent("1"), agent("900m", "logs"), web()],
        "Of the 2 cpu on a new node of the pool small, the DaemonSets agent and logs take 1900m, which leaves 100m",
        "Use larger nodes",
    ),
    "the largest tenants": (
        [*b.nodes(1), *(tenant(f"t{size}", f"{size}m") for size in (100, 2000, 200, 1000, 600)), web()],
        "Deployment/default/t2000 takes 2 cpu, Deployment/default/t1000 takes 1 cpu, Deployment/default/t600 takes "
        "600m and 2 other workloads take 300m",
        "Add nodes",
    ),
    "its own pods": ([pool(1, 2, "2"), web(5, "2")], "its own pods take 4", "Raise the maximum of the pool small"),
    "a preemption": (
        [*b.nodes(1), b.priority_class("high", 9), web(), tenant("db", "4", priorityClassName="high")],
        "Deployment/default/db preempted 1 of its pods, with priority 9 against 0.",
        "Add nodes",
    ),
    "a priority below the cut-off": (
        [pool(1, 3, "1"), b.priority_class("idle", -11), web(2, priorityClassName="idle")],
        "Its priority, -11, is below the autoscaler's cut-off of -10",
        "a priority of -10 or more",
    ),
    "a pod larger than any node": ([*b.nodes(2), web(cpu="9")], "has 4 cpu in all", "More nodes of this size do not"),
}


@pytest.mark.parametrize(("objects", "cause", "advice"), LACKS.values(), ids=LACKS)
def test_a_lack_of_room_names_what_took_it(objects, cause, advice):
    result = judged("unschedulable", *objects)
    assert cause in result.message
    assert advice in result.advice
    assert result.lacks == ("cpu",)


def test_a_daemonset_is_told_why_nothing_makes_room_for_it():
    result = judged("unschedulable", pool(1, 3, "2"), web(2), agent("1"), workload="DaemonSet/default/agent")
    assert "Deployment/default/web takes 2" in result.message
    assert "an autoscaler adds no node for a DaemonSet's pod" in result.message
    assert {group.workload for group in result.end.pods} == {"Deployment/default/web", "DaemonSet/default/agent"}


def test_room_is_not_blamed_on_nodes_that_the_pod_may_not_use():
    result = judged("unschedulable", *b.nodes(1), tenant("db", "4"), web(nodeSelector={"disk": "ssd"}))
    assert ("db" in result.message, result.lacks) == (False, ())
    assert "labels" in result.advice


def test_a_rule_that_would_bar_the_full_nodes_anyway_is_named_too():
    result = judged("zone-recovery", *b.nodes(3), web(3, "4", topologySpreadConstraints=[b.spread("web")]))
    assert ("still counts zone-" in result.message, "no room" in result.message) == (True, True)
    assert result.advice.startswith("Set nodeTaintsPolicy")
    assert "full as well" in result.advice


def claim(name, size):
    return b.resource("v1", "PersistentVolumeClaim", name, "default", spec=b.claim_spec("disk", size=size))


DISKS = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": b.claim_spec("disk")}]}
QUOTAS = {
    "pods": (
        {"requests.cpu": "3"},
        [tenant("db", "2"), tenant("cache", "500m"), web()],
        "It needs 1 of requests.cpu, and of the quota's 3, Deployment/default/db takes 2 and Deployment/default/cache "
        "takes 500m.",
    ),
    "claims": (
        {"requests.storage": "4Gi"},
        [claim("logs", "3Gi"), b.stateful_set("web", 2, fields=DISKS)],
        "of the quota's 4Gi, the claim logs takes 3Gi and StatefulSet/default/web takes 1Gi.",
    ),
    "too small": ({"requests.cpu": "1"}, [web(cpu="2")], "It needs 2 of requests.cpu, and the quota allows 1 in all."),
}


@pytest.mark.parametrize(("hard", "objects", "cause"), QUOTAS.values(), ids=QUOTAS)
def test_a_full_quota_names_who_holds_it(hard, objects, cause):
    quota = b.resource("v1", "ResourceQuota", "team", "default", spec={"hard": hard})
    (result,) = podplan.check(*b.nodes(1), quota, *objects, only="unschedulable", workloads=["web"]).results
    assert cause in result.message


SPREAD = [b.spread("web")]
ADVICE = {
    "full zones": ("zone-recovery", [*b.nodes(3), web(3, "4")], "Add nodes, or request less cpu"),
    "a lost zone counts": ("zone-recovery", [*b.nodes(3), web(3, topologySpreadConstraints=SPREAD)], "Set nodeTaints"),
    "a zonal disk": ("zone-recovery", [*b.nodes(3), b.stateful_set("web", fields=DISKS)], "A disk in one zone"),
    "anti-affinity": ("zone-recovery", [*b.nodes(3), web(3, affinity=b.apart_from("web"))], "Have a node or zone"),
    "an old pod": ("rollout-deadlock", [*b.nodes(1), web(affinity=b.apart_from("web"))], "Let an old pod go"),
    "an old pod's port": ("rollout-deadlock", [*b.nodes(1), web(host_port=80)], "Let an old pod go"),
    "a host port": ("unschedulable", [*b.nodes(1), web(2, host_port=80)], "Drop the host port"),
    "a taint": ("unschedulable", [b.node("node-1", "zone-a", taints=[b.taint("gpu")]), web()], "Tolerate the taint"),
    "pod affinity": ("node-outage", [*b.nodes(2), web(2, affinity=b.beside("web"))], "Required pod affinity ties"),
    "one zone to use": ("zone-outage", [*b.nodes(3), web(2, nodeSelector={b.ZONE: "zone-a"})], "Let the pods use"),
    "two budgets": (
        "drain-blocked",
        [
            *b.nodes(2),
            web(2),
            *(b.disruption_budget("web", maxUnavailable=1) | {"metadata": {"name": n}} for n in "ab"),
        ],
        "Narrow the selectors",
    ),
}


@pytest.mark.parametrize(("rule", "objects", "advice"), ADVICE.values(), ids=ADVICE)
def test_the_advice_fits_the_cause(rule, objects, advice):
    (result,) = podplan.check(*objects, only=[rule]).results
    assert result.advice.startswith(advice)
    assert ("nodeTaintsPolicy" in result.advice) == advice.startswith("Set nodeTaints")
    assert result.inherent == advice.startswith("A disk")
