"""Argo Rollouts in each command, with a template of their own or from a `workloadRef`."""

import json

import pytest

import podplan
from conformance import builders as b
from tests.analyses.fix.helpers import fixed
from tests.support.cli import invoke
from tests.support.files import to_yaml, write_yaml
from tests.support.objects import dump, judged, running_rollout, stored

WEB = "Rollout/default/web"
DEADLOCK = "rollout-deadlock"
HASH = "rollouts-pod-template-hash"


def borrowing(replicas, strategy, **reference):
    named = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "base", **reference}
    spec = {"replicas": replicas, "strategy": strategy, "workloadRef": named}
    return b.resource("argoproj.io/v1alpha1", "Rollout", "web", "default", spec=spec)


def base(replicas=0, cpu="1", **spec):
    return b.deployment("base", replicas, requests={"cpu": cpu}, **spec)


def test_a_finding_points_at_the_lines_of_the_referenced_template(tmp_path):
    template = write_yaml(tmp_path / "base.yaml", base(cpu="3"))
    result = judged(DEADLOCK, b.node("node-1"), borrowing(1, b.blue_green()), template, workload=WEB)
    assert result.verdict == "always"
    assert result.evidence[0].location.file.endswith("base.yaml")
    assert "cpu" in "".join(result.evidence[0].lines)


def test_a_change_to_the_referenced_template_updates_the_running_rollout(tmp_path):
    _, *pods = running_rollout(
        b.rollout("web", 1, {}, requests={"cpu": "1"}, labels={"app": "base"}), {"a": ["node-1"]}
    )
    cluster = dump(tmp_path, b.node("node-1"), stored(base()), stored(borrowing(1, b.blue_green())), pods)
    assert judged(DEADLOCK, cluster=cluster, workload=WEB).verdict == "never"
    assert judged(DEADLOCK, base(cpu="3500m"), cluster=cluster, workload=WEB).verdict == "always"


@pytest.mark.parametrize(("scale_down", "pods"), [("never", {"node-1": 2}), ("onsuccess", {})])
def test_the_referenced_deployment_keeps_its_pods_unless_it_is_scaled_down(scale_down, pods):
    simulation = podplan.simulate(b.node("node-1"), base(2), borrowing(1, b.canary(), scaleDown=scale_down))
    assert simulation.outcomes[0].placement == {"Deployment/default/base": pods, WEB: {"node-1": 1}}
    assert any("migration" in one.why for one in simulation.not_checked) == (not pods)


def test_a_rollout_whose_template_is_missing_is_not_checked():
    report = podplan.check(b.deployment("other"), borrowing(1, b.canary()))
    assert [(one.object, "Deployment/default/base" in one.why) for one in report.not_checked] == [(WEB, True)]
    assert WEB not in {one.workload for one in report.results}


def test_a_stored_rollout_that_its_controller_refuses_leaves_its_pods_checked(tmp_path):
    refusal = {"type": "InvalidSpec", "status": "True", "message": "no strategy"}
    objects = running_rollout(b.rollout("web", 1, {}), {"a": ["node-1"]}, conditions=[refusal])
    report = podplan.check(cluster=dump(tmp_path, b.nodes(2), objects))
    assert [one.why for one in report.not_checked] == ["its controller refuses it: no strategy"]
    assert {one.rule for one in report.results if one.workload == WEB} >= {"drain-blocked"}


@pytest.mark.parametrize(
    ("strategy", "field"),
    [
        ({}, "spec.strategy"),
        (b.canary(120), "spec.strategy.canary.steps[0].setWeight"),
        (b.canary({"setWeight": "20"}), "spec.strategy.canary.steps[0].setWeight"),
        (b.canary({"setweight": 20}), "spec.strategy.canary.steps[0]"),
        (b.canary({"setCanaryScale": {"replicas": 1}}), "spec.strategy.canary.steps[0].setCanaryScale"),
        (b.canary(maxSurge="many"), "spec.strategy.canary.maxSurge"),
        (b.blue_green(antiAffinity={}), "spec.strategy.blueGreen.antiAffinity"),
    ],
)
def test_a_malformed_strategy_gets_its_line_and_field(strategy, field, tmp_path):
    with pytest.raises(podplan.InputError) as raised:
        podplan.check(write_yaml(tmp_path / "web.yaml", b.rollout("web", 1, strategy)))
    assert any(one.field == field and one.line for one in raised.value.problems)


