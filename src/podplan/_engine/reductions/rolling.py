"""A reduction for rollouts: a new pod's readiness is put off until the moment when the Deployment acts on it."""

from collections.abc import Sequence

from podplan._engine.actors.kubelet import Ready
from podplan._engine.state.pods import ACTIVE, NOWHERE, STARTING, Desired, Pods
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.workloads.deployment import Resize, set_counts, sizes_after_sync
from podplan._kube.controllers.deployment import ReplicaSetCounts


def only_the_number_ready_matters(pods: Pods, variant: PodVariant) -> bool:
    """Whether only the number of ready new pods matters, and not which they are. This assumes no preemption."""
    desired = pods.desired
    return (
        desired is not None
        and variant.workload.kind.has_replica_sets
        and variant.workload.kind.rolls
        and not variant.workload.kind.rolls_in_steps
        and variant.revision is desired.newest
        and not (variant.shared_disks or pods.listed)
        and any(desired.sizes[:-1])
        and not any(one.ephemeral for one, phase in pods.groups if phase == STARTING)
        and pods.count(ACTIVE, variant.revision) <= desired.sizes[-1]
    )


class RollOn(Step):
    """Some new pods become ready, and the Deployment scales the old ones down."""

    action = "ready"

    def __init__(self, ready: Ready) -> None:
        self.ready = ready
        self.workload: Workload = ready.workload

    def options(self, state: State) -> Sequence[Option]:
        pods = state.pods(self.workload)
        assert pods.desired
        nodes = pods.groups[self.ready.variant, STARTING]
        startable = sum(nodes[node] for node, _ in self.ready.options(state))
        counts, fewest = set_counts(pods, pods.desired), dict[tuple[int, ...], int]()
        for count in range(startable + 1):
            fewest.setdefault(_sizes_with(counts, pods.desired, count), count)
        return [(NOWHERE, (count, sizes)) for sizes, count in fewest.items() if count]

    def take(self, state: State, option: Option) -> None:
        count, sizes = option[1]
        for _ in range(count):
            self.ready.take(state, self.ready.options(state)[0])
        desired = state.pods(self.workload).desired
        assert desired
        Resize(self.workload, desired, sizes).take(state, option)


def readiness_moves_it_on(pods: Pods, desired: Desired) -> bool:
    """Whether the Deployment would resize its ReplicaSets differently if all its new pods were ready."""
    counts, starting = set_counts(pods, desired), pods.count((STARTING,), desired.newest)
    cut_is_showing = all(one.available <= one.size or not one.size for one in counts)
    return not cut_is_showing or _sizes_with(counts, desired, starting) != _sizes_with(counts, desired, 0)


def _sizes_with(counts: list[ReplicaSetCounts], desired: Desired, more_ready: int) -> tuple[int, ...]:
    *old, new = counts
    return sizes_after_sync(desired, [*old, ReplicaSetCounts(new.size, new.available + more_ready, new.has_pods)])
