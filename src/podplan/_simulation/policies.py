"""The objects that limit what may be done to pods, as they stand at one point of a script."""

from collections import defaultdict
from collections.abc import Iterable

from podplan._controllers import quota
from podplan._objects.meta import Object
from podplan._objects.policy import PodDisruptionBudget, ResourceQuota
from podplan._objects.selectors import matches
from podplan._simulation.workloads import PodKind


class Policies:
    def __init__(self, objects: Iterable[Object]) -> None:
        self._budgets: defaultdict[str, dict[str, PodDisruptionBudget]] = defaultdict(dict)
        self._quotas: defaultdict[str, dict[str, ResourceQuota]] = defaultdict(dict)
        self._budgets_of: dict[PodKind, list[PodDisruptionBudget]] = {}
        self._usage: dict[tuple[PodKind, str], dict[str, int]] = {}
        for obj in objects:
            if isinstance(obj, PodDisruptionBudget):
                self._budgets[obj.namespace][obj.name] = obj
            elif isinstance(obj, ResourceQuota):
                self._quotas[obj.namespace][obj.name] = obj

    def budgets(self, kind: PodKind) -> list[PodDisruptionBudget]:
        """Those that select the pods."""
        if kind not in self._budgets_of:
            nearby = self._budgets[kind.cls.namespace].values()
            self._budgets_of[kind] = [one for one in nearby if matches(one.spec.selector, kind.pod.metadata.labels)]
        return self._budgets_of[kind]

    def all_budgets(self) -> list[PodDisruptionBudget]:
        return [budget for nearby in self._budgets.values() for budget in nearby.values()]

    def quotas(self, namespace: str) -> list[ResourceQuota]:
        return list(self._quotas[namespace].values())

    def usage(self, limit: ResourceQuota, kind: PodKind) -> dict[str, int]:
        """What one pod uses of the quota."""
        if (kind, limit.name) not in self._usage:
            self._usage[kind, limit.name] = quota.usage(limit, kind.cls.spec)
        return self._usage[kind, limit.name]
