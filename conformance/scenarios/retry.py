"""Starts the scheduler and the controllers afresh, and tells when they have looked at everything."""

import re

from conformance.plane.client import Client, Json, namespace_of
from conformance.plane.control_plane import ControlPlane
from conformance.scenarios.progress import JOBS, PODS, REPLICA_SETS

CONTROLLERS = {
    "Deployment": ("deployment", "replicaset"),
    "ReplicaSet": ("replicaset",),
    "StatefulSet": ("statefulset",),
    "DaemonSet": ("daemonset",),
    "Job": ("job",),
    "CronJob": ("job",),
    "PodDisruptionBudget": ("disruption",),
    "ResourceQuota": ("resourcequota",),
    "StorageClass": ("persistentvolume-binder", "attachdetach", "ephemeral-volume"),
    "PersistentVolume": ("persistentvolume-binder", "attachdetach"),
}
SYNC_LOGGING = (
    "--vmodule=deployment_controller=4,replica_set=4,stateful_set=4,daemon_controller=4,job_controller=4,"
    "disruption=4,resource_quota_controller=4"
)
FINISHED_SYNC = {
    "Deployment": "deployment_controller",
    "ReplicaSet": "replica_set",
    "StatefulSet": "stateful_set",
    "DaemonSet": "daemon_controller",
    "Job": "job_controller",
    "PodDisruptionBudget": "disruption",
    "ResourceQuota": "resource_quota_controller",
}
"""The source file that logs the end of a sync, by kind."""
SYNCED = (
    "/apis/apps/v1/deployments",
    REPLICA_SETS,
    "/apis/apps/v1/statefulsets",
    "/apis/apps/v1/daemonsets",
    JOBS,
    "/apis/policy/v1/poddisruptionbudgets",
    "/api/v1/resourcequotas",
)


def controllers_for(objects: list[Json]) -> set[str]:
    return {name for obj in objects for name in CONTROLLERS.get(obj["kind"], ())} or {"replicaset"}


def start_afresh(plane: ControlPlane, controllers: set[str]) -> None:
    """A new process has no back-off to wait out, and goes through every object once."""
    plane.start_scheduler("--vmodule=schedule_one=2")
    plane.start_controllers(f"--controllers={','.join(sorted(controllers))}", SYNC_LOGGING)


def to_be_retried(api: Client) -> list[Json]:
    waiting = [pod for pod in api.items(PODS) if _is_in_the_queue(pod["spec"])]
    return waiting + [obj for path in SYNCED for obj in api.items(path) if "completionTime" not in obj["status"]]


def _is_in_the_queue(spec: Json) -> bool:
    return spec["schedulerName"] == "default-scheduler" and not spec.get("nodeName") and not spec.get("schedulingGates")


def have_retried(plane: ControlPlane, objects: list[Json]) -> bool:
    plane.check_running()
    logs = plane.log("kube-scheduler").read_text() + plane.log("kube-controller-manager").read_text()
    return all(re.search(_proof_of_retry(obj), logs) for obj in objects)


def _proof_of_retry(obj: Json) -> str:
    name = f'"{namespace_of(obj)}/{obj["metadata"]["name"]}"'
    if obj["kind"] == "Pod":
        return f'"(Unable to schedule|Error scheduling) pod.*{name}'
    return rf'{FINISHED_SYNC[obj["kind"]]}\.go:\d+\] "Finished syncing.*{name}'
