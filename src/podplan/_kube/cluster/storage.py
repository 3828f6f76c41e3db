"""Claims, volumes and storage classes, and the bindings that placing pods has added to them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from podplan._kube.cluster.pod_class import ClaimUse
from podplan._kube.hooks import hook_of
from podplan._kube.objects.labels import DEFAULT_STORAGE_CLASS, LEGACY_DEFAULT_STORAGE_CLASS
from podplan._kube.objects.meta import Object
from podplan._kube.objects.storage import CSIDriver, CSINode, PersistentVolume, PersistentVolumeClaim, StorageClass

_KINDS = (PersistentVolumeClaim, PersistentVolume, StorageClass, CSIDriver, CSINode)


class ClaimBinding(NamedTuple):
    """The volume that an unbound claim gets, at once or when its first pod is placed."""

    claim: str
    """The claim, as `namespace/name`."""
    volume: str | None
    """The existing PersistentVolume that the claim binds to, or None when a new one is provisioned."""
    topology: tuple[tuple[str, str], ...] = ()
    """The labels that a node must have to use the newly provisioned volume."""

    def unnamed(self) -> "ClaimBinding":
        """The same for a claim with no lasting name. It is in no namespace, and is called after what it has got."""
        return self._replace(claim=f"/{self.volume or ','.join(map('='.join, self.topology))}")

    @property
    def is_unnamed(self) -> bool:
        return self.claim.startswith("/")


def claim_key(claim: PersistentVolumeClaim) -> str:
    return f"{claim.namespace}/{claim.name}"


class Storage:
    def __init__(self) -> None:
        self.claims: dict[str, PersistentVolumeClaim] = {}
        self.volumes: dict[str, PersistentVolume] = {}
        self.classes: dict[str, StorageClass] = {}
        self.drivers: dict[str, CSIDriver] = {}
        self.csi_nodes: dict[str, CSINode] = {}
        self.bindings: dict[str, ClaimBinding] = {}
        self.taken: set[str] = set()
        """The volumes in `bindings`."""
        self.revision = 0
        """Increases when a storage object changes, but not when `bindings` does."""
        self.limits_revision = 0
        """Increases when `csi_nodes` changes."""
        self._unclaimed: defaultdict[str, dict[str, PersistentVolume]] = defaultdict(dict)
        self._reserved: defaultdict[str, dict[str, PersistentVolume]] = defaultdict(dict)
        self._named_by_claims: dict[str, str] = {}
        self._binds_at_once = (self.revision, False)
        """The answer of `may_bind_at_once`, after the revision that it holds for."""

    def put(self, obj: Object) -> None:
        self.revision += isinstance(obj, _KINDS)
        if isinstance(obj, PersistentVolumeClaim):
            obj = _applied_to_claim(self.claims.get(claim_key(obj)), obj)
            self._forget_claim(claim_key(obj))
            self.claims[claim_key(obj)] = obj
            if obj.spec.volume_name:
                self._named_by_claims[obj.spec.volume_name] = claim_key(obj)
        elif isinstance(obj, PersistentVolume):
            obj = _applied_to_volume(self.volumes.get(obj.name), obj)
            self.drop(obj)
            self.volumes[obj.name] = self._group_of(obj)[obj.name] = obj
        elif isinstance(obj, StorageClass):
            self.classes[obj.name] = obj
        elif isinstance(obj, CSIDriver):
            self.drivers[obj.name] = obj
        elif isinstance(obj, CSINode):
            self.csi_nodes[obj.name] = obj
            self.limits_revision += 1

    def drop(self, obj: Object) -> None:
        self.revision += isinstance(obj, _KINDS)
        if isinstance(obj, PersistentVolumeClaim):
            self._forget_claim(claim_key(obj))
            self.unbind(claim_key(obj))
        elif isinstance(obj, PersistentVolume) and (volume := self.volumes.pop(obj.name, None)):
            del self._group_of(volume)[volume.name]
            if (owner := volume.spec.claim_ref) and not self._group_of(volume):
                del self._reserved[f"{owner.namespace}/{owner.name}"]
        elif isinstance(obj, StorageClass):
            self.classes.pop(obj.name, None)
        elif isinstance(obj, CSIDriver):
            self.drivers.pop(obj.name, None)
        elif isinstance(obj, CSINode):
            self.csi_nodes.pop(obj.name, None)
            self.limits_revision += 1

    def bind(self, binding: ClaimBinding) -> None:
        self.unbind(binding.claim)
        self.bindings[binding.claim] = binding
        if binding.volume:
            self.taken.add(binding.volume)

    def unbind(self, claim: str) -> None:
        if (binding := self.bindings.pop(claim, None)) and binding.volume:
            self.taken.discard(binding.volume)

    def fingerprint(self, uses: Iterable[ClaimUse]) -> Hashable:
        """A cache key. It stays the same while these claims have the same volumes, or the same ones to choose from."""
        bindings = tuple([self.bindings.get(use.claim or "") for use in uses])
        return self.revision, bindings, frozenset(self.taken) if self.taken and None in bindings else None

    def class_name(self, claim: PersistentVolumeClaim) -> str:
        """The claim's storage class, or the newest default class if it names none. Empty means no class."""
        if claim.storage_class is not None:
            return claim.storage_class
        defaults = sorted(name for name, declared in self.classes.items() if _is_default(declared))
        return max(defaults, key=lambda name: _age_rank(self.classes[name]), default="")

    def unclaimed(self, class_name: str) -> list[PersistentVolume]:
        """The volumes of a class that no claim has reserved or named, whether or not they are `taken`."""
        group = self._unclaimed.get(class_name, {})
        return [volume for name, volume in group.items() if name not in self._named_by_claims]

    def may_bind_at_once(self) -> bool:
        """False if every claim waits for the scheduler. It is a quick test that looks at no claim."""
        if self._binds_at_once[0] != self.revision:
            self._binds_at_once = (self.revision, self._has_immediate_volumes())
        return self._binds_at_once[1]

    def _has_immediate_volumes(self) -> bool:
        if self._reserved or not all(declared.binds_late for declared in self.classes.values()):
            return True
        return any(group and name not in self.classes for name, group in self._unclaimed.items())

    def reserved_for(self, claim: PersistentVolumeClaim) -> list[PersistentVolume]:
        return [
            volume
            for volume in self._reserved.get(claim_key(claim), {}).values()
            if volume.spec.claim_ref and volume.spec.claim_ref.uid in ("", claim.metadata.uid)
        ]

    def _group_of(self, volume: PersistentVolume) -> dict[str, PersistentVolume]:
        owner = volume.spec.claim_ref
        return self._reserved[f"{owner.namespace}/{owner.name}"] if owner else self._unclaimed[volume.storage_class]

    def _forget_claim(self, key: str) -> None:
        if claim := self.claims.pop(key, None):
            self._named_by_claims.pop(claim.spec.volume_name, None)


