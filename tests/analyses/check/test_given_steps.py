"""`check --do`: the verdicts are about the cluster that the steps leave."""

import json

import pytest

import podplan
from conformance import builders as b
from tests.support.cli import invoke
from tests.support.files import write_yaml
from tests.support.objects import WEB, autoscaler, dump, failing, judged, running

DB = "StatefulSet/default/db"
DISKS = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": b.claim_spec("disk")}]}


def test_nine_nodes_can_lose_a_zone_and_six_cannot():
    web, cluster = b.deployment("web", 5, host_port=80), "zones=3,nodes=9"
    assert judged("zone-recovery", web, cluster=cluster, steps=["resize node 8"]).verdict == "never"
    found = failing("zone-recovery", web, cluster=cluster, steps=["resize node 6"])
    assert found.replay[:3] == ("--all", "--do", "resize node 6")
    assert "after 'resize node 6'" in found.message


def test_a_disk_stays_in_a_zone_that_has_lost_its_nodes():
    db = b.stateful_set("db", 2, fields=DISKS)
    assert judged("unschedulable", db, workload=DB, cluster="zones=2,nodes=2").verdict == "never"
    failing("unschedulable", db, workload=DB, cluster="zones=3,nodes=3", steps=["resize node 2"])


def test_pods_stay_where_a_step_has_pushed_them():
    even = b.spread("web", nodeTaintsPolicy="Honor", matchLabelKeys=["pod-template-hash"])
    web = b.deployment("web", 3, topologySpreadConstraints=[even])
    assert judged("zone-outage", web, cluster="nodes=6", steps=["upgrade node"]).verdict == "never"
    failing("zone-outage", web, cluster="nodes=3", steps=["drain node-1", "uncordon node-1"])
    failing("zone-outage", web, cluster="nodes=3", steps=["resize node 2", "resize node 3"])


def test_a_step_that_hangs_fails_the_command_whatever_was_asked(tmp_path):
    objects = [b.deployment("api"), b.deployment("web", 3, host_port=80), b.disruption_budget("web", minAvailable=3)]
    steps = ["resize node 2", "resize node 9"]
    flags = ["--cluster", "nodes=3", "--only", "zone-outage", "--workload", "api", "-o", "json"]
    done = invoke("check", write_yaml(tmp_path / "app.yaml", objects), *flags, "--do", steps[0], "--do", steps[1])
    report = json.loads(done.stdout)
    assert done.exit_code == 1
    assert {one["rule"] for one in report["results"]} == {"step-blocked"}
    assert "a step hangs" in report["notChecked"][0]["why"]
    assert failing("step-blocked", *objects, cluster="nodes=3", steps=steps).replay == ("--all", "--do", steps[0])


def test_a_budget_that_holds_up_a_step_gets_a_fix():
    objects = [b.deployment("web", 3), b.disruption_budget("web", minAvailable=3)]
    (found,) = podplan.check(*objects, cluster="nodes=3", steps=["resize node 2"]).results
    assert "maxUnavailable" in found.fixes[0].summary


def test_a_running_workload_that_a_step_leaves_pending_is_reported(tmp_path):
    cluster = dump(tmp_path, *b.nodes(2), *running(b.deployment("web", 2, host_port=80), "node-1", "node-2"))
    results = podplan.check(
        b.deployment("api"), cluster=cluster, steps=["remove node-2"], only=["drain-blocked"]
    ).results
    assert [(one.workload, one.rule) for one in results if one.verdict != "never"] == [(WEB, "unschedulable")]


def test_where_a_step_may_hang_nothing_else_is_proved():
    objects = [b.deployment("web", 1), b.disruption_budget("web", minAvailable=1)]
    results = podplan.check(*objects, cluster="nodes=9", steps=["drain node-1"], only=["unschedulable"]).results
    by_rule = {one.rule: one for one in results}
    assert by_rule["step-blocked"].verdict == "possible"
    assert (by_rule["unschedulable"].verdict, by_rule["unschedulable"].premises) == (
        "unguarded",
        ("Each step finishes.",),
    )


