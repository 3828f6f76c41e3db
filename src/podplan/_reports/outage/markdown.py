"""`outage` as Markdown."""

from collections.abc import Iterable

from podplan._reports.markup import code, folded, prose
from podplan._reports.outage.table import LEGEND, SAMPLED, Table, counts, failed_steps, headline, notes, tables, word
from podplan._reports.summary import subject
from podplan._results import OutageReport, ServiceOutage


def render_markdown(report: OutageReport) -> str:
    parts = ["### podplan outage", f"**{headline(report)}**"]
    parts += map(prose, failed_steps(report))
    for table in tables(report.outages):
        parts += [f"In {code(table.environment)}:"] if table.environment else []
        parts += [_table(table), *map(prose, notes(table))]
    parts += [LEGEND] if report.outages else []
    lists = {"Not checked": [f"{subject(one)}: {one.why}" for one in report.not_checked], "Assumed": report.assumptions}
    parts += (folded(title, "\n".join(f"- {prose(one)}" for one in items)) for title, items in lists.items() if items)
    return "\n\n".join(parts) + "\n"


def _table(table: Table) -> str:
    rows = ([code(row.name), *map(_cell, row.cells)] for row in table.rows)
    header = ["service", *map(prose, table.titles)]
    return "\n".join(map(_line, (header, ["---"] * len(header), *rows)))


def _line(cells: Iterable[str]) -> str:
    """A bar ends a cell even inside a code span."""
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _cell(cell: ServiceOutage) -> str:
    impact = word(cell).replace(SAMPLED, f"\\{SAMPLED}")
    return f"**{impact}** {counts(cell)}" if cell.is_casualty else f"{impact} {counts(cell)}"
