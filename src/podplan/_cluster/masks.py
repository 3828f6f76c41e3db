"""Sets of nodes as integers: bit i stands for node i, so a filter over all nodes is one AND."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

Mask = int
EVERY_NODE: Mask = -1
Indices = NDArray[np.intp]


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


def from_flags(flags: NDArray[np.bool_]) -> Mask:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def to_flags(mask: Mask, size: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(mask.to_bytes((size + 7) // 8, "little"), np.uint8)
    return np.unpackbits(packed, count=size, bitorder="little").view(np.bool_)


def to_indices(mask: Mask) -> Indices:
    return to_flags(mask, mask.bit_length()).nonzero()[0]
