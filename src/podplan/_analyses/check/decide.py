"""From a question to its verdict, by the cheapest means that is sound."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import Literal, NamedTuple, TypeVar

from podplan._analyses.check.check_context import IN_ORDER_RUNS
from podplan._analyses.check.question import Question
from podplan._analyses.check.sampled_runs import FIRST_HISTORIES, SampledRuns
from podplan._analyses.check.searches import Failure, Searches
from podplan._engine.budget import Budget, OutOfBudget, has_passed
from podplan._engine.reductions.view import View
from podplan._engine.state.state import State
from podplan._results import Level, Verdict

T = TypeVar("T")

RUNS_FOR_UNGUARDED: dict[Level, int] = {"error": 100, "warning": 30}
_RUNS_FOR_LIKELIHOOD = 24
_EVENTS_FOR_LIKELIHOOD = 2_000
_MOST_EVENTS = 120_000
"""A question's sampled runs stop here, even if they are too few to make it `unguarded`."""
_SMALL_SEARCH, _HOPELESS_SEARCH = 30, 400
_FEW_NODES_OR_PODS = 8
_FEW_WORKLOADS = 4
_KARPENTERS_FACTOR = 20
"""How much larger a search among several workloads is if each order of them brings other nodes."""
_SHORT_TRY = 0.05
_LAST_TRY: dict[Level, float] = {"error": _SHORT_TRY, "warning": _SHORT_TRY / 2}
"""For a search that can hardly finish, once the sampled runs have all passed."""
_CUT_SHORT: Literal["cut short"] = "cut short"


class Answer(NamedTuple):
    verdict: Verdict
    failure: Failure | None = None
    likelihood: float | None = None
    bad_state: State | None = None
    """For `unguarded`, a state that the hard rules allow, and in which the rule fails."""
    runs: int | None = None
    """For `unguarded`, how many runs were tried, or None if all were."""
    covered: str = ""
    """For `unknown`, what is known and what would settle it."""
    remark: str = ""


def sample_together(decisions: Sequence["Judgement"], *, until_one_fails: bool = False) -> None:
    """Takes the runs that the decisions need, a deploy at a time. Going from one deploy to another is costly."""
    with suppress(OutOfBudget):
        for number in count():
            # The proofs spend no work, so the clock is read before each.
            in_time = (one for one in decisions if not has_passed(one.question.context.deadline))
            if not (decisions := [one for one in in_time if one.needs_run(number)]):
                return
            for decision in decisions:
                decision.samples.extend(number + 1)
            decisions[0].question.context.forget_runs()
            if until_one_fails and any(one.samples.failures for one in decisions):
                return


