"""Where a pod's own disks tie it down."""

from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._engine.state.workload import PodVariant, Revision, Workload
from podplan._engine.state.world import World
from podplan._kube.cluster.holdings import disk_rivals
from podplan._kube.cluster.masks import EVERY_NODE, Mask, members, union
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.cluster.storage import claim_key
from podplan._kube.controllers.templates import claims_from
from podplan._kube.controllers.volume_binder import binds_at_once, immediate_bindings
from podplan._kube.scheduling.volumes import Claim, bound_reach, new_disk_topology, provisioning_nodes, resolve_claims


def has_only_its_own_claims(proofs: ProofContext, variant: PodVariant) -> bool:
    """Whether no other pod can use or take the pod's volumes, and its replacement can use the same nodes."""
    return not _redraws(proofs, variant) and has_no_rival_for_volumes(proofs, variant)


def has_no_rival_for_volumes(proofs: ProofContext, variant: PodVariant, siblings: int | None = None) -> bool:
    """Whether no other pod can use or take the pod's volumes, nor can the workload use them up.

    With `siblings`, a claim that several pods share is no obstacle if they can all mount it at once.
    """
    world, owner = proofs.context.world, variant.revision.owner
    storage = world.cluster.storage
    for claim in resolve_claims(world.cluster, variant.cls):
        declared = claim.declared
        if declared is None or (
            claim.key in world.variants.shared_claims and not _can_share(world, variant, claim, siblings)
        ):
            return False
        if not declared.spec.volume_name and storage.unclaimed(storage.class_name(declared)):
            return False
        if owner.claim_templates and not declared.spec.volume_name and storage.reserved_for(declared):
            return False  # Scaling down may delete the claim, and leave its volume Released.
    return True


def _can_share(world: World, variant: PodVariant, claim: Claim, siblings: int | None) -> bool:
    if siblings is None or claim.declared is None:
        return False
    if any(_is_made_by(one, claim.key) for one in world.in_namespace[variant.workload.namespace]):
        return False
    is_exclusive = claim.key in variant.shared_disks or _is_for_one_pod(claim)
    return not (is_exclusive and (siblings or _other_users(world, variant, claim)))


def _other_users(world: World, variant: PodVariant, claim: Claim) -> list[PodVariant]:
    """The pods of other workloads that name the claim."""
    if claim.key not in world.variants.shared_claims:
        return []
    neighbours = (one for one in world.in_namespace[variant.workload.namespace] if one is not variant.workload)
    return [other for one in neighbours for other in world.variants.of(one) if claim.key in other.shared_claims]


def _is_made_by(workload: Workload, key: str) -> bool:
    """Whether one of the workload's claim templates gives that claim, for any ordinal."""
    stem, _, ordinal = key.rpartition("-")
    return ordinal.isdigit() and any(claim_key(one) == f"{stem}-0" for one in claims_from(workload.owner, 0))


def _is_for_one_pod(claim: Claim) -> bool:
    return claim.declared is not None and "ReadWriteOncePod" in claim.declared.spec.access_modes


def mounts_beside_any_pod(world: World, cls: PodClass) -> bool:
    """Whether no other pod's volumes can keep the pod from a node, by a conflict or by using something up."""
    storage = world.cluster.storage
    if not cls.claims or any(map(disk_rivals, cls.spec.volumes)):
        return False
    if any(driver.allocatable for node in storage.csi_nodes.values() for driver in node.spec.drivers):
        return False
    return all(
        one.declared and not (_is_for_one_pod(one) or storage.unclaimed(storage.class_name(one.declared)))
        for one in resolve_claims(world.cluster, cls)
    )


def claims_are_all_new(world: World, workload: Workload) -> bool:
    """If so, one ordinal's claims stand for every other's."""
    if workload in world.base or world.variants.declares_claims or world.cluster.storage.volumes:
        return False
    return not any(_is_made_by(workload, key) for key in world.variants.shared_claims)


