"""The lines of a manifest, with their numbers and a note."""

from podplan._reports.page import Page
from podplan._reports.summary import place
from podplan._results import Evidence

_MOST_EXCERPT_LINES = 10
_LONGEST_EXCERPT_LINE = 160


def draw_excerpt(page: Page, evidence: Evidence, workload: str = "") -> None:
    """The object that has the lines is named, unless it is `workload`."""
    lines = [line.expandtabs(2).rstrip() for line in evidence.lines]
    margin = min((len(line) - len(line.lstrip()) for line in lines if line), default=0)
    digits = len(str(evidence.location.line + len(lines) - 1))
    gutter = " " * (digits + 3)
    owner = "" if evidence.workload == workload else f" ({evidence.workload.replace('//', '/')})"
    page.gap()
    page.line((gutter[1:] + "--> ", "accent"), place(evidence.location) + owner)
    for number, line in enumerate(lines[:_MOST_EXCERPT_LINES], evidence.location.line):
        page.line((f"  {number:>{digits}} | ", "accent"), _clipped(line[margin:]))
    if len(lines) > _MOST_EXCERPT_LINES:
        page.line((gutter + "| ", "accent"), ("...", "dim"))
    if not lines:
        page.line((gutter + "| ", "accent"), evidence.field)
    page.paragraph((gutter + "= ", "accent"), (evidence.note, "bold"))


def _clipped(line: str) -> str:
    """Shortens a long line. Minified JSON can put a whole manifest on one line."""
    return line if len(line) <= _LONGEST_EXCERPT_LINE else line[:_LONGEST_EXCERPT_LINE] + "..."