class Judgement:
    def __init__(self, question: Question, work: int, *, briefly: bool = False) -> None:
        """`work` is the allowance of a search. With `briefly`, a failure is `possible` with no more ado."""
        self.question = question
        self.samples = SampledRuns(question)
        self._briefly = briefly
        self._work = work
        self._searches = Searches(question)
        self._bad_state: State | None = None

    def answer(self) -> Answer:
        answer = self._plain_answer()
        if self.question.about_descheduler:
            return self._about_a_loop(answer)
        return self._beside_the_descheduler(answer) if self.question.world.descheduler else answer

    def _about_a_loop(self, answer: Answer) -> Answer:
        question, failure, tried = self.question, answer.failure, self.samples.tried
        if answer.verdict == "unknown" and tried >= RUNS_FOR_UNGUARDED[question.rule.level]:
            # No run counts as passing while a pod is Pending, which is another rule's finding.
            return Answer("unguarded", bad_state=question.crowded_state(question.context.deploy(0)), runs=tried)
        return answer._replace(failure=failure and failure._replace(end=question.shown(failure.end)))

    def _beside_the_descheduler(self, answer: Answer) -> Answer:
        """Its evictions may make the rule fail, or undo the failure. What these runs leave open becomes a premise."""
        from podplan._analyses.check.descheduling.weighing import failures_after_evictions, repair_in_words, repairs

        question = self.question
        if answer.failure is None:
            failures, share = failures_after_evictions(question)
            shortest = min(failures, key=lambda one: one.end.state.event.depth, default=None)
            return Answer("possible", shortest, share) if shortest else answer
        with suppress(OutOfBudget):
            repaired = None if self._briefly else repairs(question, answer.failure.end)
            verdict = "possible" if repaired and question.hangs else answer.verdict
            return answer._replace(verdict=verdict, remark=repair_in_words(question, repaired))
        return answer

    def _plain_answer(self) -> Answer:
        try:
            self._budget(1).spend(0)
            while self.needs_run(self.samples.taken):
                self.samples.extend(self.samples.taken + 1)
            return self._with_failures() if self.samples.failures else self._without_failures()
        except OutOfBudget:
            return self._so_far()

    def needs_run(self, number: int) -> bool:
        samples = self.samples
        if self.is_excluded:
            return False
        if number < IN_ORDER_RUNS:
            return not (samples.failures and (self._briefly or samples.events > _EVENTS_FOR_LIKELIHOOD))
        if samples.failures:
            is_cheap = number < _RUNS_FOR_LIKELIHOOD and samples.events < _EVENTS_FOR_LIKELIHOOD
            return is_cheap and not (self._briefly or self.always_fails)
        if number < FIRST_HISTORIES:
            return True
        needed = RUNS_FOR_UNGUARDED[self.question.rule.level]
        has_chance = samples.events < _MOST_EVENTS and number < 3 * needed and (samples.tried or number < needed)
        return (self._rests_on_limits or not self._is_proved) and samples.tried < needed and bool(has_chance)

    @cached_property
    def is_excluded(self) -> bool:
        return self.question.is_excluded()

    @cached_property
    def _rests_on_limits(self) -> bool:
        """Beyond a few workloads, a proof that only supposes room in Karpenter's limits replaces the searches."""
        return len(self.question.world.workloads) > _FEW_WORKLOADS and self.question.needs_only_limits()

    @cached_property
    def always_fails(self) -> bool:
        if len(self.samples.failures) < self.samples.tried:
            return False
        if self.samples.failures and self.question.is_certain():
            return True
        views = [view for view in (self._searches.slack, self._searches.exact) if view]
        return any(self._within(view, 0.2, self._searches.always_fails) is True for view in views)

    @cached_property
    def _is_proved(self) -> bool:
        """Whether the solver or a search shows that the hard rules exclude it. Either may find a bad state instead."""
        question, searches = self.question, self._searches
        packing = question.solve()
        if packing.is_impossible:
            return True
        if not question.context.is_large and (state := self._loosely_reached()):
            self._bad_state = state
            return False
        self._bad_state = packing.state
        for view in filter(None, (searches.alone, searches.loose)):
            # A bad state that no run was seen to reach may still be out of reach, but that is seldom shown.
            found = self._within(view, 0.25 if packing.state else 1, searches.failure)
            if found is None:
                return True
            if isinstance(found, Failure):
                self._bad_state = found.end.state
                break
        return False

    def _loosely_reached(self) -> State | None:
        """A bad state that a loose run reaches. On a large input those runs are costly, and are the last resort."""
        return self.samples.bad_state(self._searches.related) if self.question.guides() else None

    def _without_failures(self) -> Answer:
        question, samples, searches = self.question, self.samples, self._searches
        if self._rests_on_limits and not self.is_excluded and samples.tried >= RUNS_FOR_UNGUARDED[question.rule.level]:
            return Answer("unguarded", runs=samples.tried)
        if self.is_excluded or self._is_proved:
            return Answer("never")
        found = samples.held_back() if question.disturbs and not question.context.is_large else None
        is_exhaustive = False
        for view in () if found else filter(None, (searches.slack, searches.exact)):
            result = self._within(view, 0.5 if view.slack else 1, searches.failure, _LAST_TRY[question.rule.level])
            if result is None or (isinstance(result, Failure) and not view.slack):
                found, is_exhaustive = result, result is None
                break
        if found:
            is_always = not (self._briefly or samples.tried) and self.always_fails
            return Answer("always" if is_always else "possible", self._shortened(found), float(is_always))
        if not self._bad_state and samples.passing:
            self._bad_state = question.crowded_state(samples.passing)
        if not self._bad_state and question.context.is_large:
            self._bad_state = self._loosely_reached()
        # Where Karpenter may fail to help, a premise stands in for the bad state.
        has_premise = question.hangs and question.world.fleet is not None
        has_premise |= not question.context.steps.is_foreseeable
        if (self._bad_state or has_premise) and (
            is_exhaustive or samples.tried >= RUNS_FOR_UNGUARDED[question.rule.level]
        ):
            return Answer("unguarded", bad_state=self._bad_state, runs=None if is_exhaustive else samples.tried)
        return self._so_far()

    def _with_failures(self) -> Answer:
        if self._briefly:
            return self._so_far()
        if self.always_fails:
            return Answer("always", self._shortened(self.samples.worst()), 1.0)
        return self._so_far()._replace(failure=self._shortened(self.samples.worst()))

    def _so_far(self) -> Answer:
        samples = self.samples
        if samples.failures:
            return Answer("possible", samples.worst(), len(samples.failures) / samples.tried)
        tried = f"None of {samples.tried} sampled runs fails" if samples.tried else "No run was tried"
        if self._bad_state:
            return Answer("unknown", covered=f"{tried}, but the hard rules allow it. A larger --budget tries more")
        advice = "A larger --budget may settle it, and so may a check against a snapshot, where the others stay put"
        return Answer("unknown", covered=f"{tried}, and neither a proof nor a bad state was found. {advice}")

    def _shortened(self, failure: Failure) -> Failure:
        # Runs that finish all take about as many steps.
        if self.question.hangs and failure.end.state.event.depth and not failure.end.endless:
            with suppress(OutOfBudget):
                return failure._replace(end=self._searches.shortest(failure, self._budget(0.015)) or failure.end)
        return failure

    def _within(
        self, view: View, share: float, search: Callable[[View, Budget], T], short_try: float = _SHORT_TRY
    ) -> T | Literal["cut short"]:
        """A search that can hardly finish gets only a short try, in which it may still come upon a failing run."""
        if self.question.about_descheduler:
            return _CUT_SHORT
        size = self._searches.size(view)
        if self.question.world.fleet and sum(not one.kind.per_node for one in view.movers) > 1:
            size *= _KARPENTERS_FACTOR
        if size > _HOPELESS_SEARCH and self.question.context.deadline is None:
            return _CUT_SHORT
        nodes = 0 if view.ignores_scores else self.question.context.node_count
        is_small = size <= _SMALL_SEARCH and max(nodes, self.question.workload.replicas) <= _FEW_NODES_OR_PODS
        try:
            return search(view, self._budget(share if is_small else share * short_try))
        except OutOfBudget:
            return _CUT_SHORT

    def _budget(self, share: float) -> Budget:
        return self.question.context.budget(self._work * share)
