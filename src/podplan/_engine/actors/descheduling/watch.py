"""Watches cycle after cycle of one seeded run, to tell whose pods are evicted for ever."""

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from podplan._engine.state.descheduler_cycle import last_cycle
from podplan._engine.state.pods import BOUND
from podplan._engine.state.state import State

FRUITLESS_CYCLES = 16
"""A workload that is evicted to no avail in this many cycles is taken to be in a loop."""
_MOST_CYCLES = 4 * FRUITLESS_CYCLES
_RECENT = 8


class Watch(NamedTuple):
    rests: tuple[State, ...]
    """The state before the first cycle, and after each."""
    without_grace: bool | None = None
    """Whether evicted pods are gone at once. None until the run has drawn that."""
    is_over: bool = False

    def after(self, state: State) -> "Watch":
        watch = self._replace(rests=(*self.rests, state.copy()))
        evicted = evicted_in(state)
        is_over = len(watch.rests) > _MOST_CYCLES or all(map(watch.loops, evicted))
        return watch._replace(is_over=is_over)

    def loops(self, workload: str) -> bool:
        goes_on = evicted_in(self.rests[-1]) and any(workload in evicted_in(one) for one in self.rests[-_RECENT:])
        return bool(goes_on) and len(self.fruitless(workload)) >= FRUITLESS_CYCLES

    def fruitless(self, workload: str) -> list[State]:
        """The ends of the cycles that evict its pods, and leave them as they once were, or have moved each twice."""
        subject = self.rests[0].world.workloads[workload]
        seen: set[Hashable] = set()
        found, evictions = [], 0
        for number, state in enumerate(self.rests):
            placement = state.pods(subject).by_node(BOUND)
            key, evicted = frozenset(placement.items()), evicted_in(state)[workload] if number else 0
            evictions += evicted
            if evicted and (key in seen or evictions > 2 * placement.total()):
                found.append(state)
            seen.add(key)
        return found


def evicted_in(state: State) -> Counter[str]:
    """By workload, the pods that the last cycle evicted."""
    cycle = last_cycle(state)
    return Counter(one.workload for one in (cycle.evictions if cycle else ()))
