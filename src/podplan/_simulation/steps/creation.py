"""Creating pods, as far as admission and quotas allow."""

from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random
from typing import NamedTuple

from podplan._controllers import quota
from podplan._objects.policy import ResourceQuota
from podplan._simulation.pods import PENDING
from podplan._simulation.state import State
from podplan._simulation.steps.step import Option, Step
from podplan._simulation.workloads import PodKind, Style, Workload


class Denial(NamedTuple):
    message: str
    """The API server's."""
    quota: ResourceQuota | None


class Create(Step):
    action = "create"

    def __init__(self, kind: PodKind, wanted: Mapping[int, int], *, by_chance: bool = False) -> None:
        """`wanted` is by node. With `by_chance`, the controller creates only one of them, and then looks again."""
        self.kind = kind
        self.workload: Workload = kind.workload
        self.wanted = wanted
        self.by_chance = by_chance

    def options(self, state: State) -> Sequence[Option]:
        return [] if denial(state, self.kind) else [(node, None) for node in self.wanted]

    def take(self, state: State, option: Option) -> None:
        self._create(state, {option[0]: 1})

    def take_all(self, state: State) -> bool:
        if self.by_chance or self.kind.refusal or is_rationed(state, self.kind):
            return super().take_all(state)
        self._create(state, self.wanted)
        return True

    def take_some(self, state: State, rng: Random, limit: int) -> bool:
        if self.by_chance or is_rationed(state, self.kind):
            return super().take_some(state, rng, limit)
        return self.take_all(state)

    def _create(self, state: State, counts: Mapping[int, int]) -> None:
        state.begin(self.action, self.workload)
        for node, count in counts.items():
            state.move(self.kind, None, PENDING, node, count)
        pods = state.edit(self.workload)
        if self.workload.style is Style.BARE and pods.desired:
            pods.desired = pods.desired._replace(replicas=0)  # Nothing makes a bare pod a second time.


def is_rationed(state: State, kind: PodKind) -> bool:
    return bool(state.policies.quotas(kind.cls.namespace))


def denial(state: State, kind: PodKind) -> Denial | None:
    """Why the API server would refuse one more such pod."""
    if kind.refusal:
        verb = "is invalid" if kind.refusal.invalid else "is forbidden"
        return Denial(f'pods "{kind.pod.name}" {verb}: {kind.refusal.message}', None)
    for limit in state.policies.quotas(kind.cls.namespace):
        asked = state.policies.usage(limit, kind)
        if cause := quota.unspecified(limit, kind.cls.spec) or quota.excess(limit, quota_used(state, limit), asked):
            return Denial(f'pods "{kind.pod.name}" is forbidden: {cause}', limit)
    return None


def quota_used(state: State, limit: ResourceQuota) -> Counter[str]:
    used: Counter[str] = Counter()
    for workload in state.world.in_namespace[limit.namespace]:
        for (kind, _), nodes in state.pods(workload).groups.items():
            count = sum(nodes.values())
            for name, value in state.policies.usage(limit, kind).items():
                used[name] += value * count
    return used
