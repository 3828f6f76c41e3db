"""Node scores, stored as one set of nodes for each distinct score.

Most nodes score alike, so adding two plugins' scores takes a few ANDs however large the cluster is.
"""

from typing import TypeVar

from podplan._kube.cluster.masks import Mask, members

Levels = dict[int, Mask]
"""For each score, the nodes that have it. The sets are disjoint, and none is empty."""
Number = TypeVar("Number", int, float)


def added(levels: dict[Number, Mask], points: list[tuple[Number, Mask]]) -> dict[Number, Mask]:
    """Adds points to the scores. `points` pairs an amount with the nodes that get it; those sets are disjoint."""
    result: dict[Number, Mask] = {}
    for score, nodes in levels.items():
        for extra, receivers in points:
            if both := nodes & receivers:
                result[score + extra] = result.get(score + extra, 0) | both
                nodes ^= both
                if not nodes:
                    break
        else:
            result[score] = result.get(score, 0) | nodes
    return result


def within(levels: Levels, nodes: Mask) -> Levels:
    return {score: both for score, holders in levels.items() if (both := holders & nodes)}


def by_node(levels: Levels) -> dict[int, int]:
    return dict(sorted((node, score) for score, nodes in levels.items() for node in members(nodes)))
