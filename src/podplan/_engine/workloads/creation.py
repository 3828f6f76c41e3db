"""Creating pods, as far as admission and quotas allow."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from random import Random

from podplan._engine.state.pods import FINISHED, PENDING
from podplan._engine.state.policies import Denial
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import PodVariant, Workload
from podplan._kube.cluster.storage import claim_key
from podplan._kube.controllers import quota
from podplan._kube.controllers.templates import ephemeral_claims
from podplan._kube.objects.policy import ResourceQuota
from podplan._kube.objects.storage import PersistentVolumeClaim


class Create(Step):
    action = "create"

    def __init__(self, variant: PodVariant, wanted: Mapping[int, int], *, by_chance: bool = False) -> None:
        """`wanted` is by node. With `by_chance`, the controller creates only one of them, and then looks again."""
        self.variant = variant
        self.workload: Workload = variant.workload
        self.wanted = wanted
        self.by_chance = by_chance

    def options(self, state: State) -> Sequence[Option]:
        return [] if self.denial(state) else [(node, None) for node in self.wanted]

    def denial(self, state: State) -> Denial | None:
        """Why the API server would refuse one more such pod."""
        variant, policies = self.variant, state.policies
        if variant.refusal:
            return Denial(variant.refusal.message, None)
        for limit in policies.quotas(variant.cls.namespace):
            used = quota_used(state, limit)
            if why := quota.refusal(limit, used, variant.cls.spec):
                return Denial(f'pods "{variant.pod.name}" is forbidden: {why}', limit)
            # The pod's own usage fits, so only the claims of its ephemeral volumes can be too much.
            for claim in ephemeral_claims(variant.pod):
                if denied := policies.claim_excess(limit, used, claim):
                    return denied
                used.update(policies.claim_usage(limit, claim))
        return refused_claim(state, variant)

    def take(self, state: State, option: Option) -> None:
        self._create(state, {option[0]: 1})

    def take_all(self, state: State) -> bool:
        is_refused = self.variant.refusal or refused_claim(state, self.variant)
        if self.by_chance or is_refused or is_rationed(state, self.variant):
            return super().take_all(state)
        self._create(state, self.wanted)
        return True

    def take_some(self, state: State, rng: Random, limit: int) -> bool:
        if self.by_chance or is_rationed(state, self.variant):
            return super().take_some(state, rng, limit)
        return self.take_all(state)

    def _create(self, state: State, counts: Mapping[int, int]) -> None:
        state.begin(self.action, self.workload)
        for node, count in counts.items():
            state.move(self.variant, None, PENDING, node, count)
        pods = state.edit(self.workload)
        if not self.workload.kind.replaces_pods and pods.desired:
            pods.desired = pods.desired._replace(replicas=0)  # Nothing makes a bare pod a second time.


class CreateClaim(Step):
    """A controller makes a claim that its next pod needs. It is a step of its own only under a quota."""

    action = "create-claim"

    def __init__(self, variant: PodVariant, claim: PersistentVolumeClaim) -> None:
        self.variant = variant
        self.workload: Workload = variant.workload
        self.claim = claim

    def options(self, state: State) -> Sequence[Option]:
        return [] if self.denial(state) else super().options(state)

    def denial(self, state: State) -> Denial | None:
        return state.policies.claim_denial(self.claim, partial(quota_used, state))

    def take(self, state: State, option: Option) -> None:
        state.begin(self.action, self.workload, f"the claim {self.claim.name} is created")
        pods = state.edit(self.workload)
        pods.claims = {**pods.claims, claim_key(self.claim): self.claim}


def refused_claim(state: State, variant: PodVariant) -> Denial | None:
    """The refusal of a claim that the input declares and the pod mounts, if there is one."""
    refused = state.policies.refused_claims
    return next((refused[use.claim] for use in variant.cls.claims if use.claim in refused), None)


def is_rationed(state: State, variant: PodVariant) -> bool:
    return bool(state.policies.quotas(variant.cls.namespace))


def quota_used(state: State, limit: ResourceQuota) -> Counter[str]:
    used = state.policies.fixed_usage[limit.id].copy()
    used.update(state.world.reported.quota_usage[limit.id])
    for workload in state.world.in_namespace[limit.namespace]:
        for name, value in quota_used_by(state, limit, workload):
            used[name] += value
    return used


def quota_used_by(state: State, limit: ResourceQuota, workload: Workload) -> Iterator[tuple[str, int]]:
    """What the workload's pods and the claims that it made use of the quota. A key can come more than once."""
    for claim in state.pods(workload).claims.values():
        yield from state.policies.claim_usage(limit, claim).items()
    for (variant, phase), nodes in state.pods(workload).groups.items():
        count, usage = sum(nodes.values()), state.policies.usage(limit, variant)
        if phase == FINISHED:
            usage = quota.usage(limit, variant.cls.spec, finished=True) if workload.leaves_pods else {}
        for name, value in usage.items():
            yield name, value * count
