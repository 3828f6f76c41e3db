"""Takes the best fix for one finding of an environment after another, until none is left that has one."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace as with_options
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from podplan._analyses.check.check import CheckOptions, run_check
from podplan._analyses.check.rules.scale_down_skew import ScaleDownSkew
from podplan._analyses.check.verdicts import Verdicts
from podplan._analyses.environments import labelled
from podplan._analyses.fix.advice import advice, advice_on_scaling, what_capacity_does
from podplan._analyses.fix.budget import FixBudget
from podplan._analyses.fix.describe import in_words, with_diff
from podplan._analyses.fix.draft import Draft, Originals
from podplan._analyses.fix.evening_out import offer
from podplan._analyses.fix.result import Addressed, FixPlan
from podplan._analyses.fix.search import Candidate, fixes_for
from podplan._analyses.fix.suggest import follows_from_scaling, open_findings
from podplan._analyses.fix.verifier import Finding, Verifier
from podplan._analyses.fix.writing.changes import Changes
from podplan._analyses.fix.writing.files import FileChange
from podplan._engine.budget import Budget, OutOfBudget
from podplan._results import Fix, Report, Result
from podplan._sources.loaded import Loaded

Waive = Callable[[Report, Loaded], Report]
"""Marks the findings that the project has set aside."""

_MOST_OFFERS = 3
_RENDERS_FOR_A_FINDING = 24
_CUT_SHORT = "The budget ran out before a fix was verified; --workload ID or --budget SECONDS allows more."
_LEFT_TO_YOU = "The fixes below are left to you, as each {}."


class Planned(NamedTuple):
    plan: FixPlan
    """It lacks the diff, which is made from `files`."""
    files: list[FileChange]


def plan_fixes(originals: Originals, options: CheckOptions, waive: Waive) -> Planned:
    planner, loaded = _Planner(originals, options, waive), originals.loaded
    report, remaining = planner.run()
    originals.renders.left = float("inf")
    changes = Changes(planner.draft, planner.draft.edited)
    undecided = (one for one in report.results if one.verdict == "unknown" and one.suppressed is None)
    plan = FixPlan(
        fixed=tuple(planner.fixed),
        remaining=(*remaining, *map(_addressed, undecided)),
        patches=tuple(replace(one, environment=loaded.environment_of(one.object)) for one in changes.patches),
        assumptions=report.assumptions,
        not_checked=report.not_checked,
    )
    return Planned(plan, changes.files)


class _Planner:
    """Checks the draft and fixes its findings, in passes, until a pass takes no fix.

    A second run of `fix` starts with that same pass, and so changes nothing.
    """

    def __init__(self, originals: Originals, options: CheckOptions, waive: Waive) -> None:
        self.draft = Draft(originals)
        self.fixed: list[Addressed] = []
        self._options, self._waive = options, waive
        seconds = options.budget_seconds
        self._allowance = Budget(float("inf")) if seconds is None else Budget.of_seconds(seconds)
        self._named = Verdicts(originals.loaded, options, Budget(float("inf"))).workloads
        self._visited = {self.draft.key}
        self._budget = FixBudget(self._allowance)
        self._left: set[Finding] = set()
        self._shared_values: dict[Finding, Fix] = {}
        """The findings that the values of another workload's fix may have cured too."""

    def run(self) -> tuple[Report, list[Addressed]]:
        while True:
            report, start = self._check(), self.draft
            findings = open_findings(report.results)
            verifier = self._verifier(findings)
            verifier.before.learn(report.results)
            self._budget.start_pass(len(findings))
            remaining = []
            edited: set[str] = set()
            for number, result in enumerate(findings):
                if self._options.progress:
                    self._options.progress(number, len(findings), f"fixing {result.workload}")
                # What an edit leaves of a workload's other findings is for the next check to say.
                # What had no fix before is tried again only in a pass that may be the last.
                finding = Finding(result.workload, result.rule)
                if result.workload in edited or (edited and finding in self._left):
                    continue
                with self._budget.share(result.level, is_in_files=start.originals.is_in_manifests(result.workload)):
                    left = self._address(verifier, result)
                if left:
                    remaining.append(left)
                    self._left.add(finding)
                elif self.draft is not verifier.start:
                    edited.add(result.workload)
                    verifier = self._verifier(findings)
            if self.draft is start:
                return report, remaining

    def _check(self) -> Report:
        loaded, deadline = self.draft.loaded(), self._allowance.deadline
        # The rest of the time is for the fixes.
        seconds = None if deadline is None else max(0, deadline - time.monotonic()) / 2
        asked = self._options.workloads or (self._named if self.draft.edited else ())
        report = run_check(loaded, with_options(self._options, workloads=asked, budget_seconds=seconds))
        if report.interrupted:
            raise KeyboardInterrupt
        return self._waive(labelled(report, loaded), loaded)

    def _verifier(self, findings: list[Result]) -> Verifier:
        return Verifier(self.draft, self._options, self._allowance, [*self._named, *(one.workload for one in findings)])

    def _address(self, verifier: Verifier, result: Result) -> Addressed | None:
        """Takes the best acceptable fix. Returns None if the finding is gone, and else the finding with advice."""
        finding = Finding(result.workload, result.rule)
        offers: list[Candidate] = []
        self.draft.originals.renders.left = _RENDERS_FOR_A_FINDING
        try:
            if verifier.before.is_safe(*finding):
                if fix := self._shared_values.pop(finding, None):
                    self.fixed.append(
                        replace(_addressed(result), fixes=(replace(fix, trade_offs=(), manual_step=None),))
                    )
                return None
            if follows_from_scaling(result):
                return replace(_addressed(result), advice=advice_on_scaling(result))
            for candidate in islice(fixes_for(verifier, finding), _MOST_OFFERS):
                if self._objection(result, candidate) is None and candidate.draft.key not in self._visited:
                    self._take(verifier, result, candidate)
                    return None
                offers.append(candidate)
                if not candidate.regressions and candidate.manual_step is None:
                    break  # The rest give up more, for nothing.
            if not offers:
                policy = offer(verifier, finding) if result.rule == ScaleDownSkew.rule.name else None
                return replace(_addressed(result), advice=advice(verifier, result), fixes=(policy,) if policy else ())
        except OutOfBudget:
            if not offers:
                return replace(_addressed(result), advice=_CUT_SHORT)
        objections = dict.fromkeys(self._objection(result, one) or "undoes another fix" for one in offers)
        fixes = tuple(with_diff(in_words(verifier, finding, one), one) for one in offers)
        words = _LEFT_TO_YOU.format(" or ".join(objections))
        if all(one.is_last_resort for one in offers):
            with suppress(OutOfBudget):
                words = " ".join(filter(None, (what_capacity_does(verifier, result), words)))
        return replace(_addressed(result), fixes=fixes, advice=words)

    def _objection(self, result: Result, candidate: Candidate) -> str | None:
        """Why the candidate is not taken unasked, or None if it is.

        A new warning or a relaxed rule is a fair price for fixing an error, but not for fixing a warning.
        """
        if any(edit.trade_off for edit in candidate.edits) and result.rule not in self._options.only:
            return f"takes a risk that podplan cannot judge (--only {result.rule} takes the first)"
        if result.level == "error":
            return "brings another error" if any(one.is_a_new_error for one in candidate.setbacks) else None
        if candidate.regressions:
            return "makes something else worse"
        if candidate.relaxes_a_rule and result.rule not in self._options.only:
            return f"gives up much for a warning (--only {result.rule} takes the first)"
        return None

    def _take(self, verifier: Verifier, result: Result, candidate: Candidate) -> None:
        self.draft.originals.renders.left = float("inf")
        fix = with_diff(in_words(verifier, Finding(result.workload, result.rule), candidate), candidate)
        # A manual step leads from the input to all the edits so far, so only a workload's last one holds.
        self.fixed = [
            replace(one, fixes=(replace(one.fixes[0], manual_step=None),)) if one.workload == result.workload else one
            for one in self.fixed
        ]
        self.fixed.append(replace(_addressed(result), fixes=(fix,)))
        if candidate.by_values:
            self._shared_values |= {Finding(other, result.rule): fix for other in candidate.by_values.others}
        self.draft = candidate.draft
        self._visited.add(self.draft.key)


def _addressed(result: Result) -> Addressed:
    return Addressed(
        workload=result.workload,
        rule=result.rule,
        level=result.level,
        verdict=result.verdict,
        message=result.message,
        environment=result.environment,
    )
