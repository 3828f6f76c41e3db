"""The descheduler. A cycle is a step of a script or of a history, and starts once the cluster is at rest."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from random import Random

from podplan._engine.actors.actor import Actor, Effect, Scope
from podplan._engine.actors.descheduling.watch import Watch
from podplan._engine.actors.user import Action
from podplan._engine.state.descheduler_cycle import Cycle, is_mid_cycle, last_cycle
from podplan._engine.state.pods import NOWHERE
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import Workload
from podplan._engine.state.world import World

DESCHEDULE = "deschedule"
_SHARE_WITHOUT_GRACE = 0.3


class Descheduler(Actor):
    def effects(self, world: World) -> Effect:
        # It acts only when a step asks it to. `check` weighs each verdict against its evictions afterwards.
        return Effect.NONE

    def steps(self, state: State, workload: Workload) -> Iterable[Step]:
        cycle = state.notes.get(Cycle)
        if cycle is None or cycle.anchor is not workload:
            return ()
        from podplan._engine.actors.descheduling.cycle import TakeTurn

        watch = state.notes.get(Watch)
        return [TakeTurn(cycle, without_grace=bool(watch and watch.without_grace))]

    def marks(self, state: State) -> Iterable[tuple[int, Hashable]]:
        cycle = last_cycle(state)
        return () if cycle is None else [(NOWHERE, cycle)]

    def assumptions(self, world: World) -> Iterator[str]:
        if world.descheduler:
            yield "A cycle of the descheduler starts once the cluster is at rest, and no pod becomes ready during it."
            if any(plugin.evictor.arguments.min_pod_age for plugin in world.descheduler.plugins):
                yield "A pod that is ready is older than the descheduler's minPodAge."


class DeschedulerClock(Actor):
    """In a run that is watched, it starts the next cycle once all else is at rest."""

    def effects(self, world: World) -> Effect:
        return Effect.NONE

    def steps_at_rest(self, state: State, scope: Scope) -> Iterable[Step]:
        watch = state.notes.get(Watch)
        return [_NextCycle(watch)] if watch and not (watch.is_over or is_mid_cycle(state)) else ()


@dataclass(frozen=True, eq=False)
class Deschedule(Action):
    """One cycle. No search that takes it may treat two nodes as alike."""

    def _act(self, state: State, scope: Scope) -> None:
        state.note(Watch, None)
        _start_cycle(state)


@dataclass(frozen=True, eq=False)
class DescheduleOnAndOn(Action):
    """Cycles, until one evicts nothing or the run is seen to be in a loop. Only a seeded run can take it."""

    def _act(self, state: State, scope: Scope) -> None:
        state.note(Watch, Watch((state.copy(),)))


ONE_CYCLE = Deschedule(DESCHEDULE)
ON_AND_ON = DescheduleOnAndOn(DESCHEDULE)


class _NextCycle(Step):
    action = DESCHEDULE

    def __init__(self, watch: Watch) -> None:
        self.watch = watch

    def take_some(self, state: State, rng: Random, limit: int) -> bool:
        if self.watch.without_grace is None:
            watch = self.watch._replace(without_grace=rng.random() < _SHARE_WITHOUT_GRACE)
        else:
            watch = self.watch.after(state)
        self.take(state, (NOWHERE, watch))
        return True

    def take(self, state: State, option: Option) -> None:
        state.note(Watch, option[1])
        if not option[1].is_over:
            _start_cycle(state)
            state.event.stage = state.event.step = DESCHEDULE


def _start_cycle(state: State) -> None:
    state.begin(DESCHEDULE, text="the descheduler starts a cycle")
    anchor = next(iter(state.world.workloads.values()), None)
    state.note(Cycle, Cycle(anchor))
    if anchor:
        state.active[anchor] = None
