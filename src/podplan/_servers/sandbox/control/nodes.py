"""Nodes: their status, the taints that follow from it, and taking them down and bringing them back."""

import itertools
import time
from contextlib import suppress

from podplan._kube.controllers.node_lifecycle import CONDITION_TAINTS, effects_of
from podplan._kube.objects import labels
from podplan._kube.objects.node import Node
from podplan._servers.fields import annotations_of, labels_of, name_of, status_of, uid_of, unless_empty, without
from podplan._servers.notices import condition_of, pod_condition, timestamp, with_condition
from podplan._servers.sandbox.api.errors import ApiError
from podplan._servers.sandbox.api.resources import LEASES, NODES, Json
from podplan._servers.sandbox.api.store import WatchEvent, with_metadata
from podplan._servers.sandbox.control.pod_status import is_ready
from podplan._servers.sandbox.control.reconciler import AddressPool, Reconciler, address_pool, per_object

NODE_NOT_READY = "NodeNotReady"
DOWN = "podplan.io/down"
"""The annotation that, set to `true`, silences a node's kubelet."""

_HEALTHY = (
    ("MemoryPressure", "False", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
    ("DiskPressure", "False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
    ("PIDPressure", "False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
    ("Ready", "True", "KubeletReady", "kubelet is posting ready status"),
)
_SILENT = tuple((each[0], "Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status.") for each in _HEALTHY)
_DEFAULT_ROOM = {"cpu": "4", "memory": "16Gi", "pods": "110", "ephemeral-storage": "100Gi"}
_LEASE_NAMESPACE = "kube-node-lease"

_MANAGED_TAINTS = {(labels.TAINT_UNSCHEDULABLE, "NoSchedule")} | {
    (key, effect) for (type_, _), key in CONDITION_TAINTS.items() for effect in effects_of(type_)
}


def is_down(node: Json) -> bool:
    return annotations_of(node).get(DOWN) == "true"


def is_managed(taint: Json) -> bool:
    """Whether the taint only mirrors the node's conditions or its cordon."""
    return (taint.get("key"), taint.get("effect")) in _MANAGED_TAINTS


def _mirroring_taints(node: Json) -> list[tuple[str, str]]:
    keys = [
        key for (type_, on), key in CONDITION_TAINTS.items() if (condition_of(node, type_) or {}).get("status") == on
    ]
    keys += [labels.TAINT_UNSCHEDULABLE] if (node.get("spec") or {}).get("unschedulable") else []
    pairs = ((key, effect) for effect in ("NoSchedule", "NoExecute") for key in keys)
    return [pair for pair in pairs if pair in _MANAGED_TAINTS]


class NodeLifecycle(Reconciler):
    resource = NODES
    component = "node-controller"
    _addresses: AddressPool = address_pool("10.0.0.0")
    _returning: dict[str, None] = per_object()
    """The nodes that were down or not ready, and whose kubelet is about to report again."""

    def notice(self, change: WatchEvent) -> None:
        super().notice(change)
        if change.resource is NODES and change.type == "MODIFIED" and change.previous and is_down(change.previous):
            self._returning[uid_of(change.object)] = None

    def set_down(self, name: str, down: bool) -> None:
        """What the annotation does; it also brings back a node that was not ready for another reason."""
        node = self.api.require(NODES, "", name)
        annotations = without(annotations_of(node), DOWN) | ({DOWN: "true"} if down else {})
        self._returning[uid_of(node)] = None
        self.soon(self.api.update(NODES, with_metadata(node, annotations=annotations or None)))

    def add(self, zone: str) -> None:
        """Adds a node like the zone's last one, or else like the cluster's. An empty `zone` is none."""
        nodes = self.api.list(NODES)
        neighbours = [node for node in nodes if (self.index.typed(node, Node).zone or "") == zone]
        model = (neighbours or nodes or [{"metadata": {}}])[-1]
        name = next(name for n in itertools.count(len(nodes) + 1) if not self.api.get(NODES, "", name := f"node-{n}"))
        own = {labels.OS: "linux"} | labels_of(model) | {labels.HOSTNAME: name, labels.ZONE: zone}
        if labels.LEGACY_ZONE in own:
            own[labels.LEGACY_ZONE] = zone
        own = {key: value for key, value in own.items() if zone or key not in (labels.ZONE, labels.LEGACY_ZONE)}
        taints = [taint for taint in (model.get("spec") or {}).get("taints") or () if not is_managed(taint)]
        room = {key: value for key, value in status_of(model).items() if key in ("capacity", "allocatable")}
        spec = {"taints": taints} if taints and neighbours else {}
        self.api.create(NODES, {"metadata": {"name": name, "labels": own}, "spec": spec, "status": room})

    def reconcile(self, obj: Json) -> None:
        node = self.set_status(obj, self._status(obj))
        self._returning.pop(uid_of(node), None)
        self._mirror_in_taints(node)
        self._supply_lease(node)
        if is_ready(obj) and not is_ready(node):
            self.tell(node, NODE_NOT_READY, f"Node {name_of(node)} status is now: {NODE_NOT_READY}")
        for pod in () if is_ready(node) else self.index.pods_on[name_of(node)]:
            if is_ready(pod):
                self.set_condition(pod, pod_condition("Ready", False, NODE_NOT_READY))
                self.warn(pod, NODE_NOT_READY, "Node is not ready")

    def _status(self, node: Json) -> Json:
        """The status as it was given, with whatever a kubelet would report that it lacks."""
        given, now = status_of(node), time.time()
        room = given.get("capacity") or given.get("allocatable") or _DEFAULT_ROOM
        status: Json = given | {"capacity": room, "allocatable": given.get("allocatable") or room}
        status["addresses"] = given.get("addresses") or [
            {"type": "InternalIP", "address": self._addresses.address_for(uid_of(node))},
            {"type": "Hostname", "address": name_of(node)},
        ]
        info = given.get("nodeInfo") or {}
        status["nodeInfo"] = info | {"kubeletVersion": info.get("kubeletVersion") or f"v{self.api.version}"}
        ready = (condition_of(node, "Ready") or {}).get("status")
        reported: tuple[tuple[str, str, str, str], ...] = ()
        if is_down(node):
            reported = () if ready == "Unknown" else _SILENT
        elif ready is None or (ready != "True" and uid_of(node) in self._returning):
            reported = _HEALTHY
        elif ready == "True" and not (condition_of(node, "Ready") or {}).get("reason"):
            reported = tuple(each for each in _HEALTHY if each[0] == "Ready" or not condition_of(node, each[0]))
        for fields in reported:
            condition = dict(zip(("type", "status", "reason", "message"), fields, strict=True))
            condition["lastHeartbeatTime"] = timestamp(now)
            status["conditions"] = with_condition(status.get("conditions"), condition, now)
        if reported:
            status["conditions"].sort(key=lambda condition: condition.get("type") == "Ready")
        return status

    def _supply_lease(self, node: Json) -> None:
        """Nothing renews it: it is there because `kubectl describe node` reports a missing one as a failure."""
        name = name_of(node)
        if not self.api.get(LEASES, _LEASE_NAMESPACE, name):
            owner = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": uid_of(node)}
            now = timestamp().replace("Z", ".000000Z")
            metadata = {"name": name, "namespace": _LEASE_NAMESPACE, "ownerReferences": [owner]}
            spec = {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": now}
            with suppress(ApiError):  # The namespace has gone.
                self.api.create(LEASES, {"metadata": metadata, "spec": spec})

    def _mirror_in_taints(self, node: Json) -> None:
        spec = node.get("spec") or {}
        present, wanted = spec.get("taints") or [], _mirroring_taints(node)
        taints = [taint for taint in present if not is_managed(taint) or (taint["key"], taint["effect"]) in wanted]
        taints += [
            {"key": key, "effect": effect, "timeAdded": timestamp()}
            for key, effect in wanted
            if not any((taint["key"], taint["effect"]) == (key, effect) for taint in taints)
        ]
        if taints != present:
            self.api.update(NODES, node | {"spec": without(spec, "taints") | unless_empty(taints=taints)})
