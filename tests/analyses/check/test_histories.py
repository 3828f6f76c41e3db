"""A verdict covers a workload's whole life. Each failing result here is also replayed with `simulate`."""

import pytest

import podplan
from conformance import builders as b
from tests.support.files import write_yaml
from tests.support.objects import (
    CRASHING,
    SAFE,
    autoscaler,
    dump,
    failing,
    judged,
    pod_of,
    running,
    stored,
)

DB = "StatefulSet/default/db"
SURGE = b.rolling(1, 0)


def cpu(amount):
    return {"cpu": str(amount)}


def pod_quota(pods):
    return b.resource("v1", "ResourceQuota", "limits", "default", spec={"hard": {"pods": str(pods)}})


def test_small_pods_that_come_first_can_leave_no_node_for_a_large_one():
    workloads = b.stateful_set("db", requests=cpu(3)), b.deployment("web", 2, requests=cpu(2))
    result = failing("unschedulable", *b.nodes(2), *workloads, workload=DB)
    assert (result.verdict, "--together" in result.replay) == ("possible", True)
    assert "when the workloads are applied at once" in result.message
    assert judged("unschedulable", *b.nodes(3), *workloads, workload=DB).verdict == "never"


def test_a_rollout_that_finishes_can_leave_the_next_one_stuck():
    def web(**fields):
        rules = [b.spread("web", key, **fields) for key in (b.ZONE, b.HOSTNAME)]
        return b.deployment("web", 3, strategy=SURGE, topologySpreadConstraints=rules)

    nodes = b.nodes(3, zones=2, pods=2)
    assert not any(
        one.stuck for one in podplan.simulate(*nodes, web(), steps="restart web", all_outcomes=True).outcomes
    )
    assert "earlier rollout" in failing("rollout-deadlock", *nodes, web()).message
    assert judged("rollout-deadlock", *nodes, web(whenUnsatisfiable="ScheduleAnyway")).verdict == "never"


def test_an_update_that_finishes_can_leave_no_room_for_the_next_rollout(tmp_path):
    old = b.deployment("web", requests=cpu(1), strategy=SURGE)
    cluster = dump(tmp_path, b.nodes(1), running(old, "node-1"))
    large, modest = (b.deployment("web", requests=cpu(amount), strategy=SURGE) for amount in (3, 2))
    assert not podplan.simulate(large, cluster=cluster).outcomes[0].stuck
    assert "restart Deployment/default/web" in failing("rollout-deadlock", large, cluster=cluster).replay
    assert judged("rollout-deadlock", modest, cluster=cluster).verdict == "never"


def test_an_unchanged_manifest_leaves_bunched_pods_where_they_are(tmp_path):
    web = b.deployment("web", 2, topologySpreadConstraints=[b.spread("web", matchLabelKeys=["pod-template-hash"])])
    bunched = dump(tmp_path, b.nodes(2, zones=2), running(web, "node-1", "node-1"))
    assert "no rollout starts" in failing("node-outage", web, cluster=bunched).message
    apart = dump(tmp_path, b.nodes(2, zones=2), running(web, "node-1", "node-2"))
    assert judged("node-outage", web, cluster=apart).verdict == "never"


def test_a_rollout_hangs_at_the_autoscalers_maximum():
    objects = *b.nodes(3), b.deployment("web", 2, strategy=SURGE), autoscaler(2, 4)
    result = failing("rollout-deadlock", *objects, pod_quota(4))
    assert (result.verdict, result.level) == ("possible", "error")
    assert "at 4 replicas" in result.message
    assert judged("rollout-deadlock", *objects, pod_quota(5)).verdict in SAFE


def test_a_drain_hangs_at_the_autoscalers_minimum():
    objects = *b.nodes(3), b.deployment("web", 3), b.disruption_budget("web", minAvailable=2)
    result = failing("drain-blocked", *objects, autoscaler(2, 3))
    assert result.verdict == "possible"
    assert "at 2 replicas" in result.message
    assert judged("drain-blocked", *objects, autoscaler(3, 4)).verdict == "never"


def test_a_stateful_set_that_grows_during_a_rollout_can_lose_the_zone_of_a_disk():
    disks = b.resource(
        "storage.k8s.io/v1",
        "StorageClass",
        "zonal",
        provisioner="ebs.csi.aws.com",
        volumeBindingMode="WaitForFirstConsumer",
    )
    claims = [{"metadata": {"name": "data"}, "spec": b.claim_spec("zonal")}]
    fields = {"volumeClaimTemplates": claims, "podManagementPolicy": "Parallel"}
    db = b.stateful_set("db", 2, fields=fields, affinity=b.apart_from("db", b.ZONE))
    objects = *b.nodes(3), disks, db
    result = failing("rollout-deadlock", *objects, autoscaler(2, 3, "db", "StatefulSet"), workload=DB)
    assert result.verdict == "possible"
    assert "meanwhile" in result.message
    assert judged("rollout-deadlock", *objects, workload=DB).verdict in SAFE


def test_scaling_down_to_a_size_between_the_bounds_leaves_a_skew():
    objects = *b.nodes(4, zones=2), b.deployment("web", 1, topologySpreadConstraints=[b.spread("web")])
    assert "down to 2 replicas" in failing("scale-down-skew", *objects, autoscaler(1, 4)).message
    assert judged("scale-down-skew", *objects, autoscaler(1, 2)).verdict == "never"


@pytest.mark.parametrize(("crashing", "verdict"), [(1, "always"), (0, "never")])
def test_a_crashing_pod_uses_up_the_budget(tmp_path, crashing, verdict):
    web = running(b.deployment("web", 2), "node-1", "node-2", crashing=crashing)
    cluster = dump(tmp_path, b.nodes(3), web, b.disruption_budget("web", maxUnavailable=1))
    assert judged("drain-blocked", cluster=cluster).verdict == verdict


