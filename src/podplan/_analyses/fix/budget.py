"""How much work `fix` may spend on each finding."""

from collections.abc import Iterator
from contextlib import contextmanager

from podplan._engine.budget import Budget
from podplan._results import Level

_SHARED_OUT = 1_200_000
"""The work that is divided among a pass's findings. It exceeds the limits below, as most use little of their share."""
_LEAST = 30_000
_MOST: dict[Level, int] = {"error": 120_000, "warning": 50_000}
_FOR_FILES_IN_A_PASS = 400_000
"""The limit for workloads in files. Each pass gets it anew, so that a second run of `fix` finds nothing more."""
_FOR_RUNNING_WORKLOADS = 150_000
_FOR_A_GLANCE = 3_000
"""The work that a finding gets even when the limits are spent. It is enough for the plainest fixes."""


class FixBudget:
    """The work that `fix` may spend on one finding. With `--budget`, a deadline replaces it."""

    def __init__(self, allowance: Budget) -> None:
        self._allowance = allowance
        self._even_share = _SHARED_OUT
        self._left = {True: _FOR_FILES_IN_A_PASS, False: _FOR_RUNNING_WORKLOADS}

    def start_pass(self, findings: int) -> None:
        self._even_share = max(_LEAST, _SHARED_OUT // max(1, findings))
        self._left[True] = _FOR_FILES_IN_A_PASS

    @contextmanager
    def share(self, level: Level, *, is_in_files: bool) -> Iterator[None]:
        allowance, before = self._allowance, self._allowance.spent
        if allowance.deadline is None:
            allowance.work = before + max(_FOR_A_GLANCE, min(self._even_share, _MOST[level], self._left[is_in_files]))
        yield
        self._left[is_in_files] -= allowance.spent - before
