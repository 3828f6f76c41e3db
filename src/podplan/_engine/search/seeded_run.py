"""One run, chosen by a seed."""

import sys
from collections.abc import Collection, Hashable, Iterable, Sequence
from random import Random
from typing import NamedTuple

from podplan._engine.actors.actor import Scope
from podplan._engine.actors.registry import choices_in_batch, has_only_known_actors, steps_at_rest, steps_of
from podplan._engine.actors.scheduler import Slack
from podplan._engine.actors.user import Action
from podplan._engine.budget import Budget
from podplan._engine.reductions.state_key import StateMarker
from podplan._engine.search.exhaustive import End
from podplan._engine.state.state import State
from podplan._engine.state.step import Choices, Guide, Option, Step
from podplan._engine.state.workload import Workload

# The range of each actor's speed, as powers of ten. Controllers and the scheduler mostly outrun the kubelets.
_SPEEDS = {
    **dict.fromkeys(("ready", "gone", "finish"), (-1.0, 1.0)),
    "bind": (0.0, 2.0),
    "preempt": (0.0, 1.0),
    "meanwhile": (-1.5, 0.5),
}
_CONTROLLER_SPEED = (0.5, 2.0)
_ORDER_FREE = frozenset(("bind", "ready", "preempt"))
_TURNS_HELD_BACK = 10
"""A pod that always moved last could preempt, and lose the node to its victim's replacement, for ever."""
_RETURNS_TAKEN_FOR_ENDLESS = 40
"""A run that comes back to an earlier state may have been unlucky. One that does so this often is in a loop."""


class Steering(NamedTuple):
    """How a run is pushed towards a failure. Without slack, it is still a run that can really happen."""

    last: Collection[Workload] = ()
    """These workloads move only when no other can."""
    guided: Workload | None = None
    guide: Guide | None = None
    """It chooses among the steps and options of the `guided` workload."""
    also_guided: Collection[Workload] = ()
    slack: Slack = 0
    """It applies to the pods of the `guided` workload."""


class _Endless(Exception):
    """The run keeps coming back to states that it has been in. Its arguments are two states of the loop."""


class SeededRun:
    """Outside `scope`, no workload is deployed or disturbed.

    Runs that continue each other share a `history`, which seeds how their scheduler breaks ties.
    """

    def __init__(
        self, seed: str, budget: Budget, steering: Steering | None = None, *, scope: Scope = None, history: str = ""
    ) -> None:
        self._rng = Random(seed)
        self._history = history or seed
        self._budget = budget
        self._scope = scope
        self._steering = steering or Steering()
        self._last = dict.fromkeys(self._steering.last, _TURNS_HELD_BACK)
        """The workloads that are held back, and for how many more turns."""
        self._seen: set[Hashable] = set()
        self._returns = 0
        self._speeds: dict[str, float] = {}
        self._burst = self._rng.choice((1, 1, 2, 3, sys.maxsize))

    def finish(self, state: State, script: Sequence[Action] = ()) -> End[State]:
        """Changes `state` until it is at rest with the script done, or is seen to be in a loop."""
        try:
            with state.world.scheduler.one_run(self._rng, state.world.size, self._history):
                while self._give_each_a_turn(state) or self._move_from_rest(state, script):
                    pass
        except _Endless as loop:
            return End(loop.args[0], cycle=loop.args)
        return End(state)

    def _move_from_rest(self, state: State, script: Sequence[Action]) -> bool:
        if not has_only_known_actors(state.world):
            # A new actor may want to act on a workload that has settled.
            state.active.update(dict.fromkeys(state.world.workloads.values()))
            if self._give_each_a_turn(state):
                return True
        for steps in filter(None, steps_at_rest(state, script, self._scope)):
            self._rng.shuffle(steps)
            if self._take_first(state, steps, 1):
                return True
        return False

    def _give_each_a_turn(self, state: State) -> bool:
        """Moves the active workloads in random order until each has had to wait. It returns whether any moved."""
        last = self._last
        if self._move(state, [workload for workload in state.active if workload not in last]):
            return True
        held = [workload for workload in last if workload in state.active]
        self._rng.shuffle(held)
        for workload in held:
            if self._move(state, [workload]):
                last[workload] -= 1
                if not last[workload]:
                    del last[workload]
                return True
        return False

    def _move(self, state: State, queue: list[Workload]) -> bool:
        rng, moved = self._rng, False
        waiting: list[Workload] = []
        while queue:
            position = rng.randrange(len(queue))
            if self._advance(state, queue[position], alone=len(queue) == 1):
                moved = True
                if waiting and rng.random() < 0.1:
                    queue.append(waiting.pop(rng.randrange(len(waiting))))
            else:
                queue[position], queue[-1] = queue[-1], queue[position]
                waiting.append(queue.pop())
        return moved

    def _advance(self, state: State, workload: Workload, *, alone: bool) -> bool:
        steering = self._steering
        steps = list(steps_of(state, workload, steering.slack if workload is steering.guided else 0))
        if not steps:
            state.active.pop(workload, None)
            return False
        if len(steps) > 1:
            steps.sort(key=lambda step: self._rng.expovariate(self._speed(step.action)))
        depth = state.event.depth
        is_guided = workload is steering.guided or workload in steering.also_guided
        if steering.guide and is_guided and not any(step.may_loop for step in steps):
            moved = self._take_guided(state, steps, steering.guide)
        else:
            is_order_free = alone and all(step.action in _ORDER_FREE for step in steps)
            moved = self._take_first(state, steps, sys.maxsize if is_order_free else self._burst)
        self._budget.spend(1 + state.event.depth - depth)
        return moved

    def _take_guided(self, state: State, steps: list[Step], guide: Guide) -> bool:
        # Nothing else moves while a ReplicaSet is choosing a batch of pods to delete.
        while True:
            choices: Choices = [(step, options) for step in steps if (options := list(step.options(state)))]
            if not choices:
                return False
            step, best = guide(state, [(one, self._rotated(each)) for one, each in choices])[0]
            step.take(state, best[0])
            if not (choosing := state.choosing):
                return True
            steps = list(choices_in_batch(state, choosing))

    def _rotated(self, options: Sequence[Option]) -> list[Option]:
        """A guide takes the first of equally good options, so any may come first."""
        first = self._rng.randrange(len(options))
        return [*options[first:], *options[:first]]

    def _take_first(self, state: State, steps: Iterable[Step], limit: int) -> bool:
        for step in steps:
            before = state.copy() if step.may_loop else None
            if step.take_some(state, self._rng, limit):
                if before and self._has_come_back_often(before):
                    raise _Endless(before, state)
                return True
        return False

    def _has_come_back_often(self, state: State) -> bool:
        # The key leaves out which node is which, or a loop among many nodes would hardly ever repeat it.
        rest, marks = StateMarker().marks(state)
        key = (rest, *sorted(marks.values()))
        self._returns += key in self._seen
        self._seen.add(key)
        return self._returns >= _RETURNS_TAKEN_FOR_ENDLESS

    def _speed(self, action: str) -> float:
        if action not in self._speeds:
            self._speeds[action] = 10 ** self._rng.uniform(*_SPEEDS.get(action, _CONTROLLER_SPEED))
        return self._speeds[action]
