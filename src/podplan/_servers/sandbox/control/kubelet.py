"""Stands in for every node's kubelet. No container runs: pods start, finish and stop after short delays."""

import re
import time

from podplan._servers.notices import condition_of
from podplan._servers.sandbox.api.resources import NODES, PODS, Json
from podplan._servers.sandbox.api.store import WatchEvent
from podplan._servers.sandbox.control.addresses import AddressPool
from podplan._servers.sandbox.control.attachment import obstacle
from podplan._servers.sandbox.control.index import annotations_of, controller_of, is_deleted, name_of, status_of, uid_of
from podplan._servers.sandbox.control.pod_status import NODE_NOT_READY, Stage, is_finished, is_ready, status_at
from podplan._servers.sandbox.control.reconciler import RETRY_SECONDS, Context, Reconciler

START_SECONDS = 0.3
STOP_SECONDS = 0.2
JOB_SECONDS = 1.0
_SLEEP = re.compile(r"(?:\S*sh -c )?\S*sleep (\d{1,9}|infinity)")


def _running_time(pod: Json) -> float | None:
    """How long the pod runs; None for ever. Those of Jobs and Helm hooks end, since someone waits for that."""
    spec = pod["spec"]
    awaited = (controller_of(pod) or {}).get("kind") == "Job" or "helm.sh/hook" in annotations_of(pod)
    if not awaited or spec["restartPolicy"] == "Always":
        return None
    commands = (" ".join([*(each.get("command") or ()), *(each.get("args") or ())]) for each in spec["containers"])
    seconds = max(float(sleep[1]) if (sleep := _SLEEP.fullmatch(line.strip())) else JOB_SECONDS for line in commands)
    return None if seconds == float("inf") else seconds


def _host_address(node: Json) -> str:
    addresses = status_of(node).get("addresses") or ()
    return next((each.get("address", "") for each in addresses if each.get("type") == "InternalIP"), "")


class Kubelet(Reconciler):
    resource = PODS
    component = "kubelet"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._addresses = AddressPool("10.244.0.0")
        self._waits: dict[str, tuple[str, float]] = {}
        """For each pod, the step that it is in and when that ends."""

    def notice(self, change: WatchEvent) -> None:
        obj = change.object
        if change.resource is NODES:
            if is_ready(obj) and not (change.previous and is_ready(change.previous)):
                self.soon(*self.index.pods_on[name_of(obj)])
        elif change.resource is PODS and obj["spec"].get("nodeName"):
            super().notice(change)

    def forget(self, uid: str) -> None:
        super().forget(uid)
        self._waits.pop(uid, None)
        self._addresses.release(uid)

    def reconcile(self, obj: Json) -> None:
        node = self.api.get(NODES, "", obj["spec"]["nodeName"])
        if node is None or not is_ready(node):
            return
        if is_deleted(obj):
            self._stop(obj)
        elif status_of(obj).get("phase") == "Running":
            self._keep_running(obj, node)
        elif not is_finished(obj):
            self._start(obj, node)

    def _start(self, pod: Json, node: Json) -> None:
        if not self._has_waited(pod, "start", START_SECONDS):
            if "startTime" not in status_of(pod):
                self._report(Stage.CREATING, pod, node)
        elif why := obstacle(self.context, pod):
            self.warn(pod, *why)
            self.after(RETRY_SECONDS, pod)
        else:
            for field in ("initContainers", "containers"):
                for container in pod["spec"].get(field) or ():
                    self._announce_start(pod, field, container)
            self._report(Stage.RUNNING, pod, node)

    def _announce_start(self, pod: Json, field: str, container: Json) -> None:
        name = container["name"]
        path = f"spec.{field}{{{name}}}"
        self.tell(pod, "Pulled", f'Container image "{container.get("image", "")}" already present on machine', path)
        self.tell(pod, "Created", f"Created container: {name}", path)
        self.tell(pod, "Started", f"Started container {name}", path)

    def _keep_running(self, pod: Json, node: Json) -> None:
        seconds = _running_time(pod)
        if seconds is not None and self._has_waited(pod, "run", seconds):
            self._report(Stage.COMPLETED, pod, node)
        elif self._is_outdated(pod):
            self._report(Stage.RUNNING, pod, node)

    def _is_outdated(self, pod: Json) -> bool:
        status, spec = status_of(pod), pod["spec"]
        if spec.get("readinessGates"):
            return True
        if not is_ready(pod):
            # A pod that a user or a snapshot shows as failing stays so.
            return (condition_of(pod, "Ready") or {}).get("reason") == NODE_NOT_READY
        images = {each.get("name"): each.get("image") for each in status.get("containerStatuses") or ()}
        return images != {each["name"]: each.get("image", "") for each in spec["containers"]}

    def _stop(self, pod: Json) -> None:
        if self._waits.get(uid_of(pod), ("",))[0] != "stop" and status_of(pod).get("phase") == "Running":
            for container in pod["spec"]["containers"]:
                name = container["name"]
                self.tell(pod, "Killing", f"Stopping container {name}", f"spec.containers{{{name}}}")
        if self._has_waited(pod, "stop", STOP_SECONDS):
            self.force_delete(pod)

    def _has_waited(self, pod: Json, step: str, seconds: float) -> bool:
        uid, now = uid_of(pod), time.time()
        if self._waits.get(uid, ("",))[0] != step:
            self._waits[uid] = step, now + seconds
        remaining = self._waits[uid][1] - now
        if remaining > 0:
            self.after(remaining, pod)
        return remaining <= 0

    def _report(self, stage: Stage, pod: Json, node: Json) -> None:
        host = _host_address(node)
        address = status_of(pod).get("podIP")
        if not address and stage is not Stage.CREATING:
            address = host if pod["spec"].get("hostNetwork") else self._addresses.address_for(uid_of(pod))
        self.set_status(pod, status_at(stage, pod, host, address, time.time()))
