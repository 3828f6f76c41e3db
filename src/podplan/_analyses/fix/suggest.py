"""The best fix for each of `check`'s findings, for a small and fixed amount of work."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from msgspec.structs import replace

from podplan._analyses.check.check import CheckOptions
from podplan._analyses.check.rules import QUESTIONS
from podplan._analyses.check.rules.scale_down_skew import ScaleDownSkew
from podplan._analyses.check.rules.scale_up_blocked import ScaleUpBlocked
from podplan._analyses.environments import Deadline
from podplan._engine.budget import Budget, OutOfBudget
from podplan._results import FAILING, Fix, Report, Result
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.units import Release

if TYPE_CHECKING:
    from podplan._analyses.fix.search import Candidate
    from podplan._analyses.fix.verifier import Verifier

_LEAST_WORK, _WORK_FOR_A_RESULT = 4_000, 20
_WORK_FOR_A_FIRST_SEARCH, _FIRST_SEARCHES = 16_000, 2
"""To verify even one edit takes every rule's verdict on every workload, which can cost more than all the rest."""
_FEW_REPLICAS, _FEW_WORKLOADS = 8, 12
_TIMES_FOR_CHARTS = 2
"""An edit is verified once as it is meant, and again as a chart's values make it."""
_TIMES_FOR_OPERATORS = 3
"""Their remedies add replicas, about which every rule then has to be asked for the first time."""
_MOST_RENDERS = 16
_TIMES_FOR_A_DESCHEDULER = 5
"""Each verdict of a draft takes runs with its cycles too."""
_WORK_FOR_A_POLICY, _MOST_POLICIES = 4_000, 3
_WORK_FOR_LAST_RESORTS = 8_000
_WORK_FOR_A_FOLD, _MOST_FOLDS_PAID_FOR = 4_000, 2
_CUT_SHORT = "The search for fixes was cut short; `podplan fix` finds the rest."


def fix_adder(loaded: Loaded, options: CheckOptions, effort: int = 1) -> Callable[[Report], Report]:
    """Returns a function that adds fixes to a report. Call this before the check, as a time limit starts here."""
    deadline = Deadline(options.budget_seconds).end
    return partial(_with_fixes, loaded, options, deadline, effort)


def open_findings(results: Iterable[Result]) -> list[Result]:
    """The findings to fix: errors first, and a cause before what follows from it."""
    found = (one for one in results if one.verdict in FAILING and one.suppressed is None)
    return sorted(
        found,
        key=lambda one: (
            one.level != "error",
            QUESTIONS[one.rule].rule.level != "error",
            one.related_to is not None,
        ),
    )


def follows_from_scaling(result: Result) -> bool:
    """Such a finding goes with the one about scaling, so no edit is looked for on its account."""
    return result.related_to in (ScaleDownSkew.rule.name, ScaleUpBlocked.rule.name)


def _worth_a_search(results: Iterable[Result]) -> list[Result]:
    """No edit brings back a disk that is lost."""
    return [one for one in open_findings(results) if not (one.inherent and QUESTIONS[one.rule].hangs)]


def _with_fixes(loaded: Loaded, options: CheckOptions, deadline: float | None, effort: int, report: Report) -> Report:
    if report.interrupted or not _worth_a_search(report.results):
        return report
    allowance = Budget(effort * _LEAST_WORK + _WORK_FOR_A_RESULT * len(report.results), deadline)
    fixed: dict[int, Result] = {}
    try:
        for result, fix, is_shared in _best_fixes(loaded, options, report, allowance):
            fixed[id(result)] = replace(result, fixes=(fix,), same_cause_as=result.related_to if is_shared else None)
    except OutOfBudget:
        report = replace(report, assumptions=(*report.assumptions, _CUT_SHORT))
    except KeyboardInterrupt:
        report = replace(report, interrupted=True)
    return replace(report, results=tuple(fixed.get(id(one), one) for one in report.results))


def _with_leaders_first(findings: list[Result]) -> list[Result]:
    """The same order, except that no finding comes before the one to which it is related."""
    places = {(one.workload, one.rule): place for place, one in enumerate(findings)}
    return sorted(
        findings,
        key=lambda one: max(places[one.workload, one.rule], places.get((one.workload, one.related_to or ""), -1) + 0.5),
    )


