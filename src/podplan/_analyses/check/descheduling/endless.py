"""Searches every run of cycle after cycle, to show that the evictions of some workloads never stop."""

from collections.abc import Hashable, Iterator
from functools import lru_cache

from podplan._analyses.check.check_context import CheckContext
from podplan._engine.actors.descheduler import ONE_CYCLE
from podplan._engine.actors.descheduling.watch import evicted_in
from podplan._engine.budget import OutOfBudget
from podplan._engine.reductions.view import View
from podplan._engine.search.exhaustive import ends
from podplan._engine.search.model import ClusterModel
from podplan._engine.state.state import State

_WORK = 12_000


@lru_cache(maxsize=8)
def evicted_in_every_run(context: CheckContext) -> frozenset[str]:
    """Those that are evicted for ever after every deploy in input order. It is empty if the search is too large."""
    if context.is_large:
        return frozenset()
    workloads, budget = context.world.workloads, context.budget(_WORK)
    view = View(movers=list(workloads.values()), disturbs=True, named_nodes=None)
    looping, done = frozenset(workloads), set[Hashable]()
    try:
        model = ClusterModel(context.start, context.script, view, context.relations, budget)
        for deployed in ends(model, model.start, budget):
            for end in ends(_Cycles(model), deployed.state, budget, done):
                looping &= {workload for state in end.cycle for workload in evicted_in(state)}
                if not looping:
                    return looping
    except OutOfBudget:
        return frozenset()
    return looping


class _Cycles:
    """The system in which one step is a whole cycle, from rest to rest."""

    def __init__(self, model: ClusterModel) -> None:
        self._model = model

    def successors(self, state: State) -> Iterator[State]:
        model = self._model
        return (end.state for end in ends(model, model.after(state, ONE_CYCLE), model.budget))

    def key(self, state: State) -> Hashable:
        return self._model.key(state)

    def length(self, state: State) -> int:
        return self._model.length(state)
