"""Where a StatefulSet's own disks tie its pods down."""

from podplan._cluster.masks import EVERY_NODE, Mask, members
from podplan._controllers.stateful_set import ordinals
from podplan._objects.workloads import StatefulSet
from podplan._rules.arguments.scene import Scenes
from podplan._scheduling.volumes import resolve_claims
from podplan._simulation.workloads import PodKind, Revision, Workload
from podplan._simulation.world import World


def has_only_its_own_claims(scenes: Scenes, kind: PodKind) -> bool:
    """Whether no other pod can use or take the pod's volumes."""
    world = scenes.inquiry.world
    storage = world.cluster.storage
    for claim in resolve_claims(world.cluster, kind.cls):
        declared = claim.declared
        if claim.key in world.kinds.shared_claims or declared is None:
            return False
        if not declared.spec.volume_name and storage.unclaimed(storage.class_name(declared)):
            return False
    return True


def claims_are_all_new(world: World, workload: Workload) -> bool:
    """If so, one ordinal's claims stand for every other's."""
    return workload not in world.base and not (world.kinds.declares_claims or world.cluster.storage.volumes)


def disk_reaches(scenes: Scenes, kind: PodKind) -> list[Mask]:
    """Each set of nodes to which the disks that are made at its first placement may confine the pod."""
    state = scenes.after().state
    scheduler, index = state.scheduler(), state.world.cluster.node_index
    # The disks may have been made for an earlier revision's pod.
    firsts = [state.world.kinds.new(one, kind.ordinal).cls for one in kind.workload.revisions[: kind.revision.number]]
    topologies = {
        tuple(label for binding in bindings for label in binding.topology): None
        for cls in firsts
        if cls.claims
        for node in members(scheduler.eligible(cls))
        for bindings in scheduler.volume_bindings(cls, node)
    }
    return [index.labelled(labels) if labels else EVERY_NODE for labels in topologies] or [EVERY_NODE]


def stays_in_its_zones(scenes: Scenes, revision: Revision) -> bool:
    """Whether each pod, once placed, can come back only to the zone where it was."""
    owner, world = revision.owner, scenes.inquiry.world
    if (
        not isinstance(owner, StatefulSet)
        or not owner.spec.volume_claim_templates
        or len(revision.workload.revisions) > 2
    ):
        return False
    all_alike = claims_are_all_new(world, revision.workload)
    for ordinal in ordinals(owner.spec, 1 if all_alike else revision.workload.replicas):
        kind = world.kinds.new(revision, ordinal)
        if not has_only_its_own_claims(scenes, kind):
            return False
        eligible = scenes.after().state.scheduler().eligible(kind.cls)
        for reach in disk_reaches(scenes, kind):
            if len({world.nodes[node].zone for node in members(reach & eligible)}) > 1:
                return False
    return True
