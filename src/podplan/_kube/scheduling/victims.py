"""Which pods preemption evicts from one node.

kube-scheduler takes away every pod of lower priority, then puts back as many as still let the new pod in: first those
that a disruption budget protects, and among equals the most important first. Where pods tie, any order may happen.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.cluster.state import Cluster
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.selectors import matches

_MOST_ORDERS = 500


class TooManyChoices(Exception):
    """So many pods tie as victims that the scheduler's choices cannot be listed."""


class Resident(NamedTuple):
    """A pod on a node. Without `pod`, its start time is unknown."""

    cls: PodClass
    terminating: bool
    pod: Pod | None = None

    @property
    def started(self) -> float:
        start = self.pod and self.pod.status.start_time
        return start.timestamp() if start else math.inf


class Eviction(NamedTuple):
    node: int
    victims: tuple[Resident, ...]
    violations: int
    """How many of the victims a disruption budget would have protected."""


class VictimSearch:
    """Finds the victims on one node. Pods are numbered by their position in `residents`.

    The caller must already have removed them all in a dry run.
    """

    def __init__(self, cluster: Cluster, node: int, residents: Sequence[Resident], fits: Callable[[], bool]) -> None:
        self._cluster, self._node, self._residents, self._fits = cluster, node, residents, fits
        self._importance = [(-resident.cls.priority, resident.started) for resident in residents]
        self._allowed: dict[str, int] = {}
        self._budgets = [self._budgets_of(resident) for resident in residents]
        self._kinds = [
            (resident.cls, resident.terminating, resident.started, budgets)
            for resident, budgets in zip(residents, self._budgets, strict=True)
        ]
        self._orders_left = _MOST_ORDERS

    def _budgets_of(self, resident: Resident) -> tuple[str, ...]:
        cls, found = resident.cls, []
        for budget in self._cluster.budgets.get(cls.namespace, {}).values() if cls.labels else ():
            selector, status = budget.spec.selector, budget.status
            already_counted = status and resident.pod and resident.pod.name in status.disrupted_pods
            if selector and not selector.is_empty and matches(selector, cls.labels) and not already_counted:
                self._allowed[budget.id] = status.disruptions_allowed if status else 0
                found.append(budget.id)
        return tuple(found)

    def one(self) -> Eviction:
        """One set of victims, with ties broken by the order of `residents`."""
        order = sorted(range(len(self._residents)), key=self._importance.__getitem__)
        protected = self._protected(order)
        return self._eviction(self._put_back(protected, frozenset()), protected)

    def every(self) -> list[Eviction]:
        """Every set of victims that some order of tied pods gives. Raises TooManyChoices."""
        found = {}
        for protected in self._ways_to_protect():
            # Any other outcome spares one of these victims, so favouring each in turn finds every outcome.
            pending: list[frozenset[int]] = [frozenset()]
            seen = set(pending)
            while pending:
                favoured = pending.pop()
                self._spend()
                victims = self._put_back(protected, favoured)
                eviction = self._eviction(victims, protected)
                found[self._signature(victims), eviction.violations] = eviction
                if favoured.isdisjoint(victims):
                    further = self._ways_to_spare_more(victims, protected, favoured)
                    pending += sorted(further - seen, key=sorted)
                    seen |= further
        return list(found.values())

    def _ways_to_spare_more(
        self, victims: list[int], protected: frozenset[int], favoured: frozenset[int]
    ) -> set[frozenset[int]]:
        """The next sets of pods to favour.

        There is one for each kind of victim that ties with a spared pod of another kind. It adds one such victim, and
        the spared pods of the same kind, to `favoured`.
        """
        spared = [pod for pod in range(len(self._residents)) if pod not in victims and pod not in favoured]
        ways = {}
        for victim in reversed(victims):
            turn, kind = (victim in protected, self._importance[victim]), self._kinds[victim]
            tied = [pod for pod in spared if (pod in protected, self._importance[pod]) == turn]
            likes = [pod for pod in tied if self._kinds[pod] == kind]
            if len(likes) < len(tied):
                ways[turn, kind] = favoured.union(likes, [victim])
        return set(ways.values())

    def _protected(self, order: Iterable[int]) -> frozenset[int]:
        """The pods whose eviction would violate a budget, because earlier pods in `order` used up its allowance."""
        left, protected = dict(self._allowed), set()
        for pod in order:
            for budget in self._budgets[pod]:
                left[budget] -= 1
                if left[budget] < 0:
                    protected.add(pod)
        return frozenset(protected)

    def _ways_to_protect(self) -> list[frozenset[int]]:
        covered = Counter(budget for budgets in self._budgets for budget in budgets)
        contested = {budget for budget, count in covered.items() if 0 < self._allowed[budget] < count}
        pods = sorted(range(len(self._residents)), key=self._importance.__getitem__)
        ways, seen = {}, set()
        orders: list[tuple[tuple[int, ...], tuple[int, ...]]] = [((), tuple(pods))]
        while orders:
            done, rest = orders.pop()
            used = Counter(budget for pod in done for budget in self._budgets[pod])
            open_budgets = {budget for budget in contested if used[budget] < self._allowed[budget]}
            rivals = [pod for pod in rest if not open_budgets.isdisjoint(self._budgets[pod])]
            if not rivals:
                protected = self._protected((*done, *rest))
                ways[self._signature(protected)] = protected
                continue
            first = [pod for pod in rivals if self._importance[pod] == self._importance[rivals[0]]]
            for pod in {self._kinds[pod]: pod for pod in reversed(first)}.values():
                state = (frozenset((*done, pod)), self._protected((*done, pod)))
                if state not in seen:
                    self._spend()
                    seen.add(state)
                    orders.append(((*done, pod), tuple(other for other in rest if other != pod)))
        return list(ways.values())

    def _put_back(self, protected: frozenset[int], favoured: frozenset[int]) -> list[int]:
        order = sorted(
            range(len(self._residents)),
            key=lambda pod: (pod not in protected, self._importance[pod], pod not in favoured),
        )
        victims, spared = [], []
        for pod in order:
            cls = self._residents[pod].cls
            self._cluster.suppose(cls, self._node, 1)
            if self._fits():
                spared.append(cls)
            else:
                self._cluster.suppose(cls, self._node, -1)
                victims.append(pod)
        for cls in spared:
            self._cluster.suppose(cls, self._node, -1)
        return victims

    def _eviction(self, victims: list[int], protected: frozenset[int]) -> Eviction:
        violations = len(protected.intersection(victims))
        return Eviction(self._node, tuple(self._residents[pod] for pod in victims), violations)

    def _signature(self, pods: Iterable[int]) -> frozenset[object]:
        return frozenset(Counter(self._kinds[pod] for pod in pods).items())

    def _spend(self) -> None:
        self._orders_left -= 1
        if self._orders_left < 0:
            raise TooManyChoices
