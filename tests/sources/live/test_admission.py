"""What the real control plane refuses to create, and what it reports, decides `check` too."""

import gzip
import json

import pytest

import podplan
from conformance.builders import claim_spec, deployment, disruption_budget, nodes, pod, resource, stateful_set, workload
from conformance.plane.client import ApiError, object_path, wait_for
from tests.sources.live.helpers import SECRET, create
from tests.support.cli import invoke

pytestmark = pytest.mark.xdist_group("live-admission")

ADMISSION = "admissionregistration.k8s.io/v1"
SMALL_DISKS = {"limits": [{"type": "PersistentVolumeClaim", "min": {"storage": "2Gi"}, "max": {"storage": "5Gi"}}]}


@pytest.fixture(scope="module")
def plane(module_control_plane):
    plane = module_control_plane()
    create(plane, nodes(3))
    return plane


def namespace(name, **labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def results(*manifests, **inputs):
    report = podplan.check(*manifests, only=["unschedulable", "rollout-deadlock", "drain-blocked"], **inputs)
    return {(one.workload.rpartition("/")[2], one.rule): one for one in report.results}, report.assumptions


def live(plane, name, *manifests):
    return results(*manifests, live=True, kubeconfig=plane.kubeconfig, namespace=name)


def failures(plane, name):
    return [one["message"] for one in plane.api.items(f"/api/v1/namespaces/{name}/events") if one["type"] == "Warning"]


def pods_in(plane, name):
    return plane.api.items(f"/api/v1/namespaces/{name}/pods")


def wait_for_status(plane, obj, holds):
    wait_for(lambda: holds(plane.api.get(object_path(obj)).get("status", {})), f"the status of {obj['kind']}")


def with_claim(name, size):
    return {"volumeClaimTemplates": [{"metadata": {"name": name}, "spec": claim_spec("standard", size=size)}]}


def scratch(size):
    return [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec("standard", size=size)}}}]


