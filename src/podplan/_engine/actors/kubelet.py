"""A bound pod's life: it becomes ready, is told to stop, and goes."""

from random import Random

from podplan._engine.state.pods import DOOMED, LOST, READY, STARTING, TERMINATING
from podplan._engine.state.state import State
from podplan._engine.state.step import Shift, Step
from podplan._engine.state.workload import PodVariant
from podplan._engine.workloads.registry import controller_of


class Ready(Shift):
    action, before, after = "ready", STARTING, READY

    def may_shift(self, state: State, node: int) -> bool:
        if state.is_down(node) or state.pods(self.workload).provisioning:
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


def disk_held_elsewhere(state: State, variant: PodVariant, node: int) -> tuple[str, int] | None:
    """A claim of the pod's that is attached to another node, and that node."""
    for claim in variant.shared_disks:
        for user in state.world.variants.disk_users[claim]:
            for holder, _, other, _ in state.pods(user).each((READY, DOOMED, LOST, TERMINATING)):
                if other != node and claim in holder.shared_disks:
                    return claim, other
    return None
