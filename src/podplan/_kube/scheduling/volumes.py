"""Resolves each of a pod's claims to a volume, to a wait for one, or to a problem that blocks the pod."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from msgspec.structs import replace

from podplan._kube.cluster.masks import Mask, union
from podplan._kube.cluster.pod_class import ClaimUse, PodClass
from podplan._kube.cluster.state import Cluster
from podplan._kube.cluster.storage import Storage
from podplan._kube.objects.labels import BIND_COMPLETED, HOSTNAME, LEGACY_REGION, LEGACY_ZONE, REGION, ZONE
from podplan._kube.objects.meta import ObjectMeta
from podplan._kube.objects.quantity import milli
from podplan._kube.objects.selectors import matches
from podplan._kube.objects.storage import (
    PersistentVolume,
    PersistentVolumeClaim,
    PersistentVolumeClaimSpec,
    StorageClass,
)
from podplan._kube.scheduling import messages
from podplan._kube.scheduling.migration import Terms, in_tree_plugin, migrated_nodes, migrated_terms

Topology = tuple[tuple[str, str], ...]
ZONE_SUCCESSORS = {LEGACY_ZONE: ZONE, LEGACY_REGION: REGION, ZONE: ZONE, REGION: REGION}
_NODE_LOCAL_PROVISIONERS = ("rancher.io/local-path", "openebs.io/local", "local.csi.openebs.io", "topolvm.io")
_ASSUMED_CLASS = StorageClass(provisioner="supposed", volume_binding_mode="WaitForFirstConsumer")
_ASSUMED_SPEC = PersistentVolumeClaimSpec(access_modes=("ReadWriteOnce",))


@dataclass
class Claim:
    """A resolved claim. At most one of `problem`, `volume_name`, `topology` and `waits_for` is set."""

    use: ClaimUse
    name: str
    declared: PersistentVolumeClaim | None
    problem: str | None = None
    volume_name: str | None = None
    topology: Topology | None = None
    """The topology of the volume that was provisioned for the claim."""
    waits_for: StorageClass | None = None
    """The claim gets a volume of this class when its first pod is placed, or before that if it binds at once."""

    @property
    def key(self) -> str:
        return self.use.claim or self.name


def resolve_claims(cluster: Cluster, cls: PodClass) -> list[Claim]:
    return [_resolve(cluster, cls, use) for use in cls.claims]


def _resolve(cluster: Cluster, cls: PodClass, use: ClaimUse) -> Claim:
    storage, name = cluster.storage, use.claim.partition("/")[2] if use.claim else use.volume.name
    declared = storage.claims.get(use.claim or "") or _assumed_claim(cluster, cls, use, name)
    claim = Claim(use, name, declared, _problem(cls, use, name, declared))
    if declared is None or claim.problem:
        return claim
    named = declared.spec.volume_name
    binding = storage.bindings.get(use.claim or "")
    if named and (named in storage.volumes or not cluster.assume_missing):
        if _may_take_named_volume(cluster, declared) if cluster.provisioning else _binding_is_complete(declared):
            claim.volume_name = named
        else:
            claim.problem = messages.UNBOUND_IMMEDIATE
    elif binding and binding.volume:
        claim.volume_name = binding.volume
    elif binding:
        claim.topology = binding.topology
    else:
        claim.waits_for = _ASSUMED_CLASS if named else class_to_wait_for(cluster, declared)
        claim.problem = None if claim.waits_for else messages.UNBOUND_IMMEDIATE
    return claim


def _assumed_claim(cluster: Cluster, cls: PodClass, use: ClaimUse, name: str) -> PersistentVolumeClaim | None:
    metadata = ObjectMeta(namespace=cls.namespace, name=name)
    template = use.volume.ephemeral and use.volume.ephemeral.volume_claim_template
    if template and (use.claim is None or cluster.provisioning):
        metadata = replace(metadata, annotations=template.metadata.annotations)
        return PersistentVolumeClaim(metadata=metadata, spec=template.spec)
    assumed = PersistentVolumeClaim(metadata=metadata, spec=_ASSUMED_SPEC)
    return assumed if cluster.assume_missing and assumed.id not in cluster.deleted else None


def _problem(cls: PodClass, use: ClaimUse, name: str, claim: PersistentVolumeClaim | None) -> str | None:
    if claim is None and use.volume.ephemeral:
        return messages.CLAIM_NOT_MADE_YET.format(claim=name)
    if claim is None:
        return messages.NO_SUCH_CLAIM.format(claim=name)
    if claim.status.phase == "Lost":
        return messages.CLAIM_LOST.format(claim=name, volume=claim.spec.volume_name)
    if claim.metadata.deletion_timestamp:
        return messages.CLAIM_DELETED.format(claim=name)
    owner = claim.metadata.controller
    if use.volume.ephemeral and claim.metadata.uid and (owner is None or owner.name != cls.pod_name):
        return messages.CLAIM_OF_ANOTHER.format(claim=use.claim, pod=f"{cls.namespace}/{cls.pod_name}")
    return None


def _binding_is_complete(claim: PersistentVolumeClaim) -> bool:
    """Whether a claim that names a volume is bound. A stored claim needs the volume controller to confirm it."""
    return not claim.metadata.uid or BIND_COMPLETED in claim.metadata.annotations or claim.status.phase == "Bound"


def _may_take_named_volume(cluster: Cluster, claim: PersistentVolumeClaim) -> bool:
    """Whether the volume controller binds the claim to the volume that it names, or has done so."""
    storage = cluster.storage
    volume = storage.volumes.get(claim.spec.volume_name)
    if volume is None or BIND_COMPLETED in claim.metadata.annotations or claim.status.phase == "Bound":
        return True
    if owner := volume.spec.claim_ref:
        # A manifest has no uid, and stands for the claim of that name unless that one has been deleted.
        is_same = owner.uid in ("", claim.metadata.uid) or not (claim.metadata.uid or volume.status.phase == "Released")
        return is_same and (owner.namespace, owner.name) == (claim.namespace, claim.name)
    return (
        _can_serve(volume, claim)
        and set(claim.spec.access_modes) <= set(volume.spec.access_modes)
        and (volume.storage_class == storage.class_name(claim) or may_get_class_by_default(cluster, claim, volume))
    )


def may_get_class_by_default(cluster: Cluster, claim: PersistentVolumeClaim, volume: PersistentVolume) -> bool:
    """Whether the claim names no class, and the volume's is not in the input, and so may be the default one."""
    storage = cluster.storage
    is_open = cluster.assume_missing and claim.storage_class is None and not storage.class_name(claim)
    return is_open and volume.storage_class not in ("", *storage.classes)


