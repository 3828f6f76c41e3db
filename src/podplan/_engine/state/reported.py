"""Where the cluster reports something other than what podplan computes. Every run goes by the cluster's word."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from podplan._kube.controllers.disruption import counts_by_scale
from podplan._kube.objects.policy import PodDisruptionBudget, PodDisruptionBudgetStatus
from podplan._kube.objects.selectors import matches


class BudgetOffset(NamedTuple):
    """What is added to each figure that podplan computes for a budget."""

    expected: int = 0
    desired: int = 0
    healthy: int = 0
    allowed: int = 0
    frozen: bool = False
    """Whether the disruption controller cannot work the budget out, and so allows no eviction."""


class Reported:
    def __init__(self) -> None:
        self.quota_usage: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """By the id of a quota, what is used of it beyond the pods and claims of a state."""
        self.budgets: dict[str, BudgetOffset] = {}
        """The offsets by the budget's uid. A manifest that rewrites a budget has no uid, and so gets no offset."""
        self.has_scale: dict[str, bool] = {}
        """By the id of a custom resource that owns pods, whether it has a scale subresource, if that is known."""
        self.unscalable: defaultdict[str, list[Mapping[str, str]]] = defaultdict(list)
        """By namespace, the labels of the pods whose owner has no scale subresource."""
        self.assumptions: dict[str, None] = {}

    def budget_status(
        self, budget: PodDisruptionBudget, computed: PodDisruptionBudgetStatus
    ) -> PodDisruptionBudgetStatus:
        offset = self.budgets.get(budget.metadata.uid)
        unscalable = self.unscalable.get(budget.namespace, ()) if counts_by_scale(budget) else ()
        if (offset and offset.frozen) or any(matches(budget.spec.selector, labels) for labels in unscalable):
            return PodDisruptionBudgetStatus()
        if offset is None:
            return computed
        expected = max(0, computed.expected_pods + offset.expected)
        desired = max(0, computed.desired_healthy + offset.desired)
        healthy = max(0, computed.current_healthy + offset.healthy)
        return PodDisruptionBudgetStatus(
            disruptions_allowed=max(0, healthy - desired + offset.allowed) if expected else 0,
            current_healthy=healthy,
            desired_healthy=desired,
            expected_pods=expected,
        )
