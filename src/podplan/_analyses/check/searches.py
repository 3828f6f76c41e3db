"""Exhaustive searches for one question, from the loosest view of the system to the exact one."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.question import Question
from podplan._engine.actors.registry import has_only_known_actors
from podplan._engine.actors.scheduler import Scores
from podplan._engine.budget import Budget, OutOfBudget
from podplan._engine.reductions import relations as ways
from podplan._engine.reductions.headroom import Headroom
from podplan._engine.reductions.partial_order import preemption_is_possible
from podplan._engine.reductions.view import View
from podplan._engine.search.exhaustive import End, ends, nearest_rest
from podplan._engine.search.model import ClusterModel
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._engine.status import at_an_eviction, is_stuck

_MOST_USEFUL_SLACK = 60
_MANY_WORKLOADS = 4


class Failure(NamedTuple):
    deployed: End[State]
    trial: Trial
    end: End[State]


class Searches:
    """Each raises OutOfBudget. Without `reduced`, the views leave nothing out and no step is merged."""

    def __init__(self, question: Question, *, reduced: bool = True) -> None:
        self._question = question
        self._context = question.context
        self._reduced = reduced and has_only_known_actors(question.world)

    @cached_property
    def exact(self) -> View:
        """Runs as they really are. Other workloads count only by their load, where nothing else about them matters."""
        context, question = self._context, self._question
        movers = list(
            context.world.workloads.values() if question.disturbs else {**context.movers, question.workload: None}
        )
        view = View(movers=movers, disturbs=question.disturbs)
        if not self._reduced:
            return view
        again = (workload for workload, times in context.applied.items() if times > 1 or context.is_rolling(workload))
        circle = context.relations.circle([question.workload], movers, ways.ANY, context.start.policies)
        roomy = self._headroom(movers).is_roomy(movers)
        return replace(view, subject=question.workload, tracked={*circle, *again}, roomy=roomy)

    @cached_property
    def loose(self) -> View:
        """Any feasible node may be chosen. If no run fails here, the hard rules exclude it."""
        return replace(self._slice(ways.HARD) or self.exact, slack=Scores.IGNORED)

    @cached_property
    def alone(self) -> View | None:
        """As `loose`, without the others even if they can fill a node.

        That only closes options, so it can make a run hang, but cannot make one finish badly.
        """
        context, exact, workload = self._context, self.exact, self._question.workload
        if (
            not self._reduced
            or self._question.hangs
            or self.loose.scope
            or context.world.spares
            or len(exact.movers) == 1
        ):
            return None
        circle = context.relations.circle([workload], exact.movers, ways.HARD, context.start.policies)
        if len(circle) > 1 or preemption_is_possible(context.start, context.relations, exact):
            return None
        if any(other in context.world.base for other in exact.movers if other is not workload):
            return None  # Their going would make room.
        roomy = self._headroom([workload]).is_roomy([workload])
        return replace(self.loose, movers=[workload], scope=circle, roomy=roomy, tracked=None)

    @cached_property
    def slack(self) -> View | None:
        """Has every real run, and more: the load of unrelated and of terminating pods is replaced by slack."""
        view = self._slice(ways.ANY)
        if view is None or self._context.setup.loaded.scheduler_config:
            return None
        slack = self._headroom(self.exact.movers).slack(self.exact.movers)
        return replace(view, slack=slack) if slack <= _MOST_USEFUL_SLACK else None

    def failure(self, view: View, budget: Budget) -> Failure | None:
        question, model = self._question, self._model(view, budget)
        if self._reduced:
            model.guide = question.guide
        done: set[Hashable] = set()
        for deployed in self._deployed(model):
            for trial in question.trials(deployed.state):
                for end in self._ends(model, deployed, trial, done):
                    if question.fails(end):
                        return Failure(deployed, trial, at_an_eviction(end, question.workload))
        return None

    def always_fails(self, view: View, budget: Budget) -> bool:
        """Whether, however it deploys, some trial fails in every run."""
        question, model = self._question, self._model(view, budget)
        doomed: set[Hashable] = set()
        return all(
            any(
                all(map(question.fails, self._ends(model, deployed, trial, doomed)))
                for trial in question.trials(deployed.state)
            )
            for deployed in self._deployed(model)
        )

    def can_finish(self, view: View, work: int) -> bool:
        """False if even the ways to deploy, with all that can be forgotten of them forgotten, are too many."""
        context = self._context
        if view.scope is not None or len(context.applied) < _MANY_WORKLOADS:
            return True
        if work not in context.tractable:
            again = {workload for workload, times in context.applied.items() if times > 1}
            census = View(movers=list(context.movers), tracked=again)
            try:
                model = ClusterModel(context.start, context.script, census, context.relations, context.budget(work))
                context.tractable[work] = all(True for _ in ends(model, model.start, model.budget))
            except OutOfBudget:
                context.tractable[work] = False
        return context.tractable[work]

    def ever_deploys(self, budget: Budget) -> bool:
        model = self._model(self.exact, budget)
        return not all(is_stuck(end, self._question.workload) for end in ends(model, model.start, budget))

    def shortest(self, failure: Failure, budget: Budget) -> End[State] | None:
        """A run with the fewest events that is as bad, from the same deploy if the failure comes after one."""
        question = self._question
        model = self._model(replace(self.exact, tracked=None), budget)
        start = model.after(failure.deployed.state, failure.trial) if failure.trial else model.start
        severity = question.severity(failure.end)
        return nearest_rest(
            model, [start], lambda end: question.fails(end) and question.severity(end) >= severity, budget
        )

    def _deployed(self, model: ClusterModel) -> Iterator[End[State]]:
        return filter(self._question.starts_from, ends(model, model.start, model.budget))

    def _ends(
        self, model: ClusterModel, deployed: End[State], trial: Trial, done: set[Hashable]
    ) -> Iterator[End[State]]:
        if trial is None:
            return iter([deployed])
        return ends(model, model.after(deployed.state, trial), model.budget, done)

    def _model(self, view: View, budget: Budget) -> ClusterModel:
        context = self._context
        budget.spend(len(context.world.base))
        keys = self._question.keys
        return ClusterModel(
            context.start, context.script, view, context.relations, budget, keys=keys, reduced=self._reduced
        )

    def _slice(self, how: int) -> View | None:
        """Only the workloads that bear on the subject, if the others can only take room, and there is enough."""
        context, exact = self._context, self.exact
        if not self._reduced or context.world.spares or preemption_is_possible(context.start, context.relations, exact):
            return None
        circle = context.relations.circle([self._question.workload], exact.movers, how, context.start.policies)
        if not self._headroom(exact.movers).is_roomy(circle):
            return None
        movers = [workload for workload in exact.movers if workload in circle]
        return replace(exact, movers=movers, scope=movers, roomy=True, tracked=None)

    def _headroom(self, movers: Sequence[Workload]) -> Headroom:
        question = self._question
        return Headroom(self._context.start, movers, {question.workload: question.extra_pods()})
