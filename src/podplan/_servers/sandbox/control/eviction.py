"""Removes pods from nodes that are tainted against them, down, or gone."""

import time

from podplan._kube.controllers.node_lifecycle import seconds_until_eviction
from podplan._kube.objects.labels import TAINT_UNREACHABLE
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._servers.fields import is_deleted, name_of, namespace_of, uid_of
from podplan._servers.notices import pod_condition
from podplan._servers.sandbox.api.resources import NODES, PODS, Json
from podplan._servers.sandbox.api.store import WatchEvent
from podplan._servers.sandbox.control.nodes import is_down
from podplan._servers.sandbox.control.pod_status import is_ready
from podplan._servers.sandbox.control.reconciler import Reconciler, per_object

OPERATOR_SECONDS = 1.5
"""The pods of a lost node are force-deleted after this long, as an operator would do."""
_UNKNOWN_NODE_SECONDS = 40
"""How long a pod may name a node that has yet to be created."""
_OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"


def _taint_keys(node: Json) -> list[str]:
    return [taint["key"] for taint in (node.get("spec") or {}).get("taints") or () if taint["effect"] == "NoExecute"]


class TaintEviction(Reconciler):
    resource = PODS
    component = "taint-eviction-controller"
    _threatened_since: dict[str, float] = per_object()

    def notice(self, change: WatchEvent) -> None:
        obj = change.object
        if change.resource is NODES and (_taint_keys(obj) or _taint_keys(change.previous or obj)):
            self.soon(*self.index.pods_on[name_of(obj)])
        elif change.resource is PODS and _taint_keys(self.api.get(NODES, "", obj["spec"].get("nodeName", "")) or {}):
            super().notice(change)

    def reconcile(self, obj: Json) -> None:
        node = self.api.get(NODES, "", obj["spec"]["nodeName"])
        if node is None or is_deleted(obj):
            return
        seconds = seconds_until_eviction(self.index.typed(obj, Pod).spec, self.index.typed(node, Node))
        title = f"Pod {namespace_of(obj)}/{name_of(obj)}"
        if seconds is None:
            if self._threatened_since.pop(uid_of(obj), None):
                self.tell(obj, "TaintManagerEviction", f"Cancelling deletion of {title}")
        elif self.has_passed(self._threatened_since.setdefault(uid_of(obj), time.time()) + seconds, obj):
            self.tell(obj, "TaintManagerEviction", f"Marking for deletion {title}")
            why = "DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint"
            self.delete(self.set_condition(obj, pod_condition("DisruptionTarget", True, *why)))


class PodCollector(Reconciler):
    """Force-deletes the pods that no kubelet will ever finish."""

    resource = PODS
    component = "pod-garbage-collector"
    _due: dict[str, float] = per_object()

    def notice(self, change: WatchEvent) -> None:
        obj = change.object
        if change.resource is NODES:
            pods = self.index.pods_on[name_of(obj)]
            if change.type == "DELETED":
                self._due |= dict.fromkeys(map(uid_of, pods), time.time() + OPERATOR_SECONDS)
            if self._due or not is_ready(obj):
                self.soon(*pods)
        elif change.resource is PODS:
            name = obj["spec"].get("nodeName")
            if name and not is_ready(self.api.get(NODES, "", name) or {}):
                super().notice(change)

    def reconcile(self, obj: Json) -> None:
        seconds = self._seconds_to_wait(obj)
        if seconds is None:
            self._due.pop(uid_of(obj), None)
        elif self.has_passed(self._due.setdefault(uid_of(obj), time.time() + seconds), obj):
            self.delete(obj, grace_seconds=0)

    def _seconds_to_wait(self, pod: Json) -> float | None:
        node = self.api.get(NODES, "", pod["spec"]["nodeName"])
        if node is None:
            return _UNKNOWN_NODE_SECONDS
        if is_down(node) and TAINT_UNREACHABLE in _taint_keys(node):
            limit = seconds_until_eviction(self.index.typed(pod, Pod).spec, self.index.typed(node, Node))
            return OPERATOR_SECONDS if is_deleted(pod) or limit is not None else None
        return 0 if is_deleted(pod) and not is_ready(node) and _OUT_OF_SERVICE in _taint_keys(node) else None
