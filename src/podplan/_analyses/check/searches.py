"""Exhaustive searches for one question, from the loosest view of the system to the exact one."""

from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.question import Question
from podplan._analyses.narration.history import steps_taken, unchanged_workloads
from podplan._engine.actors.meanwhile import Meanwhile, set_meanwhile
from podplan._engine.actors.registry import has_only_known_actors
from podplan._engine.actors.scheduler import Scores
from podplan._engine.actors.user import Action, Scale
from podplan._engine.budget import Budget
from podplan._engine.reductions import relations as ways
from podplan._engine.reductions.headroom import Headroom
from podplan._engine.reductions.partial_order import preemption_is_possible
from podplan._engine.reductions.view import View
from podplan._engine.search.exhaustive import End, ends, nearest_rest
from podplan._engine.search.model import ClusterModel
from podplan._engine.state.state import State
from podplan._engine.state.step import Choices, Guide
from podplan._engine.state.workload import Workload
from podplan._engine.status import at_an_eviction, is_stuck
from podplan._engine.workloads.registry import controller_of

_MOST_USEFUL_SLACK = 60
_SHARE_FOR_MEANWHILE = 0.15


class Failure(NamedTuple):
    """A failing run: where it rested before the trial, the trial, and how that ended."""

    before: End[State]
    trial: Trial
    end: End[State]
    together: bool
    """Whether it needs a deploy in any order, and not the one in input order."""


