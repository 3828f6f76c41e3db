"""Keeps the phase of PersistentVolumes, and reclaims those whose claim has gone."""

import time

from podplan._servers.notices import timestamp
from podplan._servers.sandbox.api.resources import CLAIMS, VOLUMES, Json
from podplan._servers.sandbox.api.store import WatchEvent
from podplan._servers.sandbox.control.index import is_deleted, status_of, uid_of
from podplan._servers.sandbox.control.reconciler import Reconciler

_PROTECTION = "kubernetes.io/pv-protection"


class VolumeReclaimer(Reconciler):
    resource = VOLUMES
    component = "persistentvolume-controller"

    def notice(self, change: WatchEvent) -> None:
        super().notice(change)
        if change.resource is CLAIMS:
            self.soon(self.api.get(VOLUMES, "", change.object["spec"].get("volumeName", "")))

    def reconcile(self, obj: Json) -> None:
        phase = self._phase(obj)
        if phase != status_of(obj).get("phase"):
            self.set_status(obj, {"phase": phase, "lastPhaseTransitionTime": timestamp(time.time())})
        if is_deleted(obj):
            if phase != "Bound":
                self.drop_finalizer(obj, _PROTECTION)
        elif phase == "Released" and obj["spec"].get("persistentVolumeReclaimPolicy") == "Delete":
            self.delete(obj)

    def _phase(self, volume: Json) -> str:
        holder = volume["spec"].get("claimRef") or {}
        if not holder.get("uid"):
            return "Available"
        claim = self.api.get(CLAIMS, holder.get("namespace", ""), holder.get("name", ""))
        return "Bound" if claim and uid_of(claim) == holder["uid"] else "Released"
