"""Evictions by a drain, and the disruption budgets that they must get past."""

from collections.abc import Sequence

from podplan._engine.state.pods import DOOMED, READY, RUNNING, TERMINATING
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import PodVariant, Style, Workload
from podplan._kube.controllers.disruption import EvictionRefusal, budget_status, eviction_refusal
from podplan._kube.objects.policy import PodDisruptionBudget, PodDisruptionBudgetStatus
from podplan._kube.objects.selectors import matches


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
    """The kinds of which the drain still has to evict a pod. Something else may have deleted one first."""
    pods = state.pods(workload)
    return [
        variant
        for variant in pods.listed
        if any(state.draining in pods.groups.get((variant, phase), ()) for phase in RUNNING)
    ]


def refusal(state: State, variant: PodVariant, *, ready: bool) -> EvictionRefusal | None:
    budgets = [(budget, status_of(state, budget)) for budget in state.policies.budgets(variant)]
    # A pod that is bound and has not started is in the phase Pending, which no budget protects.
    return eviction_refusal(budgets, running=ready or not variant.shared_disks, ready=ready)


def status_of(state: State, budget: PodDisruptionBudget) -> PodDisruptionBudgetStatus:
    total = healthy = 0
    scales: dict[Workload, int | None] = {}
    for workload in state.world.in_namespace[budget.namespace]:
        pods = state.pods(workload)
        for (variant, phase), nodes in pods.groups.items():
            if not any(budget is other for other in state.policies.budgets(variant)):
                continue
            count = sum(nodes.values())
            total += count
            healthy += count if phase in (READY, DOOMED) else 0
            if workload.style is not Style.BARE:
                scales[workload] = pods.desired.replicas if pods.desired and workload.scalable else None
    # A finished pod still counts as selected, and its Job has no scale to measure the budget against.
    finished = state.world.finished_jobs[budget.namespace]
    unscaled = [None for pod in finished if matches(budget.spec.selector, pod.metadata.labels)]
    return budget_status(budget, pods=total + len(unscaled), healthy=healthy, scales=[*scales.values(), *unscaled])
