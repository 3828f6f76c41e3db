"""Adds up the plugins' scores, and finds the nodes that can come out on top."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import accumulate, product
from operator import or_
from typing import NamedTuple

from podplan._kube.cluster.masks import Mask, union
from podplan._kube.cluster.state import Cluster
from podplan._kube.scheduling.levels import Levels, added, by_node, within
from podplan._kube.scheduling.load_scores import load_levels
from podplan._kube.scheduling.plugin import MAX_SCORE, Plugin
from podplan._kube.scheduling.sampling import NodeSamples

_MOST_GROUPS_COMPARED = 64
_Span = tuple[Callable[[int, int, int], int], int, int, int]
"""A plugin's `normalise` function, its weight, and its lowest and highest raw score."""
_Raws = tuple[int | None, ...]
"""A node's raw score from each plugin; None where it is left out."""


class Ranking:
    def __init__(self, cluster: Cluster, plugins: Iterable[tuple[Plugin, int]]) -> None:
        self._cluster = cluster
        self._plugins = [(plugin, weight, plugin.load_score()) for plugin, weight in plugins]
        self._rankers = [(plugin, weight) for plugin, weight, _ in self._plugins if plugin.ranks()]
        self._load = load_levels(cluster, tuple((score, weight) for _, weight, score in self._plugins if score))

    def scores(self, nodes: Mask) -> dict[str, dict[int, int]]:
        """The weighted scores, by plugin and node. A plugin that skips the pod is left out."""
        scores = {}
        for plugin, weight, load_score in self._plugins:
            if load_score:
                levels = within(load_levels(self._cluster, ((load_score, weight),)).levels(), nodes)
            elif (raw := plugin.raw_scores(nodes)) is not None:
                levels = added({0: nodes}, _weighted(plugin, weight, raw))
            else:
                continue
            scores[type(plugin).__name__] = by_node(levels)
        return scores

    def best(self, nodes: Mask, slack: int = 0) -> Mask:
        """Those of the nodes whose total is within `slack` of the highest."""
        totals = {0: nodes}
        for plugin, weight in self._rankers:
            raw = plugin.raw_scores(nodes)
            if raw and nodes not in raw.values():
                totals = added(totals, _weighted(plugin, weight, raw))
        by_load = sorted(self._load.levels().items(), reverse=True)
        found: list[tuple[int, Mask]] = []
        enough = -1
        for score, group in sorted(totals.items(), reverse=True):
            for extra, receivers in by_load:
                if score + extra < enough:
                    break
                if both := group & receivers:
                    found.append((score + extra, both))
                    enough = max(enough, score + extra - slack)
        best = 0
        for total, group in found:
            if total >= enough:
                best |= group
        return best

    def best_of_any_sample(self, samples: NodeSamples, slack: int = 0) -> Mask:
        """Every node that has the top score in some sample of the feasible nodes, and perhaps a few more.

        A node is excluded only if every sample contains a node that beats it, however the scores are normalised.
        """
        rankers, forms = [], []
        for plugin, weight in self._rankers:
            raws = plugin.raw_scores_in(samples)
            if raws is None:
                slack += MAX_SCORE * weight
            else:
                rankers.append((plugin, weight))
                forms.append(raws)
        loads, nodes_at = zip(*sorted(self._load.levels().items()), strict=True)
        thresholds = _LoadThresholds(loads, [*reversed(list(accumulate(reversed(nodes_at), or_))), 0])
        best = 0
        for raws in product(*forms):
            groups, spans, unknown = _group(samples.feasible, zip(rankers, raws, strict=True))
            for own, nodes in groups:
                if nodes & ~best:
                    rivals = [(_least_lead(spans, key, own) - slack - unknown, others) for key, others in groups]
                    best |= nodes & thresholds.unbeaten(rivals, samples)
        return best


class _LoadThresholds(NamedTuple):
    scores: tuple[int, ...]
    """The load scores that occur, in rising order."""
    at_least: list[Mask]
    """For each of those scores, the nodes that score at least that much. A last entry is the empty set."""

    def unbeaten(self, rivals: list[tuple[int, Mask]], samples: NodeSamples) -> Mask:
        """The nodes whose load score is high enough to win some sample.

        `rivals` pairs each set of nodes with its least lead from the other plugins.
        """
        scores, at_least = self

        def can_win(score: int) -> bool:
            better = 0
            for lead, nodes in rivals:
                better |= nodes & at_least[bisect_right(scores, score - lead)]
            return samples.can_avoid(better)

        if not can_win(scores[-1]):
            return 0
        return at_least[bisect_left(scores, True, hi=len(scores) - 1, key=can_win)]


def _group(
    nodes: Mask, raws: Iterable[tuple[tuple[Plugin, int], Levels]]
) -> tuple[list[tuple[_Raws, Mask]], tuple[_Span, ...], int]:
    """Groups the nodes by their raw scores.

    Returns the groups, the score range of each plugin that distinguishes nodes, and the most points of the plugins that
    were left out because they would make too many groups.
    """
    groups: list[tuple[_Raws, Mask]] = [((), nodes)]
    spans, unknown = [], 0
    for (plugin, weight), raw in raws:
        if not raw or nodes in raw.values():
            continue
        parts = [*raw.items(), (None, ~union(raw.values()))]
        finer = [((*key, value), both) for key, group in groups for value, part in parts if (both := group & part)]
        if len(finer) > _MOST_GROUPS_COMPARED:
            unknown += MAX_SCORE * weight
        else:
            groups = finer
            spans.append((plugin.normalise, weight, min(raw), max(raw)))
    return groups, tuple(spans), unknown


def _weighted(plugin: Plugin, weight: int, raw: Levels) -> list[tuple[int, Mask]]:
    lowest, highest = min(raw, default=0), max(raw, default=0)
    return [(weight * plugin.normalise(value, lowest, highest), nodes) for value, nodes in raw.items()]


@lru_cache(maxsize=16384)
def _least_lead(plugins: tuple[_Span, ...], rival: _Raws, own: _Raws) -> int:
    """The fewest points by which one node's raw scores put it ahead of another's, in any sample that has both."""
    total = 0
    for (normalise, weight, lowest, highest), theirs, ours in zip(plugins, rival, own, strict=True):
        if theirs == ours:
            continue
        scored = [raw for raw in (theirs, ours) if raw is not None]
        extremes = set(product((lowest, min(scored)), (highest, max(scored))))
        leads = [
            (0 if theirs is None else normalise(theirs, *span)) - (0 if ours is None else normalise(ours, *span))
            for span in extremes
        ]
        # Between the extremes the lead is monotonic, apart from one point of rounding.
        total += weight * (min(leads) - (len(extremes) > 1))
    return total
