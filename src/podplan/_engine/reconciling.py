"""Compares the state at the start with what the cluster reports of its quotas and budgets."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from podplan._engine.actors.eviction import status_of
from podplan._engine.state.policies import Policies
from podplan._engine.state.reported import BudgetOffset
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._engine.state.world import World
from podplan._engine.workloads.creation import quota_used
from podplan._kube.controllers import quota
from podplan._kube.controllers.disruption import counts_by_scale
from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.meta import OwnerReference
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.policy import PodDisruptionBudget, PodDisruptionBudgetStatus, ResourceQuota
from podplan._kube.objects.quantity import amounts
from podplan._kube.objects.raw import value_at
from podplan._kube.objects.selectors import matches
from podplan._sources.loaded import Loaded
from podplan._wording import listed


def reconcile(world: World, loaded: Loaded) -> None:
    """Fills in `world.reported`. Call it once the running pods have been added."""
    _Reconciler(world, loaded).run()


def custom_owner(workload: Workload) -> OwnerReference | None:
    """The custom resource that owns the workload's pods with no ReplicaSet in between, if one does."""
    owner = workload.owner.metadata.controller if isinstance(workload.owner, Pod) else None
    return owner if owner and owner.kind not in KINDS else None


class _Reconciler:
    def __init__(self, world: World, loaded: Loaded) -> None:
        self._world, self._loaded, self._reported = world, loaded, world.reported

    def run(self) -> None:
        inventory = self._world.inventory
        quotas, budgets = inventory.of(ResourceQuota), inventory.of(PodDisruptionBudget)
        latest = {one.id: one for one in quotas}
        for limit in latest.values():
            for pod in self._finished[limit.namespace]:
                self._reported.quota_usage[limit.id].update(quota.usage(limit, pod.spec, finished=True))
        for budget in budgets:
            self._learn_scales(budget)
        for limit in quotas:
            now = latest[limit.id].spec
            if (now.scopes, now.scope_selector) == (limit.spec.scopes, limit.spec.scope_selector):
                self._compare_quota(limit)
        for budget in {one.id: one for one in budgets}.values():
            self._compare_budget(budget)

    @cached_property
    def _finished(self) -> defaultdict[str, list[Pod]]:
        finished: defaultdict[str, list[Pod]] = defaultdict(list)
        for pod in self._world.inventory.of(Pod):
            if pod.is_finished:
                finished[pod.namespace].append(pod)
        return finished

    @cached_property
    def _lists_pods(self) -> bool:
        """A dump that leaves out the pods differs from every status, and podplan creates those pods afresh."""
        if self._loaded.whole_cluster:
            return Pod.kind not in self._loaded.unreadable_kinds
        return any(pod.metadata.uid for pod in self._world.inventory.of(Pod))

    @cached_property
    def _as_stored(self) -> State:
        stored = (obj for obj in self._world.inventory.objects if obj.metadata.uid and not isinstance(obj, Pod))
        return State(self._world, Policies(stored, self._world.cluster.storage))

    def _compare_quota(self, limit: ResourceQuota) -> None:
        # A quota has no observedGeneration. Its status repeats the limits that it was worked out for.
        if not (limit.metadata.uid and self._lists_pods and amounts(limit.status.hard) == amounts(limit.spec.hard)):
            return
        computed = quota_used(self._as_stored, limit)
        for pod in self._loaded.remade:
            if isinstance(pod, Pod) and pod.namespace == limit.namespace:
                computed.update(quota.usage(limit, pod.spec, finished=pod.is_finished))
        said = {key: value for key, value in amounts(limit.status.used).items() if quota.is_modelled(key)}
        offset = Counter({key: value - computed[key] for key, value in sorted(said.items()) if value != computed[key]})
        if offset:
            self._reported.quota_usage[limit.id].update(offset)
            theirs, ours = (
                listed(f"{key}={quota.spelled(key, one[key])}" for key in offset) for one in (said, computed)
            )
            self._believe(f"{limit.id} has used {theirs}, where podplan counts {ours}")

    def _compare_budget(self, budget: PodDisruptionBudget) -> None:
        said = budget.status
        if said is None or not (budget.metadata.uid and self._lists_pods and _is_current(budget, said)):
            return
        ours = status_of(self._as_stored, budget)
        if said.sync_failed:
            if ours.expected_pods:
                self._reported.budgets[budget.metadata.uid] = BudgetOffset(frozen=True)
                self._believe(f"{budget.id} cannot be worked out, and so allows no eviction")
            return
        if any(matches(budget.spec.selector, one.metadata.labels) for one in self._loaded.remade):
            return
        unseen = said.expected_pods - ours.expected_pods
        # An eviction that is under way is soon over, and a pod that has just become ready must not count twice.
        healthy = said.current_healthy - ours.current_healthy
        healthy = min(0, healthy + len(said.disrupted_pods)) if healthy < 0 else min(healthy, max(0, unseen))
        spare = max(0, said.current_healthy - said.desired_healthy) if said.expected_pods else 0
        allowed = 0 if said.disrupted_pods else said.disruptions_allowed - spare
        offset = BudgetOffset(unseen, said.desired_healthy - ours.desired_healthy, healthy, allowed)
        if any(offset):
            self._reported.budgets[budget.metadata.uid] = offset
            self._believe(f"{budget.id} has {_figures(said)}, where podplan counts {_figures(ours)}")

    def _learn_scales(self, budget: PodDisruptionBudget) -> None:
        """A custom resource's definition says whether it scales. So does a budget that has had to ask it."""
        if not counts_by_scale(budget) or budget.namespace not in self._operated:
            return
        selected = [
            one
            for one in self._world.in_namespace[budget.namespace]
            if any(
                matches(budget.spec.selector, variant.pod.metadata.labels) for variant in self._world.variants.of(one)
            )
        ]
        said = budget.status if budget.status and _is_current(budget, budget.status) else PodDisruptionBudgetStatus()
        for workload in selected:
            owner = custom_owner(workload)
            if owner is None or workload.id in self._reported.has_scale:
                continue
            if said.sync_failed and len(selected) == 1:
                scales: bool | None = False
                self._believe(f"{budget.id} cannot be worked out, so the {owner.kind} that owns its pods has no scale")
            elif said.expected_pods and not said.sync_failed:
                scales = True
            else:
                scales = self._definitions.get((owner.api_version, owner.kind))
            if scales is not None:
                self._reported.has_scale[workload.id] = scales
            if scales is False:
                variants = self._world.variants.of(workload)
                self._reported.unscalable[budget.namespace] += (one.pod.metadata.labels for one in variants)

    @cached_property
    def _operated(self) -> set[str]:
        """The namespaces in which a custom resource owns pods."""
        return {one.namespace for one in self._world.base if custom_owner(one)}

    @cached_property
    def _definitions(self) -> dict[tuple[str, str], bool]:
        """By API version and kind, whether a custom resource has a scale subresource."""
        return dict(entry for source in self._world.inventory.others for entry in _scales_of(source.raw))

    def _believe(self, report: str) -> None:
        self._reported.assumptions[f"The cluster reports that {report}. podplan goes by the cluster."] = None


def _scales_of(raw: object) -> Iterator[tuple[tuple[str, str], bool]]:
    versions = value_at(raw, ("spec", "versions"))
    if value_at(raw, ("kind",)) == "CustomResourceDefinition" and isinstance(versions, list):
        group, kind = value_at(raw, ("spec", "group")), value_at(raw, ("spec", "names", "kind"))
        for version in versions:
            scale = value_at(version, ("subresources", "scale"))
            yield (f"{group}/{value_at(version, ('name',))}", str(kind)), scale is not None


def _is_current(budget: PodDisruptionBudget, status: PodDisruptionBudgetStatus) -> bool:
    """The controller leaves `observedGeneration` as it was when it fails."""
    return status.sync_failed or 0 < status.observed_generation >= budget.metadata.generation


def _figures(status: PodDisruptionBudgetStatus) -> str:
    return (
        f"{status.current_healthy} of {status.expected_pods} pods healthy, {status.desired_healthy} needed "
        f"and {status.disruptions_allowed} to spare"
    )