def class_to_wait_for(cluster: Cluster, claim: PersistentVolumeClaim) -> StorageClass | None:
    storage = cluster.storage
    name = storage.class_name(claim)
    declared = storage.classes.get(name)
    provisions = declared is not None and declared.provisions
    if cluster.assume_missing and not provisions:
        volumes_declared = storage.reserved_for(claim) or storage.unclaimed(name)
        if declared and not volumes_declared:
            volumes_declared = [one for one in storage.volumes.values() if one.storage_class == name]
        # A claim that names no class may get a default one that is not in the input, unless a volume is meant for it.
        is_classless = claim.storage_class == "" or (not name and any(matching_volumes(storage, claim)))
        if not volumes_declared or (declared is None and not is_classless):
            return _ASSUMED_CLASS
    if declared and declared.binds_late:
        return declared
    if not cluster.provisioning:
        return None
    if suitable_volumes(storage, claim):
        # The volume controller binds it to one of these before any node is considered, and makes no other.
        return StorageClass(metadata=ObjectMeta(name=name))
    return declared if provisions else None


def storage_request(claim: PersistentVolumeClaim) -> int:
    return milli(claim.spec.resources.requests.get("storage", 0))


def storage_capacity(volume: PersistentVolume) -> int:
    return milli(volume.spec.capacity.get("storage", 0))


def suitable_volumes(storage: Storage, claim: PersistentVolumeClaim) -> list[PersistentVolume]:
    """The volume that is reserved for the claim, or else the free ones that suit it, smallest first."""
    free = [volume for volume in matching_volumes(storage, claim) if volume.name not in storage.taken]
    if free and free[0].spec.claim_ref:
        return free[:1]
    return sorted(free, key=lambda volume: (storage_capacity(volume), volume.name))


