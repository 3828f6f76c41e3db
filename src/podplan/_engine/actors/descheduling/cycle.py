"""One cycle: each plugin in turn, within the limits on evictions and the disruption budgets."""

from bisect import insort
from collections.abc import Callable, Sequence
from functools import partial
from random import Random

from podplan._engine.actors.descheduling import anti_affinity, duplicates, misplaced, spread, utilisation
from podplan._engine.actors.descheduling.choices import Choose, every_way
from podplan._engine.actors.descheduling.sight import Seen, Sight
from podplan._engine.actors.descheduling.tasks import Task
from podplan._engine.actors.eviction import refusal
from podplan._engine.actors.kubelet import Gone
from podplan._engine.state.descheduler_cycle import Cycle, Eviction
from podplan._engine.state.pods import NOWHERE, READY, RUNNING, TERMINATING
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.workloads.creation import Create, is_rationed
from podplan._engine.workloads.registry import controller_of
from podplan._kube.descheduler import schema
from podplan._kube.descheduler.policy import Plugin

_STARTS: dict[type[schema.Arguments], Callable[[Sight, Plugin, Choose], Task | None]] = {
    schema.TopologySpread: spread.start,
    schema.Duplicates: duplicates.start,
    schema.AntiAffinity: anti_affinity.start,
    schema.NodeAffinity: misplaced.start,
    schema.NodeTaints: misplaced.start,
    schema.LowUtilisation: utilisation.start,
    schema.HighUtilisation: utilisation.start,
}
Move = tuple[Cycle, Seen | None]
"""The cycle after a turn, and the pod that the turn evicts."""


class TakeTurn(Step):
    action = "deschedule"
    symmetric = False

    def __init__(self, cycle: Cycle, *, without_grace: bool) -> None:
        """With `without_grace`, an evicted pod is gone at once."""
        self.cycle = cycle
        self.without_grace = without_grace

    def options(self, state: State) -> Sequence[Option]:
        return [(NOWHERE, move) for move in every_way(partial(_move, Sight(state), self.cycle))]

    def take(self, state: State, option: Option) -> None:
        cycle, victim = option[1]
        state.note(Cycle, cycle)
        if victim:
            self._evict(state, victim, self.cycle.plugin)

    def take_some(self, state: State, rng: Random, limit: int) -> bool:
        sight, victim = Sight(state), None
        while self.cycle.anchor and not victim:
            cycle, victim = move = _move(sight, self.cycle, rng.randrange)
            self.take(state, (NOWHERE, move))
            self.cycle = cycle
        return True

    def _evict(self, state: State, victim: Seen, plugin: int) -> None:
        (variant, phase, node), world = victim, state.world
        assert world.descheduler
        workload, name = variant.workload, world.descheduler.plugins[plugin].name
        pod = variant.pod.name if workload.kind.has_ordinals else f"one {workload.name} pod"
        state.begin("evict", workload, f"{name} evicts {pod} from {world.nodes[node].name}")
        state.move(variant, phase, TERMINATING, node)
        if self.without_grace:
            Gone(variant).take(state, (node, None))
        # A pending pod is free to wait, so the moment at which it is created need not be left open.
        pods = state.pods(workload)
        for step in list(controller_of(workload).steps(state, pods, pods.desired)) if pods.desired else ():
            if isinstance(step, Create) and not (step.by_chance or is_rationed(state, step.variant)):
                step.take_all(state)


def _move(sight: Sight, cycle: Cycle, choose: Choose) -> Move:
    if cycle.task is None and not (sight.policy.plugins and len(sight.nodes) > 1):
        return Cycle(None, evictions=cycle.evictions), None
    plugin = sight.policy.plugins[cycle.plugin]
    if cycle.task is None:
        start = _STARTS.get(type(plugin.arguments))
        return _with_task(sight, cycle, start(sight, plugin, choose) if start else None), None
    then, victim, if_evicted = cycle.task.turn(sight, plugin, choose)
    if victim is None or not _is_allowed(sight, cycle, victim):
        return _with_task(sight, cycle, then), None
    evictions = list(cycle.evictions)
    insort(evictions, Eviction(victim.variant.workload.id, victim.node, cycle.plugin))
    return _with_task(sight, cycle._replace(evictions=tuple(evictions)), if_evicted or then), victim


def _with_task(sight: Sight, cycle: Cycle, task: Task | None) -> Cycle:
    if task is None and cycle.plugin + 1 == len(sight.policy.plugins):
        return Cycle(None, evictions=cycle.evictions)
    return cycle._replace(task=task, plugin=cycle.plugin + (task is None))


def _is_allowed(sight: Sight, cycle: Cycle, victim: Seen) -> bool:
    (variant, phase, node), state, limits = victim, sight.state, sight.policy.document
    if phase not in RUNNING or node not in state.pods(variant.workload).groups.get((variant, phase), ()):
        return False
    workloads, namespace = state.world.workloads, variant.cls.namespace
    counts: list[tuple[int | None, Callable[[Eviction], bool]]] = [
        (limits.max_no_of_pods_to_evict_total, lambda one: True),
        (limits.max_no_of_pods_to_evict_per_node, lambda one: one.node == node),
        (limits.max_no_of_pods_to_evict_per_namespace, lambda one: workloads[one.workload].namespace == namespace),
    ]
    if any(limit is not None and sum(map(counts_it, cycle.evictions)) >= limit for limit, counts_it in counts):
        return False
    return not refusal(state, variant, ready=phase == READY)
