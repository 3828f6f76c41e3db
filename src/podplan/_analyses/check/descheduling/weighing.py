"""Weighs an answer, which was reached without the descheduler, against runs in which it takes part."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from podplan._analyses.check.check_context import IN_ORDER_RUNS
from podplan._analyses.check.descheduling.exposure import exposures
from podplan._analyses.check.descheduling.proving import holds_among_evictions
from podplan._analyses.check.question import Question
from podplan._analyses.check.searches import Failure
from podplan._engine.actors.descheduler import ONE_CYCLE
from podplan._engine.actors.descheduling.watch import evicted_in
from podplan._engine.actors.user import Scale
from podplan._engine.budget import OutOfBudget
from podplan._engine.search.exhaustive import End
from podplan._engine.search.seeded_run import SeededRun
from podplan._engine.state.state import State
from podplan._engine.status import is_stuck

_RUNS, _RUNS_IF_LARGE = 16, 3
_TRIALS_IN_A_RUN = 3
_MOST_CYCLES_BEFORE = 3
_MOST_CYCLES_TO_REPAIR = 5
REPAIR_RUNS = 6


def failures_after_evictions(question: Question) -> tuple[list[Failure], float]:
    """The failing runs among a few whose history ends with some cycles, and their share of those runs."""
    failures: list[Failure] = []
    runs = _RUNS_IF_LARGE if question.context.is_large else _RUNS
    if not holds_among_evictions(question.proofs, question.rule.name, question.workload.id):
        with suppress(OutOfBudget):
            for number in range(runs):
                failures += islice(_failures(question, number), 1)
    # One more run stands for those without a cycle, which pass.
    return failures, len(failures) / (runs + 1)


def _failures(question: Question, number: int) -> Iterator[Failure]:
    context, workload = question.context, question.workload
    rest, has_evicted = context.deploy(number), False
    if not question.starts_from(rest):
        return
    history = question.life.history(number).before if question.follows_life else ()
    for action in (*history, *[ONE_CYCLE] * (1 + number % _MOST_CYCLES_BEFORE)):
        if isinstance(action, Scale) and not action.has_effect(rest.state):
            continue
        end = context.after(rest, action, number)
        if action is ONE_CYCLE and not evicted_in(end.state):
            break
        if not (question.follows_life and is_stuck(end, workload)):
            rest, has_evicted = end, action is ONE_CYCLE
    for trial in question.trials(rest.state)[:_TRIALS_IN_A_RUN] if has_evicted else ():
        if question.fails(end := context.after(rest, trial, number)):
            yield Failure(rest, trial, end, together=number >= IN_ORDER_RUNS and context.order_matters)


def repairs(question: Question, failed: End[State]) -> int | None:
    """In how many of REPAIR_RUNS the descheduler undoes the failure, and then leaves the pods alone.

    It is None for a failure that is not tried. Raises OutOfBudget.
    """
    is_lasting = question.about_skew or question.about_crowding or (question.hangs and failed.state.draining is None)
    if not is_lasting or failed.endless:
        return None
    return sum(_is_repaired(question, failed, run) for run in range(REPAIR_RUNS)) if exposures(question.proofs) else 0


def _is_repaired(question: Question, failed: End[State], number: int) -> bool:
    context, state = question.context, failed.state.copy()
    run = SeededRun(f"{context.seed} repair {number}", context.budget(float("inf")))
    for _ in range(_MOST_CYCLES_TO_REPAIR):
        ONE_CYCLE.start(state, None)
        end = run.finish(state)
        evicted = evicted_in(state)
        if question.workload.id not in evicted and not (question.fails(end) or is_stuck(end, question.workload)):
            return True
        if not evicted:
            break
    return False


def repair_in_words(question: Question, repaired: int | None) -> str:
    if not repaired:
        return "The descheduler does not repair it." if question.about_skew and repaired == 0 else ""
    if repaired == REPAIR_RUNS:
        return f"The descheduler repairs it afterwards, in each of {REPAIR_RUNS} sampled runs."
    return f"The descheduler repairs it afterwards in only {repaired} of {REPAIR_RUNS} sampled runs."
