"""Seeded runs of one question, each with a history of its own. One bad run settles that the rule can fail."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from podplan._analyses.check.check_context import IN_ORDER_RUNS, Trial
from podplan._analyses.check.life import History
from podplan._analyses.check.question import Question
from podplan._analyses.check.searches import Failure
from podplan._analyses.narration.history import steps_taken
from podplan._engine.actors.meanwhile import Meanwhile
from podplan._engine.actors.scheduler import Scores
from podplan._engine.actors.user import MEANWHILE, Scale
from podplan._engine.search.exhaustive import End
from podplan._engine.search.seeded_run import SeededRun, Steering
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._engine.status import is_stuck
from podplan._engine.workloads.registry import shortfall, wanted_pods

FIRST_HISTORIES = 9
"""By this run, each of the plain histories has been tried."""
_TRIALS_IN_A_RUN = 8
_LOOSE_RUNS = 12


class SampledRuns:
    def __init__(self, question: Question) -> None:
        self._question = question
        self._context = question.context
        self.taken = 0
        self.events = 0
        """The work that the runs have taken, without the deploys that all questions share."""
        self.tried = 0
        """The runs in which the workload got as far as the rule's trials."""
        self.passing: End[State] | None = None
        """The end of one trial that neither fails nor hangs."""
        self.failures: list[Failure] = []
        """The worst of each run that fails."""
        self._ranks: list[tuple[int, ...]] = []
        """For each failure. It is ranked while the scheduler is still looking at its run."""

    def extend(self, runs: int) -> None:
        """Raises OutOfBudget."""
        while self.taken < runs:
            self._take(self.taken)
            self.taken += 1

    def worst(self) -> Failure:
        """Of the failures with the plainest history, the most severe."""
        return self.failures[self._ranks.index(max(self._ranks))]

    def _rank(self, failure: Failure) -> tuple[int, ...]:
        state = failure.end.state
        length = sum(1 + event.step.startswith(MEANWHILE) for event in steps_taken(state)) - (failure.trial is not None)
        size = wanted_pods(state, self._question.workload) if length else 0
        return -length, not failure.together, -size, self._question.severity(failure.end), -state.event.depth

    def held_back(self) -> Failure | None:
        """A run in which the other workloads' replacements take their places first."""
        question, context = self._question, self._context
        deployed = context.deploy(0)
        for trial in question.trials(deployed.state)[:_TRIALS_IN_A_RUN] if question.starts_from(deployed) else ():
            # It is worth a run of its own only if the cluster ends up with no room for one more.
            if not context.after(deployed, trial, 0).state.scheduler().feasible(question.variant.cls):
                end = context.after(deployed, trial, 0, Steering(last=[question.workload]))
                if question.fails(end):
                    return Failure(deployed, trial, end, together=False)
        return None

    def bad_state(self, scope: Collection[Workload]) -> State | None:
        """The end of a failing run in which the workload's pods may take any feasible node, whatever its score."""
        question, context = self._question, self._context
        guides = question.guides()
        for number in range(_LOOSE_RUNS):
            steering = Steering(guided=question.workload, guide=guides[number % len(guides)], slack=Scores.IGNORED)
            run = SeededRun(f"{context.seed} loose {number}", context.budget(float("inf")), steering, scope=scope)

            def after(before: End[State], action: Trial, run: SeededRun = run) -> End[State]:
                if action is None:
                    return before
                state = before.state.copy()
                action.start(state, scope)
                return run.finish(state)

            start = context.start.copy()
            start.active = {one: None for one in start.active if one in scope}
            deployed = run.finish(start, context.any_order)
            history = self._history(number + IN_ORDER_RUNS - 1)
            for failure in self._failures(deployed, history, after) if question.starts_from(deployed) else ():
                return failure.end.state
        return None

    def _take(self, number: int) -> None:
        question, context = self._question, self._context
        deployed = context.deploy(number)
        if not question.starts_from(deployed):
            return
        history = self._history(number)
        if number >= FIRST_HISTORIES and history == History() and question.passes_from(deployed.state):
            self.tried += 1
            return
        # A guide weighs every node for every pod, which a large cluster can afford only in the first runs.
        is_guided = number >= IN_ORDER_RUNS and number % 3 == 0 and not (context.is_large and number > FIRST_HISTORIES)
        guides = question.guides() if is_guided else ()
        steering = Steering(guided=question.workload, guide=guides[number // 3 % len(guides)]) if guides else None

        def after(before: End[State], action: Trial) -> End[State]:
            end = context.after(before, action, number, steering)
            self.events += end.state.event.depth - before.state.event.depth
            return end

        found = list(self._failures(deployed, history, after))
        self.tried += 1
        if found:
            together = number >= IN_ORDER_RUNS and context.order_matters
            self.failures.append(max(found, key=lambda one: question.severity(one.end))._replace(together=together))
            self._ranks.append(self._rank(self.failures[-1]))

    def _history(self, number: int) -> History:
        question = self._question
        life, is_large = question.life, self._context.is_large
        if not question.follows_life:
            return History(tuple(one for one in life.history(number).before if one in life.jobs))
        if is_large and number >= FIRST_HISTORIES and not life.rescales:
            return History()
        is_costly = (question.disturbs or question.about_descheduler) and is_large
        return History() if is_costly and not (life.rescales and number < IN_ORDER_RUNS + 2) else life.history(number)

    def _failures(
        self, rest: End[State], history: History, after: Callable[[End[State], Trial], End[State]]
    ) -> Iterator[Failure]:
        question, workload = self._question, self._question.workload
        for action in () if is_stuck(rest, workload) or self._context.is_halted(rest) else history.before:
            if isinstance(action, Scale) and not action.has_effect(rest.state):
                continue
            end = after(rest, action)
            # Where the workload cannot grow that far, the largest size that it reaches is the one to try.
            reached = wanted_pods(end.state, workload) - shortfall(end.state, workload)
            if is_stuck(end, workload) and reached > wanted_pods(rest.state, workload):
                end = after(rest, question.life.scaling(reached))
            if not (question.follows_life and is_stuck(end, workload)):
                rest = end
        is_costly = question.disturbs and self._context.is_large and self.taken >= IN_ORDER_RUNS
        for trial in question.trials(rest.state)[: question.likely_trials if is_costly else _TRIALS_IN_A_RUN]:
            if trial and history.meanwhile:
                trial = replace(trial, meanwhile=Meanwhile(history.meanwhile))
            end = after(rest, trial)
            if question.fails(end):
                yield Failure(rest, trial, end, together=True)
            elif self.passing is None and not is_stuck(end, workload):
                self.passing = end
