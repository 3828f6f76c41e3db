"""A bound pod's life: it becomes ready, is told to stop, and goes."""

from random import Random

from podplan._engine.state.descheduler_cycle import is_mid_cycle
from podplan._engine.state.pods import DOOMED, LOST, READY, SETTLED, STARTING, TERMINATING
from podplan._engine.state.state import State
from podplan._engine.state.step import Shift, Step
from podplan._engine.state.workload import PodVariant
from podplan._engine.workloads.registry import controller_of
from podplan._kube.cluster.state import Cluster
from podplan._kube.scheduling.volumes import Claim, bound_reach, resolve_claims


class Ready(Shift):
    action, before, after = "ready", STARTING, READY

    def may_shift(self, state: State, node: int) -> bool:
        if state.is_down(node) or state.pods(self.workload).provisioning or is_mid_cycle(state):
            return False
        if unmountable_claim(state, self.variant, node):
            return False
        return not (self.variant.shared_disks and disk_held_elsewhere(state, self.variant, node))

    def take_all(self, state: State) -> bool:
        # The first pod to start takes the disk from those on other nodes.
        return Step.take_all(self, state) if self.variant.shared_disks else super().take_all(state)

    def take_some(self, state: State, rng: Random, limit: int) -> bool:
        return super().take_some(state, rng, 1 if self.variant.shared_disks else limit)


class Terminate(Shift):
    action, before, after = "terminate", DOOMED, TERMINATING


class ForceDelete(Shift):
    action, before, after = "force-delete", LOST, None


class Gone(Shift):
    action, before, after = "gone", TERMINATING, None

    def may_shift(self, state: State, node: int) -> bool:
        return not state.is_down(node)

    def shifted(self, state: State) -> None:
        controller_of(self.workload).pod_is_gone(state, self.variant)


def unmountable_claim(state: State, variant: PodVariant, node: int) -> Claim | None:
    """For a pod that bypassed the scheduler, a claim that is not bound, or whose volume its node cannot reach."""
    if not (variant.node_name and variant.cls.claims):
        return None
    cluster = state.scheduler().cluster
    for claim in resolve_claims(cluster, variant.cls):
        if claim.volume_name or claim.topology is not None:
            if not bound_reach(cluster, claim.volume_name, claim.topology or ()) >> node & 1:
                return claim
        elif claim.problem or not _is_bound_outside_the_input(cluster, claim):
            return claim
    return None


def _is_bound_outside_the_input(cluster: Cluster, claim: Claim) -> bool:
    """Whether the claim, or the volume that it would get without the scheduler, is only assumed to exist."""
    storage, declared = cluster.storage, claim.declared
    assert declared
    if declared.spec.volume_name or not (claim.use.volume.ephemeral or claim.key in storage.claims):
        return True
    storage_class = storage.classes.get(storage.class_name(declared))
    is_immediate = not storage_class.binds_late if storage_class else declared.storage_class == ""
    return is_immediate and claim.waits_for is not None and claim.waits_for.binds_late


def disk_held_elsewhere(state: State, variant: PodVariant, node: int) -> tuple[str, int] | None:
    """A claim of the pod's that is attached to another node, and that node."""
    for claim in variant.shared_disks:
        for user in state.world.variants.disk_users[claim]:
            for holder, _, other, _ in state.pods(user).each((*SETTLED, DOOMED, LOST, TERMINATING)):
                if other != node and claim in holder.shared_disks:
                    return claim, other
    return None
