"""The quotas and disruption budgets, as they stand at one point of a script."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from podplan._engine.state.workload import PodVariant
from podplan._kube.apiserver.admission.limit_range import claim_refusal
from podplan._kube.cluster.storage import Storage, claim_key
from podplan._kube.controllers import quota
from podplan._kube.controllers.templates import claims_from, ephemeral_claims
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.policy import LimitRange, PodDisruptionBudget, ResourceQuota
from podplan._kube.objects.selectors import matches
from podplan._kube.objects.storage import PersistentVolumeClaim
from podplan._kube.objects.workloads import Controller
from podplan._kube.ownership import parent_id


class Denial(NamedTuple):
    """The API server's refusal to create a pod, or a claim that the pod needs."""

    message: str
    quota: ResourceQuota | None
    claim: str = ""
    asked: tuple[tuple[str, int], ...] = ()
    """What the claim would use of the quota."""


class Policies:
    def __init__(self, objects: Iterable[Object], storage: Storage) -> None:
        self._storage = storage
        self.claims: dict[str, PersistentVolumeClaim] = {}
        """The claims that the input declares, without those that go with a pod."""
        self.refused_claims: dict[str, Denial] = {}
        self.fixed_usage: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """By the id of a quota, what the declared claims use of it."""
        self._budgets: defaultdict[str, dict[str, PodDisruptionBudget]] = defaultdict(dict)
        self._quotas: defaultdict[str, dict[str, ResourceQuota]] = defaultdict(dict)
        self._budgets_of: dict[PodVariant, list[PodDisruptionBudget]] = {}
        self._usage: dict[tuple[PodVariant, str], dict[str, int]] = {}
        self._ranges: defaultdict[str, dict[str, LimitRange]] = defaultdict(dict)
        for obj in objects:
            if isinstance(obj, PodDisruptionBudget):
                self._budgets[obj.namespace][obj.name] = obj
            elif isinstance(obj, LimitRange):
                self._ranges[obj.namespace][obj.name] = obj
            elif isinstance(obj, ResourceQuota):
                self._quotas[obj.namespace][obj.name] = obj
            elif isinstance(obj, PersistentVolumeClaim) and not (parent_id(obj) or "").startswith("Pod/"):
                self.claims.setdefault(claim_key(obj), obj)
        for key, claim in self.claims.items():
            denied = None if claim.metadata.uid else self.claim_denial(claim, lambda limit: self.fixed_usage[limit.id])
            if denied:
                self.refused_claims[key] = denied
            for limit in () if denied else self.quotas(claim.namespace):
                self.fixed_usage[limit.id].update(self.claim_usage(limit, claim))

    def budgets(self, variant: PodVariant) -> list[PodDisruptionBudget]:
        """The PodDisruptionBudgets that select the variant's pods."""
        if variant not in self._budgets_of:
            labels, index = variant.pod.metadata.labels, self._budgets_by_label
            found = (
                entry for label in (None, *labels.items()) for entry in index.get((variant.cls.namespace, label), ())
            )
            self._budgets_of[variant] = [one for _, one in sorted(found) if matches(one.spec.selector, labels)]
        return self._budgets_of[variant]

    @cached_property
    def _budgets_by_label(self) -> Mapping[tuple[str, tuple[str, str] | None], list[tuple[int, PodDisruptionBudget]]]:
        """Each budget with its position, under its namespace and one of the labels that it requires."""
        index = defaultdict(list)
        for position, budget in enumerate(self.all_budgets()):
            required = budget.spec.selector.match_labels if budget.spec.selector else {}
            index[budget.namespace, max(required.items(), default=None)].append((position, budget))
        return index

    def all_budgets(self) -> list[PodDisruptionBudget]:
        return [budget for nearby in self._budgets.values() for budget in nearby.values()]

    def quotas(self, namespace: str) -> list[ResourceQuota]:
        return list(self._quotas[namespace].values())

    def usage(self, limit: ResourceQuota, variant: PodVariant) -> dict[str, int]:
        """What one pod uses of the quota, with the claims of its ephemeral volumes."""
        if (variant, limit.name) not in self._usage:
            used = self._usage[variant, limit.name] = Counter(quota.usage(limit, variant.cls.spec))
            for claim in ephemeral_claims(variant.pod):
                used.update(self.claim_usage(limit, claim))
        return self._usage[variant, limit.name]

    def claim_usage(self, limit: ResourceQuota, claim: PersistentVolumeClaim) -> dict[str, int]:
        return quota.claim_usage(limit, claim, self._storage.class_name(claim))

    def claim_denial(
        self, claim: PersistentVolumeClaim, used: Callable[[ResourceQuota], Mapping[str, int]]
    ) -> Denial | None:
        if message := claim_refusal(claim, self._ranges[claim.namespace].values()):
            return Denial(message, None, claim.name)
        for limit in self.quotas(claim.namespace):
            if denied := self.claim_excess(limit, used(limit), claim):
                return denied
        return None

    def claim_excess(
        self, limit: ResourceQuota, used: Mapping[str, int], claim: PersistentVolumeClaim
    ) -> Denial | None:
        asked = self.claim_usage(limit, claim)
        if cause := quota.excess(limit, used, asked):
            message = f'persistentvolumeclaims "{claim.name}" is forbidden: {cause}'
            return Denial(message, limit, claim.name, tuple(asked.items()))
        return None

    def rationed_claims(self, owner: Controller | Pod, ordinal: int) -> list[PersistentVolumeClaim]:
        """The claims that the owner has to make for the pod, and that some quota counts."""
        limits = self.quotas(owner.namespace)
        made = (one for one in claims_from(owner, ordinal) if claim_key(one) not in self.claims) if limits else ()
        return [claim for claim in made if any(self.claim_usage(limit, claim) for limit in limits)]
