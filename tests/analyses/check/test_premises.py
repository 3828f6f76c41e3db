"""What podplan does not model withdraws `never` from the workloads and rules that it touches, and from no others."""

import json

import pytest

import podplan
from conformance.builders import (
    beside,
    claim_spec,
    claim_volume,
    deployment,
    disruption_budget,
    job,
    nodes,
    pod,
    resource,
    selector,
    spread,
    stateful_set,
)
from podplan._results import ONLY_SCORES
from tests.support.cli import invoke
from tests.support.files import write_yaml

ADMISSION = "admissionregistration.k8s.io/v1"
NEW_PODS = {"apiGroups": [""], "operations": ["CREATE"], "resources": ["pods"]}
CREATING = {"unschedulable", "rollout-deadlock", "zone-recovery"}
APPLYING = {"unschedulable", "rollout-deadlock"}
WEB = "Deployment/shop/web"


def changed(obj, **metadata):
    return obj | {"metadata": obj["metadata"] | metadata}


def shop(**metadata):
    return changed(resource("v1", "Namespace", "shop"), **metadata)


def webhook(**rule):
    hooks = [{"name": "gate.example", "rules": [NEW_PODS | rule], "objectSelector": selector("web")}]
    return resource(ADMISSION, "ValidatingWebhookConfiguration", "gate", webhooks=hooks)


def policy(action):
    rules = {"resourceRules": [{"apiGroups": ["apps"], "operations": ["*"], "resources": ["deployments"]}]}
    where = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "shop"}}}
    binding = {"policyName": "gate", "validationActions": [action], "matchResources": where}
    return [
        resource(ADMISSION, "ValidatingAdmissionPolicy", "gate", spec={"matchConstraints": rules}),
        resource(ADMISSION, "ValidatingAdmissionPolicyBinding", "gate", spec=binding),
    ]


def kyverno(action, **rule):
    rule |= {"match": {"any": [{"resources": {"kinds": ["Pod"], "namespaces": ["sh*"]}}]}, "validate": {"pattern": {}}}
    spec = {"validationFailureAction": action, "rules": [rule]}
    return resource("kyverno.io/v1", "ClusterPolicy", "gate", spec=spec)


def gatekeeper(**spec):
    match = {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}], "excludedNamespaces": ["default"]}
    return resource("constraints.gatekeeper.sh/v1beta1", "K8sRequiredLabels", "gate", spec={"match": match} | spec)


