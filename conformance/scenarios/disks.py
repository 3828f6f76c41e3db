"""Stands in for a CSI driver of zonal disks. The real controllers bind them, and decide what to attach."""

import random
from contextlib import suppress

from conformance.builders import HOSTNAME, ZONE, claims_of, node_terms, resource
from conformance.plane.client import ApiError, Client, Json, object_path
from conformance.scenarios.progress import NODES

DRIVER = "disk.example.com"
STORAGE_CLASS = resource(
    "storage.k8s.io/v1", "StorageClass", "zonal", provisioner=DRIVER, volumeBindingMode="WaitForFirstConsumer"
)
ATTACHED_BY_CONTROLLER = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
CLAIMS = "/api/v1/persistentvolumeclaims"
VOLUMES = "/api/v1/persistentvolumes"
ATTACHMENTS = "/apis/storage.k8s.io/v1/volumeattachments"


def _is_released(volume: Json) -> bool:
    return bool(volume["status"]["phase"] == "Released")


class DiskDriver:
    def __init__(self, api: Client) -> None:
        self._api = api
        self._attached: set[tuple[str, str]] = set()
        self._volume_of: dict[tuple[str, str], Json] = {}
        """By the claim's namespace and name."""
        api.follow(CLAIMS, self._provision)
        api.follow(VOLUMES, self._remember)
        api.follow(ATTACHMENTS, self._attach)

    def has_attached(self, pod: Json) -> bool:
        volumes = [self._volume_of.get((pod["metadata"]["namespace"], claim)) for claim in claims_of(pod)]
        node = pod["spec"]["nodeName"]
        return all(
            volume and ("csi" not in volume["spec"] or (volume["metadata"]["name"], node) in self._attached)
            for volume in volumes
        )

    def _remember(self, event: str, volume: Json) -> None:
        if (claim := volume["spec"].get("claimRef")) and (event == "DELETED" or not _is_released(volume)):
            key = claim["namespace"], claim["name"]
            if event == "DELETED":
                self._volume_of.pop(key, None)
            else:
                self._volume_of[key] = volume

    def _provision(self, event: str, claim: Json) -> None:
        """Makes a share for all nodes, or a disk in the zone of the scheduler's node, or in any if it chose none."""
        meta, spec = claim["metadata"], claim["spec"]
        notes = meta.get("annotations", {})
        node = notes.get("volume.kubernetes.io/selected-node")
        is_wanted = node or notes.get("volume.kubernetes.io/storage-provisioner") == DRIVER
        if event == "DELETED" or not is_wanted or spec.get("volumeName"):
            return
        name = f"disk-{meta['uid'][:8]}-of-{meta['name']}"
        with suppress(ApiError, IndexError):  # It exists already, or the nodes have gone.
            chosen = self._api.get(f"{NODES}/{node}") if node else random.choice(self._api.items(NODES))
            labels = chosen["metadata"]["labels"]
            key = ZONE if ZONE in labels else HOSTNAME
            volume = {
                "accessModes": spec["accessModes"],
                "capacity": spec["resources"]["requests"],
                "storageClassName": spec["storageClassName"],
                "volumeMode": spec["volumeMode"],
                "claimRef": {field: meta[field] for field in ("namespace", "name", "uid")},
                "csi": {"driver": DRIVER, "volumeHandle": name},
            }
            if not {"ReadWriteMany", "ReadOnlyMany"} & set(spec["accessModes"]):
                volume["nodeAffinity"] = {"required": node_terms(key, labels[key])}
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
