"""Binds claims to volumes, and stands in for every storage driver: it makes disks, and reclaims them."""

from podplan._kube.cluster.masks import members
from podplan._kube.cluster.storage import ClaimBinding, Storage
from podplan._kube.objects.labels import BIND_COMPLETED, PROVISIONED_BY, SELECTED_NODE
from podplan._kube.objects.storage import PersistentVolumeClaim, StorageClass
from podplan._kube.scheduling.volumes import Topology, new_disk_topology, provisioning_nodes, suitable_volumes
from podplan._servers.fields import annotations_of, is_deleted, name_of, namespace_of, status_of, uid_of
from podplan._servers.notices import timestamp
from podplan._servers.sandbox.api.errors import ApiError
from podplan._servers.sandbox.api.lifecycle import PROTECTIONS
from podplan._servers.sandbox.api.resources import CLAIMS, NODES, PODS, STORAGE_CLASSES, VOLUMES, Json
from podplan._servers.sandbox.api.store import WatchEvent, key_of, with_metadata
from podplan._servers.sandbox.control.index import claim_names
from podplan._servers.sandbox.control.owner import reference_to
from podplan._servers.sandbox.control.pod_status import is_finished
from podplan._servers.sandbox.control.reconciler import Reconciler, per_object

_BOUND_BY_CONTROLLER = {"pv.kubernetes.io/bound-by-controller": "yes"}


def _annotated(obj: Json, annotations: dict[str, str]) -> Json:
    return with_metadata(obj, annotations=annotations_of(obj) | annotations)


def _is_free_for(volume: Json, claim: Json) -> bool:
    holder = volume["spec"].get("claimRef")
    if not holder:
        return True
    return (holder.get("namespace"), holder.get("name")) == key_of(claim) and holder.get("uid") in (None, uid_of(claim))


