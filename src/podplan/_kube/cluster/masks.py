"""Sets of nodes as integers: bit i stands for node i, so a filter over all nodes is one AND."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from random import Random

Mask = int
EVERY_NODE: Mask = -1


def mask_of(nodes: Iterable[int]) -> Mask:
    return union(1 << node for node in nodes)


def union(masks: Iterable[Mask]) -> Mask:
    result = 0
    for mask in masks:
        result |= mask
    return result


def members(mask: Mask) -> Iterator[int]:
    """The nodes in a mask, in ascending order."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def random_member(mask: Mask, rng: Random) -> int | None:
    if not mask & mask - 1:
        return mask.bit_length() - 1 if mask else None
    above = rng.randrange(mask.bit_count())
    return bisect_left(range(mask.bit_length()), -above, key=lambda node: -(mask >> node + 1).bit_count())