def resizer(mode):
    spec = {"targetRef": {"kind": "Deployment", "name": "web"}, "updatePolicy": {"updateMode": mode}}
    return resource("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "web", "shop", spec=spec)


def quota(hard, namespace="shop"):
    return resource("v1", "ResourceQuota", "team", namespace, spec={"hard": hard})


def account(name, **metadata):
    return changed(resource("v1", "ServiceAccount", name, "shop"), **metadata)


CASES = {
    "a webhook": ([webhook()], {}, CREATING),
    "a webhook on another kind": ([webhook(resources=["services", "pods/exec"])], {}, set()),
    "a policy that denies": (policy("Deny"), {}, APPLYING),
    "a policy that warns": (policy("Warn"), {}, set()),
    "a policy with no binding": (policy("Deny")[:1], {}, set()),
    "Kyverno enforcing": ([kyverno("Enforce")], {}, CREATING),
    "Kyverno auditing": ([kyverno("Audit")], {}, set()),
    "Kyverno excluding": ([kyverno("Enforce", exclude={"any": [{"resources": {"namespaces": ["shop"]}}]})], {}, set()),
    "Kyverno excluding a user": ([kyverno("Enforce", exclude={"any": [{"roles": ["admin"]}]})], {}, CREATING),
    "Gatekeeper": ([gatekeeper()], {}, CREATING),
    "Gatekeeper's dry run": ([gatekeeper(enforcementAction="dryrun")], {}, set()),
    "a resizer": ([resizer("Auto")], {}, CREATING),
    "a resizer that is off": ([resizer("Off")], {}, set()),
    "a terminating namespace": ([shop(deletionTimestamp="2025-01-01T00:00:00Z")], {}, CREATING),
    "tolerations": ([shop(annotations={"scheduler.alpha.kubernetes.io/tolerationsWhitelist": "[]"})], {}, CREATING),
    "plain labels": ([shop(labels={"team": "a", "pod-security.kubernetes.io/warn": "restricted"})], {}, set()),
    "injection that is off": ([shop(labels={"istio-injection": "disabled"})], {}, set()),
    "an unknown field": ([], {"quantumPlacement": True}, CREATING),
    "a readiness gate": ([], {"readinessGates": [{"conditionType": "example.com/lb"}]}, CREATING),
    "an account among manifests": ([], {"serviceAccountName": "web"}, set()),
    "a missing account": ([account("default", uid="1")], {"serviceAccountName": "web"}, CREATING),
    "a written account": ([account("default", uid="1"), account("web")], {"serviceAccountName": "web"}, set()),
    "room for every revision": ([quota({"count/replicasets.apps": 12, "count/deployments.apps": 1})], {}, set()),
    "room for a few revisions": ([quota({"count/replicasets.apps": 11})], {}, {"rollout-deadlock"}),
    "no room for the Deployment": ([quota({"count/deployments.apps": 0})], {}, APPLYING),
    "a quota on other objects": ([quota({"count/jobs.batch": 0, "secrets": 0})], {}, set()),
}


def resting(*objects):
    report = podplan.check(*nodes(6), *objects)
    return {(one.workload, one.rule): one for one in report.results if set(one.premises) - {ONLY_SCORES}}


@pytest.mark.parametrize(("objects", "fields", "rules"), CASES.values(), ids=CASES)
def test_a_premise_touches_only_its_own_workloads_and_rules(objects, fields, rules):
    found = resting(*objects, deployment("web", 2, namespace="shop", **fields), deployment("api"))
    assert set(found) == {(WEB, rule) for rule in rules}
    for result in found.values():
        assert (result.verdict, result.exhaustive) == ("unguarded", True)
        assert [(group.phase, group.count) for group in result.end.pods] == [("pending", 2)]


def test_a_drain_rests_on_new_pods_only_under_a_budget():
    web, budget = deployment("web", 2, namespace="shop"), disruption_budget("web", namespace="shop", maxUnavailable=1)
    assert (WEB, "drain-blocked") in resting(webhook(), web, budget)


def test_a_premise_reaches_the_pods_that_must_be_beside_its_own():
    follower = deployment("api", namespace="shop", affinity=beside("web"))
    assert ("Deployment/shop/api", "unschedulable") in resting(webhook(), deployment("web", namespace="shop"), follower)


def test_a_node_selector_on_the_namespace_also_bears_on_outages():
    web = stateful_set("web", 3, namespace="shop", topologySpreadConstraints=[spread("web")])
    confined = shop(annotations={"scheduler.alpha.kubernetes.io/node-selector": "pool=a"})
    assert ("StatefulSet/shop/web", "zone-outage") in resting(confined, web)
    assert ("StatefulSet/shop/web", "zone-outage") not in resting(webhook(), web)


@pytest.mark.parametrize(("key", "hard", "rests"), [("count/jobs.batch", 5, False), ("count/jobs.batch", 4, True)])
def test_a_cron_job_needs_room_for_its_history(key, hard, rests):
    spec = {"schedule": "@daily", "jobTemplate": {"spec": job("backup")["spec"]}}
    assert bool(resting(quota({key: hard}), resource("batch/v1", "CronJob", "backup", "shop", spec=spec))) == rests


def verdict(rule, *objects, **inputs):
    (result,) = podplan.check(*objects, only=[rule], **inputs).results
    return result.verdict


def members(count, owner, **metadata):
    owners = [owner | {"controller": True, "uid": "owner"}]
    made = [pod(f"db-{index}", {"app": "db"}, nodeName=f"node-{index + 1}") for index in range(count)]
    return [changed(one, ownerReferences=owners, **metadata) for one in made]


@pytest.mark.parametrize(("subresources", "expected"), [(None, "unguarded"), ({}, "always"), ({"scale": {}}, "never")])
def test_a_definition_says_whether_a_budget_can_measure_its_owner(subresources, expected):
    spec = {"group": "example.com", "names": {"kind": "Db"}, "versions": [{"name": "v1", "subresources": subresources}]}
    definitions = [resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", "dbs.example.com", spec=spec)]
    objects = [*nodes(3), *members(3, {"apiVersion": "example.com/v1", "kind": "Db", "name": "db"})]
    objects += definitions if subresources is not None else []
    assert verdict("drain-blocked", *objects, disruption_budget("db", maxUnavailable=1)) == expected
    assert verdict("drain-blocked", *objects, disruption_budget("db", minAvailable=2)) == "never"


def running_set():
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db"}
    return [*nodes(3), changed(stateful_set("db", 3), uid="owner"), *members(3, owner, uid="pod")]


@pytest.mark.parametrize(("observed", "is_rewritten", "expected"), [(2, 0, "always"), (1, 0, "never"), (2, 1, "never")])
def test_a_budgets_status_is_believed_unless_it_is_stale_or_rewritten(observed, is_rewritten, expected):
    written = disruption_budget("db", maxUnavailable=1)
    status = {"observedGeneration": observed, "expectedPods": 4, "currentHealthy": 3, "desiredHealthy": 3}
    stored = changed(written, uid="budget", generation=2) | {"status": status}
    report = podplan.check(*running_set(), stored, *[written] * is_rewritten, only=["drain-blocked"])
    assert [one.verdict for one in report.results] == [expected]
    assert any("3 of 4 pods healthy" in one for one in report.assumptions) == (expected == "always")


@pytest.mark.parametrize(("used", "for_hard", "expected"), [(3, 4, "never"), (4, 4, "always"), (4, 5, "never")])
def test_a_quotas_usage_is_believed_unless_it_is_stale(tmp_path, used, for_hard, expected):
    status = {"hard": {"pods": for_hard}, "used": {"pods": used}}
    stored = changed(quota({"pods": 4}, "default"), uid="quota") | {"status": status}
    cluster = write_yaml(tmp_path / "cluster.yaml", running_set(), stored)
    assert verdict("unschedulable", deployment("web"), cluster=cluster) == expected


@pytest.mark.parametrize(("key", "expected"), [("pods", "never"), ("count/pods", "always")])
def test_a_finished_pod_counts_only_as_an_object(tmp_path, key, expected):
    finished = changed(pod("done", nodeName="node-1"), uid="pod") | {"status": {"phase": "Succeeded"}}
    cluster = write_yaml(tmp_path / "cluster.yaml", nodes(3), finished, quota({key: 1}, "default"))
    assert verdict("unschedulable", deployment("web"), cluster=cluster) == expected


def test_a_limit_range_refuses_a_declared_claim_and_the_next_one_from_a_template():
    limits = [{"type": "PersistentVolumeClaim", "max": {"storage": "5Gi"}}]
    small = resource("v1", "LimitRange", "disks", spec={"limits": limits})
    claim = resource("v1", "PersistentVolumeClaim", "data-db-0", spec=claim_spec("standard", size="6Gi"))
    assert verdict("unschedulable", small, claim, deployment("web", volumes=[claim_volume("data-db-0")])) == "always"
    fields = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim["spec"]}]}
    for replicas, expected in ((1, "never"), (2, "always")):
        db = stateful_set("db", replicas, fields=fields)
        assert verdict("unschedulable", small, changed(claim, uid="claim"), db) == expected


@pytest.mark.parametrize("form", ["text", "json", "junit", "html", "sarif"])
@pytest.mark.parametrize("flags", [[], ["--fail-on", "unguarded"]])
def test_each_report_that_shows_the_result_shows_its_premise(tmp_path, form, flags):
    path = write_yaml(tmp_path / "app.yaml", webhook(), deployment("web"))
    run = invoke("check", path, "--only=unschedulable", "-o", form, *flags)
    assert run.exit_code == bool(flags)
    if form == "sarif" and not flags:
        assert json.loads(run.stdout)["runs"][0]["results"] == []
    else:
        assert "The webhook gate.example admits the pods of web." in run.stdout


def test_a_quota_refuses_the_claim_of_an_ephemeral_volume():
    volumes = [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec("standard")}}}]
    objects = quota({"requests.storage": "1Gi"}, "default"), deployment("web", 2, volumes=volumes)
    (result,) = podplan.check(*objects, only=["unschedulable"]).results
    assert result.verdict == "always"
    assert result.scheduler_message.startswith('persistentvolumeclaims "web-')
