"""Stands in for every storage driver, and writes the volume of a new disk."""

from podplan._kube.scheduling.volumes import Topology
from podplan._servers.sandbox.api.resources import Json
from podplan._servers.sandbox.control.index import name_of, namespace_of, uid_of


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