class Searches:
    """Each raises OutOfBudget. Without `reduced`, the views leave nothing out and no step is merged."""

    def __init__(self, question: Question, *, reduced: bool = True) -> None:
        self._question = question
        self._context = question.context
        self._judged = [question.workload, *question.peers]
        self._reduced = reduced and has_only_known_actors(question.world)
        self._slices = self._reduced and not question.context.steps.actions
        """Whether a view may leave out other workloads. Any of them can hold up a step."""

    @cached_property
    def exact(self) -> View:
        """Runs as they really are. Other workloads count only by their load, where nothing else about them matters."""
        context, question = self._context, self._question
        disturbed = context.world.workloads.values() if question.disturbs else ()
        # Neither a drain nor an outage makes a DaemonSet place a pod.
        movers = list(
            {
                **context.movers,
                **dict.fromkeys(self._judged),
                **{one: None for one in disturbed if not one.kind.per_node},
            }
        )
        view = View(movers=movers, disturbs=question.disturbs, named_zones=question.named_zones)
        if context.steps.actions:
            script = context.steps.script
            named = None if script.relabels_nodes or script.deschedules else script.named_nodes
            disturbs = view.disturbs or context.steps.disturbs
            zones = {*view.named_zones, *script.named_zones}
            view = replace(view, disturbs=disturbs, named_nodes=named, named_zones=zones)
        if not self._slices:
            return view
        again = (workload for workload, times in context.applied.items() if times > 1 or context.is_rolling(workload))
        circle = context.relations.circle(self._judged, movers, ways.ANY, context.start.policies)
        roomy = self._headroom(movers).is_roomy(movers)
        subject = None if question.peers else question.workload
        return replace(view, subject=subject, tracked={*circle, *again}, roomy=roomy)

    @cached_property
    def related(self) -> set[Workload]:
        """The workload, and those that move and bear on it by a hard rule or a policy."""
        context = self._context
        return context.relations.circle(self._judged, self.exact.movers, ways.HARD, context.start.policies)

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
            not self._slices
            or self._question.hangs
            or self.loose.scope
            or context.world.can_grow
            or len(exact.movers) == 1
        ):
            return None
        circle = self.related
        if len(circle) > 1 or preemption_is_possible(context.start, context.relations, exact):
            return None
        if any(other in context.world.base for other in exact.movers if other is not workload):
            return None  # Their going would make room.
        roomy = self._headroom([workload]).is_roomy([workload])
        return replace(self.loose, movers=[workload], scope=circle, roomy=roomy, tracked=None)

    @cached_property
    def slack(self) -> View | None:
        """A view with every real run and more, in which slack in the scores stands for the load of unrelated pods."""
        view = self._slice(ways.ANY)
        if view is None or self._context.setup.loaded.scheduler_config:
            return None
        slack = self._headroom(self.exact.movers).slack(self.exact.movers)
        return replace(view, slack=slack) if slack <= _MOST_USEFUL_SLACK else None

    def failure(self, view: View, budget: Budget) -> Failure | None:
        """A failing run of any history. Those in which nothing happens meanwhile are tried first."""
        question = self._question
        if found := self._failure(view, budget, ()):
            return found
        steps = question.life.at_any_moment(view.scope, rescaling=question.follows_life)
        # No order of events can be skipped while something may happen at any moment, so this seldom finishes.
        part = budget.part(budget.work * _SHARE_FOR_MEANWHILE) if self._reduced else budget
        return self._failure(view, part, steps) if steps else None

    def _failure(self, view: View, budget: Budget, at_any_moment: tuple[Scale, ...]) -> Failure | None:
        question, context = self._question, self._context
        meanwhile = Meanwhile(at_any_moment, repeat=True) if at_any_moment else None
        model = self._model(view, budget, [replace(one, meanwhile=meanwhile) for one in context.any_order], meanwhile)
        if self._reduced:
            model.guide = self._guide
        restart = question.life.restart if question.follows_life else None
        beside = [question.proofs.life(one).restart for one in question.peers]
        tried: set[Hashable] = set()
        lived: set[Hashable] = set()
        later: deque[End[State]] = deque()
        for rest in chain(self._deployed(model), _drained(later)):
            trials = question.trials(rest.state)
            is_settled = not (is_stuck(rest, question.workload) or context.is_halted(rest))
            for trial in trials:
                interrupted = trial and replace(trial, meanwhile=meanwhile)
                for end in self._ends(model, rest, interrupted, tried):
                    if question.fails(end):
                        return Failure(rest, interrupted, at_an_eviction(end, question.workload), context.order_matters)
                    if trial and trial is restart and not is_stuck(end, question.workload):
                        later.append(end)
            for action in (restart, *beside, *at_any_moment) if is_settled else ():
                if action and not (action is restart and restart in trials):
                    found = self._ends(model, rest, replace(action, meanwhile=meanwhile), lived)
                    later += (end for end in found if not is_stuck(end, question.workload))
        return None

    def _guide(self, state: State, choices: Choices) -> Choices:
        if self._question.is_hopeless(state):
            return []
        return self._guides[0](state, choices) if self._guides else choices

    @cached_property
    def _guides(self) -> Sequence[Guide]:
        return self._question.guides()

    def size(self, view: View) -> int:
        """A rough measure of a search: the pods that it places, times the workloads that can take turns."""
        context, nodes = self._context, self._context.node_count
        movers = [one for one in view.movers if one in context.movers or one in self._judged]
        return len(movers) * sum(nodes if one.kind.per_node else one.replicas for one in movers)

    def always_fails(self, view: View, budget: Budget) -> bool:
        """Whether some deploy in input order finishes, and after each that does, some trial fails in every run."""
        question, model = self._question, self._model(view, budget, self._context.script)
        doomed: set[Hashable] = set()
        is_doomed = (
            any(
                all(map(question.fails, self._ends(model, deployed, trial, doomed)))
                for trial in question.trials(deployed.state)
            )
            for deployed in self._deployed(model)
        )
        return next(is_doomed, False) and all(is_doomed)

    def ever_deploys(self, budget: Budget) -> bool:
        model = self._model(self.exact, budget, self._context.any_order)
        finished = (end for end in ends(model, model.start, budget) if not self._context.is_halted(end))
        return not all(is_stuck(end, self._question.workload) for end in finished)

    def shortest(self, failure: Failure, budget: Budget) -> End[State] | None:
        """A run with the fewest events that is as bad, and has the same history up to the trial."""
        question, context = self._question, self._context
        if (failure.trial.meanwhile if failure.trial else steps_taken(failure.end.state)) or unchanged_workloads(
            failure.end.state
        ):
            return None
        script = context.any_order if failure.together else context.script
        model = self._model(replace(self.exact, tracked=None), budget, script)
        start = model.after(failure.before.state, failure.trial) if failure.trial else model.start
        severity = question.severity(failure.end)
        return nearest_rest(
            model, [start], lambda end: question.fails(end) and question.severity(end) >= severity, budget
        )

    def _model(
        self, view: View, budget: Budget, script: Sequence[Action], meanwhile: Meanwhile | None = None
    ) -> ClusterModel:
        context, start = self._context, self._context.start.copy()
        budget.spend(len(context.world.base) + context.world.size)
        set_meanwhile(start, meanwhile)
        return ClusterModel(
            start, script, view, context.relations, budget, keys=self._question.keys, reduced=self._reduced
        )

    def _headroom(self, movers: Sequence[Workload]) -> Headroom:
        question, life = self._question, self._question.life
        # A restart doubles the pods, and scaling leaves as many again terminating.
        placed = question.controller.most_placed(life.sizes[-1])
        extra = 1 if question.workload.kind.per_node else placed * (1 + 3 * life.rescales)
        beside = {one: controller_of(one).most_placed(one.replicas) for one in question.peers}
        return Headroom(self._context.start, movers, {question.workload: extra * question.follows_life, **beside})

    def _deployed(self, model: ClusterModel) -> Iterator[End[State]]:
        return filter(self._question.starts_from, ends(model, model.start, model.budget))

    def _ends(
        self, model: ClusterModel, deployed: End[State], trial: Trial, done: set[Hashable]
    ) -> Iterator[End[State]]:
        if trial is None:
            return iter([deployed])
        return ends(model, model.after(deployed.state, trial), model.budget, done)

    def _slice(self, how: int) -> View | None:
        """Only the workloads that bear on the subject, if the others can only take room, and there is enough."""
        context, exact = self._context, self.exact
        if (
            not self._slices
            or context.world.can_grow
            or preemption_is_possible(context.start, context.relations, exact)
        ):
            return None
        circle = context.relations.circle(self._judged, exact.movers, how, context.start.policies)
        if not self._headroom(exact.movers).is_roomy(circle):
            return None
        movers = [workload for workload in exact.movers if workload in circle]
        return replace(exact, movers=movers, scope=movers, roomy=True, tracked=None)


def _drained(queue: deque[End[State]]) -> Iterator[End[State]]:
    while queue:
        yield queue.popleft()
