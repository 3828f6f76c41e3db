"""Stands in for every storage driver: writes a new disk's PersistentVolume, keeps its phase, and reclaims it."""

from podplan._kube.scheduling.volumes import Topology
from podplan._servers.sandbox.api.lifecycle import PROTECTIONS
from podplan._servers.sandbox.api.resources import CLAIMS, VOLUMES, Json
from podplan._servers.sandbox.api.store import WatchEvent, timestamp
from podplan._servers.sandbox.control.index import is_deleted, name_of, namespace_of, status_of, uid_of
from podplan._servers.sandbox.control.reconciler import Reconciler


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
            self.set_status(obj, {"phase": phase, "lastPhaseTransitionTime": timestamp()})
        if is_deleted(obj):
            if phase != "Bound":
                self.drop_finalizer(obj, PROTECTIONS[VOLUMES])
        elif phase == "Released" and obj["spec"].get("persistentVolumeReclaimPolicy") == "Delete":
            self.delete(obj)

    def _phase(self, volume: Json) -> str:
        holder = volume["spec"].get("claimRef") or {}
        if not holder.get("uid"):
            return "Available"
        claim = self.api.get(CLAIMS, holder.get("namespace", ""), holder.get("name", ""))
        return "Bound" if claim and uid_of(claim) == holder["uid"] else "Released"


def claim_reference(claim: Json) -> Json:
    names = {"namespace": namespace_of(claim), "name": name_of(claim), "uid": uid_of(claim)}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim"} | names


def disk_for(claim: Json, declared: Json, topology: Topology) -> Json:
    name, asked = f"pvc-{uid_of(claim)}", claim["spec"]
    spec = {
        "accessModes": asked["accessModes"],
        "capacity": {"storage": asked["resources"]["requests"]["storage"]},
        "claimRef": claim_reference(claim),
        # The name of a driver has no slash, though that of a provisioner may.
        "csi": {"driver": declared["provisioner"].replace("/", "."), "volumeHandle": name},
        "persistentVolumeReclaimPolicy": declared["reclaimPolicy"],
        "storageClassName": name_of(declared),
        "volumeMode": asked["volumeMode"],
    }
    if topology:
        expressions = [{"key": key, "operator": "In", "values": [value]} for key, value in topology]
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": expressions}]}}
    annotations = {"pv.kubernetes.io/provisioned-by": declared["provisioner"]}
    return {"metadata": {"name": name, "annotations": annotations}, "spec": spec}
