"""The report of `check` and `audit` as text. Findings come first, and one last line counts what is safe."""

from collections import defaultdict
from collections.abc import Sequence

from podplan._reports.brevity import (
    SEE_THE_REST,
    in_one_line,
    other_rows,
    others_title,
    row,
    sections,
    table_title,
    undecided,
    undecided_title,
)
from podplan._reports.finding import draw_finding
from podplan._reports.page import Cell, Page, Style
from podplan._reports.summary import Outcome, Policy, outcome, subject, tally
from podplan._results import ONLY_SCORES, NotChecked, Report, Result, ZoneCounts
from podplan._wording import counted, listed

_OUTCOME_STYLES: dict[Outcome, Style] = {
    "Interrupted": "warning",
    "Failed": "error",
    "Undecided": "warning",
    "Passed": "good",
}


def draw_report(page: Page, report: Report, policy: Policy) -> None:
    active = [result for result in report.results if result.suppressed is None]
    draw_findings(page, report, policy)
    _draw_unguarded(page, [result for result in active if result.verdict == "unguarded" and not policy.fails(result)])
    safe = (one for one in active if one.verdict in ("never", "unguarded"))
    grown = (f"{subject(one)} ({one.rule}): {one.message}" for one in safe if one.capacity == "fits-after-growth")
    page.bullets(("Needs the autoscaler:", "bold"), grown)
    _draw_zones(page, report.zones)
    draw_caveats(page, report.assumptions, report.not_checked)
    draw_outcome(page, outcome(report, policy), tally(report, policy))


def draw_findings(page: Page, report: Report, policy: Policy, *, suppressed_unknowns: bool = True) -> None:
    shown = sections(report, policy)
    for finding, in_full, others in shown.told:
        draw_finding(page, *finding, brief=not in_full)
        if others:
            page.line("  ", (f"{others_title(others)}:", "bold"))
            for text in other_rows(others, policy):
                page.paragraph("  - ", text)
    for results in shown.tables:
        _draw_table(page, results)
    for results in shown.lines:
        page.gap()
        page.paragraph((f"warning[{results[0].rule}] ", "warning"), in_one_line(results))
    if shown.is_shortened:
        page.gap()
        page.paragraph("", (SEE_THE_REST, "dim"))
    for some in undecided(one for one in report.results if suppressed_unknowns or one.suppressed is None):
        page.gap()
        if some[1:]:
            page.paragraph(("unknown: ", "warning"), undecided_title(some))
        else:
            page.line((f"unknown[{some[0].rule}]", "warning"), " ", (subject(some[0]), "bold"))
        page.paragraph("  ", some[0].message)


def draw_outcome(page: Page, word: Outcome, sentence: str) -> None:
    page.gap()
    page.paragraph((f"{word}: ", _OUTCOME_STYLES[word]), sentence)


def draw_caveats(page: Page, assumptions: Sequence[str], not_checked: Sequence[NotChecked]) -> None:
    page.bullets(("Not checked:", "warning"), (f"{subject(entry)}: {entry.why}" for entry in not_checked))
    page.bullets(("Assumed:", "bold"), assumptions)


def draw_left_out(page: Page, count: int, noun: str) -> None:
    if count > 0:
        page.line("  ", (f"... {counted(count, f'more {noun}')} (-o json has them all)", "dim"))


def _draw_table(page: Page, results: list[Result]) -> None:
    page.gap()
    page.line((f"warning[{results[0].rule}]", "warning"), " ", (table_title(results), "bold"), ":")
    for result in results:
        page.paragraph("  - ", row(result))
    page.paragraph(("  What helps: ", "good"), results[0].advice or "")


def _draw_unguarded(page: Page, results: list[Result]) -> None:
    workloads: dict[str, list[str]] = defaultdict(list)
    resting: dict[str, dict[str, None]] = defaultdict(dict)
    for result in results:
        for premise in result.premises:
            if premise != ONLY_SCORES:
                resting[premise][result.rule] = None
            else:
                workloads[result.rule].append(subject(result))
    if workloads:
        parts = "; ".join(f"{rule} for {listed(names, 2)}" for rule, names in workloads.items())
        page.gap()
        page.paragraph(("unguarded: ", "bold"), f"only scores prevent {parts}. Other load on the nodes can undo that.")
    page.bullets(
        ("unguarded: these premises are not checked:", "bold"),
        (f"{premise} ({', '.join(rules)})" for premise, rules in resting.items()),
    )


def _draw_zones(page: Page, counts: Sequence[ZoneCounts]) -> None:
    zones = sorted({zone for entry in counts for zone in entry.replicas})
    if not zones:
        return
    titles = ("Replicas by zone", *(zone or "(no zone)" for zone in zones))
    rows: list[list[Cell]] = [[(title, "bold") for title in titles]]
    rows += [[subject(entry), *(str(entry.replicas.get(zone, 0)) for zone in zones)] for entry in counts]
    page.gap()
    page.table(rows, indent=0)
