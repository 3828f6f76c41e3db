"""Reads from the API server how far the workloads have got."""

from collections import Counter, defaultdict

from conformance.plane.client import Client, Json, namespace_of, object_path
from conformance.scenarios.scenario import Outcome, workload_id

NODES = "/api/v1/nodes"
JOBS = "/apis/batch/v1/jobs"
PODS = "/api/v1/pods"
REPLICA_SETS = "/apis/apps/v1/replicasets"


def outcome(api: Client, steps_taken: int, stuck: bool) -> Outcome:
    pods = api.items(PODS)
    bound = by_workload(api, [pod for pod in pods if pod["spec"].get("nodeName")])
    placement = {workload: dict(Counter(pod["spec"]["nodeName"] for pod in own)) for workload, own in bound.items()}
    messages = {
        condition["message"]
        for pod in pods
        for condition in pod["status"].get("conditions", ())
        if condition["type"] == "PodScheduled" and condition["status"] == "False"
    }
    return Outcome(steps_taken=steps_taken, placement=placement, stuck=stuck, messages=sorted(messages))


def all_finished(api: Client, workloads: list[Json]) -> bool:
    """Whether every workload has exactly its replicas, updated and available."""
    pods = api.items(PODS)
    if any(pod["status"]["phase"] != "Running" or "deletionTimestamp" in pod["metadata"] for pod in pods):
        return False
    running = by_workload(api, pods)
    return all(
        each["kind"] == "Pod" or is_finished(api.get(object_path(each)), len(running[workload_id(each)]))
        for each in workloads
    )


def a_pod_is_leaving(api: Client, dead_nodes: set[str]) -> bool:
    """It can take long: a Job holds on to its deleted pods for as long as it backs off."""
    return any(
        pod["metadata"]["deletionGracePeriodSeconds"] == 0 or pod["spec"].get("nodeName") not in dead_nodes
        for pod in api.items(PODS)
        if "deletionTimestamp" in pod["metadata"]
    )


def owner_id(obj: Json) -> str:
    """Its own id if nothing owns it."""
    for owner in obj["metadata"].get("ownerReferences", ()):
        return f"{owner['kind']}/{namespace_of(obj)}/{owner['name']}"
    return workload_id(obj)


def by_workload(api: Client, pods: list[Json]) -> defaultdict[str, list[Json]]:
    owners = {workload_id(each): owner_id(each) for each in api.items(REPLICA_SETS) + api.items(JOBS)}
    grouped = defaultdict(list)
    for pod in pods:
        grouped[owners.get(owner_id(pod), owner_id(pod))].append(pod)
    return grouped


def is_finished(workload: Json, running: int, crashing: int = 0) -> bool:
    """The crashing pods are among the running ones."""
    kind, spec, status = workload["kind"], workload["spec"], defaultdict(int, workload["status"])
    if kind == "Job":
        wanted = min(spec["parallelism"], spec.get("completions", spec["parallelism"]))
        return bool(running == (0 if spec["suspend"] else wanted))
    if status["observedGeneration"] != workload["metadata"]["generation"]:
        return False
    if kind == "DaemonSet":
        wanted = status["desiredNumberScheduled"]
        done = status["updatedNumberScheduled"] == status["numberAvailable"] == wanted
        return bool(done and running == wanted + status["numberMisscheduled"])
    held_back = spec.get("updateStrategy", {}).get("rollingUpdate", {}).get("partition", 0)
    updated = kind == "ReplicaSet" or status["updatedReplicas"] >= running - held_back
    return bool(updated and running == spec["replicas"] == status["availableReplicas"] + crashing)
