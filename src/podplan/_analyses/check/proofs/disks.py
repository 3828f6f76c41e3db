"""Where a pod's own disks tie it down."""

from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._engine.state.workload import PodVariant, Revision, Workload
from podplan._engine.state.world import World
from podplan._kube.cluster.masks import EVERY_NODE, Mask, members
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.controllers.volume_binder import binds_at_once, immediate_bindings
from podplan._kube.scheduling.volumes import Claim, bound_reach, resolve_claims


def has_only_its_own_claims(proofs: ProofContext, variant: PodVariant) -> bool:
    """Whether no other pod can use or take the pod's volumes, and its replacement can use the same nodes."""
    return not _redraws(proofs, variant) and has_no_rival_for_volumes(proofs, variant)


def has_no_rival_for_volumes(proofs: ProofContext, variant: PodVariant, siblings: int | None = None) -> bool:
    """Whether no other pod can use or take the pod's volumes, nor can the workload use them up.

    With `siblings`, a claim that the workload's own pods share is no obstacle if they can all mount it at once.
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
    neighbours = (one for one in world.in_namespace[variant.workload.namespace] if one is not variant.workload)
    if any(claim.key in other.shared_claims for one in neighbours for other in world.variants.of(one)):
        return False
    return not siblings or not (
        claim.key in variant.shared_disks or "ReadWriteOncePod" in claim.declared.spec.access_modes
    )


def claims_are_all_new(world: World, workload: Workload) -> bool:
    """If so, one ordinal's claims stand for every other's."""
    return workload not in world.base and not (world.variants.declares_claims or world.cluster.storage.volumes)


def first_disk_reaches(proofs: ProofContext, variant: PodVariant) -> list[Mask]:
    """Each set of nodes to which claims that bind at once may confine the pod before it is first placed.

    It is `[EVERY_NODE]` exactly if the scheduler has a free choice. A set is empty if two disks can be made apart.
    """
    if not variant.cls.claims:
        return [EVERY_NODE]
    cluster = proofs.after().state.scheduler().cluster
    reaches = {EVERY_NODE: None}
    for claim in _claims_binding_at_once(proofs, variant.cls):
        assert claim.declared
        own = [bound_reach(cluster, one.volume, one.topology) for one in immediate_bindings(cluster, claim.declared)]
        if own != [cluster.node_index.present]:
            reaches = {before & nodes: None for before in reaches for nodes in own or [0]}
    return list(reaches)


def disk_reaches(proofs: ProofContext, variant: PodVariant) -> list[Mask]:
    """Each set of nodes to which the pod's new disks may confine it, before or after its first placement."""
    if not variant.cls.claims:
        return [EVERY_NODE]
    state = proofs.after().state
    earlies = first_disk_reaches(proofs, variant)
    scheduler, index = state.scheduler(), state.world.cluster.node_index
    # The disks may have been made for an earlier revision's pod.
    firsts = [
        state.world.variants.new(one, variant.ordinal).cls
        for one in variant.workload.revisions[: variant.revision.number]
    ]
    reaches: dict[Mask, None] = {}
    for early in earlies:
        topologies = {
            tuple(label for binding in bindings for label in binding.topology): None
            for cls in firsts
            if cls.claims
            for node in members(scheduler.eligible(cls) & (EVERY_NODE if _redraws(proofs, variant) else early))
            for bindings in scheduler.volume_bindings(cls, node)
        }
        lates = [index.labelled(labels) if labels else EVERY_NODE for labels in topologies] or [EVERY_NODE]
        reaches |= dict.fromkeys(early & late for late in lates)
    return list(reaches)


def _redraws(proofs: ProofContext, variant: PodVariant) -> bool:
    """Whether the pod may get a disk somewhere else than the pod before it did."""
    return any(claim.use.volume.ephemeral for claim in _claims_binding_at_once(proofs, variant.cls))


def _claims_binding_at_once(proofs: ProofContext, cls: PodClass) -> list[Claim]:
    if not cls.claims:
        return []
    cluster = proofs.after().state.scheduler().cluster
    return [claim for claim in resolve_claims(cluster, cls) if binds_at_once(cluster.storage, claim)]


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
        eligible = proofs.after().state.scheduler().eligible(variant.cls)
        for reach in disk_reaches(proofs, variant):
            if len({world.nodes[node].zone for node in members(reach & eligible)}) > 1:
                return False
    return True
