"""Stands in for every node's kubelet. No container runs: pods are admitted, start, finish and stop after delays."""

import re
import time

from podplan._kube.controllers.attachment import attaches_to_one_node, multi_attach_message
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.storage import CSIDriver, PersistentVolume, PersistentVolumeClaim
from podplan._servers.fields import annotations_of, controller_of, is_deleted, name_of, namespace_of, status_of, uid_of
from podplan._servers.notices import condition_of, timestamp
from podplan._servers.sandbox.api.resources import CLAIMS, CSI_DRIVERS, NODES, PODS, VOLUMES, Json
from podplan._servers.sandbox.api.store import WatchEvent
from podplan._servers.sandbox.control.index import claim_names
from podplan._servers.sandbox.control.nodes import NODE_NOT_READY
from podplan._servers.sandbox.control.pod_status import Stage, is_active, is_finished, is_ready, is_refused, status_at
from podplan._servers.sandbox.control.reconciler import AddressPool, Context, Reconciler, address_pool, per_object

START_SECONDS = 0.3
STOP_SECONDS = 0.2
JOB_SECONDS = 1.0
_REFUSED_PODS_KEPT = 10
"""Each controller keeps this many refused pods, since it would otherwise fill the cluster with them."""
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


def _volume_obstacle(context: Context, pod: Json) -> tuple[str, str] | None:
    """Why the pod's volumes cannot be used on its node yet, as an Event's reason and message."""
    api, index, namespace = context.api, context.index, namespace_of(pod)
    for name in claim_names(pod):
        claim = api.get(CLAIMS, namespace, name)
        if claim is None or not claim["spec"].get("volumeName"):
            why = "PVC is not bound" if claim else "PVC does not exist"
            return "FailedMount", f"Unable to attach or mount volumes: error processing PVC {namespace}/{name}: {why}"
        users = index.users_of[namespace, name]
        elsewhere = (each for each in users if each["spec"].get("nodeName") != pod["spec"]["nodeName"])
        if any(status_of(each).get("phase") == "Running" for each in elsewhere):
            volume = api.get(VOLUMES, "", claim["spec"]["volumeName"])
            drivers = {name_of(driver): index.typed(driver, CSIDriver) for driver in api.list(CSI_DRIVERS)}
            typed = index.typed(volume, PersistentVolume) if volume else None
            if attaches_to_one_node(index.typed(claim, PersistentVolumeClaim), typed, drivers):
                return "FailedAttachVolume", multi_attach_message(claim["spec"]["volumeName"])
    return None


class Kubelet(Reconciler):
    resource = PODS
    component = "kubelet"
    _addresses: AddressPool = address_pool("10.244.0.0")
    _waits: dict[str, tuple[str, float]] = per_object()
    """For each pod, the step that it is in and when that ends."""

    def notice(self, change: WatchEvent) -> None:
        obj = change.object
        if change.resource is NODES:
            if is_ready(obj) and not (change.previous and is_ready(change.previous)):
                self.soon(*self.index.pods_on[name_of(obj)])
        elif change.resource is PODS and obj["spec"].get("nodeName"):
            super().notice(change)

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
        elif why := _volume_obstacle(self.context, pod):
            self.warn_and_retry(pod, *why)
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
            self.delete(pod, grace_seconds=0)

    def _has_waited(self, pod: Json, step: str, seconds: float) -> bool:
        uid = uid_of(pod)
        if self._waits.get(uid, ("",))[0] != step:
            self._waits[uid] = step, time.time() + seconds
        return self.has_passed(self._waits[uid][1], pod)

    def _report(self, stage: Stage, pod: Json, node: Json) -> None:
        host = _host_address(node)
        address = status_of(pod).get("podIP")
        if not address and stage is not Stage.CREATING:
            address = host if pod["spec"].get("hostNetwork") else self._addresses.address_for(uid_of(pod))
        self.set_status(pod, status_at(stage, pod, host, address, time.time()))


class KubeletAdmission(Reconciler):
    """The kubelet's own check of a pod that names its node, and so never met the scheduler."""

    resource = NODES
    component = "kubelet"
    _arrivals: dict[str, None] = per_object()
    """The pods that were created with a node and that its kubelet has yet to check."""

    def accept_existing(self) -> None:
        """Spares the check to the pods that the input already has on nodes."""
        self._arrivals.clear()

    def notice(self, change: WatchEvent) -> None:
        if change.resource is PODS and change.type == "ADDED" and (name := change.object["spec"].get("nodeName")):
            self._arrivals[uid_of(change.object)] = None
            self.soon(self.api.get(NODES, "", name))
        elif self._arrivals:
            super().notice(change)

    def reconcile(self, obj: Json) -> None:
        pods = [pod for pod in self.index.pods_on[name_of(obj)] if uid_of(pod) in self._arrivals and is_active(pod)]
        if not (pods and is_ready(obj)):
            return
        refusals = self.context.model.current().kubelet_refusals([self.index.typed(pod, Pod) for pod in pods])
        for pod, refusal in zip(pods, refusals, strict=True):
            self._arrivals.pop(uid_of(pod), None)
            if refusal:
                self.warn(pod, refusal.reason, refusal.cause)
                failure = {"phase": "Failed", "reason": refusal.reason, "message": refusal.message}
                self._trim(self.set_status(pod, status_of(pod) | failure | {"startTime": timestamp()}))

    def _trim(self, refused: Json) -> None:
        if owner := self.index.controller(refused):
            for pod in list(filter(is_refused, self.index.controlled(owner, PODS)))[:-_REFUSED_PODS_KEPT]:
                self.delete(pod)