def _best_fixes(
    loaded: Loaded, options: CheckOptions, report: Report, allowance: Budget
) -> Iterator[tuple[Result, Fix, bool]]:
    """Each finding that has a fix, the fix, and whether it is that of the finding to which this one is related."""
    # A check that finds nothing need not load these.
    from podplan._analyses.fix.describe import in_words, with_diff
    from podplan._analyses.fix.draft import Draft, Originals
    from podplan._analyses.fix.verifier import Finding, Verifier

    allowance.spend(0)
    findings = _worth_a_search(report.results)
    originals = Originals(loaded)
    originals.renders.left = _MOST_RENDERS
    if any(isinstance(unit, Release) for unit in originals.renders.sources):
        allowance.work *= _TIMES_FOR_CHARTS
    if loaded.descheduler:
        allowance.work *= _TIMES_FOR_A_DESCHEDULER
    verifier = Verifier(Draft(originals), options, allowance, [one.workload for one in findings])
    verifier.before.learn(report.results)
    if originals.resources and any(_deserves_more_work(verifier, one) for one in findings):
        allowance.work *= _TIMES_FOR_OPERATORS
    found: dict[tuple[str, str | None], tuple[Candidate, Fix]] = {}
    left, folds, searches = _with_leaders_first(findings), 0, count(1)
    for is_last_resort in (False, True):
        if is_last_resort and any(one.level == "error" and one.lacks for one in left):
            allowance.work += _WORK_FOR_LAST_RESORTS
        for result in left:
            finding, shared = Finding(result.workload, result.rule), found.get((result.workload, result.related_to))
            if shared:
                folds += 1
                allowance.work += _WORK_FOR_A_FOLD * (folds <= _MOST_FOLDS_PAID_FOR)
            if shared and verifier.cures(shared[0].draft, finding):
                yield result, shared[1], True
            elif best := _best(verifier, result, searches, is_last_resort=is_last_resort):
                found[finding] = best, with_diff(in_words(verifier, finding, best), best)
                yield result, found[finding][1], False
            else:
                continue
            left = [one for one in left if one is not result]
    skews = [one for one in left if one.rule == ScaleDownSkew.rule.name]
    for result in skews[:_MOST_POLICIES]:
        from podplan._analyses.fix.evening_out import offer

        allowance.work += _WORK_FOR_A_POLICY
        if policy := offer(verifier, Finding(result.workload, result.rule)):
            yield result, policy, False
    if originals.renders.was_cut_short:
        raise OutOfBudget


def _best(verifier: "Verifier", result: Result, searches: Iterator[int], *, is_last_resort: bool) -> "Candidate | None":
    """Last resorts are looked for after all other fixes, and only for errors. `fix` has them for warnings too."""
    from podplan._analyses.fix.search import fixes_for, last_resorts_for
    from podplan._analyses.fix.verifier import Finding

    finding = Finding(result.workload, result.rule)
    if follows_from_scaling(result) or (is_last_resort and result.level != "error"):
        return None
    if is_last_resort:
        return next(last_resorts_for(verifier, finding), None)
    # The user's own cluster may well be large enough, and then a relaxed rule would be all loss.
    candidates = fixes_for(verifier, finding, may_relax=result.gone_from_nodes is None, with_last_resorts=False)
    may_pay = _deserves_more_work(verifier, result) and not _has_many_replicas(verifier, result)
    gets_more = may_pay and next(searches) <= _FIRST_SEARCHES
    with _lent(verifier.allowance, _WORK_FOR_A_FIRST_SEARCH if gets_more else 0):
        return next(candidates, None)


def _deserves_more_work(verifier: "Verifier", result: Result) -> bool:
    """Among many workloads an edit is costly to verify, so `check` spares that only for an error's rule."""
    is_an_error = QUESTIONS[result.rule].rule.level == "error"
    return is_an_error or len(verifier.before.context.world.workloads) <= _FEW_WORKLOADS


def _has_many_replicas(verifier: "Verifier", result: Result) -> bool:
    """An edit to such a workload would use up the work of a first search in vain."""
    workload = verifier.before.context.world.workloads.get(result.workload)
    return workload is not None and workload.replicas > _FEW_REPLICAS


@contextmanager
def _lent(allowance: Budget, work: int) -> Iterator[None]:
    """Adds the work to the allowance, and afterwards takes back what was not used of it."""
    before = allowance.spent
    allowance.work += work
    yield
    allowance.work -= max(0, work - (allowance.spent - before))