def test_where_no_run_hangs_only_unschedulable_needs_a_proof_of_that():
    even = [b.spread("web", nodeTaintsPolicy="Honor", matchLabelKeys=["pod-template-hash"])]
    web = b.deployment("web", 3, topologySpreadConstraints=even)
    large = [b.deployment("api", 2, requests={"cpu": "3"}), b.disruption_budget("api", maxUnavailable=1)]
    objects = [web, *large, b.deployment("cache", 4, requests={"cpu": "1200m"})]
    only = ["replicas-reset"]
    report = podplan.check(*objects, autoscaler(2, 3), cluster="nodes=6,cpu=4", steps=["resize node 5"], only=only)
    verdicts = {(one.workload.rpartition("/")[2], one.rule): one.verdict for one in report.results}
    assert verdicts["api", "step-blocked"] == "unguarded"
    assert (verdicts["web", "replicas-reset"], verdicts["web", "unschedulable"]) == ("never", "unguarded")
    assert sum("nothing proves it of Deployment/default/api" in one for one in report.assumptions) == 1


def test_every_node_that_a_group_may_lose_is_tried():
    group = b.nodes(3, zones=1, labels={"cloud.google.com/gke-nodepool": "apps"})
    pinned = b.deployment("web", affinity=b.on_nodes(b.HOSTNAME, "node-1"))
    assert failing("unschedulable", *group, pinned, steps=["resize apps 2"]).verdict == "possible"


def test_a_surge_upgrade_is_proved_to_finish_unless_a_pod_needs_an_old_node():
    budget, inputs = b.disruption_budget("web", maxUnavailable=1), {"cluster": "nodes=12", "steps": ["upgrade surge"]}
    assert judged("step-blocked", b.deployment("web", 12, host_port=80), budget, **inputs).verdict == "never"
    pinned = b.deployment("web", 2, affinity=b.on_nodes(b.HOSTNAME, "node-1", "node-2"))
    assert judged("step-blocked", pinned, budget, **inputs).verdict == "possible"


def test_a_step_can_scale_or_apply(tmp_path):
    web = b.deployment("web", 2, host_port=80)
    assert judged("unschedulable", web, cluster="nodes=3", steps=["scale web 4", "scale web 3"]).verdict == "never"
    larger = write_yaml(tmp_path / "larger.yaml", b.deployment("web", 4, host_port=80))
    assert failing("unschedulable", web, cluster="nodes=3", steps=[f"apply {larger}"]).replay[2] == f"apply {larger}"


def test_a_step_that_does_not_wait_is_refused():
    with pytest.raises(podplan.InputError, match="only simulate takes &"):
        podplan.check(b.deployment("web"), steps=["restart web & scale web 2"])


def impacts(report):
    return {one.lost: one.services[0].impact for one in report.outages if one.kind == "zone"}


def test_outage_judges_the_nodes_that_are_left():
    web = b.deployment("web", 5, host_port=80, topologySpreadConstraints=[b.spread("web", nodeTaintsPolicy="Honor")])
    assert set(impacts(podplan.outage(web, cluster="nodes=9")).values()) == {"fine"}
    assert set(impacts(podplan.outage(web, cluster="nodes=9", steps=["resize node 6"])).values()) == {"degraded"}
    assert impacts(podplan.outage(b.deployment("web", 2), cluster="nodes=3", steps="resize node 1")) == {
        "zone-a": "down"
    }


def test_outage_proves_nothing_from_a_spread_that_a_step_can_undo():
    web = b.deployment("web", 2, topologySpreadConstraints=[b.spread("web", matchLabelKeys=["pod-template-hash"])])
    steps = ["node-down node-2", "remove node-2", "resize node 2"]
    assert podplan.outage(web, cluster="zones=2,nodes=2", steps=steps).casualties == (WEB,)


@pytest.mark.parametrize("output", ["text", "markdown", "html"])
def test_a_step_that_fails_fails_outage(tmp_path, output):
    objects = [b.deployment("web", 3, host_port=80), b.disruption_budget("web", minAvailable=3)]
    flags = [write_yaml(tmp_path / "app.yaml", objects), "--cluster", "nodes=3", "-o", output]
    for step, rule in (("drain node-1", "step-blocked"), ("remove node-1", "unschedulable")):
        done = invoke("outage", *flags, "--do", step)
        assert (done.exit_code, rule in done.stdout, "zone-b" in done.stdout) == (1, True, rule == "unschedulable")
