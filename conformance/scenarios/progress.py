"""Reads from the API server how far the workloads have got."""

from collections import Counter

from conformance.plane.client import Client, Json, object_path
from conformance.scenarios.scenario import Placement, workload_id

PODS = "/api/v1/namespaces/default/pods"


def placement(api: Client, workloads: list[Json]) -> Placement:
    bound = [pod for pod in api.items(PODS) if pod["spec"].get("nodeName")]
    counts = {
        workload_id(each): Counter(pod["spec"]["nodeName"] for pod in _pods_of(each, bound)) for each in workloads
    }
    return {workload: dict(nodes) for workload, nodes in counts.items() if nodes}


def all_finished(api: Client, workloads: list[Json]) -> bool:
    """Whether every workload has exactly its replicas, updated and ready."""
    pods = api.items(PODS)
    if any(pod["status"]["phase"] != "Running" or "deletionTimestamp" in pod["metadata"] for pod in pods):
        return False
    return all(_is_finished(api.get(object_path(each)), len(_pods_of(each, pods))) for each in workloads)


def _pods_of(workload: Json, pods: list[Json]) -> list[Json]:
    return [pod for pod in pods if pod["metadata"]["labels"]["app"] == workload["metadata"]["name"]]


def _is_finished(workload: Json, running: int) -> bool:
    spec, status = workload["spec"], workload["status"]
    if workload["kind"] == "Job":
        return bool(running == spec["parallelism"])
    if status.get("observedGeneration") != workload["metadata"]["generation"]:
        return False
    if workload["kind"] == "DaemonSet":
        wanted = status["desiredNumberScheduled"] + status["numberMisscheduled"]
        return bool(running == wanted and status.get("updatedNumberScheduled", 0) == status["desiredNumberScheduled"])
    held_back = spec.get("updateStrategy", {}).get("rollingUpdate", {}).get("partition", 0)
    return bool(running == spec["replicas"] and status.get("updatedReplicas", 0) >= running - held_back)
