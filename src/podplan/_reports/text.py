"""The report of `check` and `audit` as text: what is wrong first, and what is fine in a line."""

from collections import defaultdict
from collections.abc import Sequence

from podplan._reports.finding import draw_finding
from podplan._reports.page import Cell, Page, Span
from podplan._reports.policy import FAILING_VERDICTS, Policy
from podplan._results import NotChecked, Report, Result, ZoneCounts
from podplan._wording import counted, listed


def draw_report(page: Page, report: Report, policy: Policy) -> None:
    active = [result for result in report.results if result.suppressed is None]
    findings = _findings(active, policy)
    for finding, same_cause in findings:
        draw_finding(page, finding, same_cause)
    for result in active:
        if result.verdict == "unknown":
            page.gap()
            page.line((f"unknown[{result.rule}]", "warning"), " ", (result.workload, "bold"))
            page.paragraph("  ", result.message)
    _draw_unguarded(page, [result for result in active if result.verdict == "unguarded" and not policy.fails(result)])
    _draw_zones(page, report.zones)
    draw_caveats(page, report.assumptions, report.not_checked)
    page.gap()
    page.paragraph(_outcome(report, policy), _tally(report, [finding for finding, _ in findings]))


def draw_caveats(page: Page, assumptions: Sequence[str], not_checked: Sequence[NotChecked]) -> None:
    page.bullets(("Not checked:", "warning"), (f"{entry.object}: {entry.why}" for entry in not_checked))
    page.bullets(("Assumed:", "bold"), assumptions)


def _findings(results: list[Result], policy: Policy) -> list[tuple[Result, list[Result]]]:
    """What to show in full, worst first, each with the results that it stands for."""
    found = [result for result in results if result.verdict in ("always", "possible") or policy.fails(result)]
    leaders = {(result.workload, result.rule): result for result in found if result.same_cause_as is None}
    followers: dict[tuple[str, str], list[Result]] = defaultdict(list)
    shown = []
    for result in found:
        leader = leaders.get((result.workload, result.same_cause_as or ""))
        # What fails the command must not hide behind what doesn't.
        if leader and (policy.fails(leader) or not policy.fails(result)):
            followers[leader.workload, leader.rule].append(result)
        else:
            shown.append(result)
    shown.sort(key=lambda result: (result.level != "error", FAILING_VERDICTS.index(result.verdict)))
    return [(result, followers[result.workload, result.rule]) for result in shown]


def _draw_unguarded(page: Page, results: list[Result]) -> None:
    workloads: dict[str, list[str]] = defaultdict(list)
    for result in results:
        if result.same_cause_as is None:
            workloads[result.rule].append(result.workload)
    if workloads:
        parts = "; ".join(f"{rule} for {listed(names, 2)}" for rule, names in workloads.items())
        page.gap()
        page.paragraph(("unguarded: ", "bold"), f"only scores prevent {parts}. Other load on the nodes can undo that.")


def _draw_zones(page: Page, counts: Sequence[ZoneCounts]) -> None:
    zones = sorted({zone for entry in counts for zone in entry.replicas})
    if not zones:
        return
    rows: list[list[Cell]] = [
        [(title, "bold") for title in ("Replicas by zone", *(zone or "(no zone)" for zone in zones))]
    ]
    rows += [[entry.workload, *(str(entry.replicas.get(zone, 0)) for zone in zones)] for entry in counts]
    page.gap()
    page.table(rows, indent=0)


def _outcome(report: Report, policy: Policy) -> Span:
    if report.interrupted:
        return ("Interrupted: ", "warning")
    if policy.fails_report(report):
        return ("Failed: ", "error")
    if any(map(policy.undecided, report.results)):
        return ("Undecided: ", "warning")
    return ("Passed: ", "good")


def _tally(report: Report, findings: list[Result]) -> str:
    errors = sum(finding.level == "error" for finding in findings)
    parts = [counted(count, noun) for count, noun in ((errors, "error"), (len(findings) - errors, "warning")) if count]
    active = [result for result in report.results if result.suppressed is None]
    others = {
        "unknown": sum(result.verdict == "unknown" for result in active),
        "suppressed": len(report.results) - len(active),
        "not checked": len(report.not_checked),
    }
    parts = (parts or ["no findings"]) + [f"{count:,} {what}" for what, count in others.items() if count]
    sentence = ", ".join(parts) + "."
    if safe := sum(result.verdict == "never" for result in report.results):
        workloads = counted(len({result.workload for result in report.results}), "workload")
        sentence += f" Proved safe: {safe:,} of {counted(len(report.results), 'check')} on {workloads}."
    return sentence
