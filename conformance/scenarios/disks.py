"""Stands in for a CSI driver of zonal disks. Binding and the choice of what to attach stay with the real controllers."""

from contextlib import suppress

from conformance.builders import ZONE, node_terms, resource
from conformance.plane.client import ApiError, Client, Json, object_path

DRIVER = "disk.example.com"
STORAGE_CLASS = resource(
    "storage.k8s.io/v1", "StorageClass", "zonal", provisioner=DRIVER, volumeBindingMode="WaitForFirstConsumer"
)
ATTACHED_BY_CONTROLLER = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
CLAIMS = "/api/v1/persistentvolumeclaims"
ATTACHMENTS = "/apis/storage.k8s.io/v1/volumeattachments"


def _volume_name(claim: str) -> str:
    return f"disk-of-{claim}"


class DiskDriver:
    def __init__(self, api: Client) -> None:
        self._api = api
        self._attached: set[tuple[str, str]] = set()
        api.follow(CLAIMS, self._provision)
        api.follow(ATTACHMENTS, self._attach)

    def has_attached(self, pod: Json) -> bool:
        claims = [volume["persistentVolumeClaim"]["claimName"] for volume in pod["spec"].get("volumes", ())]
        return all((_volume_name(claim), pod["spec"]["nodeName"]) in self._attached for claim in claims)

    def _provision(self, event: str, claim: Json) -> None:
        """Makes a disk in the zone of the node that the scheduler chose for the claim."""
        meta, spec = claim["metadata"], claim["spec"]
        node = meta.get("annotations", {}).get("volume.kubernetes.io/selected-node")
        if event == "DELETED" or not node or spec.get("volumeName"):
            return
        name = _volume_name(meta["name"])
        with suppress(ApiError):  # It exists already.
            zone = self._api.get(f"/api/v1/nodes/{node}")["metadata"]["labels"][ZONE]
            volume = {
                "accessModes": spec["accessModes"],
                "capacity": spec["resources"]["requests"],
                "storageClassName": spec["storageClassName"],
                "claimRef": {key: meta[key] for key in ("namespace", "name", "uid")},
                "csi": {"driver": DRIVER, "volumeHandle": name},
                "nodeAffinity": {"required": node_terms(ZONE, zone)},
            }
            self._api.create(resource("v1", "PersistentVolume", name, spec=volume))

    def _attach(self, event: str, attachment: Json) -> None:
        where = attachment["spec"]["source"]["persistentVolumeName"], attachment["spec"]["nodeName"]
        if event == "DELETED":
            self._attached.discard(where)
        elif attachment["status"]["attached"]:
            self._attached.add(where)
        else:
            with suppress(ApiError):  # It has been withdrawn.
                self._api.patch(f"{object_path(attachment)}/status", {"status": {"attached": True}})
