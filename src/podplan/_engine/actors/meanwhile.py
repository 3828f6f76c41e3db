"""Steps that do not wait for the cluster to settle: an autoscaler's change of size, or the start of a Job."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from podplan._engine.actors.actor import Actor, Effect
from podplan._engine.state.descheduler_cycle import is_mid_cycle
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import Workload
from podplan._engine.state.world import World


class Interjection(Protocol):
    """Something that can be done to one workload in the middle of whatever else is going on."""

    @property
    def workload(self) -> Workload: ...

    def has_effect(self, state: State) -> bool: ...

    def interject(self, state: State) -> None: ...

    def __hash__(self) -> int: ...


class Meanwhile(NamedTuple):
    """Each of `steps` is taken once, in order. If they `repeat`, any may be taken any number of times, or none."""

    steps: tuple[Interjection, ...]
    repeat: bool = False


class Interjector(Actor):
    def effects(self, world: World) -> Effect:
        # These steps are a part of a history, and every proof has to hold for all histories.
        return Effect.NONE

    def steps(self, state: State, workload: Workload) -> Iterable[Step]:
        pending: Meanwhile | None = state.notes.get(Interjector)
        if pending is None:
            return ()
        first = [_Next(pending)] if pending.steps[0].workload is workload else []
        own = (one for one in pending.steps if pending.repeat and one.workload is workload)
        return [*first, *(_Interject(one) for one in own if one.has_effect(state))]


def set_meanwhile(state: State, meanwhile: Meanwhile | None) -> None:
    pending = meanwhile if meanwhile and meanwhile.steps else None
    state.note(Interjector, pending)
    state.active.update(dict.fromkeys(one.workload for one in (pending.steps if pending else ())))


def is_interruptible(state: State) -> bool:
    return state.notes.get(Interjector) is not None or is_mid_cycle(state)


class _Interject(Step):
    action = "meanwhile"

    def __init__(self, step: Interjection) -> None:
        self.step = step

    def take(self, state: State, option: Option) -> None:
        self.step.interject(state)


class _Next(Step):
    """Takes the next of the steps, or ends the time in which repeating ones are taken."""

    action = "meanwhile"

    def __init__(self, pending: Meanwhile) -> None:
        self.pending = pending

    def take(self, state: State, option: Option) -> None:
        (first, *rest), repeat = self.pending
        if not repeat and first.has_effect(state):
            first.interject(state)
        set_meanwhile(state, None if repeat else Meanwhile(tuple(rest)))
