"""Linear constraints over bounded whole numbers."""

from collections.abc import Mapping
from math import gcd
from typing import NamedTuple

Sum = Mapping[int, int]
"""The coefficients, by variable."""


class Answer(NamedTuple):
    """It has neither part if the solver ran out of work."""

    is_infeasible: bool = False
    values: list[int] | None = None


class Program:
    def __init__(self) -> None:
        self.most: list[int] = []
        """Each variable's upper bound. The lower is 0."""
        self.rows: list[tuple[Sum, int]] = []
        """Each sum with the least that it may be."""

    def variable(self, most: int) -> int:
        self.most.append(most)
        return len(self.most) - 1

    def highest(self, terms: Sum) -> int:
        return sum(factor * self.most[variable] for variable, factor in terms.items() if factor > 0)

    def at_least(self, terms: Sum, least: int) -> None:
        terms, least = _reduced(terms, least)
        if -self.highest(_negated(terms)) < least:
            self.rows.append((terms, least))

    def at_most(self, terms: Sum, most: int) -> None:
        self.at_least(_negated(terms), -most)

    def flag(self, terms: Sum, least: int) -> int:
        """A new variable, which can be 1 only if the sum is at least so much, and is otherwise 0."""
        terms, least = _reduced(terms, least)
        flag, lowest = self.variable(int(self.highest(terms) >= least)), -self.highest(_negated(terms))
        self.at_least({**terms, flag: lowest - least}, lowest)
        return flag


def _negated(terms: Sum) -> Sum:
    return {variable: -factor for variable, factor in terms.items()}


def _reduced(terms: Sum, least: int) -> tuple[Sum, int]:
    """Divided by the common factor, which lets the bound be rounded up."""
    common = gcd(*terms.values()) or 1
    return {variable: factor // common for variable, factor in terms.items() if factor}, -(-least // common)
