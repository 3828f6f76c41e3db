"""The system as the exhaustive search sees it."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from podplan._engine.actors.registry import (
    choices_in_batch,
    has_only_known_actors,
    steps_at_rest,
    steps_of,
)
from podplan._engine.actors.user import Action
from podplan._engine.budget import Budget
from podplan._engine.reductions.colours import Colouring
from podplan._engine.reductions.partial_order import Reductions
from podplan._engine.reductions.relations import Relations
from podplan._engine.reductions.symmetry import Symmetry
from podplan._engine.reductions.view import View
from podplan._engine.state.state import State
from podplan._engine.state.step import Choices, Guide, Option, Step

_NODES_PER_UNIT_OF_WORK = 24


class ClusterModel:
    """Without `reduced`, it takes every step in every order and tells all nodes apart. Tests compare with that."""

    def __init__(
        self,
        start: State,
        script: Sequence[Action],
        view: View,
        relations: Relations,
        budget: Budget,
        *,
        keys: Iterable[str] = (),
        reduced: bool = True,
    ) -> None:
        self._asks_all = not has_only_known_actors(start.world)
        reduced = reduced and not self._asks_all
        self.view = view if reduced else replace(view, named_nodes=None, tracked=None)
        self.budget = budget
        self.guide: Guide | None = None
        self._script = script
        self._reductions = Reductions(start, relations, view) if reduced else None
        preemption = self._reductions.preemption if self._reductions else True
        self.colouring = Colouring(start.world, self.view, relations, preemption=preemption, keys=keys)
        self._symmetry = Symmetry(start.world, self.colouring, self._reductions)
        self.start = start.copy()
        if view.scope is not None:
            self.start.active = {workload: None for workload in start.active if workload in view.scope}
        if self._reductions:
            self._reductions.settle(self.start)

    def after(self, state: State, action: Action) -> State:
        """The state once a further action has begun."""
        state = state.copy()
        action.start(state, self.view.scope)
        return self._settle(state)

    def successors(self, state: State) -> Iterator[State]:
        choices = _choices(state, self._steps(state))
        if not choices:
            slow = (_choices(state, steps) for steps in steps_at_rest(state, self._script, self.view.scope))
            choices = next(filter(None, slow), [])
        self.budget.spend(len(state.active) * (1 + state.world.size // _NODES_PER_UNIT_OF_WORK))
        self.budget.spend(sum(len(options) for _, options in choices) // _NODES_PER_UNIT_OF_WORK)
        if self.guide:
            choices = self.guide(state, choices)
        orbit = None
        for step, options in choices:
            distinct: Iterable[Option] = options
            if len(options) > 1 and step.symmetric:
                orbit = orbit or self._symmetry.orbits(state)
                distinct = _one_of_each(options, orbit)
            for option in distinct:
                successor = state.copy()
                step.take(successor, option)
                yield self._settle(successor)

    def key(self, state: State) -> Hashable:
        key, size = self._symmetry.key(state)
        self.budget.spend(size // _NODES_PER_UNIT_OF_WORK)
        return key

    def length(self, state: State) -> int:
        return state.event.depth

    def _steps(self, state: State) -> Iterator[Step]:
        if choosing := state.choosing:
            return choices_in_batch(state, choosing)
        # A new actor may want to act on a workload that has settled.
        workloads = state.world.workloads.values() if self._asks_all else state.active
        steps = (step for workload in workloads for step in steps_of(state, workload, self.view.slack))
        return self._reductions.thinned(state, steps) if self._reductions else steps

    def _settle(self, state: State) -> State:
        if self._reductions:
            depth = state.event.depth
            self._reductions.settle(state)
            self.budget.spend(state.event.depth - depth)
        return state


def _one_of_each(options: Iterable[Option], orbit: Callable[[int], Hashable]) -> Iterable[Option]:
    found: dict[Hashable, Option] = {}
    for node, detail in options:
        found.setdefault((orbit(node), detail), (node, detail))
    return found.values()


def _choices(state: State, steps: Iterable[Step]) -> Choices:
    return [(step, options) for step in steps if (options := step.options(state))]