def test_a_stateful_set_waits_for_its_crashing_pod(tmp_path):
    db = b.stateful_set("db", 2)

    def cluster(*status):
        return dump(
            tmp_path, b.nodes(2), stored(db), pod_of(db, "db-0", "node-1", *status), pod_of(db, "db-1", "node-2")
        )

    assert "crashing" in failing("rollout-deadlock", cluster=cluster(CRASHING), workload=DB).message
    assert judged("rollout-deadlock", cluster=cluster(), workload=DB).verdict == "never"


@pytest.mark.parametrize(("seconds", "recovers"), [({}, False), ({"tolerationSeconds": 60}, True)])
def test_a_pod_that_tolerates_a_lost_node_for_ever_is_not_replaced(seconds, recovers):
    toleration = {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"} | seconds
    objects = *b.nodes(2, zones=2), b.deployment("web", 2, tolerations=[toleration])
    assert (judged("zone-recovery", *objects).verdict == "never") == recovers
    (outcome,) = podplan.simulate(*objects, steps=["zone-down zone-a"]).outcomes
    assert outcome.placement["Deployment/default/web"]["node-2"] == (2 if recovers else 1)


@pytest.mark.parametrize(("replicas", "verdict"), [(1, "always"), (3, "never"), (None, "never")])
def test_replicas_below_the_autoscalers_minimum_are_reset_by_each_apply(replicas, verdict):
    assert judged("replicas-reset", *b.nodes(3), b.deployment("web", replicas), autoscaler(3, 5)).verdict == verdict


def test_a_rollout_preempts_where_its_new_pod_has_no_room():
    web = b.deployment("web", requests=cpu(2), strategy=SURGE, priorityClassName="high")
    objects = b.priority_class("high", 100), web, b.deployment("batch", requests=cpu(2))
    assert "preempts Deployment/default/batch" in failing("rollout-preempts", *b.nodes(1), *objects).message
    assert judged("rollout-preempts", *b.nodes(1, cpu="8"), *objects).verdict == "never"


def test_a_pod_that_tolerates_the_cordon_comes_back_to_the_drained_node():
    careless = b.deployment("web", tolerations=[{"operator": "Exists"}])
    assert "again" in failing("drain-returns", *b.nodes(2), careless).message
    careful = b.deployment("web", tolerations=[{"key": "dedicated", "operator": "Exists"}])
    assert not podplan.check(*b.nodes(2), careful, only=["drain-returns"]).results


def test_a_pod_that_must_return_is_related_to_the_blocked_drain():
    web = b.deployment("web", 2, tolerations=[{"operator": "Exists"}], topologySpreadConstraints=[b.spread("web")])
    results = {one.rule: one for one in podplan.check(*b.nodes(2), web).results}
    assert (results["drain-returns"].verdict, results["drain-returns"].related_to) == ("always", "drain-blocked")


def test_a_pod_that_is_never_evicted_does_not_return():
    web = b.deployment("web", 1, tolerations=[{"operator": "Exists"}])
    assert judged("drain-returns", *b.nodes(2), web, b.disruption_budget("web", minAvailable=1)).verdict == "never"


@pytest.mark.parametrize(("nodes", "replicas"), [(2, 2), (12, 8)])
def test_unguarded_shows_the_bad_state_and_what_was_tried(nodes, replicas):
    result = judged("node-outage", *b.nodes(nodes), b.deployment("web", replicas))
    assert (result.verdict, result.trace, result.fixes) == ("unguarded", (), ())
    assert [group.count for group in result.end.pods] == [replicas]
    assert result.premises
    assert result.exhaustive or result.runs >= (100 if result.level == "error" else 30)


def test_a_workload_that_follows_an_update_may_come_up_after_it():
    small, large = (b.deployment("web", requests={"cpu": cpu}, strategy={"type": "Recreate"}) for cpu in ("1", "3"))
    late = b.deployment("api", requests={"cpu": "2"})
    outcomes = podplan.simulate(*b.nodes(1, cpu="4"), small, large, late, all_outcomes=True, together=True).outcomes
    assert {pending.workload for outcome in outcomes for pending in outcome.pending} == {
        "Deployment/default/web",
        "Deployment/default/api",
    }


def test_a_resource_that_the_scheduler_ignores_holds_no_pod_back(tmp_path):
    fit = {"name": "NodeResourcesFit", "args": {"ignoredResources": ["example.com/gpu"]}}
    config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    file = write_yaml(tmp_path / "scheduler.yaml", config | {"profiles": [{"pluginConfig": [fit]}]})
    web = b.deployment("web", 2)
    web["spec"]["template"]["spec"]["containers"][0]["resources"] = {"limits": {"example.com/gpu": "1"}}
    assert judged("unschedulable", *b.nodes(2), web, b.deployment("api"), scheduler_config=file).verdict == "never"


def test_missing_namespaces_take_one_sentence():
    report = podplan.check(*(b.deployment("web", namespace=name) for name in ("a", "b")), only="unschedulable")
    assert "Namespaces a and b are not in the input, and are assumed to exist." in report.assumptions


def test_a_run_that_holds_back_a_preemptor_comes_to_an_end():
    """The victim's replacement can take the nominated node again, but not for ever."""
    db = b.deployment("db", 2, priorityClassName="high", affinity=b.apart_from("web"))
    objects = [*b.nodes(2), b.priority_class("high", 100), b.stateful_set("web", 2), db]
    result = judged("unschedulable", *objects, workload="Deployment/default/db", budget=30)
    assert result.verdict == "never"
