"""Resource fit and resource scores for every node, updated incrementally as pods come and go."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from podplan._kube.cluster.masks import Mask, mask_of
from podplan._kube.cluster.state import Cluster
from podplan._kube.scheduling.levels import Levels

Amount = Any
"""A number for one node, or a NumPy array for all nodes. Formulas use plain arithmetic so that they work on both."""
Usage = tuple[Amount, int, Amount]
"""For one resource: what the node's pods request, what the incoming pod requests, and what is allocatable."""
_REMEMBERED_LOADS = 512
_FEW_NODES = 48
"""Up to this many nodes are computed one by one, so that a small cluster never waits for NumPy to load."""


class Demand(NamedTuple):
    resource: str
    amount: int
    non_zero: bool = False


class LoadScore(NamedTuple):
    formula: Callable[[Sequence[Usage], Any], Amount]
    settings: Hashable
    """The formula's second argument."""
    demands: tuple[Demand, ...]


class _LoadTracker:
    """Base of values that recompute only the nodes whose load changed, or all nodes at once if that is quicker."""

    def __init__(self, cluster: Cluster) -> None:
        self._journal = cluster.load.journal
        self._position: int | None = None
        self._size = len(cluster.nodes)

    def _changed_nodes(self) -> Iterable[int] | None:
        """The nodes whose load changed since the last call, or None if they are too many to do one by one."""
        changes = None if self._position is None else self._journal.since(self._position)
        self._position = self._journal.end
        nodes = range(self._size) if changes is None else set(changes)
        return nodes if len(nodes) <= _FEW_NODES else None


class Shortfall(_LoadTracker):
    """The nodes that lack room for an amount of a resource."""

    def __init__(self, cluster: Cluster, resource: str, amount: int) -> None:
        super().__init__(cluster)
        self._used = cluster.load.column(resource)
        self._allocatable = cluster.node_index.allocatable(resource)
        self._amount = amount
        self._nodes: Mask = 0
        if self._size <= _FEW_NODES:
            self.too_small = mask_of(node for node, size in enumerate(self._allocatable) if size < amount)
        else:
            self.too_small = _where(_vector(self._allocatable) < amount)

    def nodes(self) -> Mask:
        if self._position != self._journal.end:
            changed = self._changed_nodes()
            if changed is None:
                self._nodes = _where(_vector(self._used) + self._amount > _vector(self._allocatable))
            for node in changed or ():
                if (self._used[node] + self._amount > self._allocatable[node]) != self._nodes >> node & 1:
                    self._nodes ^= 1 << node
        return self._nodes


class LoadLevels(_LoadTracker):
    """The weighted sum of some load scores."""

    def __init__(self, cluster: Cluster, scores: tuple[tuple[LoadScore, int], ...]) -> None:
        super().__init__(cluster)
        demands = [demand for score, _ in scores for demand in score.demands]
        self._scores = scores
        self._amounts = [demand.amount for demand in demands]
        self._columns = [
            *(cluster.load.column(demand.resource, non_zero=demand.non_zero) for demand in demands),
            *(cluster.node_index.allocatable(demand.resource) for demand in demands),
        ]
        self._by_load: dict[tuple[float, ...], int] = {}
        self._by_node = array("d", bytes(8 * self._size))
        self._levels: Levels = {0: (1 << self._size) - 1}

    def levels(self) -> Levels:
        if self._position != self._journal.end:
            changed = self._changed_nodes()
            if changed is None:
                totals = _vector(self._by_node)
                totals[:] = self._total([_vector(column) for column in self._columns])
                self._levels = {int(total): _where(totals == total) for total in set(self._by_node)}
            for node in changed or ():
                self._recompute(node)
        return self._levels

    def _recompute(self, node: int) -> None:
        load = tuple([column[node] for column in self._columns])
        after = self._by_load.get(load)
        if after is None:
            if len(self._by_load) >= _REMEMBERED_LOADS:
                self._by_load.clear()
            after = self._by_load[load] = int(self._total(load))
        before, levels = int(self._by_node[node]), self._levels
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


def _vector(column: "array[float]") -> Amount:
    """A NumPy view of the column. Do not keep it, because the column cannot grow while a view exists."""
    import numpy as np

    return np.frombuffer(column)


def _where(flags: Amount) -> Mask:
    import numpy as np

    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def shortfall(cluster: Cluster, resource: str, amount: int) -> Shortfall:
    return cluster.node_index.derived.get(("shortfall", resource, amount), lambda: Shortfall(cluster, resource, amount))


def load_levels(cluster: Cluster, scores: tuple[tuple[LoadScore, int], ...]) -> LoadLevels:
    return cluster.node_index.derived.get(("load levels", scores), lambda: LoadLevels(cluster, scores))


def scored_demand(resource: str, requests: dict[str, int], *, non_zero: bool) -> Demand | None:
    """What the pod adds to a scored resource. Scores skip a resource such as a GPU if the pod requests none."""
    if resource in ("cpu", "memory", "ephemeral-storage") or (resource != "pods" and requests.get(resource)):
        return Demand(resource, requests.get(resource, 0), non_zero)
    return None


def capped(used: Amount, allocatable: Amount) -> Amount:
    return used - (used > allocatable) * (used - allocatable)


def divisor(amount: Amount) -> Amount:
    """The amount, with 1 in place of 0 to avoid dividing by zero. Callers discard the quotient in that case."""
    return amount + (amount == 0)
