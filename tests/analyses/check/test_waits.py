"""Hooks, pods and neighbours that something waits for, and that may never be done."""

import pytest

import podplan
from conformance import builders as b
from tests.support.files import write_yaml
from tests.support.objects import autoscaler, cron_job, dump, failing, judged, pod_of, running, stored, with_metadata

HOOK = "Job/default/migrate"
FIRST = {"helm.sh/hook": "pre-install,pre-upgrade"}
ACCOUNT = b.resource("v1", "ServiceAccount", "app", "default")
BUDGET = b.disruption_budget("web", maxUnavailable=1)


def hook(annotations=FIRST, **spec):
    return with_metadata(b.job("migrate", **spec), annotations=annotations)


def rests_on(result, word):
    return result.verdict == "unguarded" and word in " ".join(result.premises)


@pytest.mark.parametrize("annotations", [FIRST, {"argocd.argoproj.io/hook": "PreSync"}])
def test_a_hook_cannot_wait_for_the_workloads_that_wait_for_it(annotations):
    objects = *b.nodes(2), hook(annotations, affinity=b.beside("web")), b.deployment("web")
    assert failing("unschedulable", *objects, workload=HOOK).verdict == "always"
    (outcome,) = podplan.simulate(*objects, all_outcomes=True).outcomes
    assert not outcome.placement.get("Deployment/default/web")


def of_release(name, obj):
    return with_metadata(obj, labels={"app.kubernetes.io/instance": name})


@pytest.mark.parametrize("in_one_file", [True, False])
def test_a_hook_can_wait_for_the_pods_of_another_release(tmp_path, in_one_file):
    own, db = [hook(affinity=b.beside("db")), b.deployment("web")], b.deployment("db")
    if in_one_file:
        inputs = [*(of_release("shop", one) for one in own), of_release("db", db)]
    else:
        inputs = [write_yaml(tmp_path / "shop.yaml", *own), write_yaml(tmp_path / "db.yaml", db)]
    assert judged("unschedulable", *b.nodes(2), *inputs, workload=HOOK).verdict in ("never", "unguarded")
    for outcome in podplan.simulate(*b.nodes(2), *inputs, all_outcomes=True).outcomes:
        assert outcome.placement["Deployment/default/web"]


def test_a_hook_that_hangs_stops_only_its_own_release():
    own = (of_release("shop", one) for one in (hook(requests={"cpu": "99"}), b.deployment("web")))
    (outcome,) = podplan.simulate(*b.nodes(1), *own, of_release("db", b.deployment("db"))).outcomes
    assert [name for name, nodes in outcome.placement.items() if nodes] == ["Deployment/default/db"]


def test_a_hook_can_use_the_account_of_another_release():
    objects = of_release("base", ACCOUNT), of_release("shop", hook(serviceAccountName="app"))
    assert judged("unschedulable", *b.nodes(1), *objects, workload=HOOK).verdict == "never"


def test_a_hook_does_not_get_the_room_that_its_upgrade_would_free(tmp_path):
    cluster = dump(tmp_path, *b.nodes(1), *running(b.deployment("web", requests={"cpu": "3"}), "node-1"))
    objects = hook(requests={"cpu": "2"}), b.deployment("web", requests={"cpu": "1"})
    assert failing("unschedulable", *objects, workload=HOOK, cluster=cluster).verdict == "always"


@pytest.mark.parametrize(
    ("annotations", "verdict"),
    [
        ({}, "always"),
        (FIRST | {"helm.sh/hook-weight": "1"}, "always"),
        (FIRST | {"helm.sh/hook-weight": "-1"}, "never"),
    ],
)
def test_an_install_makes_a_hooks_account_too_late(annotations, verdict):
    objects = *b.nodes(1), with_metadata(ACCOUNT, annotations=annotations), hook(serviceAccountName="app")
    assert judged("unschedulable", *objects, workload=HOOK).verdict == verdict


def test_a_hook_can_use_an_account_that_the_cluster_has(tmp_path):
    cluster = dump(tmp_path, *b.nodes(1), stored(ACCOUNT))
    result = judged("unschedulable", ACCOUNT, hook(serviceAccountName="app"), workload=HOOK, cluster=cluster)
    assert result.verdict == "never"


