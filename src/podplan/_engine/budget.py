"""Limits on how much a search may do."""

import time


class OutOfBudget(Exception):
    """The search must stop before it has an answer."""


class Budget:
    """An allowance of work, and optionally of time. Work alone makes the same input give the same answer."""

    def __init__(self, work: float, deadline: float | None = None, parent: "Budget | None" = None) -> None:
        self.work = work
        self.deadline = deadline
        self.spent = 0
        self._parent = parent

    @classmethod
    def of_seconds(cls, seconds: float) -> "Budget":
        return cls(float("inf"), time.monotonic() + seconds)

    def part(self, work: float) -> "Budget":
        """A smaller allowance, whose spending also counts here."""
        return Budget(work, parent=self)

    def spend(self, work: int = 1) -> None:
        self.spent += work
        if self._parent is not None:
            self._parent.spend(work)
        if self.spent > self.work or (self.deadline is not None and has_passed(self.deadline)):
            raise OutOfBudget


def has_passed(deadline: float | None) -> bool:
    # Windows' clock ticks so seldom that a deadline of now is often still now.
    return deadline is not None and time.monotonic() >= deadline
