"""DefaultPreemption: where evicting pods of lower priority lets a pod in, and which of those nodes is chosen."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from random import Random
from typing import NamedTuple

from podplan._kube.cluster.masks import Mask, members, union
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.objects.pod import Pod
from podplan._kube.scheduling import messages
from podplan._kube.scheduling.framework import Cycle, FilterFailure, supposing
from podplan._kube.scheduling.plugins.node_ports import ports_freed_by
from podplan._kube.scheduling.victims import Eviction, Resident, VictimSearch
from podplan._kube.versions import Behaviour

Residents = Callable[[int], Iterable[Resident]]
_Cost = tuple[int, int, int, int, float]


class Preemption(NamedTuple):
    node: int
    victims: tuple[tuple[PodClass, bool, int], ...]
    """The victims, as a class, whether the pods are already terminating, and their number."""
    pods: tuple[Pod, ...] = ()
    """The same victims as Pod objects, if the cluster tracks pods by name."""


class Preemptor:
    """Runs preemption for a cycle that found no feasible node."""

    def __init__(self, cycle: Cycle, residents: Residents) -> None:
        self.cycle = cycle
        self._cluster, self._profile, self._cls = cycle.cluster, cycle.framework.profile, cycle.framework.cls
        self._residents = residents

    @cached_property
    def examined(self) -> Mask:
        cycle = self.cycle
        own = 0 if cycle.nominated is None else 1 << cycle.nominated
        return 0 if cycle.framework.refusals else cycle.framework.shortlisted | own & self._cluster.node_index.present

    @cached_property
    def failures(self) -> list[FilterFailure]:
        return self.cycle.failures(self.examined)

    @cached_property
    def promising(self) -> Mask:
        """The nodes whose failure an eviction might cure."""
        framework, nodes = self.cycle.framework, self.examined
        if framework.error:
            return 0
        if self._cluster.version.has(Behaviour.PREEMPTION_TRIES_NARROWED_NODES) and not framework.refusals:
            nodes = self._cluster.node_index.present
        return nodes & ~union(failed & check.unresolvable for check, failed in self.failures)

    @cached_property
    def with_victims(self) -> Mask:
        occupied = self._cluster.holding_lower_priority(self._cls.priority)
        return occupied and occupied & self.promising

    def ineligibility(self) -> str | None:
        if self._cls.spec.preemption_policy == "Never":
            return messages.NEVER_PREEMPTS
        own = self.cycle.nominated
        if own is not None and self.with_victims >> own & 1 and any(map(_is_being_preempted, self._lower_pods(own))):
            return messages.VICTIM_TERMINATING
        return None

    def _lower_pods(self, node: int) -> list[Resident]:
        return [resident for resident in self._residents(node) if resident.cls.priority < self._cls.priority]

    def _nodes_to_try(self) -> list[int]:
        if "DefaultPreemption" not in self._profile.post_filters or not self.with_victims or self.ineligibility():
            return []
        return list(members(self.with_victims))

    @contextmanager
    def _without_lower_priority(self, node: int) -> Iterator[list[Resident]]:
        lower = self._lower_pods(node)
        gone = Counter(resident.cls for resident in lower)
        removals = [(cls, -count) for cls, count in gone.items()]
        with supposing(self._cluster, node, removals), ports_freed_by(self._cluster, node, gone):
            yield lower

    def _obstacles_on(self, node: int) -> list[FilterFailure]:
        with self._without_lower_priority(node):
            return self.cycle.failures(1 << node)

    def obstacles(self) -> list[FilterFailure]:
        """What still keeps the pod off each node when all of its pods of lower priority are gone."""
        return [failure for node in self._nodes_to_try() for failure in self._obstacles_on(node)]

    def can_make_room(self) -> bool:
        return any(not self._obstacles_on(node) for node in self._nodes_to_try())

    def _evictions(self, node: int, rng: Random | None) -> list[Eviction]:
        def fits() -> bool:
            return not self.cycle.failures(1 << node)

        with self._without_lower_priority(node) as lower:
            if not fits():
                return []
            if rng:
                rng.shuffle(lower)
            search = VictimSearch(self._cluster, node, lower, fits)
            return [eviction for eviction in ([search.one()] if rng else search.every()) if eviction.victims]

    @cached_property
    def _enough_candidates(self) -> int:
        """The number of candidate nodes at which the scheduler stops, once one of them violates no budget."""
        share = self.promising.bit_count() * self._profile.min_candidate_nodes_percentage // 100
        return max(1, share, self._profile.min_candidate_nodes_absolute)

    def one(self, rng: Random) -> Preemption | None:
        nodes, found = self._nodes_to_try(), []
        start = rng.randrange(len(nodes)) if nodes else 0
        for node in nodes[start:] + nodes[:start]:
            found += self._evictions(node, rng)
            if len(found) >= self._enough_candidates and any(not eviction.violations for eviction in found):
                break
        rng.shuffle(found)
        return _preemption(min(found, key=self._cost)) if found else None

    def every(self) -> list[Preemption]:
        """Every preemption that the scheduler may choose. Raises TooManyChoices.

        The scheduler ranks only some of the candidate nodes. So an eviction can win if enough other nodes can each end
        up with a cost that is no lower.
        """
        options = [evictions for node in self._nodes_to_try() if (evictions := self._evictions(node, None))]
        if not options:
            return []
        worst = sorted((max(map(self._cost, evictions)) for evictions in options), reverse=True)
        bar = worst[min(self._enough_candidates, len(worst)) - 1]
        winners = [eviction for evictions in options for eviction in evictions if self._cost(eviction) <= bar]
        if not worst[-1][0]:
            winners = [eviction for eviction in winners if not eviction.violations]
        unique = {
            (choice.node, frozenset(choice.victims), *map(id, choice.pods)): choice
            for choice in map(_preemption, winners)
        }
        return list(unique.values())

    def _cost(self, eviction: Eviction) -> _Cost:
        priorities = [victim.cls.priority for victim in eviction.victims]
        highest = max(priorities)
        leading = highest if self._cluster.version.has(Behaviour.VICTIMS_SORTED_BEFORE_RANKING) else priorities[0]
        earliest = min(victim.started for victim in eviction.victims if victim.cls.priority == highest)
        # The offset keeps every priority positive, so that one more victim never makes the sum smaller.
        return eviction.violations, leading, sum(priorities) + 2**31 * len(priorities), len(priorities), -earliest


def _preemption(eviction: Eviction) -> Preemption:
    counts = Counter((victim.cls, victim.terminating) for victim in eviction.victims)
    victims = tuple((cls, terminating, count) for (cls, terminating), count in counts.items())
    return Preemption(eviction.node, victims, tuple(victim.pod for victim in eviction.victims if victim.pod))


def _is_being_preempted(resident: Resident) -> bool:
    """Whether the scheduler is preempting the pod. Without a Pod object, any terminating pod counts."""
    if not resident.terminating or resident.pod is None:
        return resident.terminating
    conditions = ((one.type, one.status, one.reason) for one in resident.pod.status.conditions)
    return ("DisruptionTarget", "True", "PreemptionByScheduler") in conditions
