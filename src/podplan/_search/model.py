"""What a search needs to know of the system that it explores."""

from collections.abc import Hashable, Iterable
from typing import Generic, NamedTuple, Protocol, TypeVar

State = TypeVar("State")


class Model(Protocol[State]):
    def successors(self, state: State) -> Iterable[State]:
        """The states one step away; none when the system is at rest."""

    def key(self, state: State) -> Hashable:
        """Equal for states that have the same future."""

    def length(self, state: State) -> int:
        """How many events led to the state."""


class End(NamedTuple, Generic[State]):
    """Where a run stays: at rest, or `endless`, in a cycle that no step leaves."""

    state: State
    endless: bool = False