def _applied_to_claim(stored: PersistentVolumeClaim | None, written: PersistentVolumeClaim) -> PersistentVolumeClaim:
    """A manifest leaves a claim of the cluster with its class and its volume. Helm deletes a hook's claim first."""
    if stored is None or _is_manifest(stored) or not _is_manifest(written) or hook_of(written):
        return written
    return replace(stored, spec=replace(stored.spec, resources=written.spec.resources))


def _applied_to_volume(stored: PersistentVolume | None, written: PersistentVolume) -> PersistentVolume:
    """A manifest leaves a volume of the cluster with the claim that has it, or had it."""
    if stored is None or stored.spec.claim_ref is None or _is_manifest(stored) or not _is_manifest(written):
        return written
    return replace(written, spec=replace(written.spec, claim_ref=stored.spec.claim_ref), status=stored.status)


def _is_manifest(obj: PersistentVolume | PersistentVolumeClaim) -> bool:
    return not (obj.metadata.uid or obj.status.phase)


def _is_default(declared: StorageClass) -> bool:
    return "true" in map(declared.metadata.annotations.get, (DEFAULT_STORAGE_CLASS, LEGACY_DEFAULT_STORAGE_CLASS))


def _age_rank(declared: StorageClass) -> float:
    created = declared.metadata.creation_timestamp
    return created.timestamp() if created else float("inf")
