"""What follows from each node's load, kept up to date as pods come and go."""

from array import array
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from podplan._cluster.masks import Mask, from_flags
from podplan._cluster.state import Cluster
from podplan._scheduling.levels import Levels

Amount = Any
"""One node's number, or an array with every node's. Formulas use plain arithmetic only, so that they serve for both."""
Usage = tuple[Amount, int, Amount]
"""Of one resource: what the node's pods request, what the new pod does, and what is allocatable."""
_REMEMBERED_LOADS = 4096


class Demand(NamedTuple):
    resource: str
    amount: int
    non_zero: bool = False


class LoadScore(NamedTuple):
    formula: Callable[[Sequence[Usage], Any], Amount]
    settings: Hashable
    """The formula's second argument."""
    demands: tuple[Demand, ...]


class _Follower:
    """Redoes the nodes whose load changed since it was last read, or all at once if that is quicker."""

    def __init__(self, cluster: Cluster) -> None:
        self._journal = cluster.load.journal
        self._position: int | None = None
        self._few = 12 + len(cluster.nodes) // 100

    def _changed_nodes(self) -> set[int] | None:
        changes = None if self._position is None else self._journal.since(self._position)
        self._position = self._journal.end
        nodes = None if changes is None else set(changes)
        return nodes if nodes is not None and len(nodes) <= self._few else None


class Shortfall(_Follower):
    """The nodes that lack room for an amount of a resource."""

    def __init__(self, cluster: Cluster, resource: str, amount: int) -> None:
        super().__init__(cluster)
        self._used = cluster.load.column(resource)
        self._most_used = cluster.node_index.allocatable(resource) - amount
        self._most_used_on = self._most_used.data
        self.too_small = from_flags(self._most_used < 0)
        self._nodes: Mask = 0

    def nodes(self) -> Mask:
        if self._position != self._journal.end:
            changed = self._changed_nodes()
            if changed is None:
                self._nodes = from_flags(np.frombuffer(self._used) > self._most_used)
            for node in changed or ():
                if (self._used[node] > self._most_used_on[node]) != self._nodes >> node & 1:
                    self._nodes ^= 1 << node
        return self._nodes


class LoadLevels(_Follower):
    """The weighted sum of some load scores."""

    def __init__(self, cluster: Cluster, scores: tuple[tuple[LoadScore, int], ...]) -> None:
        super().__init__(cluster)
        demands = [demand for score, _ in scores for demand in score.demands]
        self._scores = scores
        self._amounts = [demand.amount for demand in demands]
        self._columns: list[array[float] | memoryview] = [
            *(cluster.load.column(demand.resource, non_zero=demand.non_zero) for demand in demands),
            *(cluster.node_index.allocatable(demand.resource).data for demand in demands),
        ]
        self._size = len(cluster.nodes)
        self._by_load: dict[tuple[float, ...], int] = {}
        self._by_node = memoryview(b"")
        self._levels: Levels = {}

    def levels(self) -> Levels:
        if self._position != self._journal.end:
            changed = self._changed_nodes()
            if changed is None:
                self._redo_all()
            for node in changed or ():
                self._redo(node)
        return self._levels

    def _redo_all(self) -> None:
        totals = np.zeros(self._size, np.int64)
        totals[:] = self._total([np.frombuffer(column) for column in self._columns])
        self._by_node = totals.data
        self._levels = {total: from_flags(totals == total) for total in np.unique(totals).tolist()}

    def _redo(self, node: int) -> None:
        load = tuple([column[node] for column in self._columns])
        after = self._by_load.get(load)
        if after is None:
            if len(self._by_load) >= _REMEMBERED_LOADS:
                self._by_load.clear()
            after = self._by_load[load] = int(self._total(load))
        before, levels = self._by_node[node], self._levels
        if before != after:
            self._by_node[node] = after
            bit = 1 << node
            levels[after] = levels.get(after, 0) | bit
            if rest := levels[before] ^ bit:
                levels[before] = rest
            else:
                del levels[before]

    def _total(self, load: Sequence[Amount]) -> Amount:
        usages = zip(load, self._amounts, load[len(self._amounts) :], strict=False)
        return sum(
            weight * score.formula([next(usages) for _ in score.demands], score.settings)
            for score, weight in self._scores
        )


def shortfall(cluster: Cluster, resource: str, amount: int) -> Shortfall:
    return cluster.node_index.derived.get(("shortfall", resource, amount), lambda: Shortfall(cluster, resource, amount))


def load_levels(cluster: Cluster, scores: tuple[tuple[LoadScore, int], ...]) -> LoadLevels:
    return cluster.node_index.derived.get(("load levels", scores), lambda: LoadLevels(cluster, scores))


def scored_demand(resource: str, requests: dict[str, int], *, non_zero: bool) -> Demand | None:
    """None for a resource such as a GPU that the pod does not ask for: scores leave those out."""
    if resource in ("cpu", "memory", "ephemeral-storage") or (resource != "pods" and requests.get(resource)):
        return Demand(resource, requests.get(resource, 0), non_zero)
    return None


def capped(used: Amount, allocatable: Amount) -> Amount:
    return used - (used > allocatable) * (used - allocatable)


def divisor(amount: Amount) -> Amount:
    """One in place of zero, where the quotient is not used."""
    return amount + (amount == 0)
