"""Every run of a model."""

import heapq
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Generic, NamedTuple, Protocol, TypeVar

from podplan._engine.budget import Budget

S = TypeVar("S")


class TransitionSystem(Protocol[S]):
    def successors(self, state: S) -> Iterable[S]:
        """The states one step away; none when the system is at rest."""

    def key(self, state: S) -> Hashable:
        """Equal for states that have the same future."""

    def length(self, state: S) -> int:
        """How many events led to the state."""


class End(NamedTuple, Generic[S]):
    """Where a run stays: at rest, or `endless`, in a cycle that no step leaves."""

    state: S
    cycle: tuple[S, ...] = ()
    """The states that an endless run goes round."""

    @property
    def endless(self) -> bool:
        return bool(self.cycle)


@dataclass(slots=True)
class _Visit(Generic[S]):
    state: S
    order: int
    successors: Iterator[S]
    reaches_back_to: int
    has_step: bool = False
    has_exit: bool = False


def ends(model: TransitionSystem[S], start: S, budget: Budget, done: set[Hashable] | None = None) -> Iterator[End[S]]:
    """Yields each end of a run from `start`, depth first, skipping what lies beyond the keys in `done`.

    An end is a strongly connected component that no step leaves (Tarjan's algorithm). A cycle with a way out is no
    end, since a fair run takes that way sooner or later. `done` gains the keys whose every end has been yielded.
    """
    done = set() if done is None else done
    open_order: dict[Hashable, int] = {}
    open_states: list[S] = []
    path: list[_Visit[S]] = []

    def enter(state: S, key: Hashable) -> None:
        order = open_order[key] = len(open_order)
        open_states.append(state)
        path.append(_Visit(state, order, iter(model.successors(state)), order))

    if (start_key := model.key(start)) not in done:
        enter(start, start_key)
    while path:
        visit = path[-1]
        for successor in visit.successors:
            budget.spend()
            visit.has_step = True
            key = model.key(successor)
            if key in done:
                visit.has_exit = True
            elif key in open_order:
                visit.reaches_back_to = min(visit.reaches_back_to, open_order[key])
            else:
                enter(successor, key)
                break
        else:
            path.pop()
            if visit.reaches_back_to < visit.order:
                path[-1].reaches_back_to = min(path[-1].reaches_back_to, visit.reaches_back_to)
                path[-1].has_exit |= visit.has_exit
                continue
            if not visit.has_exit:
                yield End(visit.state, tuple(open_states[visit.order :]) if visit.has_step else ())
            del open_states[visit.order :]
            while len(open_order) > visit.order:
                done.add(open_order.popitem()[0])
            if path:
                path[-1].has_exit = True


def nearest_rest(
    model: TransitionSystem[S], starts: Iterable[S], wanted: Callable[[End[S]], bool], budget: Budget
) -> End[S] | None:
    """The wanted state of rest that the fewest events lead to."""
    arrival = count()
    queue = [(model.length(state), next(arrival), model.key(state), state) for state in starts]
    heapq.heapify(queue)
    settled: set[Hashable] = set()
    while queue:
        _, _, key, state = heapq.heappop(queue)
        if key in settled:
            continue
        settled.add(key)
        at_rest = True
        for successor in model.successors(state):
            budget.spend()
            at_rest = False
            if (key := model.key(successor)) not in settled:
                heapq.heappush(queue, (model.length(successor), next(arrival), key, successor))
        if at_rest and wanted(End(state)):
            return End(state)
    return None
