"""Stands in for every storage driver: the disks that it makes are zonal, as a cloud's are."""

from random import Random

from podplan._objects.labels import ZONE
from podplan._objects.storage import StorageClass
from podplan._sandbox.api.resources import Json
from podplan._sandbox.control.index import labels_of, name_of, namespace_of, uid_of


def can_provision(declared: StorageClass) -> bool:
    return declared.provisioner != "kubernetes.io/no-provisioner"


def some_topology(declared: StorageClass, claim: Json, nodes: list[Json], random: Random) -> dict[str, str]:
    """Where a disk lands when no pod has a say in it."""
    if declared.allowed_topologies:
        term = random.choice(declared.allowed_topologies)
        return {each.key: random.choice(each.values) for each in term.match_label_expressions if each.values}
    zones = sorted({labels_of(node)[ZONE] for node in nodes if ZONE in labels_of(node)})
    return {ZONE: random.choice(zones)} if zones and "ReadWriteMany" not in claim["spec"]["accessModes"] else {}


def claim_reference(claim: Json) -> Json:
    names = {"namespace": namespace_of(claim), "name": name_of(claim), "uid": uid_of(claim)}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim"} | names


def disk_for(claim: Json, declared: Json, topology: dict[str, str]) -> Json:
    name, asked = f"pvc-{uid_of(claim)}", claim["spec"]
    spec = {
        "accessModes": asked["accessModes"],
        "capacity": {"storage": asked["resources"]["requests"]["storage"]},
        "claimRef": claim_reference(claim),
        # The name of a driver has no slash, though that of a provisioner may.
        "csi": {"driver": declared["provisioner"].replace("/", "."), "volumeHandle": name},
        "persistentVolumeReclaimPolicy": declared.get("reclaimPolicy", "Delete"),
        "storageClassName": name_of(declared),
        "volumeMode": asked.get("volumeMode", "Filesystem"),
    }
    if topology:
        expressions = [{"key": key, "operator": "In", "values": [value]} for key, value in topology.items()]
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": expressions}]}}
    annotations = {"pv.kubernetes.io/provisioned-by": declared["provisioner"]}
    return {"metadata": {"name": name, "annotations": annotations}, "spec": spec}
