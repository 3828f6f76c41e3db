"""`outage` as text."""

from podplan._reports.outage.table import FAILED_STEPS, LEGEND, counts, failed_steps, headline, notes, tables, word
from podplan._reports.page import Cell, Page, Style
from podplan._reports.summary import subject
from podplan._results import OutageReport, ServiceOutage


def draw_outages(page: Page, report: OutageReport) -> None:
    for table in tables(report.outages):
        if table.environment:
            page.line((f"In {table.environment}:", "bold"))
        header: list[Cell] = [(title, "dim") for title in ("service", *table.titles)]
        page.table([header, *([row.name, *map(_cell, row.cells)] for row in table.rows)], indent=0)
        page.gap()
        for note in notes(table):
            page.paragraph("", note)
        page.gap()
    if report.outages:
        page.paragraph("", (LEGEND, "dim"))
    page.bullets((f"{FAILED_STEPS}:", "error"), failed_steps(report))
    page.bullets(("Not checked:", "bold"), (f"{subject(one)}: {one.why}" for one in report.not_checked))
    page.bullets(("Assumptions:", "bold"), report.assumptions)
    page.gap()
    page.paragraph("", (headline(report), "error" if report.casualties or report.failed_steps else "good"))


def _cell(cell: ServiceOutage) -> Cell:
    style: Style = "error" if cell.is_casualty else "good" if cell.impact == "fine" else "warning"
    return [(word(cell), style), f" {counts(cell)}"]