def test_a_fix_uses_the_rollouts_own_hash_label_in_the_referenced_template(tmp_path):
    objects = [
        base(topologySpreadConstraints=[b.spread("base", matchLabelKeys=["pod-template-hash"])]),
        borrowing(3, b.canary()),
    ]
    _, (template, rollout) = fixed(tmp_path, objects, "--cluster=zones=3,nodes=3", "--only=rollout-skew")
    (term,) = template["spec"]["template"]["spec"]["topologySpreadConstraints"]
    assert term["matchLabelKeys"] == [HASH]
    assert rollout == objects[1]


@pytest.mark.parametrize(
    ("before", "room", "edited"),
    [
        ({}, "2", {"maxUnavailable": 1}),
        ({"trafficRouting": {}}, "3", {"dynamicStableScale": True}),
        ({"antiAffinity": {b.REQUIRED: {}}}, "8", {"antiAffinity": {b.PREFERRED: {"weight": 100}}}),
    ],
)
def test_a_fix_edits_the_strategy(before, room, edited, tmp_path):
    rollout = b.rollout("web", 2, b.canary(50, **before), requests={"cpu": "1"})
    _, (after,) = fixed(tmp_path, [rollout], f"--cluster=zones=1,nodes=1,cpu={room}", f"--only={DEADLOCK}")
    assert after["spec"]["strategy"] == b.canary(50, **before | edited)


def test_audit_explain_and_size_take_a_rollout(tmp_path):
    rollout = b.rollout("web", 3, b.blue_green(), affinity=b.apart_from("web"))
    assert {one.workload for one in podplan.audit(b.rollout("web", 3, b.canary())).results} == {WEB}
    sizing = json.loads(invoke("size", "-", "-o", "json", stdin=to_yaml(rollout)).stdout)
    assert {one["goal"]: one["nodes"] for one in sizing["goals"]}["roll out"] == 6
    apart = b.rollout("web", 1, b.blue_green(antiAffinity={b.REQUIRED: {}}))
    cluster = dump(tmp_path, b.nodes(2), running_rollout(apart, {"a": ["node-1"]}))
    assert list(podplan.explain(apart, pod=WEB, cluster=cluster).feasible) == ["node-2"]


def test_a_deployment_that_only_holds_the_template_is_no_neighbour():
    objects = [base(topologySpreadConstraints=[b.spread("base", matchLabelKeys=[HASH])]), borrowing(3, b.canary())]
    assert podplan.audit(*objects).results == ()
    assert judged("rollout-skew", *b.nodes(9), *objects, workload=WEB).verdict == "never"


def test_plan_sees_a_change_to_the_referenced_template_as_the_rollouts(tmp_path):
    rollout, node = borrowing(1, b.blue_green()), b.node("node-1")
    before, after = (write_yaml(tmp_path / f"{cpu}.yaml", node, base(cpu=cpu), rollout) for cpu in ("1", "3"))
    plan = podplan.plan(after, base=before, only=[DEADLOCK])
    assert WEB in [one.workload for one in plan.changes]
    assert [(one.workload, one.before, one.status) for one in plan.results] == [(WEB, "never", "new")]


@pytest.mark.parametrize("stored_id", [WEB, "ReplicaSet/default/web-a"])
def test_a_baseline_from_before_rollouts_were_modelled_holds(stored_id, tmp_path):
    objects = running_rollout(b.rollout("web", 1, b.canary()), {"a": ["node-1"]})
    cluster = dump(tmp_path, b.nodes(2), objects, b.disruption_budget("web", minAvailable=1))
    entry = {"workload": stored_id, "rule": "drain-blocked", "level": "error", "verdict": "always"}
    baseline = write_yaml(tmp_path / "baseline.json", {"podplanBaseline": 1, "findings": [entry]})
    assert invoke("check", "--cluster", cluster).exit_code == 1
    assert invoke("check", "--cluster", cluster, "--baseline", baseline).exit_code == 0
