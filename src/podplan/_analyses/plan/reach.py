"""Which workloads a change can affect, within one environment."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

from podplan._analyses.plan.changes import latest
from podplan._analyses.plan.comparison import Comparison
from podplan._engine.reductions import relations
from podplan._engine.setup import Setup
from podplan._engine.state.workload import Workload
from podplan._kube.objects.meta import LabelSelector, Object
from podplan._kube.objects.policy import Namespace, PodAutoscaler, PodDisruptionBudget, ResourceQuota, Service
from podplan._kube.objects.selectors import matches


class Reach:
    """It looks at one world that holds both versions of every workload."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        base, head = comparison.base, comparison.head
        old = tuple(one.old for one in comparison.objects if one.old and not comparison.runs)
        added = replace(base.manifests, objects=old, skipped=())
        self._setup = Setup(replace(head, manifests=head.manifests + added), for_check=True)
        self._world = self._setup.world
        self._relations = relations.Relations(self._world)
        in_manifests = latest(head.manifests).keys() | latest(base.manifests).keys()
        self.written = [name for name in self._world.workloads if name in in_manifests]
        """The workloads of either side's manifests."""
        self.running = [
            name
            for name, one in self._world.workloads.items()
            if name not in in_manifests and one.latest and (one.kind.replaces_pods or one in self._setup.named)
        ]
        """The cluster's other workloads."""

    @cached_property
    def tied(self) -> list[str]:
        """Those that change, and those on which they bear by a rule or a policy, directly or through others."""
        comparison = self._comparison
        everyone = [self._world.workloads[name] for name in (*self.written, *self.running)]
        if comparison.of_the_cluster:
            return [one.id for one in everyone]
        applied = {*(one.id for one in comparison.workloads), *(self.written if comparison.runs else ())}
        policies = [version for one in comparison.objects if not one.is_workload for version in one.versions]
        found = {one for one in everyone if one.id in applied or any(self._governs(obj, one) for obj in policies)}
        queue = list(found)
        while queue:
            newly = list(self._borne_on(queue.pop(), [one for one in everyone if one not in found]))
            found.update(newly)
            queue += newly
        return [one.id for one in everyone if one in found]

    def shared_policies(self) -> list[Object]:
        """The quotas and budgets of the tied workloads. Each also counts whichever other pods it covers."""
        tied = [self._world.workloads[name] for name in self.tied]
        policies = (obj for obj in self._setup.objects if isinstance(obj, ResourceQuota | PodDisruptionBudget))
        return [obj for obj in policies if any(self._governs(obj, one) for one in tied)]

    def apart_from(self, names: Collection[str]) -> set[str]:
        """The workloads that bear on none of these, by any rule or policy, directly or through others."""
        workloads, policies = self._world.workloads, self._setup.first_policies
        circle = self._relations.circle(
            [workloads[one] for one in names], list(workloads.values()), relations.ANY, policies
        )
        return {name for name, one in workloads.items() if one not in circle}

    def attracts(self, other: str, workload: str) -> bool:
        """Whether a version of the workload has required affinity to the other."""
        workloads = self._world.workloads
        ways = self._relations.between(workloads[other], workloads[workload]) if other in workloads else 0
        return bool(ways & relations.ATTRACTS)

    def _borne_on(self, workload: Workload, among: list[Workload]) -> Iterator[Workload]:
        for other in among:
            if self._relations.between(workload, other) & relations.ANY or self._relations.share_policy(
                workload, other, self._setup.first_policies
            ):
                yield other

    def _governs(self, obj: Object, workload: Workload) -> bool:
        if isinstance(obj, PodAutoscaler):
            return obj.target_id == workload.id
        if isinstance(obj, Namespace):
            terms = (term for one in self._world.variants.of(workload) for term in one.cls.terms)
            return obj.name == workload.namespace or any(terms)
        if obj.namespaced and obj.namespace != workload.namespace:
            return False
        if isinstance(obj, PodDisruptionBudget | Service):
            selector = obj.spec.selector
            wanted = LabelSelector(match_labels=selector) if isinstance(selector, dict) else selector
            return any(matches(wanted, one.pod.metadata.labels) for one in self._world.variants.of(workload))
        return True
