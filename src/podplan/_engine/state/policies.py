"""The objects that limit what may be done to pods, as they stand at one point of a script."""

from collections import defaultdict
from collections.abc import Iterable

from podplan._engine.state.workload import PodVariant
from podplan._kube.controllers import quota
from podplan._kube.objects.meta import Object
from podplan._kube.objects.policy import PodDisruptionBudget, ResourceQuota
from podplan._kube.objects.selectors import matches


class Policies:
    def __init__(self, objects: Iterable[Object]) -> None:
        self._budgets: defaultdict[str, dict[str, PodDisruptionBudget]] = defaultdict(dict)
        self._quotas: defaultdict[str, dict[str, ResourceQuota]] = defaultdict(dict)
        self._budgets_of: dict[PodVariant, list[PodDisruptionBudget]] = {}
        self._usage: dict[tuple[PodVariant, str], dict[str, int]] = {}
        for obj in objects:
            if isinstance(obj, PodDisruptionBudget):
                self._budgets[obj.namespace][obj.name] = obj
            elif isinstance(obj, ResourceQuota):
                self._quotas[obj.namespace][obj.name] = obj

    def budgets(self, variant: PodVariant) -> list[PodDisruptionBudget]:
        """Those that select the pods."""
        if variant not in self._budgets_of:
            nearby = self._budgets[variant.cls.namespace].values()
            self._budgets_of[variant] = [
                one for one in nearby if matches(one.spec.selector, variant.pod.metadata.labels)
            ]
        return self._budgets_of[variant]

    def all_budgets(self) -> list[PodDisruptionBudget]:
        return [budget for nearby in self._budgets.values() for budget in nearby.values()]

    def quotas(self, namespace: str) -> list[ResourceQuota]:
        return list(self._quotas[namespace].values())

    def usage(self, limit: ResourceQuota, variant: PodVariant) -> dict[str, int]:
        """What one pod uses of the quota."""
        if (variant, limit.name) not in self._usage:
            self._usage[variant, limit.name] = quota.usage(limit, variant.cls.spec)
        return self._usage[variant, limit.name]
