"""The status that a kubelet reports for a pod at each stage of its life."""

from enum import Enum
from hashlib import sha256

from podplan._kube.scheduling.kubelet import REJECTED
from podplan._servers.fields import is_deleted, status_of, uid_of
from podplan._servers.notices import condition_of, pod_condition, timestamp, with_condition
from podplan._servers.sandbox.api.resources import Json


class Stage(Enum):
    """A stage of a pod's life. Its value is the pod's phase then."""

    CREATING = "Pending"
    RUNNING = "Running"
    COMPLETED = "Succeeded"


def is_ready(obj: Json) -> bool:
    """Whether a pod or a node is ready."""
    return (condition_of(obj, "Ready") or {}).get("status") == "True"


def is_finished(pod: Json) -> bool:
    return status_of(pod).get("phase") in ("Succeeded", "Failed")


def is_refused(pod: Json) -> bool:
    """Whether its node's kubelet turned it away."""
    return is_finished(pod) and status_of(pod).get("message", "").startswith(REJECTED)


def is_active(pod: Json) -> bool:
    return not is_deleted(pod) and not is_finished(pod)


def is_waiting(pod: Json) -> bool:
    """Whether it still needs a node."""
    return not pod["spec"].get("nodeName") and is_active(pod)


def status_at(stage: Stage, pod: Json, host_ip: str, pod_ip: str | None, now: float) -> Json:
    spec, status = pod["spec"], status_of(pod)
    conditions = status.get("conditions")
    for condition in _conditions(stage, pod):
        conditions = with_condition(conditions, condition, now)
    # A kubelet lists its own conditions first.
    status = status | {
        "phase": stage.value,
        "conditions": sorted(conditions or (), key=lambda condition: condition["type"] == "PodScheduled"),
        "hostIP": host_ip,
        "hostIPs": [{"ip": host_ip}],
        "startTime": status.get("startTime") or timestamp(now),
    }
    if pod_ip:
        status |= {"podIP": pod_ip, "podIPs": [{"ip": pod_ip}]}
    for field, listed in (("initContainers", "initContainerStatuses"), ("containers", "containerStatuses")):
        if containers := spec.get(field):
            earlier = {each.get("name"): each for each in status.get(listed) or ()}
            status[listed] = [
                _container_status(stage, pod, each, field == "initContainers", earlier.get(each["name"], {}), now)
                for each in containers
            ]
    return status


def _conditions(stage: Stage, pod: Json) -> list[Json]:
    spec = pod["spec"]
    reason, message = "PodCompleted" if stage is Stage.COMPLETED else "", ""
    initialized = pod_condition("Initialized", True, reason)
    if stage is Stage.CREATING:
        reason, message = "ContainersNotReady", f"containers with unready status: {_names(spec['containers'])}"
        if waiting := spec.get("initContainers"):
            why = f"containers with incomplete status: {_names(waiting)}"
            initialized = pod_condition("Initialized", False, "ContainersNotInitialized", why)
    ready = pod_condition("Ready", not reason, reason, message)
    if not reason and (closed := _closed_gates(pod)):
        ready = pod_condition("Ready", False, "ReadinessGatesNotReady", ", ".join(closed))
    return [
        pod_condition("PodReadyToStartContainers", stage is Stage.RUNNING),
        initialized,
        ready,
        pod_condition("ContainersReady", not reason, reason, message),
        pod_condition("PodScheduled", True),
    ]


def _names(containers: list[Json]) -> str:
    return f"[{' '.join(container['name'] for container in containers)}]"


def _closed_gates(pod: Json) -> list[str]:
    reasons = []
    for gate in pod["spec"].get("readinessGates") or ():
        name = gate["conditionType"]
        condition = condition_of(pod, name)
        if condition is None:
            reasons.append(f'corresponding condition of pod readiness gate "{name}" does not exist.')
        elif (status := condition.get("status")) != "True":
            reasons.append(f'the status of pod readiness gate "{name}" is not "True", but {status}')
    return reasons


def _container_status(stage: Stage, pod: Json, container: Json, is_init: bool, earlier: Json, now: float) -> Json:
    name, image = container["name"], container.get("image", "")
    status = {"name": name, "image": image, "imageID": "", "restartCount": 0, "lastState": {}}
    if stage is Stage.CREATING:
        reason = "PodInitializing" if pod["spec"].get("initContainers") else "ContainerCreating"
        return status | {"ready": False, "started": False, "state": {"waiting": {"reason": reason}}}
    container_id = "podplan://" + sha256(f"{uid_of(pod)}/{name}".encode()).hexdigest()
    status |= {"containerID": container_id, "restartCount": earlier.get("restartCount", 0)}
    state = earlier.get("state") or {}
    started = (state.get("running") or {}).get("startedAt") or timestamp(now)
    if stage is Stage.RUNNING and (not is_init or container.get("restartPolicy") == "Always"):
        return status | {"ready": True, "started": True, "state": {"running": {"startedAt": started}}}
    ended = state.get("terminated") or {
        "containerID": container_id,
        "exitCode": 0,
        "reason": "Completed",
        "startedAt": started,
        "finishedAt": timestamp(now),
    }
    return status | {"ready": is_init, "started": False, "state": {"terminated": ended}}
