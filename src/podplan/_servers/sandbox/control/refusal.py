"""The kubelet's own check of a pod that names its node, and so never met the scheduler."""

import time

from podplan._kube.objects.pod import Pod
from podplan._servers.notices import timestamp
from podplan._servers.sandbox.api.resources import NODES, PODS, Json
from podplan._servers.sandbox.api.store import WatchEvent
from podplan._servers.sandbox.control.index import name_of, status_of, uid_of
from podplan._servers.sandbox.control.pod_status import is_active, is_ready, is_refused
from podplan._servers.sandbox.control.reconciler import Context, Reconciler

_REFUSED_PODS_KEPT = 10
"""Of each controller, which would otherwise fill the cluster with them."""


class KubeletAdmission(Reconciler):
    resource = NODES
    component = "kubelet"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._arrivals: set[str] = set()

    def accept_existing(self) -> None:
        """The pods that the input has on nodes are the cluster as it stands."""
        self._arrivals.clear()

    def notice(self, change: WatchEvent) -> None:
        if change.resource is PODS and change.type == "ADDED" and (name := change.object["spec"].get("nodeName")):
            self._arrivals.add(uid_of(change.object))
            self.soon(self.api.get(NODES, "", name))
        elif self._arrivals:
            super().notice(change)

    def forget(self, uid: str) -> None:
        super().forget(uid)
        self._arrivals.discard(uid)

    def reconcile(self, obj: Json) -> None:
        pods = [pod for pod in self.index.pods_on[name_of(obj)] if uid_of(pod) in self._arrivals and is_active(pod)]
        if not (pods and is_ready(obj)):
            return
        self._arrivals.difference_update(map(uid_of, pods))
        refusals = self.context.model.current().kubelet_refusals([self.index.typed(pod, Pod) for pod in pods])
        for pod, refusal in zip(pods, refusals, strict=True):
            if refusal:
                self.warn(pod, refusal.reason, refusal.cause)
                failure = {"phase": "Failed", "reason": refusal.reason, "message": refusal.message}
                self._trim(self.set_status(pod, status_of(pod) | failure | {"startTime": timestamp(time.time())}))

    def _trim(self, refused: Json) -> None:
        if owner := self.index.controller(refused):
            for pod in list(filter(is_refused, self.index.controlled(owner, PODS)))[:-_REFUSED_PODS_KEPT]:
                self.delete(pod)
