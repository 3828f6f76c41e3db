"""The error for bad input, which says what is wrong and where, and the one for a killed process."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    """One fault in the input. `file` may also be a flag or a server; what is not known is None."""

    file: str | None
    line: int | None
    field: str | None
    cause: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        return ": ".join(part for part in (place, self.field, self.cause) if part)


class InputError(Exception):
    """The input or the usage is bad. `problems` holds every problem that was found."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))

    @classmethod
    def of(
        cls, cause: str, *, file: str | None = None, line: int | None = None, field: str | None = None
    ) -> "InputError":
        """An error with a single problem."""
        return cls([Problem(file, line, field, cause)])


class ProcessKilled(RuntimeError):
    """Something else ended a process that podplan had started. That says nothing about the input."""

    def __str__(self) -> str:
        return f"{self.args[0]} was killed, perhaps for lack of memory"
