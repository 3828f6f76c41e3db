"""KEDA's ScaledObject sets a workload's sizes, as a HorizontalPodAutoscaler does."""

import json

import pytest

import podplan
from conformance.builders import apart_from, deployment, disruption_budget, nodes, resource, rollout, stateful_set
from tests.support.cli import invoke
from tests.support.files import write_yaml
from tests.support.objects import autoscaler, stored

PAUSED = "autoscaling.keda.sh/paused"
BUDGET = disruption_budget("web", minAvailable=2)
SIX = "zones=3,nodes=6"


def scaled(least=None, most=None, annotations=None, **more):
    spec = {"scaleTargetRef": {"name": "web"}, "minReplicaCount": least, "maxReplicaCount": most, "triggers": []}
    obj = resource("keda.sh/v1alpha1", "ScaledObject", "web", spec={k: v for k, v in spec.items() if v is not None})
    obj["spec"] |= more
    obj["metadata"]["annotations"] = annotations or {}
    return obj


def web(replicas=None):
    return deployment("web", replicas, affinity=apart_from("web"))


def verdict(rule, *objects, cluster=SIX):
    report = podplan.check(*objects, cluster=cluster, only=[rule])
    assert not report.not_checked
    return next((one.verdict for one in report.results), None)


@pytest.mark.parametrize(
    ("scaler", "expected"),
    [
        (scaled(3, 5), "never"),
        (scaled(3, 5, idleReplicaCount=0), "never"),
        (scaled(3, 5, idleReplicaCount=1), "always"),
        (scaled(2, 5), "always"),
        (scaled(most=5), "always"),
        (scaled(3, 5, {PAUSED: "true"}), "always"),
        (scaled(3, 5, {PAUSED: "false"}), "never"),
        (scaled(1, 5, {f"{PAUSED}-replicas": "4"}), "never"),
        (scaled(3, 5, {f"{PAUSED}-replicas": "0"}), None),
    ],
)
def test_a_budget_is_judged_at_the_fewest_replicas_that_run(scaler, expected):
    assert verdict("drain-blocked", web(), scaler, BUDGET) == expected


def test_the_minimum_of_zero_still_judges_one_replica():
    assert verdict("drain-blocked", web(3), scaled(0, 5), disruption_budget("web", minAvailable=1)) == "possible"


@pytest.mark.parametrize(("most", "expected"), [(6, "never"), (7, "always"), (None, "always")])
def test_the_maximum_has_to_fit_and_is_100_by_default(most, expected):
    assert verdict("scale-up-blocked", web(), scaled(1, most)) == expected


def test_the_target_is_a_deployment_unless_it_says_otherwise():
    database = stateful_set("web", 1, affinity=apart_from("web"))
    assert verdict("scale-up-blocked", database, scaled(1, 7)) is None
    aimed = scaled(1, 7, scaleTargetRef={"name": "web", "kind": "StatefulSet"})
    assert verdict("scale-up-blocked", database, aimed) == "always"


@pytest.mark.parametrize(("most", "expected"), [(6, "never"), (7, "always")])
def test_a_rollout_can_be_the_target(most, expected):
    target = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "web"}
    canary = rollout("web", 1, {"canary": {}}, affinity=apart_from("web"))
    assert verdict("scale-up-blocked", canary, scaled(0, most, scaleTargetRef=target)) == expected


def test_a_workload_at_zero_is_woken_by_keda_and_not_by_an_ordinary_autoscaler():
    assert verdict("scale-up-blocked", web(0), autoscaler(1, 7)) is None
    report = podplan.check(web(0), scaled(0, 7), cluster=SIX, only=["scale-up-blocked"])
    assert report.results[0].verdict == "always"
    assert "The autoscaler scales Deployment/default/web up from zero." in report.assumptions
    to_zero = autoscaler(0, 7)
    to_zero["spec"]["metrics"] = [{"type": "External"}]
    assert verdict("scale-up-blocked", web(0), to_zero) == "always"


def test_a_running_cluster_follows_the_manifest_and_not_the_autoscaler_that_keda_made(tmp_path):
    made = stored(autoscaler(1, 7), scaled())
    dump = write_yaml(tmp_path / "dump.yaml", *nodes(6), stored(web(0)), stored(scaled(0, 7)), made)
    assert verdict("scale-up-blocked", cluster=dump) == "always"
    assert verdict("scale-up-blocked", web(), scaled(0, 6), cluster=dump) == "never"
    assert verdict("scale-up-blocked", web(), scaled(0, 7, {PAUSED: "true"}), cluster=dump) is None
    without = write_yaml(tmp_path / "without.yaml", *nodes(6), stored(web(0)), made)
    assert verdict("scale-up-blocked", cluster=without) == "always"


def test_findings_point_at_the_scaled_object_and_fix_removes_the_replicas(tmp_path):
    path = write_yaml(tmp_path / "app.yaml", web(1), scaled(3, 7))
    rules = ["--only=replicas-reset", "--only=scale-up-blocked", "--cluster", SIX]
    shown = invoke("check", path, *rules).stdout
    assert "minReplicaCount: 3" in shown and "maxReplicaCount: 7" in shown
    invoke("fix", path, "--only=replicas-reset", "--cluster", SIX, "--write")
    assert "replicas:" not in path.read_text()


@pytest.mark.parametrize(("least", "asked", "kept"), [(2, 0, 2), (0, 0, 0), (2, 6, 4)])
def test_simulate_holds_the_replicas_in_range(tmp_path, least, asked, kept):
    path = write_yaml(tmp_path / "app.yaml", web(), scaled(least, 4))
    run = invoke("simulate", path, "--cluster", SIX, "--do", f"scale web {asked}", "-o", "json")
    placed = json.loads(run.stdout)["outcomes"][0]["placement"].get("Deployment/default/web", {})
    assert sum(placed.values()) == kept


@pytest.mark.parametrize(
    ("scaler", "field"),
    [
        (scaled(5, 3), "spec.minReplicaCount"),
        (scaled(1, 0), "spec.maxReplicaCount"),
        (scaled("two"), "spec.minReplicaCount"),
        (scaled(2, idleReplicaCount=2), "spec.idleReplicaCount"),
        (scaled(scaleTargetRef={}), "spec.scaleTargetRef.name"),
        (scaled(annotations={f"{PAUSED}-replicas": "some"}), f"metadata.annotations[{PAUSED}-replicas]"),
    ],
)
def test_a_malformed_one_is_refused_with_its_line(tmp_path, scaler, field):
    with pytest.raises(podplan.InputError) as error:
        podplan.check(write_yaml(tmp_path / "app.yaml", web(), scaler))
    [problem] = error.value.problems
    assert problem.field == field and problem.line > 20


@pytest.mark.parametrize("scaler", [scaled(1, 2), autoscaler(1, 2)], ids=["keda", "hpa"])
def test_a_missing_target_is_named(scaler):
    def notes(name):
        report = podplan.check(deployment(name), scaler, only=["unschedulable"])
        return [one for one in report.assumptions if "its target Deployment/default/web" in one]

    assert (len(notes("wbe")), notes("web")) == (1, [])