class ClaimBinder(Reconciler):
    resource = CLAIMS
    component = "persistentvolume-controller"
    _unbound: dict[str, None] = per_object()

    def notice(self, change: WatchEvent) -> None:
        super().notice(change)
        obj = change.object
        if change.resource is PODS and (change.type == "DELETED" or is_finished(obj)):
            self.soon(*(self.api.get(CLAIMS, namespace_of(obj), name) for name in claim_names(obj)))
        elif change.resource is VOLUMES and (holder := obj["spec"].get("claimRef")):
            self.soon(self.api.get(CLAIMS, holder.get("namespace", ""), holder.get("name", "")))
        elif change.resource in (VOLUMES, STORAGE_CLASSES) or (change.resource is NODES and change.type == "ADDED"):
            self.soon(*map(self.index.by_uid, self._unbound))

    @property
    def _storage(self) -> Storage:
        return self.context.model.current().cluster.storage

    def fulfil(self, binding: ClaimBinding, node: str) -> None:
        """Does what the scheduler chose for a claim that waited for its first pod."""
        namespace, _, name = binding.claim.partition("/")
        claim = self.api.require(CLAIMS, namespace, name)
        if binding.volume:
            self._bind(claim, self.api.require(VOLUMES, "", binding.volume))
        else:
            claim = self.api.update(CLAIMS, _annotated(claim, {SELECTED_NODE: node}))
            self._provision(claim, binding.topology)

    def reconcile(self, obj: Json) -> None:
        self._unbound[uid_of(obj)] = None
        if is_deleted(obj):
            users = self.index.users_of[key_of(obj)]
            if not any(pod["spec"].get("nodeName") and not is_finished(pod) for pod in users):
                self.drop_finalizer(obj, PROTECTIONS[CLAIMS])
        elif name := obj["spec"].get("volumeName"):
            self._follow(obj, self.api.get(VOLUMES, "", name))
        else:
            self._find_volume(self._with_default_class(obj))

    def _follow(self, claim: Json, volume: Json | None) -> None:
        if volume and _is_free_for(volume, claim):
            self._bind(claim, volume)
        elif BIND_COMPLETED in annotations_of(claim):
            if status_of(claim).get("phase") != "Lost":
                why = "Bound claim has lost its PersistentVolume. Data on the volume is lost!"
                self.warn(self.set_status(claim, {"phase": "Lost"}), "ClaimLost", why)
        elif volume:
            self.warn(claim, "FailedBinding", f'volume "{name_of(volume)}" already bound to a different claim.')

    def _with_default_class(self, claim: Json) -> Json:
        """A default class also serves the claims that were made before it."""
        typed = self.index.typed(claim, PersistentVolumeClaim)
        if typed.storage_class is None and (name := self._storage.class_name(typed)):
            return self.api.update(CLAIMS, claim | {"spec": claim["spec"] | {"storageClassName": name}})
        return claim

    def _class_name(self, claim: Json) -> str:
        return self._storage.class_name(self.index.typed(claim, PersistentVolumeClaim))

    def _find_volume(self, claim: Json) -> None:
        name = self._class_name(claim)
        declared = self._storage.classes.get(name)
        waits = declared is not None and declared.volume_binding_mode == "WaitForFirstConsumer"
        volumes = suitable_volumes(self._storage, self.index.typed(claim, PersistentVolumeClaim))
        if volumes and (volumes[0].spec.claim_ref or not waits):
            self._bind(claim, self.api.require(VOLUMES, "", volumes[0].name))
        elif waits:
            self.tell(claim, "WaitForFirstConsumer", "waiting for first consumer to be created before binding")
        elif not name:
            why = "no persistent volumes available for this claim and no storage class is set"
            self.tell(claim, "FailedBinding", why)
        elif declared is None:
            self.warn(claim, "ProvisioningFailed", f'storageclass.storage.k8s.io "{name}" not found')
        else:
            self._provision_anywhere(claim, declared)

    def _provision_anywhere(self, claim: Json, declared: StorageClass) -> None:
        """Makes the disk of an Immediate class beside a random node, since no pod has a say in where it lands."""
        cluster, typed = self.context.model.current().cluster, self.index.typed(claim, PersistentVolumeClaim)
        if nodes := list(members(provisioning_nodes(cluster, declared))):
            self._provision(claim, new_disk_topology(cluster, typed, declared, self.context.random.choice(nodes)))
        else:
            self.warn(claim, "ProvisioningFailed", f'StorageClass "{declared.name}" can make a volume on no node')

    def _provision(self, claim: Json, topology: Topology) -> None:
        declared = self.api.require(STORAGE_CLASSES, "", self._class_name(claim))
        volume = self.api.create(VOLUMES, disk_for(claim, declared, topology))
        self.tell(claim, "ProvisioningSucceeded", f"Successfully provisioned volume {name_of(volume)}")
        self._bind(claim, volume)

    def _bind(self, claim: Json, volume: Json) -> None:
        self._unbound.pop(uid_of(claim), None)
        holder = volume["spec"].get("claimRef")
        if not holder or not holder.get("uid"):
            marked = volume if holder else _annotated(volume, _BOUND_BY_CONTROLLER)
            volume = self.api.update(VOLUMES, marked | {"spec": volume["spec"] | {"claimRef": claim_reference(claim)}})
        if BIND_COMPLETED not in annotations_of(claim) or not claim["spec"].get("volumeName"):
            marks = {BIND_COMPLETED: "yes"} | ({} if claim["spec"].get("volumeName") else _BOUND_BY_CONTROLLER)
            spec = claim["spec"] | {"volumeName": name_of(volume)}
            claim = self.api.update(CLAIMS, _annotated(claim, marks) | {"spec": spec})
        offered = {key: volume["spec"].get(key) for key in ("accessModes", "capacity")}
        self.set_status(claim, {"phase": "Bound"} | offered)


class EphemeralClaims(Reconciler):
    resource = PODS
    component = "ephemeral_volume"

    def notice(self, change: WatchEvent) -> None:
        if change.resource is PODS and change.type == "ADDED" and claim_names(change.object):
            self.soon(change.object)

    def reconcile(self, obj: Json) -> None:
        for volume in () if is_deleted(obj) else obj["spec"].get("volumes") or ():
            template = (volume.get("ephemeral") or {}).get("volumeClaimTemplate")
            name = f"{name_of(obj)}-{volume['name']}"
            if template and not self.api.get(CLAIMS, namespace_of(obj), name):
                own = {"name": name, "namespace": namespace_of(obj), "ownerReferences": [reference_to(obj)]}
                try:
                    self.api.create(CLAIMS, template | {"metadata": (template.get("metadata") or {}) | own})
                except ApiError as error:
                    self.warn_and_retry(obj, "FailedBinding", f"ephemeral volume {volume['name']}: {error.message}")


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
    annotations = {PROVISIONED_BY: declared["provisioner"]}
    return {"metadata": {"name": name, "annotations": annotations}, "spec": spec}
