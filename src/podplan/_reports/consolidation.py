"""What a consolidation does, as text."""

from itertools import islice

from podplan._reports.page import Cell, Page
from podplan._reports.text import draw_left_out
from podplan._results import ConsolidationReport, PoolNode
from podplan._wording import counted

_MOST_ROWS = 30


def draw_consolidation(page: Page, report: ConsolidationReport) -> None:
    page.gap()
    page.paragraph("  ", (_summary(report), "bold"))
    rows: list[list[Cell]] = [
        *([("- " + name, "good"), *_details(node)] for name, node in report.removed.items()),
        *([("+ " + name, "warning"), *_details(node)] for name, node in report.added.items()),
    ]
    page.table(rows[:_MOST_ROWS], indent=4)
    draw_left_out(page, len(rows) - _MOST_ROWS, "node")
    for name, kept in islice(report.kept.items(), _MOST_ROWS):
        page.paragraph(f"    {name} stays: ", f"{kept.reason}.")
    draw_left_out(page, len(report.kept) - _MOST_ROWS, "node")


def _summary(report: ConsolidationReport) -> str:
    if report.churns:
        return "Consolidation may never end: the pods of the nodes that it removes bring new ones."
    if not report.removed:
        return "Consolidation removes no node."
    added = f" and adds {len(report.added):,}" if report.added else ""
    saving = "" if report.saving is None else f", which saves {report.saving:g} an hour"
    return f"Consolidation removes {counted(len(report.removed), 'node')}{added}{saving}."


def _details(node: PoolNode) -> list[Cell]:
    return [node.type or node.pool or "", node.zone or "", "" if node.price is None else f"{node.price:g}"]
