"""Cuts down the orders of events that a search has to try."""

from collections.abc import Iterator

from podplan._simulation import relations as ways
from podplan._simulation.outlook import Outlook
from podplan._simulation.pods import (
    Pods,
)
from podplan._simulation.relations import Relations
from podplan._simulation.rolling import RollOn, only_the_number_ready_matters
from podplan._simulation.state import State
from podplan._simulation.steps.enabled import steps_of
from podplan._simulation.steps.kubelet import Ready
from podplan._simulation.steps.placing import may_preempt
from podplan._simulation.steps.step import Step
from podplan._simulation.view import View
from podplan._simulation.workloads import PodKind


def preemption_is_possible(state: State, relations: Relations, view: View) -> bool:
    world = state.world
    for kind in (kind for workload in view.movers for kind in world.kinds.of(workload)):
        if may_preempt(state, kind):
            others = (other.cls for workload in world.workloads.values() for other in world.kinds.of(workload))
            lesser = (cls for cls in others if cls.priority < kind.cls.priority)
            if not view.roomy or any(relations.bearing(cls, kind.cls) & ways.HARD for cls in lesser):
                return True
    return False


class Reductions:
    def __init__(self, state: State, relations: Relations, view: View) -> None:
        self.relations = relations
        self.view = view
        self.preemption = preemption_is_possible(state, relations, view)

    def settle(self, state: State) -> None:
        """Takes every step whose moment does not matter."""
        while not state.choosing and self._take_one(state):
            pass

    def _take_one(self, state: State) -> bool:
        outlook = Outlook(state, self.relations, self.view, self.preemption)
        for workload in list(state.active):
            steps = list(steps_of(state, workload, self.view.slack))
            if not steps:
                del state.active[workload]
            if any(outlook.is_free(step) and step.take_all(state) for step in steps):
                return True
        return False

    def thinned(self, state: State, steps: Iterator[Step]) -> Iterator[Step]:
        for step in steps:
            if isinstance(step, Ready) and self.counts_readiness(state.pods(step.workload), step.kind):
                yield RollOn(step)
            else:
                yield step

    def counts_readiness(self, pods: Pods, kind: PodKind) -> bool:
        return not self.preemption and only_the_number_ready_matters(pods, kind)