def matching_volumes(storage: Storage, claim: PersistentVolumeClaim) -> Iterator[PersistentVolume]:
    """The volumes that suit the claim, whether or not they are `taken`. Those reserved for it come first."""

    def is_on_offer(volume: PersistentVolume) -> bool:
        return (
            volume.status.phase in ("", "Available")
            and (claim.spec.selector is None or matches(claim.spec.selector, volume.metadata.labels))
            and set(claim.spec.access_modes) <= set(volume.spec.access_modes)
        )

    offered = filter(is_on_offer, storage.unclaimed(storage.class_name(claim)))
    return (one for one in chain(storage.reserved_for(claim), offered) if _can_serve(one, claim))


def _can_serve(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    return (
        storage_capacity(volume) >= storage_request(claim)
        and volume.spec.volume_mode == claim.spec.volume_mode
        and (volume.spec.volume_attributes_class_name or "") == (claim.spec.volume_attributes_class_name or "")
        and volume.metadata.deletion_timestamp is None
    )


def volume_terms(volume: PersistentVolume) -> Terms:
    required = volume.spec.node_affinity and volume.spec.node_affinity.required
    return required.node_selector_terms if required else ()


def reach(cluster: Cluster, volume: PersistentVolume) -> Mask:
    """The nodes that the volume's node affinity allows. Only their labels are looked at."""
    terms = volume_terms(volume)
    nodes = _allowed_by(cluster, terms)
    if (plugin := in_tree_plugin(volume)) and (migrated := migrated_nodes(cluster, plugin)):
        return nodes & ~migrated | _allowed_by(cluster, migrated_terms(volume, plugin, terms)) & migrated
    return nodes


def zone_reach(cluster: Cluster, volume: PersistentVolume) -> Mask:
    """The nodes that the volume's zone and region labels allow."""
    index = cluster.node_index
    nodes = index.present
    for key, successor in ZONE_SUCCESSORS.items():
        values = [value.strip() for value in volume.metadata.labels.get(key, "").split("__")]
        if all(values):
            own, newer = index.domains(key), index.domains(successor)
            nodes &= union(map(own.with_value, values)) | ~own.labelled & union(map(newer.with_value, values))
    # A node with no zone or region label passes, because it is assumed to be in a single-zone cluster.
    return nodes | index.present & ~union(index.domains(key).labelled for key in ZONE_SUCCESSORS)


def bound_reach(cluster: Cluster, volume_name: str | None, topology: Topology) -> Mask:
    """The nodes that can use a claim which has this volume, or else a new disk of this topology."""
    if volume_name is None:
        return cluster.node_index.labelled(topology)
    volume = cluster.storage.volumes.get(volume_name)
    return reach(cluster, volume) & zone_reach(cluster, volume) if volume else 0


def _allowed_by(cluster: Cluster, terms: Terms) -> Mask:
    index = cluster.node_index
    if not terms:
        return index.present
    return union(
        index.matching_term(replace(term, match_fields=())) if term.match_expressions else index.present
        for term in terms
        if term.match_expressions or term.match_fields
    )


def provisioning_nodes(cluster: Cluster, storage_class: StorageClass) -> Mask:
    """The nodes for which the class can make a volume."""
    index = cluster.node_index
    if not storage_class.provisions:
        return 0
    allowed = 0 if storage_class.allowed_topologies else index.present
    for term in storage_class.allowed_topologies:
        nodes = index.present if term.match_label_expressions else 0
        for requirement in term.match_label_expressions:
            nodes &= union(map(index.domains(requirement.key).with_value, requirement.values))
        allowed |= nodes
    return allowed


def new_disk_topology(
    cluster: Cluster, claim: PersistentVolumeClaim, storage_class: StorageClass, node: int
) -> Topology:
    """Where a volume provisioned for this node can be used: by its driver's topology keys, or else in its zone."""
    labels = cluster.node_index.known[node].metadata.labels
    csi_node = cluster.storage.csi_nodes.get(cluster.name_of(node))
    drivers = {driver.name: driver for driver in csi_node.spec.drivers} if csi_node else {}
    keys = {entry.key for term in storage_class.allowed_topologies for entry in term.match_label_expressions}
    if storage_class.provisioner in drivers:
        keys.update(drivers[storage_class.provisioner].topology_keys)
    elif storage_class.provisioner in _NODE_LOCAL_PROVISIONERS:
        keys.add(HOSTNAME)
    elif not {"ReadWriteMany", "ReadOnlyMany"} & set(claim.spec.access_modes):
        keys.add(ZONE if ZONE in labels else LEGACY_ZONE)
    return tuple((key, labels[key]) for key in sorted(keys) if key in labels)