def first_disk_reaches(proofs: ProofContext, variant: PodVariant) -> list[Mask]:
    """Each set of nodes to which disks that are made before the pod is first placed may confine it.

    It is `[EVERY_NODE]` exactly if the scheduler has a free choice. A set is empty if two disks can be made apart.
    """
    if not variant.cls.claims:
        return [EVERY_NODE]
    cluster = proofs.throughout.after().state.scheduler().cluster
    reaches = {EVERY_NODE: None}
    for claim in resolve_claims(cluster, variant.cls):
        own = _early_reaches(proofs, variant, claim)
        if own != [cluster.node_index.present]:
            reaches = {before & nodes: None for before in reaches for nodes in own or [0]}
    return list(reaches)


def _early_reaches(proofs: ProofContext, variant: PodVariant, claim: Claim) -> list[Mask]:
    """The nodes of each volume that the claim may get at once, or from the pod of another workload."""
    state = proofs.throughout.after().state
    scheduler, cluster = state.scheduler(), state.world.cluster
    if claim.declared is None or claim.waits_for is None:
        return [cluster.node_index.present]
    if binds_at_once(cluster.storage, claim):
        return [bound_reach(cluster, one.volume, one.topology) for one in immediate_bindings(cluster, claim.declared)]
    nodes = union(scheduler.eligible(one.cls) for one in _other_users(state.world, variant, claim))
    nodes &= provisioning_nodes(cluster, claim.waits_for)
    topologies = dict.fromkeys(
        new_disk_topology(cluster, claim.declared, claim.waits_for, node) for node in members(nodes)
    )
    # The pod may also be the first to need the claim.
    return list(dict.fromkeys(bound_reach(cluster, None, one) for one in (*topologies, ())))


def disk_reaches(proofs: ProofContext, variant: PodVariant) -> list[Mask]:
    """Each set of nodes to which the pod's new disks may confine it, before or after its first placement."""
    if not variant.cls.claims:
        return [EVERY_NODE]
    state, workload = proofs.throughout.after().state, variant.workload
    earlies = first_disk_reaches(proofs, variant)
    scheduler, index = state.scheduler(), state.world.cluster.node_index
    # The disks may have been made for an earlier revision's pod.
    firsts = [
        state.world.variants.new(one, variant.ordinal).cls
        for one in variant.workload.revisions[: variant.revision.number]
    ]
    # Another replica, whose own disks are elsewhere, may be the first to need a disk that they share.
    has_siblings = max(workload.replicas, proofs.life(workload).sizes[-1]) > 1 and bool(workload.owner.claim_templates)
    is_made_elsewhere = _redraws(proofs, variant) or (bool(variant.shared_claims) and has_siblings)
    reaches: dict[Mask, None] = {}
    for early in earlies:
        topologies = {
            tuple(label for binding in bindings for label in binding.topology): None
            for cls in firsts
            if cls.claims
            for node in members(scheduler.eligible(cls) & (EVERY_NODE if is_made_elsewhere else early))
            for bindings in scheduler.volume_bindings(cls, node)
        }
        lates = [index.labelled(labels) if labels else EVERY_NODE for labels in topologies] or [EVERY_NODE]
        reaches |= dict.fromkeys(early & late for late in lates)
    return list(reaches)


def _redraws(proofs: ProofContext, variant: PodVariant) -> bool:
    """Whether the pod may get a disk somewhere else than the pod before it did."""
    if not variant.cls.claims:
        return False
    cluster = proofs.throughout.after().state.scheduler().cluster
    claims = resolve_claims(cluster, variant.cls)
    return any(claim.use.volume.ephemeral and binds_at_once(cluster.storage, claim) for claim in claims)


def stays_in_its_zones(proofs: ProofContext, revision: Revision) -> bool:
    """Whether each pod, once placed, can come back only to the zone where it was."""
    owner, world = revision.owner, proofs.context.world
    if world.fleet or not owner.claim_templates or len(revision.workload.revisions) > 2:
        return False
    all_alike = claims_are_all_new(world, revision.workload)
    for ordinal in owner.ordinals(1 if all_alike else revision.workload.replicas):
        variant = world.variants.new(revision, ordinal)
        if not has_only_its_own_claims(proofs, variant):
            return False
        eligible = proofs.throughout.after().state.scheduler().eligible(variant.cls)
        for reach in disk_reaches(proofs, variant):
            if len({world.nodes[node].zone for node in members(reach & eligible)}) > 1:
                return False
    return True
