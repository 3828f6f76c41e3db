"""Marks what a project has accepted, so that it no longer fails the command."""

from collections.abc import Callable

from msgspec.structs import replace

from podplan._analyses.catalogue import AUDIT_RULES
from podplan._kube.ownership import Ownership
from podplan._results import NotChecked, Report, Result

NOT_CHECKED = "not-checked"
"""Stands in for a rule's name where an entry of `notChecked` is accepted."""


def suppress(
    report: Report, excuse_result: Callable[[Result], str | None], excuse_gap: Callable[[NotChecked], str | None]
) -> Report:
    """Each callable gives the reason for accepting something, or None. An accepted gap becomes an assumption."""

    def judged(result: Result) -> Result:
        reason = excuse_result(result) if result.verdict != "never" and result.suppressed is None else None
        return replace(result, suppressed=reason) if reason else result

    gaps = [(gap, excuse_gap(gap)) for gap in report.not_checked]
    accepted = (f"{gap.object} was not checked ({reason}): {gap.why}" for gap, reason in gaps if reason)
    return replace(
        report,
        results=tuple(map(judged, report.results)),
        not_checked=tuple(gap for gap, reason in gaps if not reason),
        assumptions=(*report.assumptions, *accepted),
    )


def known_as(ownership: Ownership, workload: str, rule: str) -> list[str]:
    """The ids by which a waiver or the baseline may name the workload."""
    former = ownership.former_audit_ids if rule in AUDIT_RULES else ownership.former_ids
    return [workload, *former(workload)]
