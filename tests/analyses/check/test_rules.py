"""Each rule on the trouble that teams report, and on its cure."""

import json

import pytest

import podplan
from conformance import builders as b
from conformance.builders import HOSTNAME, ZONE

PER_REVISION = {"matchLabelKeys": ["pod-template-hash"]}
HONOR = {"nodeTaintsPolicy": "Honor"}
DISKS = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": b.claim_spec("disk")}]}
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
CLAIM = b.resource("v1", "PersistentVolumeClaim", "data", spec=b.claim_spec("disk"))
SHARE = b.resource("v1", "PersistentVolumeClaim", "data", spec=b.claim_spec("disk", "ReadWriteMany"))
TAINTED = b.node("node-3", "zone-c", taints=[b.taint("special")])
EVICTING = b.node("node-1", "zone-a", taints=[b.taint("special", effect="NoExecute")])
FOR_A_WHILE = {"key": "special", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60}


def web(replicas, *spread, **spec):
    return b.deployment("web", replicas, topologySpreadConstraints=list(spread), **spec)


def autoscaler(least, most):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most}
    return b.resource("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec)


def quota(**hard):
    return b.resource("v1", "ResourceQuota", "team", spec={"hard": hard})


def owned_by(obj, kind, name):
    owner = {"apiVersion": "example.com/v1", "kind": kind, "name": name, "uid": "1", "controller": True}
    return obj | {"metadata": obj["metadata"] | {"ownerReferences": [owner]}}


def finished_job_pod():
    return owned_by(b.pod("migrate", {"app": "web"}, nodeName="node-1"), "Job", "migrate") | {
        "status": {"phase": "Succeeded"}
    }


def result(rule, *objects, **options):
    (found,) = podplan.check(*objects, only=[rule], workloads=["web"], **options).results
    return found


APART = {"affinity": b.apart_from("web")}
MOUNTS = {"volumes": [b.claim_volume("data")]}
THREE, SIX = b.nodes(3), b.nodes(6)
CASES = {
    "unschedulable": {
        "too large": ([*THREE, web(1, requests={"cpu": "5"})], "always", "no room for its 5 cpu"),
        "fits exactly": ([*THREE, web(3, requests={"cpu": "4"})], "never", ""),
        "tainted domain": ([*THREE[:2], TAINTED, web(4, b.spread("web"))], "always", "still counts zone-c (tainted)"),
        "quota": ([*THREE, quota(pods=2), web(3)], "always", "ResourceQuota team has no room"),
        "quota demands requests": ([*THREE, quota(cpu="4"), web(1)], "always", "demands requests"),
        "gated": ([*THREE, web(1, schedulingGates=[{"name": "example.com/wait"}])], "always", "scheduling gate"),
        "named node is missing": ([*THREE, web(1, nodeName="node-9")], "always", "node-9, which does not exist"),
        "daemon behind a full node": (
            [*THREE, b.deployment("db", 1, requests={"cpu": "4"}), b.daemon_set("web", requests={"cpu": "1"})],
            "always",
            "1 of 3 pods never runs",
        ),
        "preempted later": (
            [
                *THREE,
                b.priority_class("high", 9),
                web(3, requests={"cpu": "3"}),
                b.deployment("db", 1, requests={"cpu": "3"}, priorityClassName="high"),
            ],
            "always",
            "1 of 3 pods never runs",
        ),
        "old pod holds up a stateful update": (
            [*THREE, b.stateful_set("web", 2, requests={"cpu": "5"}), b.stateful_set("web", 2)],
            "always",
            "no room for its 5 cpu",
        ),
        "update away from the disk": (
            [
                *THREE,
                *(b.stateful_set("web", 1, fields=DISKS, nodeSelector={ZONE: zone}) for zone in ("zone-a", "zone-b")),
            ],
            "always",
            "cannot be reached",
        ),
        "daemons that exclude each other": (
            [*SIX, b.daemon_set("web", affinity=b.apart_from("web", ZONE))],
            "always",
            "3 of 6",
        ),
        "a ReplicaSet keeps its old pods": (
            [*THREE, *(b.workload("ReplicaSet", "web", {"replicas": 2}, requests={"cpu": cpu}) for cpu in ("5", "1"))],
            "always",
            "no room for its 5 cpu",
        ),
        "evicted for ever": ([EVICTING, web(1, tolerations=[FOR_A_WHILE])], "always", "for ever"),
    },
    "rollout-deadlock": {
        "anti-affinity": ([*THREE, web(3, **APART)], "always", "25% of 3 replicas, rounds down to 0"),
        "anti-affinity at four": ([*b.nodes(4), web(4, **APART)], "never", ""),
        "anti-affinity, recreated": ([*THREE, web(3, strategy={"type": "Recreate"}, **APART)], "never", ""),
        "host port": ([*THREE, web(3, host_port=80)], "always", "host port 80"),
        "quota": ([*THREE, quota(pods=3), web(3)], "always", "never created"),
        "disk": ([*SIX, CLAIM, web(1, **MOUNTS)], "always", "ReadWriteOnce claim data is attached to"),
        "disk, recreated": ([*SIX, CLAIM, web(1, strategy={"type": "Recreate"}, **MOUNTS)], "never", ""),
        "share": ([*SIX, SHARE, web(1, **MOUNTS)], "never", ""),
        "daemon surge": ([*THREE, b.daemon_set("web", strategy=b.rolling(1, 0), host_port=80)], "always", "maxSurge"),
        "update that needs more": ([*THREE, web(3), web(3, requests={"cpu": "5"})], "always", "0 of 3 pods updated"),
        "update that cures it": ([*THREE, web(3, **APART), web(3, strategy=b.rolling(0, 1), host_port=1)], "never", ""),
    },
    "rollout-skew": {
        "old pods count": ([*SIX, web(6, b.spread("web"))], "possible", "where maxSkew is 1"),
        "per revision": ([*SIX, web(6, b.spread("web", **PER_REVISION))], "never", ""),
        "one at a time": ([*SIX, b.stateful_set("web", 5, topologySpreadConstraints=[b.spread("web")])], "never", ""),
    },
    "scale-up-blocked": {
        "one for each node": ([*THREE, web(2, **APART), autoscaler(2, 5)], "always", "stops at 3 replicas"),
        "room": ([*THREE, web(2), autoscaler(2, 50)], "never", ""),
    },
    "scale-down-skew": {
        "by half": ([*SIX, web(6, b.spread("web")), autoscaler(3, 6)], "possible", "Scaling down to 3 replicas"),
        "after scaling out": (
            [*SIX, web(3, b.spread("web")), autoscaler(3, 6)],
            "possible",
            "Scaling down to 3 replicas",
        ),
        "to one": ([*SIX, web(2, b.spread("web")), autoscaler(1, 2)], "never", ""),
    },
    "zone-outage": {
        "per revision": ([*SIX, web(6, b.spread("web", **PER_REVISION))], "never", ""),
        "only scores": ([*THREE, web(3)], "unguarded", "only scores"),
        "one zone allowed": ([*SIX, web(4, nodeSelector={ZONE: "zone-a"})], "always", "losing zone-a takes 4 of 4"),
    },
    "node-outage": {
        "anti-affinity": ([*SIX, web(2, **APART)], "never", ""),
        "only scores": ([*SIX, web(2)], "unguarded", ""),
        "old pods stay": (
            [
                *THREE,
                b.stateful_set("web", 2, fields=ON_DELETE, affinity=b.beside("web")),
                b.stateful_set("web", 2, fields=ON_DELETE, **APART),
            ],
            "always",
            "takes both replicas",
        ),
        "empty selector": (
            [*SIX, web(3, b.spread("web", labelSelector={}), affinity=b.beside("web"))],
            "always",
            "takes all 3",
        ),
        "drawn together": ([*SIX, web(2, affinity=b.beside("web"))], "always", "takes both replicas"),
    },
    "zone-recovery": {
        "dead zone counts": ([*THREE, web(6, b.spread("web"))], "always", "takes 2 of 6 replicas, and 2 replacements"),
        "honoured": ([*THREE, web(6, b.spread("web", **HONOR))], "never", ""),
        "no room": ([*THREE, web(3, requests={"cpu": "3"})], "always", "no room"),
        "zonal disk": ([*SIX, b.stateful_set("web", 1, fields=DISKS)], "always", "cannot be reached"),
        "stateful": ([*SIX, b.stateful_set("web", 2)], "never", "force-deletes"),
    },
    "drain-blocked": {
        "no budget": ([*THREE, web(3, **APART)], "never", ""),
        "allows none": ([*THREE, web(1), b.disruption_budget("web", minAvailable=1)], "always", "allows no eviction"),
        "allows one": ([*THREE, web(6), b.disruption_budget("web", maxUnavailable=1)], "never", ""),
        "replacement waits": (
            [*THREE, web(6, b.spread("web", HOSTNAME)), b.disruption_budget("web", maxUnavailable=1)],
            "always",
            "(cordoned)",
        ),
        "two budgets": (
            [*THREE, web(3), b.disruption_budget("web", minAvailable=1), b.disruption_budget("all", selector={})],
            "always",
            "more than one PodDisruptionBudget",
        ),
        "selects a finished job": (
            [*THREE, web(3), b.disruption_budget("web", maxUnavailable=1), finished_job_pod()],
            "always",
            "cannot be worked out",
        ),
        "comes back, but need not": (
            [*SIX, web(3, affinity=b.apart_from("web", ZONE), tolerations=[{"operator": "Exists"}])],
            "never",
            "",
        ),
        "comes back": ([*THREE, web(1, nodeName="node-1")], "always", "is never empty"),
    },
}


@pytest.mark.parametrize(("rule", "name"), [(rule, name) for rule, cases in CASES.items() for name in cases])
def test_verdict_and_cause(rule, name):
    objects, verdict, words = CASES[rule][name]
    found = result(rule, *objects)
    assert found.verdict == verdict
    assert words in found.message


def test_a_pool_tells_fitting_from_growing_from_never_fitting():
    def capacity(replicas):
        found = result("unschedulable", web(replicas, requests={"cpu": "3"}), cluster="nodes=3..5,cpu=4")
        return found.capacity, found.nodes_added

    assert [capacity(3), capacity(5), capacity(6)] == [("fits", 0), ("fits-after-growth", 2), ("never-fits", 0)]


def test_a_workload_that_never_deploys_is_one_finding():
    report = podplan.check(*THREE, web(4, **APART), autoscaler(4, 9))
    assert [(one.rule, one.verdict) for one in report.results] == [("unschedulable", "always")]


def test_asking_only_a_later_rule_of_it_is_no_silent_pass():
    report = podplan.check(*THREE, web(4, **APART), only=["rollout-deadlock"])
    assert [(one.object, "never deploys" in one.why) for one in report.not_checked] == [
        ("Deployment/default/web", True)
    ]


def test_new_pods_get_what_a_webhook_gave_the_running_ones():
    pod = b.pod("web-0", {"app": "web"}, nodeName="node-1", nodeSelector={ZONE: "zone-a"})
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web", "uid": "1", "controller": True}
    pod["metadata"] |= {"uid": "2", "ownerReferences": [owner]}
    found = result("zone-recovery", *THREE, b.stateful_set("web", 1), pod)
    assert (found.verdict, "nodeSelector" in found.message) == ("always", True)


def test_a_pod_that_comes_back_brings_no_node():
    found = result("drain-blocked", web(1, tolerations=[{"operator": "Exists"}]), cluster="zones=2,nodes=1..3")
    assert found.verdict == "always"


def test_that_other_workloads_keep_their_size_is_said():
    report = podplan.check(*THREE, web(2), autoscaler(2, 5), b.deployment("api"), only=["unschedulable"])
    assert any("the others keep their size" in one for one in report.assumptions)


def test_a_disk_that_must_move_is_found_with_no_cluster_given():
    found = result("rollout-deadlock", CLAIM, web(1, **MOUNTS))
    assert (found.level, found.verdict in ("always", "possible"), "second node" in found.message) == (
        "warning",
        True,
        True,
    )


@pytest.mark.parametrize("rules", [{}, APART, {"topologySpreadConstraints": [b.spread("web")]}])
def test_an_ordinary_stateful_set_is_decided_at_any_size(rules):
    objects = [b.stateful_set("web", 12, fields=DISKS, **rules), b.disruption_budget("web", maxUnavailable=1)]
    verdicts = {one.rule: one.verdict for one in podplan.check(*objects).results}
    assert (verdicts["unschedulable"], verdicts["rollout-deadlock"], verdicts["zone-recovery"]) == (
        "never",
        "never",
        "always",
    )
    assert verdicts["drain-blocked"] != "unknown"


def test_what_an_operator_has_made_is_checked():
    assert result("unschedulable", *THREE, owned_by(web(4, **APART), "Database", "main")).verdict == "always"


def test_an_operators_own_pods_are_checked_each_as_it_is():
    small, large = (
        b.pod("small", {"app": "db"}, nodeName="node-1"),
        b.pod("large", {"app": "db"}, requests={"cpu": "9"}),
    )
    for pods in ((small, large), (large, small)):
        (found,) = podplan.check(*THREE, *(owned_by(pod, "Database", "main") for pod in pods)).results
        assert (found.workload, found.verdict) == ("Database/default/main", "always")
        assert "1 of 2 pods never runs" in found.message


def test_a_pools_empty_zones_count_for_the_even_share():
    assert result("zone-outage", web(3), cluster="zones=3,nodes=1..6").verdict == "always"


def test_a_single_replica_is_no_outage():
    assert {one.rule for one in podplan.check(*THREE, web(1)).results}.isdisjoint({"zone-outage", "node-outage"})


def test_findings_with_one_cause_are_related():
    results = podplan.check(*THREE, web(2, affinity=b.beside("web"))).results
    assert {one.rule: one.related_to for one in results if one.verdict == "always"} == {
        "node-outage": None,
        "zone-outage": "node-outage",
    }


def test_what_a_larger_assumed_cluster_removes_is_a_warning():
    found = result("rollout-deadlock", web(3, **APART))
    assert (found.verdict, found.level, found.gone_from_nodes) == ("always", "warning", 4)


def test_the_order_of_deploying_is_an_assumption_only_of_simulate():
    objects = [*b.nodes(2, cpu="2"), web(1, requests={"cpu": "2"}), b.deployment("db", 2, requests={"cpu": "1"})]
    assert any("input order" in one for one in podplan.simulate(*objects).assumptions)
    assert result("unschedulable", *objects).verdict == "possible"
    assert result("unschedulable", *objects, together=True).verdict == "possible"


def test_no_time_is_no_verdict():
    assert {one.verdict for one in podplan.check(*THREE, web(3), budget=0).results} == {"unknown"}


def test_another_scheduler_is_said_and_not_judged():
    report = podplan.check(*THREE, web(1, schedulerName="volcano"))
    assert report.results == ()
    assert "volcano" in report.not_checked[0].why


def test_a_cron_job_is_tried_once_the_rest_is_deployed():
    job = b.job("web", requests={"cpu": "2"})
    cron = b.resource("batch/v1", "CronJob", "web", spec={"schedule": "@daily", "jobTemplate": {"spec": job["spec"]}})
    results = podplan.check(*THREE, cron, b.deployment("db", 3, requests={"cpu": "3"}), only=["unschedulable"]).results
    assert {one.workload: one.verdict for one in results} == {
        "CronJob/default/web": "always",
        "Deployment/default/db": "never",
    }


def test_many_workloads_give_the_same_results_on_one_core_as_on_several(run_podplan, tmp_path):
    workloads = [
        b.deployment(f"app-{n}", 2 + n % 3, topologySpreadConstraints=[b.spread(f"app-{n}")]) for n in range(6)
    ]
    file = tmp_path / "apps.json"
    file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": workloads}))
    flags = ("check", file, "--cluster", "nodes=102", "--only", "rollout-skew", "-o", "json")
    together = json.loads(run_podplan(*flags).stdout)["results"]
    alone = json.loads(run_podplan(*flags, "--workload", "app-5").stdout)["results"]
    assert [one | {"fixes": []} for one in alone] == [together[-1] | {"fixes": []}]
