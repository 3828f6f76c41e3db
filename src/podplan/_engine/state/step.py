"""The interface of a step: one transition of a run, and the options in which it can be taken."""

from collections.abc import Callable, Hashable, Sequence
from random import Random
from typing import Any

from podplan._engine.state.pods import NOWHERE, Phase
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant, Workload

Option = tuple[int, Any]
"""The node concerned, and whatever else the step needs to know, which must be hashable."""


class Step:
    """Something that an actor wants to do. It can be taken in any of its options; with none, it must wait."""

    action: str
    workload: Workload | None = None
    may_loop = False
    """Whether a run can take it over and over, as when an actor evicts pods unasked."""
    symmetric = True
    """Whether options on interchangeable nodes lead to interchangeable states."""

    def options(self, state: State) -> Sequence[Option]:
        """By default, there is one way to take the step, and it concerns no node."""
        return [(NOWHERE, None)]

    def take(self, state: State, option: Option) -> None:
        raise NotImplementedError

    def take_all(self, state: State) -> bool:
        """Takes the step for as long as it can, with any options. Returns False if it must wait."""
        options = self.options(state)
        if options:
            self.take(state, options[0])
        return bool(options)

    def take_some(self, state: State, rng: Random, limit: int) -> bool:
        """Takes a random option, and may repeat that up to `limit` times. False if it must wait."""
        options = self.options(state)
        if options:
            self.take(state, rng.choice(options))
        return bool(options)


class Shift(Step):
    """Takes pods to their next phase on the node where they are."""

    before: Phase
    after: Phase | None

    def __init__(self, variant: PodVariant) -> None:
        self.variant = variant
        self.workload: Workload = variant.workload

    def may_shift(self, state: State, node: int) -> bool:
        return True

    def shifted(self, state: State) -> None:
        """A hook for subclasses, which adds their other changes to the event once the pods have moved."""

    def options(self, state: State) -> Sequence[tuple[int, Hashable]]:
        return [(node, None) for node in self._movable(state)]

    def take(self, state: State, option: Option) -> None:
        self._shift(state, {option[0]: 1})

    def take_all(self, state: State) -> bool:
        return self._shift(state, self._movable(state))

    def take_some(self, state: State, rng: Random, limit: int) -> bool:
        movable = self._movable(state)
        if limit < sum(movable.values()):
            movable = dict.fromkeys(rng.sample(list(movable), min(limit, len(movable))), 1)
        return self._shift(state, movable)

    def _movable(self, state: State) -> dict[int, int]:
        nodes = state.pods(self.workload).groups.get((self.variant, self.before), {})
        return {node: count for node, count in nodes.items() if self.may_shift(state, node)}

    def _shift(self, state: State, counts: dict[int, int]) -> bool:
        if counts:
            state.begin(self.action, self.workload)
            for node, count in counts.items():
                state.move(self.variant, self.before, self.after, node, count)
            self.shifted(state)
        return bool(counts)


Choices = list[tuple[Step, Sequence[Option]]]
Guide = Callable[[State, Choices], Choices]
"""Puts promising options first. It may drop hopeless ones, and a state with none left is then an end."""