def test_an_object_that_comes_at_the_wrong_time_is_a_premise():
    high, nodes = b.priority_class("high", 10), b.nodes(1)
    result = judged("unschedulable", *nodes, high, hook(priorityClassName="high"), workload=HOOK)
    assert rests_on(result, "only after the hook")
    for_tests = with_metadata(high, annotations={"helm.sh/hook": "test"})
    result = judged("unschedulable", *nodes, for_tests, b.deployment("web", priorityClassName="high"))
    assert rests_on(result, "does not outlast")


@pytest.mark.parametrize(("cpu", "verdict"), [("9", "possible"), ("1", "never")])
def test_a_jobs_pending_pod_freezes_a_budget(cpu, verdict):
    job = cron_job("tidy", {"successfulJobsHistoryLimit": 0}, labels={"app": "web"}, requests={"cpu": cpu})
    assert judged("drain-blocked", *b.nodes(2), b.deployment("web", 2), BUDGET, job).verdict == verdict


@pytest.mark.parametrize(("phase", "verdict"), [("Running", "unguarded"), ("Pending", "never")])
def test_a_pod_that_has_started_may_stay_unready(tmp_path, phase, verdict):
    *objects, last = running(b.deployment("web", 2), "node-1", "node-2")
    unready = last | {"status": {"phase": phase, "conditions": [{"type": "Ready", "status": "False"}]}}
    cluster = dump(tmp_path, *b.nodes(2), *objects, unready, BUDGET)
    assert judged("drain-blocked", cluster=cluster).verdict == verdict


def test_a_finalizer_may_hold_a_stateful_sets_pod(tmp_path):
    db = b.stateful_set("db")
    held = with_metadata(pod_of(db, "db-0", "node-1"), deletionTimestamp="2024-01-01T00:00:00Z", finalizers=["a.io/b"])
    cluster = dump(tmp_path, *b.nodes(2), stored(db), held)
    assert rests_on(judged("unschedulable", workload="StatefulSet/default/db", cluster=cluster), "finalizer a.io/b")


def test_another_controller_may_hold_a_job():
    job = b.job("migrate")
    queued = with_metadata(job, labels={"kueue.x-k8s.io/queue-name": "batch"})
    assert rests_on(judged("unschedulable", *b.nodes(1), queued, workload=HOOK), "queue batch")
    managed = job | {"spec": job["spec"] | {"managedBy": "a.io/b"}}
    assert rests_on(judged("unschedulable", *b.nodes(1), managed, workload=HOOK), "a.io/b")


@pytest.mark.parametrize(("pods", "verdict"), [("2", "unguarded"), ("9", "never")])
def test_another_schedulers_pods_count_towards_a_quota(pods, verdict):
    limit = b.resource("v1", "ResourceQuota", "all", "default", spec={"hard": {"pods": pods}})
    other = b.deployment("other", 2, schedulerName="volcano")
    assert judged("unschedulable", *b.nodes(2), limit, other, b.deployment("web")).verdict == verdict


def test_replicas_above_the_autoscalers_maximum_are_scaled_down_after_each_apply():
    web = b.deployment("web", 6, topologySpreadConstraints=[b.spread("web", matchLabelKeys=["pod-template-hash"])])
    objects = *b.nodes(3), web, autoscaler(3, 3)
    failing("scale-down-skew", *objects)
    assert rests_on(judged("zone-outage", *objects), "above the autoscaler's maximum")


@pytest.mark.parametrize(
    ("condition", "status", "verdict"),
    [
        ("Ready", "False", "always"),
        ("Ready", "Unknown", "always"),
        ("DiskPressure", "True", "always"),
        ("Ready", "True", "never"),
    ],
)
def test_a_nodes_conditions_taint_it(condition, status, verdict):
    (node,) = b.nodes(1)
    node["status"]["conditions"] = [{"type": condition, "status": status}]
    assert judged("unschedulable", node, b.deployment("web")).verdict == verdict


def test_pods_that_are_not_placed_are_said_to_take_no_room():
    custom = b.resource("example.com/v1", "Cache", "hot", "default", spec={"replicas": 3})
    others = b.deployment("other", schedulerName="volcano"), custom
    report = podplan.check(*b.nodes(1), b.deployment("web"), *others, only=["unschedulable"])
    (said,) = (one for one in report.assumptions if "leave the others their room" in one)
    assert "Deployment/default/other and Cache/default/hot" in said
