"""Drains a node when the live page asks, as `kubectl drain --force --ignore-daemonsets` would."""

from dataclasses import dataclass

from podplan._kube.objects.kinds import kind_of
from podplan._kube.objects.labels import MIRROR_POD
from podplan._kube.objects.pod import Pod
from podplan._kube.ownership import parent_id
from podplan._servers.fields import annotations_of, dig, is_deleted, name_of, uid_of
from podplan._servers.sandbox.api.errors import ApiError
from podplan._servers.sandbox.api.patches import merge_patch
from podplan._servers.sandbox.api.resources import NODES, PODS, Json
from podplan._servers.sandbox.api.store import WatchEvent, key_of, list_key
from podplan._servers.sandbox.control.reconciler import Reconciler, per_object


@dataclass
class Drain:
    listed: list[str]
    """The uids of the pods to evict. They are listed once, so a pod that comes to the node later stays."""
    refusal: str = ""


class Drainer(Reconciler):
    """A drain tries again until its pods are gone, or until the node is uncordoned."""

    resource = NODES
    component = "podplan-page"
    drains: dict[str, Drain] = per_object()

    def cordon(self, name: str, cordoned: bool) -> Json:
        change = {"spec": {"unschedulable": cordoned or None}}
        return self.api.update(NODES, merge_patch(self.api.require(NODES, "", name), change))

    def drain(self, name: str) -> None:
        node = self.cordon(name, True)
        self.drains[uid_of(node)] = Drain([uid_of(pod) for pod in self.index.pods_on[name] if self._is_evictable(pod)])
        self.tell(node, "Draining", f"Draining node {name}")
        self.soon(node)

    def notice(self, change: WatchEvent) -> None:
        obj = change.object
        if change.resource is NODES and not dig(obj, "spec.unschedulable"):
            self.drains.pop(uid_of(obj), None)
        elif self.drains and change.resource is PODS and change.type == "DELETED":
            self.soon(self.api.get(NODES, "", obj["spec"].get("nodeName", "")))

    def reconcile(self, obj: Json) -> None:
        if not (drain := self.drains.get(uid_of(obj))):
            return
        pods = list(filter(None, map(self.index.by_uid, drain.listed)))
        refusals = [refusal for pod in pods if not is_deleted(pod) and (refusal := self._evict(pod))]
        drain.refusal = refusals[0] if refusals else ""
        if refusals:
            self.warn_and_retry(obj, "FailedDraining", drain.refusal)
        elif not pods:
            del self.drains[uid_of(obj)]
            self.tell(obj, "Drained", f"Drained node {name_of(obj)}")

    def _is_evictable(self, pod: Json) -> bool:
        parent = parent_id(self.index.typed(pod, Pod))
        return not (parent and kind_of(parent).per_node) and MIRROR_POD not in annotations_of(pod)

    def _evict(self, pod: Json) -> str | None:
        """Gives the API's words if it refuses."""
        try:
            self.api.evict(*key_of(pod))
        except ApiError as error:
            causes = [cause["message"] for cause in dig(error.details, "causes", ())]
            return f"Cannot evict {list_key(pod)}: {' '.join(causes) or error.message}"
        return None
