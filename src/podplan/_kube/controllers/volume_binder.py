"""The volume controller and the provisioners: what a claim gets without the scheduler, and which volumes come back."""

from itertools import product

from podplan._kube.cluster.masks import members
from podplan._kube.cluster.state import Cluster
from podplan._kube.cluster.storage import ClaimBinding, Storage, claim_key
from podplan._kube.objects.labels import SELECTED_NODE
from podplan._kube.objects.storage import PersistentVolume, PersistentVolumeClaim
from podplan._kube.scheduling.volumes import (
    Claim,
    Topology,
    new_disk_topology,
    provisioning_nodes,
    storage_capacity,
    suitable_volumes,
)


def binds_at_once(storage: Storage, claim: Claim) -> bool:
    """Whether the claim is unbound, and gets its volume without waiting for the scheduler to place a pod."""
    declared = claim.declared
    if not (declared and claim.waits_for) or declared.spec.volume_name:
        return False
    if not claim.waits_for.binds_late:
        return True
    return any(one.spec.claim_ref for one in storage.reserved_for(declared) and suitable_volumes(storage, declared))


def best_volumes(storage: Storage, claim: PersistentVolumeClaim) -> list[PersistentVolume]:
    """The volumes that the controller may pick: the smallest with the fewest access modes. Alike ones count once."""
    by_modes: dict[frozenset[str], list[PersistentVolume]] = {}
    for volume in suitable_volumes(storage, claim):
        by_modes.setdefault(frozenset(volume.spec.access_modes), []).append(volume)
    fewest = min(map(len, by_modes), default=0)
    kinds: dict[object, PersistentVolume] = {}
    for modes, volumes in by_modes.items():
        for volume in volumes if len(modes) == fewest else ():
            if storage_capacity(volume) == storage_capacity(volumes[0]):
                traits = (modes, volume.spec.node_affinity, volume.is_reusable, *volume.metadata.labels.items())
                kinds.setdefault(traits, volume)
    return list(kinds.values())


def immediate_bindings(cluster: Cluster, claim: PersistentVolumeClaim) -> dict[ClaimBinding, int | None]:
    """What a claim that binds at once may get. A new disk comes with one of the nodes that it is made beside."""
    storage, key = cluster.storage, claim_key(claim)
    selected = claim.metadata.annotations.get(SELECTED_NODE)
    if selected is None and (volumes := best_volumes(storage, claim)):
        return {ClaimBinding(key, volume.name): None for volume in volumes}
    return {ClaimBinding(key, None, topology): node for topology, node in _new_disks(cluster, claim, selected).items()}


def _new_disks(cluster: Cluster, claim: PersistentVolumeClaim, selected: str | None) -> dict[Topology, int | None]:
    storage_class = cluster.storage.classes.get(cluster.storage.class_name(claim))
    if storage_class is None or not storage_class.provisions:
        return {}
    nodes = provisioning_nodes(cluster, storage_class)
    if selected is not None:
        nodes &= cluster.node_index.named([selected])
    disks: dict[Topology, int | None] = {}
    for node in members(nodes):
        disks.setdefault(new_disk_topology(cluster, claim, storage_class, node), node)
    if disks or selected is not None:
        return disks
    # No allowed topology has a node yet, but an autoscaler may add one beside the disk.
    return {
        tuple(sorted(labels)): None
        for term in storage_class.allowed_topologies
        for labels in product(*([(one.key, value) for value in one.values] for one in term.match_label_expressions))
        if labels
    }
