"""Limits how much `simulate --all` lists, so that printing it takes only a small part of the budget."""

from collections.abc import Sized

from podplan._engine.reductions.symmetry import Placement

_DEFAULT_LINES = 400_000
_LEAST_LINES, _LINES_FOR_A_SECOND = 100_000, 5_000
_LINES_FOR_A_WORKLOAD, _LINES_FOR_A_NODE = 2, 5


class Listing:
    """Counts the lines that the outcomes take in JSON."""

    def __init__(self, seconds: float | None) -> None:
        self._room = _DEFAULT_LINES if seconds is None else _LEAST_LINES + _LINES_FOR_A_SECOND * seconds
        self._has_a_stuck_one = False
        self.is_partial = False
        """Whether an outcome has been refused."""

    @property
    def is_full(self) -> bool:
        return self._room <= 0

    def admits(self, placement: Placement, nodes: Sized | None, *, stuck: bool) -> bool:
        """The first stuck outcome is always admitted, since it is the answer."""
        if self.is_full and (self._has_a_stuck_one or not stuck):
            self.is_partial = True
            return False
        self._has_a_stuck_one |= stuck
        self._room -= sum(_LINES_FOR_A_WORKLOAD + len(counts) for _, counts in placement)
        self._room -= _LINES_FOR_A_NODE * len(nodes or ())
        return True
