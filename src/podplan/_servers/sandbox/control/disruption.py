"""Keeps the status of PodDisruptionBudgets, and lets them judge evictions."""

from podplan._kube.controllers.disruption import budget_status, counts_by_scale, eviction_refusal
from podplan._kube.objects.policy import PodDisruptionBudget, PodDisruptionBudgetStatus
from podplan._kube.objects.selectors import matches
from podplan._servers.fields import controller_of, is_deleted, labels_of, namespace_of, status_of, uid_of
from podplan._servers.notices import pod_condition, with_condition
from podplan._servers.sandbox.api.errors import ApiError
from podplan._servers.sandbox.api.resources import BUDGETS, BUILT_IN, PODS, Json
from podplan._servers.sandbox.api.store import WatchEvent
from podplan._servers.sandbox.control.index import changes_spec
from podplan._servers.sandbox.control.pod_status import is_active, is_ready
from podplan._servers.sandbox.control.reconciler import Reconciler

_SCALABLE = [resource for resource in BUILT_IN if "scale" in resource.subresources]


class DisruptionController(Reconciler):
    resource = BUDGETS
    component = "controllermanager"

    def notice(self, change: WatchEvent) -> None:
        super().notice(change)
        obj, old = change.object, change.previous or change.object
        if change.resource is PODS:
            self.soon(*self._budgets_of(obj), *(self._budgets_of(old) if labels_of(old) != labels_of(obj) else ()))
        elif change.resource in _SCALABLE and changes_spec(change):
            self.soon(*self.api.list(BUDGETS, namespace_of(obj)))

    def reconcile(self, obj: Json) -> None:
        pods = self._selected(obj)
        counted, generation = self._status(obj, pods), obj["metadata"].get("generation", 0)
        if not pods and status_of(obj).get("observedGeneration") != generation:
            self.tell(obj, "NoPods", "No matching pods found")
        allowed = counted.disruptions_allowed > 0
        condition = {
            "type": "DisruptionAllowed",
            "status": str(allowed),
            "observedGeneration": generation,
            "reason": "SufficientPods" if allowed else "InsufficientPods",
            "message": "",
        }
        status = {
            "observedGeneration": generation,
            "disruptionsAllowed": counted.disruptions_allowed,
            "currentHealthy": counted.current_healthy,
            "desiredHealthy": counted.desired_healthy,
            "expectedPods": counted.expected_pods,
            "conditions": with_condition(status_of(obj).get("conditions"), condition),
        }
        self.set_status(obj, status)

    def admit_eviction(self, pod: Json, dry_run: bool) -> None:
        """Budgets are counted afresh, so that evictions in quick succession cannot overdraw one."""
        budgets = [
            (self.index.typed(budget, PodDisruptionBudget), self._status(budget, self._selected(budget)))
            for budget in self._budgets_of(pod)
        ]
        running = is_active(pod) and status_of(pod).get("phase") != "Pending"
        if refusal := eviction_refusal(budgets, running=running, ready=is_ready(pod)):
            if not refusal.cause:
                raise ApiError(refusal.code, "", refusal.message)
            details = {"causes": [{"reason": "DisruptionBudget", "message": refusal.cause}]}
            raise ApiError(refusal.code, "TooManyRequests", refusal.message, details)
        if not dry_run:
            why = "EvictionByEvictionAPI", "Eviction API: evicting"
            self.set_condition(pod, pod_condition("DisruptionTarget", True, *why))

    def _budgets_of(self, pod: Json) -> list[Json]:
        return [
            budget
            for budget in self.api.list(BUDGETS, namespace_of(pod))
            if matches(self.index.typed(budget, PodDisruptionBudget).spec.selector, labels_of(pod))
        ]

    def _selected(self, budget: Json) -> list[Json]:
        selector = self.index.typed(budget, PodDisruptionBudget).spec.selector
        return [pod for pod in self.api.list(PODS, namespace_of(budget)) if matches(selector, labels_of(pod))]

    def _status(self, budget: Json, pods: list[Json]) -> PodDisruptionBudgetStatus:
        typed = self.index.typed(budget, PodDisruptionBudget)
        scales: dict[str, int | None] = {}
        for pod in pods if counts_by_scale(typed) else ():
            if reference := controller_of(pod):
                owner = self.index.controller(pod)
                owner = self.index.controller(owner, "Deployment") or owner
                if owner and self.resource_of(owner) in _SCALABLE:
                    scales[uid_of(owner)] = owner["spec"]["replicas"]
                else:
                    scales[reference["uid"]] = None
        healthy = sum(is_ready(pod) and not is_deleted(pod) for pod in pods)
        return budget_status(typed, pods=len(pods), healthy=healthy, scales=scales.values())
