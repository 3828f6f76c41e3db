"""The eviction API, which every actor that evicts must get past: what the disruption budgets allow in a state."""

from collections.abc import Collection

from podplan._engine.state.pods import DOOMED, FINISHED, READY
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.state.world import World
from podplan._engine.workloads.registry import controller_of
from podplan._kube.controllers.disruption import EvictionRefusal, budget_status, eviction_refusal
from podplan._kube.objects.policy import PodDisruptionBudget, PodDisruptionBudgetStatus
from podplan._kube.objects.selectors import matches


def refusal(state: State, variant: PodVariant, *, ready: bool) -> EvictionRefusal | None:
    budgets = [(budget, status_of(state, budget)) for budget in state.policies.budgets(variant)]
    # A pod that is bound and has not started is in the phase Pending, which no budget protects.
    return eviction_refusal(budgets, running=ready or not variant.shared_disks, ready=ready)


def status_of(state: State, budget: PodDisruptionBudget) -> PodDisruptionBudgetStatus:
    total = healthy = 0
    scales: dict[Workload, int | None] = {}
    for workload in _candidates(state.world, budget):
        pods = state.pods(workload)
        for (variant, phase), nodes in pods.groups.items():
            if phase == FINISHED and not workload.leaves_pods:
                continue
            if not any(budget is other for other in state.policies.budgets(variant)):
                continue
            count = sum(nodes.values())
            total += count
            healthy += count if phase in (READY, DOOMED) else 0
            if workload.kind.replaces_pods and workload not in scales:
                desired = pods.desired if workload.scalable else None
                scales[workload] = controller_of(workload).scale_seen_by_budgets(pods, desired) if desired else None
    # A finished pod still counts as selected, and its Job has no scale to measure the budget against.
    finished = state.world.finished_jobs[budget.namespace]
    unscaled = [None for pod in finished if matches(budget.spec.selector, pod.metadata.labels)]
    status = budget_status(budget, pods=total + len(unscaled), healthy=healthy, scales=[*scales.values(), *unscaled])
    return state.world.reported.budget_status(budget, status)


def _candidates(world: World, budget: PodDisruptionBudget) -> Collection[Workload]:
    """The workloads whose pods the budget may select."""
    required = budget.spec.selector.match_labels if budget.spec.selector else {}
    with_label = (world.variants.labelled[budget.namespace, label] for label in required.items())
    return min(with_label, key=len, default=None) or world.in_namespace[budget.namespace]
