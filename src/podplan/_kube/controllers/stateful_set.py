"""The StatefulSet controller: which ordinal is created or deleted next."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

from podplan._kube.objects.quantity import scaled
from podplan._kube.objects.workloads import StatefulSetSpec
from podplan._kube.versions import Behaviour, KubeVersion


class Member(NamedTuple):
    """The pod that holds an ordinal."""

    updated: bool
    available: bool
    """Never true of a terminating pod."""
    terminating: bool


class Members:
    """The pods by ordinal, indexed so that a plan does not have to look at each."""

    __slots__ = ("ordinals", "outdated", "terminating", "unavailable")

    def __init__(self, members: Mapping[int, Member]) -> None:
        self.ordinals: list[int] = []
        """In ascending order."""
        self.outdated: list[int] = []
        """In ascending order, those that are neither updated nor terminating."""
        self.unavailable: set[int] = set()
        self.terminating: set[int] = set()
        for ordinal, member in members.items():
            self.add(ordinal, member)

    def copy(self) -> "Members":
        twin = Members({})
        twin.ordinals, twin.outdated = self.ordinals.copy(), self.outdated.copy()
        twin.unavailable, twin.terminating = self.unavailable.copy(), self.terminating.copy()
        return twin

    def add(self, ordinal: int, member: Member) -> None:
        insort(self.ordinals, ordinal)
        if not member.available:
            self.unavailable.add(ordinal)
        if member.terminating:
            self.terminating.add(ordinal)
        elif not member.updated:
            insort(self.outdated, ordinal)

    def remove(self, ordinal: int) -> None:
        for ordinals in (self.ordinals, self.outdated):
            del ordinals[bisect_left(ordinals, ordinal) : bisect_left(ordinals, ordinal + 1)]
        self.unavailable.discard(ordinal)
        self.terminating.discard(ordinal)

    def outside(self, wanted: range) -> list[int]:
        """The ordinals that have a pod and are not wanted, highest first."""
        held = _positions(self.ordinals, wanted)
        return (self.ordinals[: held.start] + self.ordinals[held.stop :])[::-1]

    def first_missing(self, wanted: range) -> int:
        """The lowest wanted ordinal without a pod, or `wanted.stop` if each has one."""
        held = _positions(self.ordinals, wanted)
        shift = wanted.start - held.start
        return wanted.start + bisect_left(held, True, key=lambda position: self.ordinals[position] > position + shift)

    def missing(self, wanted: range) -> list[int]:
        rest = range(self.first_missing(wanted), wanted.stop)
        return sorted(set(rest).difference(self.ordinals)) if rest else []

    def outdated_among(self, ordinals: Iterable[int], among: range) -> list[int]:
        """Those of the ordinals that are in the range and outdated, highest first."""
        found = (one for one in ordinals if one in among and _positions(self.outdated, range(one, one + 1)))
        return sorted(found, reverse=True)

    def highest_outdated(self, among: range, count: int) -> list[int]:
        return [self.outdated[position] for position in _positions(self.outdated, among)[::-1][:count]]


def _positions(ordinals: list[int], among: range) -> range:
    """The positions in the sorted list of the ordinals that are in the range."""
    return range(bisect_left(ordinals, among.start), bisect_left(ordinals, among.stop))


class OrdinalPlan(NamedTuple):
    """Ordinals. Within a plan they may be acted on in any order."""

    create: list[int]
    delete: list[int]


def gets_new_template(spec: StatefulSetSpec, ordinal: int) -> bool:
    """Below the partition, a pod is made from the revision of the last finished rollout."""
    return spec.update_strategy.type == "OnDelete" or ordinal >= _first_to_update(spec)


def _first_to_update(spec: StatefulSetSpec) -> int:
    return spec.ordinals.start + spec.update_strategy.rolling_update.partition


def max_unavailable(spec: StatefulSetSpec, replicas: int, version: KubeVersion) -> int:
    if not version.has(Behaviour.STATEFUL_SET_MAX_UNAVAILABLE):
        return 1
    return max(1, scaled(spec.update_strategy.rolling_update.max_unavailable, replicas, round_up=False))


def plan(spec: StatefulSetSpec, replicas: int, members: Members, version: KubeVersion) -> OrdinalPlan:
    wanted = spec.ordinals.of(replicas)
    surplus = members.outside(wanted)
    unavailable = [ordinal for ordinal in members.unavailable if ordinal in wanted]
    if spec.pod_management_policy == "Parallel":
        missing = members.missing(wanted)
        to_remove = [ordinal for ordinal in surplus if ordinal not in members.terminating]
        if missing or to_remove:
            return OrdinalPlan(missing, to_remove)
    elif (gap := members.first_missing(wanted)) in wanted or unavailable:
        return OrdinalPlan([] if any(ordinal < gap for ordinal in unavailable) else [gap], [])
    elif surplus:
        last = surplus[0]
        may_go = last not in members.unavailable or (last not in members.terminating and len(members.unavailable) == 1)
        return OrdinalPlan([], [last] if may_go else [])
    if spec.update_strategy.type == "OnDelete":
        return OrdinalPlan([], [])
    updatable = range(max(wanted.start, _first_to_update(spec)), wanted.stop)
    if version.has(Behaviour.STATEFUL_SET_MAX_UNAVAILABLE):
        allowance = max(0, max_unavailable(spec, replicas, version) - len(unavailable))
        # With OrderedReady, no pod is unavailable by now.
        broken = members.outdated_among(unavailable, updatable)
        if broken and version.has(Behaviour.BROKEN_OLD_MEMBERS_REPLACED_AT_ONCE):
            healthy = (one for one in members.highest_outdated(updatable, allowance + len(broken)) if one not in broken)
            return OrdinalPlan([], [*broken, *islice(healthy, allowance)])
        return OrdinalPlan([], members.highest_outdated(updatable, allowance))
    outdated = members.highest_outdated(updatable, 1)
    must_wait = bool(outdated and unavailable) and max(unavailable) > outdated[0]
    return OrdinalPlan([], [] if must_wait else outdated)
