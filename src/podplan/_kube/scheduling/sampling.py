"""From 100 nodes up, kube-scheduler stops looking once it has enough feasible nodes, and scores only those."""

from bisect import bisect_left
from itertools import accumulate, zip_longest
from random import Random

from podplan._kube.cluster.masks import Mask, members
from podplan._kube.cluster.nodes import NodeIndex

_FEWEST_SAMPLED = 100
_WORKERS = 16


def sample_size(nodes: int, percentage: int) -> int:
    percentage = percentage or max(5, 50 - nodes // 125)
    return min(nodes, max(_FEWEST_SAMPLED, nodes * percentage // 100))


class Sampler:
    """Visits the nodes round-robin by zone, as kube-scheduler does. Each search starts where the last one stopped."""

    def __init__(self, index: NodeIndex) -> None:
        self._index = index
        self.start = 0
        """The position at which the next search starts."""
        self._visited_after: list[Mask] = []
        self._ordered: tuple[Mask, list[Mask]] = (0, [])

    def start_anywhere(self, rng: Random, nodes: int) -> None:
        self.start = rng.randrange(nodes + 1)

    def take(self, feasible: Mask, size: int) -> Mask:
        count = feasible.bit_count()
        if count <= size:
            return feasible
        visited = self._visited_after_each_step()
        passed = feasible & visited[self.start % len(visited)]
        wraps, wanted = divmod(passed.bit_count() + size, count)
        longest = wanted + len(visited) - 1 - count
        self.start = bisect_left(visited, wanted, wanted, longest, key=lambda nodes: (nodes & feasible).bit_count())
        between = passed ^ feasible & visited[self.start]
        return feasible ^ between if wraps else between

    def first(self, nodes: Mask, start: int) -> int:
        """The first of the nodes that a search from that position meets. There must be one."""
        visited = self._visited_after_each_step()
        nodes = nodes & ~visited[start % len(visited)] or nodes
        step = bisect_left(visited, True, key=lambda seen: bool(seen & nodes))
        return (visited[step] & nodes).bit_length() - 1

    def _visited_after_each_step(self) -> list[Mask]:
        present, zones = self._index.present, self._index.zones()
        if self._ordered != (present, zones):
            turns = zip_longest(*(members(zone & present) for zone in zones))
            steps = (1 << node for turn in turns for node in turn if node is not None)
            self._ordered, self._visited_after = (present, zones), list(accumulate(steps, initial=0))
        return self._visited_after


class NodeSamples:
    """What holds for every sample of the feasible nodes, wherever it starts and however each zone is ordered."""

    def __init__(self, index: NodeIndex, feasible: Mask, size: int, *, in_turn: bool) -> None:
        """`in_turn` is false when the nodes come from a PreFilter result, which has no round-robin order."""
        self.feasible = feasible
        self.size = size
        self._most_avoided = feasible.bit_count() - size
        key = ("zone quotas", index.present, size)
        self._zones = index.derived.get(key, lambda: _avoidable_by_zone(index, size)) if in_turn else []

    def can_avoid(self, nodes: Mask) -> bool:
        """Whether some sample may contain none of these nodes, which must be feasible. False is always certain."""
        if nodes.bit_count() > self._most_avoided:
            return False
        return all((nodes & zone).bit_count() <= most for zone, most in self._zones)


def _avoidable_by_zone(index: NodeIndex, size: int) -> list[tuple[Mask, int]]:
    """For each zone that every search must enter, the most nodes of that zone that a search can skip.

    A search tries at least `size` nodes. Each of its 16 workers may leave a gap, so the tried nodes form up to 17
    unbroken runs of the round-robin order. A run has a node of the zone in every round, until the zone has no more
    nodes and only larger zones continue.
    """
    zones = [nodes for zone in index.zones() if (nodes := zone & index.present)]
    sizes = [zone.bit_count() for zone in zones]
    broken_rounds = (_WORKERS + 1) * (len(zones) - 1)
    if broken_rounds >= size:
        return []
    avoidable = []
    for zone, own in zip(zones, sizes, strict=True):
        after_its_last = sum(max(0, other - own) for other in sizes)
        tried = -((after_its_last + broken_rounds - size) // len(zones))
        if tried > 0:
            avoidable.append((zone, own - tried))
    return avoidable
