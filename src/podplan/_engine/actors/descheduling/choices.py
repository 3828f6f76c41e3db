"""The plugins ask for each choice among ties, so that a run can draw one, and a search can try all."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from podplan._engine.budget import OutOfBudget

T = TypeVar("T", bound=Hashable)
Choose = Callable[[int], int]
"""Gives a number below the one that it is given."""

_MOST_WAYS = 5_000


def one_of(items: Iterable[T], choose: Choose) -> T:
    distinct = list(dict.fromkeys(items))
    return distinct[choose(len(distinct))]


def some_of(items: Sequence[T], count: int, choose: Choose) -> list[T]:
    """That many of the items. Equal items are not told apart."""
    taken: list[T] = []
    others = len(items)
    for item, alike in Counter(items).items():
        others -= alike
        least, most = max(0, count - len(taken) - others), min(alike, count - len(taken))
        taken += [item] * (least + choose(most - least + 1))
    return taken


def first_by(rank: Callable[[T], Any], items: Sequence[T], count: int, choose: Choose) -> list[T]:
    """That many of the items, of the lowest ranks."""
    last = sorted(map(rank, items))[count - 1]
    sure = [item for item in items if rank(item) < last]
    return sure + some_of([item for item in items if rank(item) == last], count - len(sure), choose)


def every_way(decide: Callable[[Choose], T]) -> list[T]:
    """Each result that some choices lead to. Raises OutOfBudget if there are too many to list."""
    found: dict[T, None] = {}
    untried: list[list[int]] = [[]]
    for _ in range(_MOST_WAYS):
        made: list[int] = []

        def choose(ways: int, made: list[int] = made, given: Iterator[int] = iter(untried.pop())) -> int:  # noqa: B008
            if (choice := next(given, None)) is None:
                untried.extend([*made, other] for other in range(1, ways))
            made.append(choice or 0)
            return made[-1]

        found[decide(choose)] = None
        if not untried:
            return list(found)
    raise OutOfBudget
