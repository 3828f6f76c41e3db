"""Where a StatefulSet's own disks tie its pods down."""

from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._engine.state.workload import PodVariant, Revision, Workload
from podplan._engine.state.world import World
from podplan._kube.cluster.masks import EVERY_NODE, Mask, members
from podplan._kube.scheduling.volumes import resolve_claims


def has_only_its_own_claims(proofs: ProofContext, variant: PodVariant) -> bool:
    """Whether no other pod can use or take the pod's volumes."""
    world = proofs.context.world
    storage = world.cluster.storage
    for claim in resolve_claims(world.cluster, variant.cls):
        declared = claim.declared
        if claim.key in world.variants.shared_claims or declared is None:
            return False
        if not declared.spec.volume_name and storage.unclaimed(storage.class_name(declared)):
            return False
    return True


def claims_are_all_new(world: World, workload: Workload) -> bool:
    """If so, one ordinal's claims stand for every other's."""
    return workload not in world.base and not (world.variants.declares_claims or world.cluster.storage.volumes)


def disk_reaches(proofs: ProofContext, variant: PodVariant) -> list[Mask]:
    """Each set of nodes to which the disks that are made at its first placement may confine the pod."""
    state = proofs.after().state
    scheduler, index = state.scheduler(), state.world.cluster.node_index
    # The disks may have been made for an earlier revision's pod.
    firsts = [
        state.world.variants.new(one, variant.ordinal).cls
        for one in variant.workload.revisions[: variant.revision.number]
    ]
    topologies = {
        tuple(label for binding in bindings for label in binding.topology): None
        for cls in firsts
        if cls.claims
        for node in members(scheduler.eligible(cls))
        for bindings in scheduler.volume_bindings(cls, node)
    }
    return [index.labelled(labels) if labels else EVERY_NODE for labels in topologies] or [EVERY_NODE]


def stays_in_its_zones(proofs: ProofContext, revision: Revision) -> bool:
    """Whether each pod, once placed, can come back only to the zone where it was."""
    owner, world = revision.owner, proofs.context.world
    if not owner.claim_templates or len(revision.workload.revisions) > 2:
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
