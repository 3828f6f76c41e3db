"""LowNodeUtilization and HighNodeUtilization, which go by the pods' requests."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from podplan._engine.actors.descheduling.choices import Choose, one_of
from podplan._engine.actors.descheduling.sight import Seen, Sight, in_order, taints_of
from podplan._engine.actors.descheduling.tasks import Task, Turn, least_important, without
from podplan._engine.state.workload import PodVariant
from podplan._kube.descheduler.policy import Plugin
from podplan._kube.descheduler.schema import HighUtilisation, LowUtilisation, Utilisation
from podplan._kube.objects.quantity import amounts
from podplan._kube.objects.selectors import tolerates

Amounts = tuple[int, ...]
"""One for each of `_resources`."""
Percentages = Mapping[str, float]


class _Source(NamedTuple):
    rank: int
    pods: tuple[Seen, ...]
    excess: Amounts | None
    """By how much the node is over its target. None for a node that is to be emptied."""
    evictions_left: int

    @property
    def is_done(self) -> bool:
        return not (self.pods and self.evictions_left > 0 and (self.excess is None or max(self.excess) > 0))


def start(sight: Sight, plugin: Plugin, choose: Choose) -> Task | None:
    own, nodes = plugin.arguments, sight.nodes
    assert isinstance(own, Utilisation)
    names, sizes = _resources(own), {index: amounts(node.status.allocatable) for index, node in nodes.items()}
    shares = {
        index: {name: sight.usage(index)[name] / size[name] * 100 if size[name] else 0 for name in names & size.keys()}
        for index, size in sizes.items()
    }
    low, target = _thresholds(own, list(shares.values()))

    def exceeds(node: int, limits: Percentages) -> bool:
        return any(shares[node].get(name, 0) > limit for name, limit in limits.items())

    def excess(node: int) -> Amounts:
        size, used = sizes[node], sight.usage(node)
        limits = {name: int(share * 0.01 * size.get(name, 0)) for name, share in target.items()}
        return tuple(used[name] - limits.get(name, size.get(name, 0)) for name in names)

    fills = isinstance(own, LowUtilisation)
    under = {i for i, node in nodes.items() if not exceeds(i, low) and not (fills and node.spec.unschedulable)}
    others = [i for i in nodes if i not in under and (exceeds(i, target) if fills else not nodes[i].spec.unschedulable)]
    if len(under) <= max(0, own.number_of_nodes) or not others:
        return None
    givers, takers = (others, sorted(under)) if fills else (sorted(under), others)
    taints = {taints_of(nodes[index]) for index in takers}
    most = own.eviction_limits.node if isinstance(own, LowUtilisation) else None

    def is_movable(pod: Seen) -> bool:
        held = pod.variant.cls.spec.tolerations
        is_welcome = any(len(held) >= len(some) and all(tolerates(held, one) for one in some) for some in taints)
        return is_welcome and sight.may_evict(plugin, pod) and is_counted(own, pod.variant)

    def source(node: int) -> _Source:
        load, pods = sum(sight.usage(node)[name] for name in names), in_order(filter(is_movable, sight.pods_on(node)))
        limit = len(pods) if most is None else most
        return _Source(-load, pods, excess(node), limit) if fills else _Source(load, pods, None, limit)

    room = tuple(-sum(column) for column in zip(*map(excess, takers), strict=True))
    return _Moving(tuple(one for one in map(source, givers) if not one.is_done), room)


@dataclass(frozen=True)
class _Moving(Task):
    """It evicts from one source after another, while the other nodes' pooled room lasts."""

    sources: tuple[_Source, ...]
    room: Amounts
    current: _Source | None = None

    def turn(self, sight: Sight, plugin: Plugin, choose: Choose) -> Turn:
        current, sources = self.current, self.sources
        if min(self.room) <= 0 or not (current or sources):
            return Turn(None)
        if current is None:
            first = min(one.rank for one in sources)
            current = one_of((one for one in sources if one.rank == first), choose)
            sources = without(sources, current)
        pod = least_important(current.pods, choose)
        current = current._replace(pods=without(current.pods, pod))
        spared = _Moving(sources, self.room, None if current.is_done else current)
        if not sight.passes_node_fit(plugin, pod):
            return Turn(spared)
        assert isinstance(plugin.arguments, Utilisation)
        load = [1 if name == "pods" else pod.variant.cls.requests.get(name, 0) for name in _resources(plugin.arguments)]

        def less(some: Amounts) -> Amounts:
            return tuple(amount - part for amount, part in zip(some, load, strict=True))

        excess = current.excess and less(current.excess)
        current = current._replace(excess=excess, evictions_left=current.evictions_left - 1)
        return Turn(spared, pod, replace(spared, room=less(self.room), current=None if current.is_done else current))


def is_counted(own: Utilisation, variant: PodVariant) -> bool:
    """Whether the plugin's eviction modes take in the pod."""
    if not (isinstance(own, HighUtilisation) and own.eviction_modes):
        return True
    containers = (*variant.cls.spec.containers, *variant.cls.spec.init_containers)
    return any(name in one.resources.requests for one in containers for name in own.thresholds)


def _resources(own: Utilisation) -> list[str]:
    return sorted({"cpu", "memory", "pods", *own.thresholds})


def _thresholds(own: Utilisation, shares: list[dict[str, float]]) -> tuple[Percentages, Percentages]:
    """Up to where a node is underused, and up to where it may be filled."""
    low = {name: float(value) for name, value in own.thresholds.items()}
    if not isinstance(own, LowUtilisation):
        return low, dict.fromkeys(low, 100)
    high = {name: float(value) for name, value in own.target_thresholds.items()}
    if not own.use_deviation_thresholds:
        return low, high
    means = {name: fmean(known) for name in low if (known := [one[name] for one in shares if name in one])}
    return (
        {name: max(0, mean - low[name]) for name, mean in means.items()},
        {name: min(100, mean + high[name]) for name, mean in means.items()},
    )