REFUSED = {
    "long-name": (stateful_set("d" * 56), "metadata.labels: Invalid value: ", ": must be no more than 63 "),
    "long-hostname": (stateful_set("d" * 62), "spec.hostname: Invalid value: "),
    "large-claim": (
        stateful_set("db", fields=with_claim("data", "6Gi")),
        '"data-db-0" is forbidden: maximum storage usage per PersistentVolumeClaim is 5Gi, but request is 6Gi',
    ),
    "small-scratch": (
        deployment("web", volumes=scratch("1Gi")),
        '-scratch" is forbidden: minimum storage usage per PersistentVolumeClaim is 2Gi, but request is 1Gi',
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_generated_pod_or_claim_is_refused_as_the_server_refuses_it(plane, name):
    written, *phrases = REFUSED[name]
    written = written | {"metadata": written["metadata"] | {"namespace": name}}
    settings = [namespace(name), resource("v1", "LimitRange", "disks", name, spec=SMALL_DISKS)]
    result = results(*nodes(3), *settings, written)[0][written["metadata"]["name"], "unschedulable"]
    assert result.verdict == "always"
    create(plane, settings, written)
    said = wait_for(lambda: [one for one in failures(plane, name) if phrases[0] in one], phrases[0], 20)[0]
    assert [phrase for phrase in phrases if phrase not in said or phrase not in result.scheduler_message] == []


def test_a_very_long_deployment_name_is_shortened_for_its_replica_set(plane):
    written = deployment("web", namespace="long")
    written["metadata"]["name"] = "w" * 250
    assert results(*nodes(3), written)[0]["w" * 250, "unschedulable"].verdict == "never"
    assert results(*nodes(3), written, kube_version="1.29")[0]["w" * 250, "unschedulable"].verdict == "always"
    create(plane, namespace("long"), written)
    wait_for(lambda: pods_in(plane, "long"), "a pod", 20)


def test_an_indexed_job_needs_a_name_that_makes_hostnames(plane):
    job = workload("Job", "j" * 61, {"completionMode": "Indexed", "completions": 11}, restartPolicy="Never")
    with pytest.raises(ApiError) as theirs:
        plane.api.create(job)
    with pytest.raises(podplan.InputError) as ours:
        podplan.check(job)
    assert str(theirs.value).partition("is invalid: ")[2] in str(ours.value)
    schedule = {"schedule": "@daily", "jobTemplate": {"spec": job["spec"]}}
    for length, verdict in ((51, "never"), (52, "always")):
        cron_job = resource("batch/v1", "CronJob", "c" * length, spec=schedule)
        assert results(*nodes(3), cron_job)[0]["c" * length, "unschedulable"].verdict == verdict


def test_pod_security_is_decided_from_a_snapshot_and_is_a_premise_in_an_old_one(plane, tmp_path):
    written = [deployment("web", namespace="strict"), deployment("agent", namespace="strict", hostPID=True)]
    written[0]["spec"]["template"]["spec"]["volumes"] = [{"name": "key", "secret": {"secretName": SECRET}}]
    create(plane, namespace("strict"), written)
    for one in written:
        wait_for_status(plane, one, lambda status: status.get("readyReplicas"))
    enforcing = namespace("strict", **{"pod-security.kubernetes.io/enforce": "baseline"})
    plane.api.patch(object_path(enforcing), enforcing)
    path = tmp_path / "cluster.gz"
    assert invoke("snapshot", "-f", path, "--kubeconfig", plane.kubeconfig).exit_code == 0
    found, _ = results(cluster=path, namespace="strict")
    assert [found[name, "rollout-deadlock"].verdict for name in ("web", "agent")] == ["never", "always"]
    assert found["agent", "unschedulable"].verdict == "never"
    text = gzip.decompress(path.read_bytes()).decode()
    assert SECRET not in text
    lines = ({key: value for key, value in json.loads(line).items() if key != "details"} for line in text.splitlines())
    path.write_bytes(gzip.compress("\n".join(map(json.dumps, lines)).encode()))
    (premise,) = results(cluster=path, namespace="strict")[0]["web", "rollout-deadlock"].premises
    assert "baseline:latest" in premise


def test_a_controller_that_fails_to_create_pods_is_believed_until_it_is_changed(plane):
    rules = [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]
    policy = {"matchConstraints": {"resourceRules": rules}, "validations": [{"expression": "false", "message": "shut"}]}
    selected = {"namespaceSelector": {"matchLabels": {"closed": "yes"}}}
    binding = {"policyName": "gate", "validationActions": ["Deny"], "matchResources": selected}
    create(plane, namespace("closed", closed="yes"))
    for kind, path, spec in (("", "policies", policy), ("Binding", "policybindings", binding)):
        obj = resource(ADMISSION, f"ValidatingAdmissionPolicy{kind}", "gate", spec=spec)
        plane.api.request("POST", f"/apis/{ADMISSION}/validatingadmission{path}", obj)

    def is_shut():
        try:
            plane.api.request("POST", "/api/v1/namespaces/closed/pods?dryRun=All", pod("probe", namespace="closed"))
        except ApiError as error:
            return "shut" in str(error)

    wait_for(is_shut, "the policy to be enforced")
    web, db = deployment("web", namespace="closed"), stateful_set("db", namespace="closed")
    create(plane, web, db)
    wait_for_status(plane, web, lambda status: "FailedCreate" in str(status))
    wait_for(lambda: any("db-0" in one for one in failures(plane, "closed")), "the StatefulSet's event")
    found, assumptions = live(plane, "closed")
    for name in ("web", "db"):
        assert found[name, "unschedulable"].verdict == "always"
        assert found[name, "unschedulable"].scheduler_message.startswith(f'pods "{name}-')
    assert any("Deployment/closed/web cannot create pods" in one for one in assumptions)
    changed = live(plane, "closed", web)[0]["web", "rollout-deadlock"]
    assert changed.verdict == "unguarded"
    assert "The ValidatingAdmissionPolicy gate admits the pods of web." in changed.premises


def test_a_cluster_that_agrees_adds_no_assumption(plane):
    hard = {"pods": "5", "requests.cpu": "1", "count/pods": "9", "count/replicasets.apps": "12", "secrets": "3"}
    quota = resource("v1", "ResourceQuota", "team", "calm", spec={"hard": hard})
    budget = disruption_budget("web", namespace="calm", maxUnavailable=1)
    create(plane, namespace("calm"), quota, deployment("web", 2, namespace="calm", requests={"cpu": "100m"}), budget)
    wait_for_status(plane, budget, lambda status: status.get("currentHealthy") == 2)
    found, assumptions = live(plane, "calm")
    assert {one.verdict for one in found.values()} == {"never"}
    assert [one for one in assumptions if "/calm/" in one] == []


def test_a_budget_whose_owner_has_no_scale_allows_nothing(plane):
    schema = {"openAPIV3Schema": {"type": "object"}}
    spec = {"group": "example.com", "scope": "Namespaced", "names": {"kind": "Db", "plural": "dbs"}}
    spec["versions"] = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    definition = resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", "dbs.example.com", spec=spec)
    plane.kubectl("apply", "-f", "-", stdin=json.dumps(definition))
    plane.kubectl("wait", "--for=condition=Established", "crd/dbs.example.com")
    create(plane, namespace("operated"))
    stored = plane.api.create(resource("example.com/v1", "Db", "db", "operated"))["metadata"]
    owner = {"apiVersion": "example.com/v1", "kind": "Db", "name": "db", "uid": stored["uid"], "controller": True}
    for index in range(2):
        member = pod(f"db-{index}", {"app": "db"}, namespace="operated")
        member["metadata"]["ownerReferences"] = [owner]
        create(plane, member)
        wait_for_status(plane, member, lambda status: status.get("phase") == "Running")
    budget = disruption_budget("db", namespace="operated", maxUnavailable=1)
    create(plane, budget)
    wait_for_status(plane, budget, lambda status: "SyncFailed" in str(status))
    found, assumptions = live(plane, "operated")
    assert found["db", "drain-blocked"].verdict == "always"
    assert any("PodDisruptionBudget/operated/db cannot be worked out" in one for one in assumptions)
