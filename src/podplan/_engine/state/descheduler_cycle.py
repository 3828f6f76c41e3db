"""What the descheduler remembers in a state."""

from typing import Any, NamedTuple

from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload


class Eviction(NamedTuple):
    workload: str
    node: int
    plugin: int
    """Its place in the policy's plugins."""


class Cycle(NamedTuple):
    """The cycle that is under way, or else the last one."""

    anchor: Workload | None
    """The workload among whose steps the next turn is offered. None once the cycle is over."""
    plugin: int = 0
    task: Any = None
    """What the plugin has still to do. None before it has looked at the cluster."""
    evictions: tuple[Eviction, ...] = ()


def last_cycle(state: State) -> Cycle | None:
    cycle: Cycle | None = state.notes.get(Cycle)
    return cycle


def is_mid_cycle(state: State) -> bool:
    cycle = state.notes.get(Cycle)
    return cycle is not None and cycle.anchor is not None
