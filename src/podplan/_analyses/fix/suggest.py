"""The best fix for each of `check`'s findings, for a small and fixed amount of work."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import filterfalse

from msgspec.structs import replace

from podplan._analyses.check.check import CheckOptions
from podplan._analyses.check.rules import QUESTIONS
from podplan._analyses.check.rules.scale_down_skew import ScaleDownSkew
from podplan._analyses.check.rules.scale_up_blocked import ScaleUpBlocked
from podplan._engine.budget import Budget, OutOfBudget
from podplan._results import FAILING, Fix, Report, Result
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.units import Release

_LEAST_WORK, _WORK_FOR_A_RESULT = 4_000, 20
_TIMES_FOR_CHARTS = 2
"""An edit is verified once as it is meant, and again as a chart's values make it."""
_TIMES_FOR_OPERATORS = 3
"""Their remedies add replicas, about which every rule then has to be asked for the first time."""
_MOST_RENDERS = 16
_TIMES_FOR_A_DESCHEDULER = 5
"""Each verdict of a draft takes runs with its cycles too."""
_WORK_FOR_A_POLICY, _MOST_POLICIES = 4_000, 3
_CUT_SHORT = "The search for fixes was cut short; `podplan fix` finds the rest."


def fix_adder(loaded: Loaded, options: CheckOptions, effort: int = 1) -> Callable[[Report], Report]:
    """Returns a function that adds fixes to a report. Call this before the check, as a time limit starts here."""
    deadline = None if options.budget_seconds is None else time.monotonic() + options.budget_seconds
    return partial(_with_fixes, loaded, options, deadline, effort)


def open_findings(results: Iterable[Result]) -> list[Result]:
    """The findings to fix: errors first, and a cause before what follows from it."""
    found = (one for one in results if one.verdict in FAILING and one.suppressed is None)
    return sorted(
        found,
        key=lambda one: (
            one.level != "error",
            QUESTIONS[one.rule].rule.level != "error",
            one.same_cause_as is not None,
        ),
    )


def follows_from_scaling(result: Result) -> bool:
    """Such a finding goes with the one about scaling, so no edit is looked for on its account."""
    return result.same_cause_as in (ScaleDownSkew.rule.name, ScaleUpBlocked.rule.name)


def _with_fixes(loaded: Loaded, options: CheckOptions, deadline: float | None, effort: int, report: Report) -> Report:
    if report.interrupted or not open_findings(report.results):
        return report
    allowance = Budget(effort * _LEAST_WORK + _WORK_FOR_A_RESULT * len(report.results), deadline)
    fixed: dict[int, Result] = {}
    try:
        for result, fix in _best_fixes(loaded, options, report, allowance):
            fixed[id(result)] = replace(result, fixes=(fix,))
    except OutOfBudget:
        report = replace(report, assumptions=(*report.assumptions, _CUT_SHORT))
    except KeyboardInterrupt:
        report = replace(report, interrupted=True)
    return replace(report, results=tuple(fixed.get(id(one), one) for one in report.results))


def _best_fixes(
    loaded: Loaded, options: CheckOptions, report: Report, allowance: Budget
) -> Iterator[tuple[Result, Fix]]:
    # A check that finds nothing need not load these.
    from podplan._analyses.fix.describe import in_words, with_diff
    from podplan._analyses.fix.draft import Draft, Originals
    from podplan._analyses.fix.search import fixes_for
    from podplan._analyses.fix.verifier import Finding, Verifier

    allowance.spend(0)
    findings = open_findings(report.results)
    originals = Originals(loaded)
    originals.renders.left = _MOST_RENDERS
    if any(isinstance(unit, Release) for unit in originals.renders.sources):
        allowance.work *= _TIMES_FOR_CHARTS
    if originals.resources:
        allowance.work *= _TIMES_FOR_OPERATORS
    if loaded.descheduler:
        allowance.work *= _TIMES_FOR_A_DESCHEDULER
    verifier = Verifier(Draft(originals), options, allowance, [one.workload for one in findings])
    verifier.before.learn(report.results)
    skews = []
    for result in filterfalse(follows_from_scaling, findings):
        finding = Finding(result.workload, result.rule)
        # The user's own cluster may well be large enough, and then a relaxed rule would be all loss.
        if best := next(fixes_for(verifier, finding, may_relax=result.gone_from_nodes is None), None):
            yield result, with_diff(in_words(verifier, finding, best), best)
        elif result.rule == ScaleDownSkew.rule.name:
            skews.append(result)
    for result in skews[:_MOST_POLICIES]:
        from podplan._analyses.fix.evening_out import offer

        allowance.work += _WORK_FOR_A_POLICY
        if policy := offer(verifier, Finding(result.workload, result.rule)):
            yield result, policy
    if originals.renders.was_cut_short:
        raise OutOfBudget
