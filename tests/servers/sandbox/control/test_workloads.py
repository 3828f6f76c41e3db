"""What the controllers do beyond the session that is compared with the real control plane."""

import pytest

from conformance import builders as make
from conformance.plane.client import object_path
from conformance.plane.sandbox import Sandbox
from tests.servers.sandbox.control.looking import (
    condition,
    create,
    messages,
    names,
    patch,
    placement,
    pods,
    read,
    restart,
    until,
)
from tests.support.files import write_yaml

pytestmark = pytest.mark.xdist_group("sandbox-workloads")


@pytest.fixture(scope="module")
def sandbox():
    """Shared: each test has workloads of its own name."""
    with Sandbox("--cluster", "zones=3,nodes=3") as running:
        yield running
        assert "passed over" not in running.output()


def ready(sandbox, app):
    return sum(count for place, count in placement(sandbox, app).items() if place.startswith("node"))


def test_a_job_runs_to_completion_and_expires(sandbox):
    fields = {"completions": 3, "parallelism": 2, "completionMode": "Indexed"}
    job = make.workload("Job", "batch", fields, restartPolicy="Never")
    create(sandbox, job)
    until(lambda: condition(read(sandbox, job), "Complete").get("status"), "True")
    assert read(sandbox, job)["status"]["completedIndexes"] == "0-2"
    assert placement(sandbox, "batch") == {"Succeeded": 3}
    patch(sandbox, job, spec={"ttlSecondsAfterFinished": 0})
    until(lambda: pods(sandbox, "batch") + sandbox.api.items("/apis/batch/v1/jobs?labelSelector=app%3Dbatch"), [])


def test_a_job_that_sleeps_can_be_suspended_and_runs_into_its_deadline(sandbox):
    job = make.job("sleeper", 2, containers=[{"name": "main", "image": "busybox", "command": ["sleep", "3600"]}])
    create(sandbox, job)
    until(lambda: ready(sandbox, "sleeper"), 2)
    patch(sandbox, job, spec={"suspend": True})
    until(lambda: pods(sandbox, "sleeper"), [])
    patch(sandbox, job, spec={"suspend": False, "activeDeadlineSeconds": 1})
    until(
        lambda: (condition(read(sandbox, job), "Failed").get("reason"), pods(sandbox, "sleeper")),
        ("DeadlineExceeded", []),
    )


def test_a_replica_set_adopts_releases_and_deletes_the_cheapest_first(sandbox):
    stray = make.pod("stray", {"app": "flock"})
    stray["metadata"]["annotations"] = {"controller.kubernetes.io/pod-deletion-cost": "9"}
    flock = make.workload("ReplicaSet", "flock", {"replicas": 3})
    create(sandbox, stray, flock)
    until(lambda: ready(sandbox, "flock"), 3)
    patch(sandbox, flock, spec={"replicas": 1})
    until(lambda: [pod["metadata"]["name"] for pod in pods(sandbox, "flock")], ["stray"])
    patch(sandbox, stray, metadata={"labels": {"app": "free"}})
    until(lambda: ready(sandbox, "flock"), 1)
    assert "ownerReferences" not in read(sandbox, stray)["metadata"]


def test_a_rollout_waits_for_readiness_gates_and_min_ready_seconds(sandbox):
    gated = make.deployment("gated", readinessGates=[{"conditionType": "example.com/open"}])
    gated["spec"]["minReadySeconds"] = 500
    create(sandbox, gated)
    until(lambda: placement(sandbox, "gated"), {"Running": 1})
    (pod,) = pods(sandbox, "gated")
    conditions = [*pod["status"]["conditions"], {"type": "example.com/open", "status": "True"}]
    sandbox.api.patch(f"{object_path(pod)}/status", {"status": {"conditions": conditions}})
    until(lambda: read(sandbox, gated)["status"].get("readyReplicas"), 1)
    assert "availableReplicas" not in read(sandbox, gated)["status"]
    patch(sandbox, gated, spec={"minReadySeconds": 2})
    until(lambda: read(sandbox, gated)["status"].get("availableReplicas"), 1)


