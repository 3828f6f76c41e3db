"""Turns the counts of a solution into placed pods."""

from collections.abc import Mapping, Sequence

from podplan._analyses.check.proofs.layout import Layout
from podplan._analyses.check.proofs.shut_out import Count


def realise(layout: Layout, counts: Mapping[int, Count], values: Sequence[int]) -> None:
    """Places as many as the hard rules allow. A pod that is refused may pass once others are placed."""
    waiting = [count for variable, count in counts.items() for _ in range(values[variable])]
    while waiting:
        refused = [count for count in waiting if not _place(layout, count)]
        if len(refused) == len(waiting):
            return
        waiting = refused


def _place(layout: Layout, count: Count) -> bool:
    likes = [like for member in count.group for like in member.variants[count.effect]]
    for like in sorted(likes, key=lambda like: -layout.left(like.workload, count.node)):
        if layout.nodes_for(like, skewed=True) >> count.node & 1:
            layout.place(like, count.node)
            return True
    return False
