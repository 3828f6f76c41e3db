"""Whether floating pods, placed as badly as can be, could leave some nodes with no room for one more pod."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from podplan._kube.cluster.masks import Mask, members

_ROUNDING = 1e-9


class Rival(NamedTuple):
    """One workload's floating pods."""

    pods: int
    requests: Mapping[str, int]
    closes: float
    """How much of a node one of them closes by a rule, whatever the room: 1 for anti-affinity or a host port."""


class Contest:
    def __init__(self, spare: Mapping[str, Sequence[float]]) -> None:
        """`spare` has, for each resource that the pod asks for, what each node has left once the pod is on it."""
        self._spare = spare

    def could_fill(self, nodes: Mask, rivals: Sequence[Rival]) -> bool:
        """Whether the rivals could shut the pod out of all of these nodes at once."""
        to_fill = nodes.bit_count() - _closed(rivals)
        if to_fill <= 0:
            return True
        loads = [rival for rival in rivals if rival.pods and rival.closes < 1]
        needed = self._needed(nodes, loads)
        if not needed:
            return False
        if any(min(amounts) <= 0 for amounts in needed.values()):
            return True  # The scheduler ignores a resource that the pod lacks, so counting it shows nothing.

        def cheapest(costs: Iterable[Iterable[float]]) -> float:
            return sum(sorted(map(min, zip(*costs, strict=True)))[:to_fill])

        # Two yardsticks, each a bound by itself: the number of pods, and each pod's largest share of a typical node.
        largest = {name: max(rival.requests.get(name, 0) for rival in loads) for name in needed}
        in_pods = (
            [amount if amount == math.inf else math.ceil(amount / largest[name]) for amount in amounts]
            for name, amounts in needed.items()
        )
        if cheapest(in_pods) > sum(rival.pods for rival in loads):
            return False
        typical = {name: _mean(filter(math.isfinite, amounts)) for name, amounts in needed.items()}
        shares = sum(one.pods * max(one.requests.get(name, 0) / typical[name] for name in needed) for one in loads)
        in_shares = ([amount / typical[name] for amount in amounts] for name, amounts in needed.items())
        return cheapest(in_shares) <= shares + _ROUNDING

    def could_fill_any(self, nodes: Mask, rivals: Sequence[Rival]) -> bool:
        return bool(nodes) and bool(_closed(rivals) or self._needed(nodes, rivals))

    def _needed(self, nodes: Mask, rivals: Sequence[Rival]) -> dict[str, list[float]]:
        """By resource, how much more load shuts the pod out of each node; infinite if the rivals have not that much."""
        needed, indices = {}, list(members(nodes))
        for name, spare in self._spare.items():
            total = sum(rival.pods * rival.requests.get(name, 0) for rival in rivals)
            # Any load is a multiple of the requests' common factor.
            unit = math.gcd(*(rival.requests.get(name, 0) for rival in rivals)) or 1
            amounts = [(spare[node] // unit + 1) * unit if spare[node] < total else math.inf for node in indices]
            if min(amounts) < math.inf:
                needed[name] = amounts
        return needed


def _closed(rivals: Sequence[Rival]) -> int:
    return int(sum(rival.pods * rival.closes for rival in rivals) + _ROUNDING)


def _mean(values: Iterable[float]) -> float:
    listed = list(values)
    return sum(listed) / len(listed)
