"""A drain, which evicts the pods that were on its node when it started."""

from collections.abc import Hashable, Iterable, Sequence

from podplan._engine.actors.actor import Actor, Effect, Scope
from podplan._engine.actors.eviction import refusal
from podplan._engine.state.pods import BOUND, READY, RUNNING, TERMINATING, Phase
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.state.world import World
from podplan._kube.controllers.node_lifecycle import CORDON_TAINT, cordoned
from podplan._kube.objects.selectors import tolerates


class Drainer(Actor):
    def effects(self, world: World) -> Effect:
        return Effect.NONE

    def steps(self, state: State, workload: Workload) -> Iterable[Step]:
        if state.draining is None:
            return ()
        return [Evict(variant, state.draining) for variant in still_listed(state, workload)]

    def marks(self, state: State) -> Iterable[tuple[int, Hashable]]:
        return () if state.draining is None else [(state.draining, "draining")]


class Evict(Step):
    action = "evict"

    def __init__(self, variant: PodVariant, node: int) -> None:
        self.variant = variant
        self.workload: Workload = variant.workload
        self.node = node

    def options(self, state: State) -> Sequence[Option]:
        groups = state.pods(self.workload).groups
        return [
            (self.node, phase)
            for phase in RUNNING
            if self.node in groups.get((self.variant, phase), ())
            and not refusal(state, self.variant, ready=phase == READY)
        ]

    def take(self, state: State, option: Option) -> None:
        state.begin(self.action, self.workload)
        state.move(self.variant, option[1], TERMINATING, self.node)
        listed = state.edit(self.workload).listed
        listed[self.variant] -= 1
        if not listed[self.variant]:
            del listed[self.variant]


def still_listed(state: State, workload: Workload) -> list[PodVariant]:
    """The variants of which the drain has still to evict a pod. Something else may have deleted one first."""
    pods = state.pods(workload)
    return [
        variant
        for variant in pods.listed
        if any(state.draining in pods.groups.get((variant, phase), ()) for phase in RUNNING)
    ]


def start_drain(state: State, index: int, scope: Scope) -> None:
    """Cordons the node and lists its pods, once, as `kubectl drain --force --ignore-daemonsets` does."""
    state.set_node(index, cordoned(state.node(index) or state.world.nodes[index]))
    state.draining = index
    for variant, phase, count in list(state.residents(index)):
        workload = variant.workload
        if workload.evictable and phase in RUNNING and (scope is None or workload in scope):
            listed = state.edit(workload).listed
            listed[variant] = listed.get(variant, 0) + count


def end_drain(state: State) -> None:
    for workload in [workload for workload, pods in state.changed.items() if pods.listed]:
        state.edit(workload).listed.clear()
    state.draining = None


def drain_hangs(state: State) -> bool:
    """At rest, whether some workload keeps the node from being emptied."""
    return any(blocks_drain(state, workload) for workload in state.changed)


def blocks_drain(state: State, workload: Workload) -> bool:
    """At rest, whether the workload keeps the node from being emptied."""
    node = state.draining
    if node is None or not workload.evictable:
        return False
    if still_listed(state, workload):
        return True
    # A pod on a dead node never goes.
    return any(
        phase == TERMINATING or _would_come_back(state, variant, phase, node)
        for variant, phase, other, _ in list(state.pods(workload).each(BOUND))
        if other == node
    )


def _would_come_back(state: State, variant: PodVariant, phase: Phase, node: int) -> bool:
    """Whether no other node would take the replacement, if this pod were evicted again."""
    without = state.copy()
    without.begin("suppose")
    without.move(variant, phase, None, node)
    return bool(variant.node_name) or not without.scheduler().feasible(variant.cls) & ~(1 << node)


def ignores_cordons(variant: PodVariant) -> bool:
    return tolerates(variant.cls.spec.tolerations, CORDON_TAINT)
