"""Jobs, CronJobs and Helm's hooks run, finish, and leave their pods behind."""

import pytest

import podplan
from conformance import builders as b
from tests.support.objects import WEB, cron_job, dump, failing, judged, pod_of, running, stored, with_metadata

LARGE = {"cpu": "3"}
AS_WEB = {"labels": {"app": "web"}}
MIGRATE = "Job/default/migrate"


def hook(events, name="migrate", *, weight=0, delete="before-hook-creation", **spec):
    annotations = {"helm.sh/hook": events, "helm.sh/hook-weight": str(weight), "helm.sh/hook-delete-policy": delete}
    return with_metadata(b.job(name, **spec), annotations=annotations)


def budgeted():
    """A budget in the form that needs every pod's owner to have a scale, which a Job has not."""
    return *b.nodes(3), b.deployment("web", 2), b.disruption_budget("web", maxUnavailable=1)


def test_a_job_finishes_and_makes_room():
    web = b.deployment("web", requests=LARGE)
    assert judged("unschedulable", *b.nodes(1), b.job("migrate", requests=LARGE), web).verdict == "never"
    assert judged("unschedulable", *b.nodes(1), b.deployment("other", requests=LARGE), web).verdict == "always"


@pytest.mark.parametrize("build", [b.job, cron_job])
def test_finished_pods_under_a_budget_block_a_drain(build):
    failing("drain-blocked", *budgeted(), build("migrate", **AS_WEB))
    assert judged("drain-blocked", *budgeted(), build("migrate")).verdict == "never"


def test_a_job_that_is_soon_deleted_only_delays_a_drain():
    job = b.job("migrate", **AS_WEB)
    job["spec"]["ttlSecondsAfterFinished"] = 30
    assert judged("drain-blocked", *budgeted(), job).verdict == "never"


@pytest.mark.parametrize(("delete", "blocks"), [("hook-succeeded", False), ("before-hook-creation", True)])
def test_a_hooks_delete_policy_says_whether_its_pod_stays(delete, blocks):
    result = judged("drain-blocked", *budgeted(), hook("pre-install", delete=delete, **AS_WEB))
    assert result.verdict in (("always", "possible") if blocks else ("never",))


@pytest.mark.parametrize(
    ("events", "verdict"),
    [("pre-install", "never"), ("post-install", "always"), ("pre-install,pre-upgrade", "always")],
)
def test_a_hook_runs_in_its_phase_wherever_it_is_written(events, verdict):
    objects = *b.nodes(1), b.deployment("web", requests=LARGE), hook(events, requests=LARGE)
    assert judged("unschedulable", *objects, workload=MIGRATE).verdict == verdict


@pytest.mark.parametrize(("weight", "runs"), [(-1, True), (1, False)])
def test_a_hook_waits_for_those_of_a_lower_weight(weight, runs):
    hooks = hook("post-install", "hopeless", requests={"cpu": "9"}), hook("post-install", weight=weight)
    (outcome,) = podplan.simulate(*b.nodes(1), *hooks).outcomes
    assert bool(outcome.placement.get(MIGRATE)) == runs


@pytest.mark.parametrize("events", ["test", "pre-delete", "post-delete", "pre-rollback"])
def test_other_hooks_are_no_part_of_an_install(events):
    report = podplan.check(*b.nodes(1), b.deployment("web"), hook(events, requests={"cpu": "9"}), only="unschedulable")
    assert [(one.workload, one.verdict) for one in report.results] == [(WEB, "never")]


@pytest.mark.parametrize(("nodes", "verdict"), [(1, "always"), (3, "never")])
def test_a_hook_before_an_upgrade_meets_the_running_pods(tmp_path, nodes, verdict):
    web = b.deployment("web", strategy=b.rolling(0, 1))
    cluster = dump(tmp_path, b.nodes(nodes), running(web, "node-1"))
    before = hook("pre-upgrade", affinity=b.apart_from("web"))
    assert judged("unschedulable", web, before, workload=MIGRATE, cluster=cluster).verdict == verdict


@pytest.mark.parametrize(("selector", "verdicts"), [({"disk": "none"}, ("always", "possible")), ({}, ("never",))])
def test_a_cron_jobs_next_run_is_judged_beside_a_job_of_an_older_template(tmp_path, selector, verdicts):
    cron = cron_job("report", nodeSelector=selector)
    job = stored(b.job("report-1"), cron)
    cluster = dump(tmp_path, b.nodes(2), stored(cron), job, pod_of(job, "report-1-a", "node-1"))
    assert judged("unschedulable", cluster=cluster, workload="CronJob/default/report").verdict in verdicts
