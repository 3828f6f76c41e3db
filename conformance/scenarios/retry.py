"""Starts the scheduler and the controllers afresh, and tells when they have looked at everything."""

import re

from conformance.plane.client import Client, Json
from conformance.plane.control_plane import ControlPlane
from conformance.scenarios.progress import PODS
from conformance.scenarios.scenario import Scenario

CONTROLLERS = {
    "Deployment": ("deployment", "replicaset"),
    "StatefulSet": ("statefulset",),
    "DaemonSet": ("daemonset",),
    "Job": ("job",),
    "PodDisruptionBudget": ("disruption",),
    "ResourceQuota": ("resourcequota",),
    "StorageClass": ("persistentvolume-binder", "attachdetach"),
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


def start_afresh(plane: ControlPlane, scenario: Scenario) -> None:
    """A new process has no back-off to wait out, and goes through every object once."""
    kinds = {obj["kind"] for obj in scenario.cluster + scenario.workloads}
    names = [name for kind in sorted(kinds) for name in CONTROLLERS.get(kind, ())]
    plane.start_scheduler("--vmodule=schedule_one=2")
    plane.start_controllers(f"--controllers={','.join(names)}", SYNC_LOGGING)


def to_be_retried(api: Client, objects: list[Json]) -> list[Json]:
    waiting = [pod for pod in api.items(PODS) if not pod["spec"].get("nodeName")]
    replica_sets = api.items("/apis/apps/v1/replicasets")
    return [*waiting, *replica_sets, *(obj for obj in objects if obj["kind"] in FINISHED_SYNC)]


def have_retried(plane: ControlPlane, objects: list[Json]) -> bool:
    plane.check_running()
    logs = plane.log("kube-scheduler").read_text() + plane.log("kube-controller-manager").read_text()
    return all(re.search(_proof_of_retry(obj), logs) for obj in objects)


def _proof_of_retry(obj: Json) -> str:
    name = f'"default/{obj["metadata"]["name"]}"'
    if obj["kind"] == "Pod":
        return f'"Unable to schedule pod.*{name}'
    return rf'{FINISHED_SYNC[obj["kind"]]}\.go:\d+\] "Finished syncing.*{name}'
