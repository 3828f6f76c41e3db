"""One run, chosen by a seed."""

import sys
from collections.abc import Hashable, Iterable, Sequence
from random import Random

from podplan._engine.actors.actor import Scope
from podplan._engine.actors.registry import steps_at_rest, steps_of
from podplan._engine.actors.user import Action
from podplan._engine.budget import Budget
from podplan._engine.reductions.state_key import StateMarker
from podplan._engine.search.exhaustive import End
from podplan._engine.state.state import State
from podplan._engine.state.step import Step
from podplan._engine.state.workload import Workload

# The range of each actor's speed, as powers of ten. Controllers and the scheduler mostly outrun the kubelets.
_SPEEDS = {"ready": (-1.0, 1.0), "gone": (-1.0, 1.0), "bind": (0.0, 2.0), "preempt": (0.0, 1.0)}
_CONTROLLER_SPEED = (0.5, 2.0)
_ORDER_FREE = frozenset(("bind", "ready", "preempt"))
_RETURNS_TAKEN_FOR_ENDLESS = 40
"""A run that comes back to an earlier state may have been unlucky. One that does so this often is in a loop."""


class _Endless(Exception):
    """The run keeps coming back to states that it has been in."""


class SeededRun:
    """`last` is a workload that moves only when no other can. Outside `scope`, no taint evicts anything."""

    def __init__(self, seed: str, budget: Budget, *, last: Workload | None = None, scope: Scope = None) -> None:
        self._rng = Random(seed)
        self._budget = budget
        self._scope = scope
        self._last = last
        self._seen: set[Hashable] = set()
        self._returns = 0
        self._speeds: dict[str, float] = {}
        self._burst = self._rng.choice((1, 1, 2, 3, sys.maxsize))

    def finish(self, state: State, script: Sequence[Action] = ()) -> End[State]:
        """Changes `state` until it is at rest with the script done, or is seen to be in a loop."""
        state.world.scheduler.start_anywhere(self._rng)
        try:
            while self._give_each_a_turn(state) or self._take_first(
                state, steps_at_rest(state, script, self._scope), 1
            ):
                pass
        except _Endless:
            return End(state, cycle=(state,))
        return End(state)

    def _give_each_a_turn(self, state: State) -> bool:
        """Moves the active workloads in random order until each has had to wait. False if none moved."""
        rng, start = self._rng, state.event
        queue = [workload for workload in state.active if workload is not self._last]
        waiting: list[Workload] = []
        while queue:
            position = rng.randrange(len(queue))
            if not self._advance(state, queue[position], alone=len(queue) == 1):
                queue[position], queue[-1] = queue[-1], queue[position]
                waiting.append(queue.pop())
            elif waiting and rng.random() < 0.1:
                queue.append(waiting.pop(rng.randrange(len(waiting))))
        if state.event is start and self._last in state.active:
            self._advance(state, self._last, alone=True)
        return state.event is not start

    def _advance(self, state: State, workload: Workload, *, alone: bool) -> bool:
        steps = list(steps_of(state, workload))
        if not steps:
            state.active.pop(workload, None)
            return False
        limit = sys.maxsize if alone and all(step.action in _ORDER_FREE for step in steps) else self._burst
        if len(steps) > 1:
            steps.sort(key=lambda step: self._rng.expovariate(self._speed(step.action)))
        depth = state.event.depth
        moved = self._take_first(state, steps, limit)
        self._budget.spend(1 + state.event.depth - depth)
        return moved

    def _take_first(self, state: State, steps: Iterable[Step], limit: int) -> bool:
        for step in steps:
            if step.may_loop and step.options(state):
                self._notice_loop(state)
            if step.take_some(state, self._rng, limit):
                return True
        return False

    def _notice_loop(self, state: State) -> None:
        # The key leaves out which node is which, or a loop among many nodes would hardly ever repeat it.
        rest, marks = StateMarker().marks(state)
        key = (rest, *sorted(marks.values()))
        self._returns += key in self._seen
        self._seen.add(key)
        if self._returns >= _RETURNS_TAKEN_FOR_ENDLESS:
            raise _Endless

    def _speed(self, action: str) -> float:
        if action not in self._speeds:
            self._speeds[action] = 10 ** self._rng.uniform(*_SPEEDS.get(action, _CONTROLLER_SPEED))
        return self._speeds[action]
