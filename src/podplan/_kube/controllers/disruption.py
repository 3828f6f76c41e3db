"""The disruption controller and the eviction API: whether a budget lets a pod go."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from podplan._kube.objects.policy import PodDisruptionBudget, PodDisruptionBudgetStatus
from podplan._kube.objects.quantity import scaled

VIOLATION = "Cannot evict pod as it would violate the pod's disruption budget."
SEVERAL_BUDGETS = "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support."


class EvictionRefusal(NamedTuple):
    code: int
    message: str
    cause: str = ""


def counts_by_scale(budget: PodDisruptionBudget) -> bool:
    """Whether the budget is measured against its pods' controllers' replicas, and not against the pods there are."""
    return budget.spec.max_unavailable is not None or isinstance(budget.spec.min_available, str)


def budget_status(
    budget: PodDisruptionBudget, *, pods: int, healthy: int, scales: Collection[int | None]
) -> PodDisruptionBudgetStatus:
    """`healthy` counts the selected pods that are ready and not terminating.

    `scales` has the replicas of each controller of a selected pod, once each (the Deployment's, for its ReplicaSets),
    and None for one that cannot be scaled, such as a Job or a DaemonSet.
    """
    spec = budget.spec
    if not counts_by_scale(budget):
        expected = 0 if spec.min_available is None else pods
    elif None in scales:
        return PodDisruptionBudgetStatus()
    else:
        expected = sum(scale or 0 for scale in scales)
    if spec.max_unavailable is not None:
        desired = max(0, expected - scaled(spec.max_unavailable, expected, round_up=True))
    else:
        desired = scaled(spec.min_available or 0, expected, round_up=True)
    return PodDisruptionBudgetStatus(
        disruptions_allowed=max(0, healthy - desired) if expected else 0,
        current_healthy=healthy,
        desired_healthy=desired,
        expected_pods=expected,
    )


def eviction_refusal(
    budgets: Sequence[tuple[PodDisruptionBudget, PodDisruptionBudgetStatus]], *, running: bool, ready: bool
) -> EvictionRefusal | None:
    """`budgets` are those that select the pod. A pod that is Pending, finished or terminating is not `running`."""
    if not running or not budgets:
        return None
    if len(budgets) > 1:
        return EvictionRefusal(500, SEVERAL_BUDGETS)
    budget, status = budgets[0]
    undisturbed = status.current_healthy >= status.desired_healthy > 0
    if status.disruptions_allowed > 0 or (
        not ready and (undisturbed or budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow")
    ):
        return None
    return EvictionRefusal(
        429,
        VIOLATION,
        f"The disruption budget {budget.name} needs {status.desired_healthy} healthy pods "
        f"and has {status.current_healthy} currently",
    )
