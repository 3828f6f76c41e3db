"""Lines of text for a terminal or a pipe. Everything put on a page has its control characters escaped."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias

from podplan._reports.escape import printable

Style = Literal["bold", "dim", "error", "warning", "good", "accent", "new", "plain"]
Span: TypeAlias = str | tuple[str, Style]
Cell: TypeAlias = Span | list[Span]

_ANSI: dict[Style, str] = {
    "bold": "1",
    "dim": "2",
    "error": "1;31",
    "warning": "1;33",
    "good": "32",
    "accent": "1;34",
    "new": "36",
}
_NARROWEST_TEXT = 30


class Page:
    """Collects styled lines. With no `width`, as in a pipe, lines never wrap, so grep can find a whole message."""

    def __init__(self, *, colour: bool = False, width: int | None = None) -> None:
        self._colour = colour
        self._width = width
        self._lines: list[str] = []

    def line(self, *spans: Span) -> None:
        self._lines.append("".join(map(self._paint, spans)).rstrip())

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def paragraph(self, lead: Cell, text: Span) -> None:
        """`text` after `lead`, wrapped with a hanging indent."""
        indent = _length(lead)
        words, style = _split(text)
        rows = [printable(words)]
        if self._width is not None:
            room = max(self._width - indent, _NARROWEST_TEXT)
            rows = textwrap.wrap(rows[0], room, break_long_words=False, break_on_hyphens=False) or [""]
        self.line(*_spans(lead), (rows[0], style))
        for row in rows[1:]:
            self.line(" " * indent, (row, style))

    def table(self, rows: Sequence[Sequence[Cell]], indent: int = 2) -> None:
        """Rows of equal length, in aligned columns. Empty columns are left out, and the last one wraps."""
        widths = [max(map(_length, column)) for column in zip(*rows, strict=True)]
        for *cells, last in rows:
            lead: list[Span] = [" " * indent]
            for cell, width in zip(cells, widths, strict=False):
                if width:
                    lead += [*_spans(cell), " " * (width - _length(cell) + 2)]
            if isinstance(last, list):
                self._flow(lead, last)
            else:
                self.paragraph(lead, last)

    def bullets(self, title: Span, items: Iterable[str]) -> None:
        """A titled list, or nothing if there are no items."""
        for position, item in enumerate(items):
            if position == 0:
                self.gap()
                self.line(title)
            self.paragraph("  - ", item)

    def text(self) -> str:
        return "\n".join(self._lines).rstrip("\n") + "\n"

    def _flow(self, lead: list[Span], spans: list[Span]) -> None:
        """`spans` after `lead`, wrapped between them with a hanging indent."""
        indent = _length(lead)
        row: list[Span] = []
        for span in spans:
            if row and span != " " and self._width is not None and indent + _length([*row, span]) > self._width:
                self.line(*lead, *row)
                lead, row = [" " * indent], []
            row.append(span)
        self.line(*lead, *row)

    def _paint(self, span: Span) -> str:
        words, style = _split(span)
        if self._colour and words and style in _ANSI:
            return f"\x1b[{_ANSI[style]}m{printable(words)}\x1b[0m"
        return printable(words)


def _split(span: Span) -> tuple[str, Style]:
    return (span, "plain") if isinstance(span, str) else span


def _spans(cell: Cell) -> list[Span]:
    return cell if isinstance(cell, list) else [cell]


def _length(cell: Cell) -> int:
    return sum(len(printable(_split(span)[0])) for span in _spans(cell))
