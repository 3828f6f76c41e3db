"""ReplicaSets, and the other kinds that only keep up a number of alike pods."""

from collections.abc import Iterator, Sequence
from random import Random

from podplan._engine.state.pods import (
    ACTIVE,
    DOOMED,
    NOWHERE,
    ON_NODE,
    READY,
    RUNNING,
    SETTLED,
    UNBOUND,
    Desired,
    Phase,
    Pods,
)
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import PodVariant, Revision, Workload
from podplan._engine.workloads.controller import Owner, WorkloadController
from podplan._engine.workloads.creation import Create
from podplan._kube.controllers.replica_set import DeletionRank, deletion_rank


class ReplicaSetController(WorkloadController[Owner]):
    def steps(self, state: State, pods: Pods, desired: Desired) -> Iterator[Step]:
        for revision, size in zip(desired.revisions, desired.sizes, strict=True):
            excess = pods.in_set(ACTIVE, revision) - size
            # A ReplicaSet does nothing more until it has seen its last deletions.
            if not excess or (state.choosing is not revision and pods.in_set((DOOMED,), revision)):
                continue
            if excess > 0:
                yield Choose(revision, excess, size)
            else:
                yield Create(state.world.variants.new(revision), {NOWHERE: -excess})

    def shortfall(self, state: State, pods: Pods, desired: Desired) -> int:
        return max(0, desired.replicas - pods.in_set(SETTLED, desired.newest))

    def still_to_create(self, state: State, pods: Pods, desired: Desired) -> Iterator[PodVariant]:
        for revision, size in zip(desired.revisions, desired.sizes, strict=True):
            staying = pods.in_set(RUNNING, revision) - sum(pods.listed.values())
            if staying < (desired.replicas if revision is desired.newest else size):
                yield state.world.variants.new(revision)

    def most_pods(self, replicas: int, *, rolling: bool) -> int:
        return replicas


class Choose(Step):
    """A ReplicaSet chooses the pods to delete. A batch takes a step for each pod, with nothing in between."""

    action = "choose"

    def __init__(self, revision: Revision, excess: int, size: int) -> None:
        self.revision = revision
        self.workload: Workload = revision.workload
        self.excess = excess
        self.size = size

    def options(self, state: State) -> Sequence[Option]:
        ranked = self._ranked(state)
        lowest = min(rank for rank, *_ in ranked)
        return [(node, (variant, phase)) for rank, variant, phase, node, _ in ranked if rank == lowest]

    def take(self, state: State, option: Option) -> None:
        node, (variant, phase) = option
        self._delete(state, [(variant, phase, node)])

    def take_all(self, state: State) -> bool:
        return self._delete_lowest(state, self._each_pod(state))

    def take_some(self, state: State, rng: Random, limit: int) -> bool:
        pods = self._each_pod(state)
        rng.shuffle(pods)
        return self._delete_lowest(state, pods)

    def _ranked(self, state: State) -> list[tuple[DeletionRank, PodVariant, Phase, int, int]]:
        pods = state.pods(self.workload)
        relatives = pods.by_node(ON_NODE if self.workload.kind.has_replica_sets else ())
        ranked = []
        for variant, phase, node, count in pods.each(ACTIVE):
            if variant.revision is self.revision or not self.workload.kind.has_replica_sets:
                bound = phase not in UNBOUND
                rank = deletion_rank(
                    bound=bound, ready=phase == READY, cost=variant.cost, relatives_on_node=relatives[node] * bound
                )
                ranked.append((rank, variant, phase, node, count))
        return ranked

    def _each_pod(self, state: State) -> list[tuple[DeletionRank, PodVariant, Phase, int]]:
        return [(rank, variant, phase, node) for rank, variant, phase, node, n in self._ranked(state) for _ in range(n)]

    def _delete_lowest(self, state: State, pods: list[tuple[DeletionRank, PodVariant, Phase, int]]) -> bool:
        pods.sort(key=lambda pod: pod[0])
        self._delete(state, [pod[1:] for pod in pods[: self.excess]])
        return True

    def _delete(self, state: State, victims: list[tuple[PodVariant, Phase, int]]) -> None:
        state.begin(self.action, self.workload)
        for variant, phase, node in victims:
            state.move(variant, phase, DOOMED if phase in RUNNING else None, node)
        state.choosing = self.revision if len(victims) < self.excess else None
