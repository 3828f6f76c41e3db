"""From a question to its verdict, by the cheapest means that is sound."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple, TypeVar

from podplan._analyses.check.question import Question
from podplan._analyses.check.sampled_runs import FEW, MANY, SampledRuns
from podplan._analyses.check.searches import Failure, Searches
from podplan._engine.budget import Budget, OutOfBudget
from podplan._engine.reductions.view import View
from podplan._results import Verdict

T = TypeVar("T")
_SHORT_TRY = 0.05
_MANY_NODES_OR_PODS = 10
_CUT_SHORT: Literal["cut short"] = "cut short"


class Answer(NamedTuple):
    verdict: Verdict
    failure: Failure | None = None
    likelihood: float | None = None
    covered: str = ""
    """For `unknown`, what is known."""


def decide(question: Question, work: int, *, briefly: bool = False) -> Answer:
    """`work` is the allowance of the exact search. With `briefly`, a failure is `possible` with no more ado."""
    decision = _Decision(question, work, briefly)
    try:
        return decision.answer()
    except OutOfBudget:
        return decision.so_far()


def is_certain(question: Question, work: int) -> bool:
    """Whether a question whose sampled runs all fail gets the verdict `always`."""
    return _Decision(question, work, briefly=True).always_fails()


class _Decision:
    def __init__(self, question: Question, work: int, briefly: bool) -> None:
        self._briefly = briefly
        self._question = question
        self._work = work
        self._samples = SampledRuns(question)
        self._searches = Searches(question)
        self._rules_allow_it = False

    def answer(self) -> Answer:
        question, samples, searches = self._question, self._samples, self._searches
        self._budget(1).spend(0)
        if question.is_excluded():
            return Answer("never")
        samples.extend(FEW)
        if samples.failures:
            return self._seen()
        if searches.alone and self._failure(searches.alone, 0.25) is None:
            return Answer("never")
        loosely = self._failure(searches.loose, 0.5)
        if loosely is None:
            return Answer("never")
        self._rules_allow_it = loosely != _CUT_SHORT
        # A search is the better proof, but has little chance among many nodes or pods.
        is_large = max(len(question.world.nodes), question.workload.replicas) >= _MANY_NODES_OR_PODS
        if is_large and self._is_prevented():
            return Answer("unguarded")
        if searches.slack and self._failure(searches.slack, 0.5) is None:
            return Answer("unguarded")
        samples.extend(MANY)
        if samples.failures:
            return self._seen()
        found = (question.disturbs and samples.hold_back()) or self._failure(searches.exact, 1)
        if isinstance(found, Failure):
            return Answer("possible", self._shortened(found), 0.0)
        return Answer("unguarded") if found is None or (not is_large and self._is_prevented()) else self.so_far()

    def _is_prevented(self) -> bool:
        return self._within(1, self._question.is_prevented) is True

    def so_far(self) -> Answer:
        samples = self._samples
        if samples.failures:
            return Answer("possible", samples.worst(), len(samples.failures) / samples.deployed)
        covered = f"None of {samples.deployed} sampled runs fails" if samples.deployed else "No run was tried"
        return Answer("unknown", covered=covered + (", but the hard rules allow it" if self._rules_allow_it else ""))

    def _seen(self) -> Answer:
        samples = self._samples
        if self._briefly:
            return self.so_far()
        if len(samples.failures) == samples.deployed and self.always_fails():
            return Answer("always", self._shortened(samples.worst()), 1.0)
        samples.extend(MANY)
        answer = self.so_far()
        return answer._replace(failure=self._shortened(samples.worst()))

    def always_fails(self) -> bool:
        searches = self._searches
        if self._question.is_certain():
            return True
        views = [view for view in (searches.slack, searches.exact) if view]
        return any(self._within(self._share(view, 0.2), partial(searches.always_fails, view)) is True for view in views)

    def _shortened(self, failure: Failure) -> Failure:
        # Runs that finish all take about as many steps.
        if self._question.hangs and failure.end.state.event.depth and not failure.end.endless:
            with suppress(OutOfBudget):
                return failure._replace(end=self._searches.shortest(failure, self._budget(0.015)) or failure.end)
        return failure

    def _failure(self, view: View, share: float) -> Failure | Literal["cut short"] | None:
        return self._within(self._share(view, share), partial(self._searches.failure, view))

    def _share(self, view: View, share: float) -> float:
        """A search that cannot finish is still worth a short try, as it may come upon a failing run."""
        return share if self._searches.can_finish(view, self._work // 4) else share * _SHORT_TRY

    def _within(self, share: float, search: Callable[[Budget], T]) -> T | Literal["cut short"]:
        try:
            return search(self._budget(share))
        except OutOfBudget:
            return _CUT_SHORT

    def _budget(self, share: float) -> Budget:
        return self._question.context.budget(self._work * share)