def test_old_revisions_are_kept_up_to_the_limit(sandbox):
    web = make.deployment("trimmed")
    web["spec"]["revisionHistoryLimit"] = 1
    create(sandbox, web)
    for revision in "123":
        until(
            lambda: read(sandbox, web)["metadata"].get("annotations"), {"deployment.kubernetes.io/revision": revision}
        )
        restart(sandbox, web)
    until(lambda: len(names(sandbox, "/apis/apps/v1/replicasets?labelSelector=app%3Dtrimmed")), 2)


def test_a_service_lists_its_pods_and_a_load_balancer_gets_an_address(sandbox):
    spec = {"type": "LoadBalancer", "selector": {"app": "served"}, "ports": [{"port": 80, "targetPort": 8080}]}
    service = make.resource("v1", "Service", "served", spec=spec)
    create(sandbox, service, make.deployment("served", 2))
    slices = "/apis/discovery.k8s.io/v1/endpointslices?labelSelector=kubernetes.io/service-name%3Dserved"
    until(lambda: [len(each.get("endpoints") or ()) for each in sandbox.api.items(slices)], [2])
    (subset,) = sandbox.api.get("/api/v1/namespaces/default/endpoints/served")["subsets"]
    assert {each["ip"] for each in subset["addresses"]} == {pod["status"]["podIP"] for pod in pods(sandbox, "served")}
    assert [port["port"] for port in subset["ports"]] == [8080]
    assert read(sandbox, service)["status"]["loadBalancer"]["ingress"][0]["ip"].startswith("192.0.2.")
    sandbox.api.delete(object_path(service))
    until(lambda: names(sandbox, slices), [])


def test_a_pod_of_another_scheduler_waits_until_that_one_binds_it(sandbox):
    foreign = make.pod("foreign", schedulerName="other")
    create(sandbox, foreign, make.pod("native"))
    until(lambda: ready(sandbox, "native"), 1)
    assert "nodeName" not in read(sandbox, foreign)["spec"]
    binding = make.resource("v1", "Binding", "foreign", target={"kind": "Node", "name": "node-2"})
    sandbox.api.request("POST", f"{object_path(foreign)}/binding", binding)
    until(lambda: placement(sandbox, "foreign"), {"node-2": 1})


def test_preemption_spares_the_pods_that_a_budget_guards(start):
    sandbox = start("--cluster", "zones=1,nodes=2,cpu=2")
    big = {"requests": {"cpu": "2"}}
    budget = make.disruption_budget("guarded", minAvailable=1)
    create(sandbox, make.priority_class("high", 100), make.priority_class("middle", 10), budget)
    create(sandbox, make.deployment("guarded", **big), make.pod("open", priorityClassName="middle", **big))
    until(lambda: (read(sandbox, budget)["status"]["currentHealthy"], ready(sandbox, "open")), (1, 1))
    guarded, room = placement(sandbox, "guarded"), placement(sandbox, "open")
    create(sandbox, make.pod("urgent", priorityClassName="high", **big))
    until(lambda: placement(sandbox, "urgent"), room)
    assert placement(sandbox, "guarded") == guarded
    assert len(messages(sandbox, "Preempted")) == 1


def test_the_scheduler_follows_its_configuration(start, tmp_path):
    packing = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [{"schedulerName": "packer", "pluginConfig": [packing]}],
    }
    sandbox = start(
        "--cluster",
        "zones=1,nodes=3,cpu=4,memory=4Gi",
        "--scheduler-config",
        write_yaml(tmp_path / "config.yaml", config),
    )
    for name in "abc":
        create(
            sandbox, make.pod(name, {"app": "packed"}, schedulerName="packer", requests={"cpu": "1", "memory": "1Gi"})
        )
    until(lambda: (ready(sandbox, "packed"), len(placement(sandbox, "packed"))), (3, 1))
