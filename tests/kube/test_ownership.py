"""Every command gives a pod the same owner, and the ids that users have stored keep matching."""

import json

import pytest

import podplan
from conformance import builders as b
from tests.support.cli import invoke
from tests.support.files import write_yaml
from tests.support.objects import CRASHING

LABELS = {"app": "web", "pod-template-hash": "abc"}


def owned(obj, kind, name):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": True}
    return obj | {"metadata": obj["metadata"] | {"ownerReferences": [owner]}}


def pods(kind, name, labels=LABELS):
    return [owned(b.pod(f"web-{n}", labels, nodeName="node-1"), kind, name) for n in range(2)]


REPLICA_SET = b.workload("ReplicaSet", "web-abc", {"replicas": 2, "selector": {"matchLabels": LABELS}}, labels=LABELS)
JOB = b.job("web-123", 2, labels=LABELS)
CRON_JOB = b.resource("batch/v1", "CronJob", "web", spec={"schedule": "@daily", "jobTemplate": {"spec": JOB["spec"]}})
# Pods that finish would only delay a drain.
CRASHING_PODS = [pod | {"status": CRASHING} for pod in pods("Job", "web-123")]
# Each case has the objects, their owner, and an id that podplan 0.1 gave to a part of them.
CASES = {
    "a custom resource's ReplicaSet": (
        [owned(REPLICA_SET, "Rollout", "web"), *pods("ReplicaSet", "web-abc")],
        "Rollout/default/web",
        "ReplicaSet/default/web-abc",
    ),
    "pods alone": (pods("ReplicaSet", "web-abc"), "Deployment/default/web", "ReplicaSet/default/web-abc"),
    "a missing StatefulSet": (pods("StatefulSet", "web"), "StatefulSet/default/web", "Pod/default/web-1"),
    "a CronJob's Job": (
        [CRON_JOB, owned(JOB, "CronJob", "web"), *CRASHING_PODS],
        "CronJob/default/web",
        "Job/default/web-123",
    ),
}
each_case = pytest.mark.parametrize(("objects", "owner", "former"), CASES.values(), ids=CASES)


@pytest.fixture
def manifests(tmp_path, objects):
    return write_yaml(tmp_path / "all.yaml", b.nodes(3), objects, b.disruption_budget("web", minAvailable=2))


def check(*args):
    run = invoke("check", *args, "--only", "drain-blocked", "-o", "json")
    return run.exit_code, [one["workload"] for one in json.loads(run.stdout)["results"]]


@each_case
def test_the_commands_agree(manifests, owner, former):
    assert check(manifests) == (1, [owner])
    assert [row.workload for row in podplan.audit(manifests).zones] == [owner]
    assert list(podplan.simulate(manifests).outcomes[0].placement) == [owner]


@each_case
def test_a_former_id_names_the_workload(manifests, owner, former):
    assert check(manifests, "--workload", former) == (1, [owner])


@each_case
def test_a_waiver_of_a_former_id_holds(manifests, owner, former, tmp_path):
    waiver = {"workload": former, "rule": "drain-blocked", "reason": "known"}
    config = write_yaml(tmp_path / "config.yaml", {"version": 1, "waivers": [waiver]})
    assert check(manifests, "--config", config) == (0, [owner])


@each_case
def test_a_baseline_of_a_former_id_holds(manifests, owner, former, tmp_path):
    entry = {"workload": former, "rule": "drain-blocked", "level": "error", "verdict": "always"}
    baseline = write_yaml(tmp_path / "baseline.json", {"podplanBaseline": 1, "findings": [entry]})
    assert check(manifests, "--baseline", baseline) == (0, [owner])


def test_a_waiver_of_pods_does_not_reach_their_deployment(tmp_path):
    objects = (
        b.nodes(3),
        b.deployment("web", 2),
        pods("ReplicaSet", "web-abc"),
        b.disruption_budget("web", minAvailable=2),
    )
    waiver = {"workload": "Pod/*", "rule": "drain-blocked", "reason": "known"}
    config = write_yaml(tmp_path / "config.yaml", {"version": 1, "waivers": [waiver]})
    assert check(write_yaml(tmp_path / "all.yaml", *objects), "--config", config) == (1, ["Deployment/default/web"])


def test_a_waiver_holds_for_bare_pods_that_were_audited_under_a_deployment(tmp_path):
    bare = [b.pod(name, {"app": "web"}, nodeName="node-1") for name in "ab"]
    manifests = write_yaml(tmp_path / "all.yaml", b.nodes(3), b.deployment("web", 2), bare)
    waiver = {"workload": "Deployment/default/web", "rule": "one-zone", "reason": "known"}
    config = write_yaml(tmp_path / "config.yaml", {"version": 1, "waivers": [waiver]})
    run = invoke("audit", manifests, "--only", "one-zone", "--config", config, "-o", "json")
    assert [one["suppressed"] for one in json.loads(run.stdout)["results"]] == ["waived: known"]
