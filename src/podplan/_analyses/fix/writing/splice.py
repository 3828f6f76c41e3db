"""Changes values in YAML or JSON text, and leaves every other byte as it is."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import yaml

from podplan._analyses.fix.edit import Raw
from podplan._analyses.fix.writing.style import (
    Style,
    block_text,
    column_of,
    dash_before,
    is_block_text,
    is_nested,
    line_start,
)
from podplan._analyses.fix.writing.tree import Written, parse
from podplan._errors import InputError
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.raw import value_at
from podplan._sources.manifests.documents import ParsedFile
from podplan._sources.manifests.source import Passage, Source
from podplan._sources.manifests.text import Text
from podplan._sources.manifests.yaml_values import ValueBuilder, YamlError

_LINE_END = re.compile(r"\r\n?|\n|\Z")
_COLON = re.compile(r"\s*:")
_COMMA = re.compile(r"[ \t]*,")
_REST_OF_LINE = re.compile(r"[ \t]*(?P<comma>,?)[ \t]*(?:[#\r\n]|\Z)")
_COMMENT = re.compile(r"(?<!\S)#[^\r\n]*")
_COMMENT_LINE = re.compile(r"(?:\r\n?|\n)(?P<indent> *)#[^\r\n]*")
_EMPTY_MAP = re.compile(r"\{\s*\}[ \t]*(?:\r\n?|\n)?")
_BLOCK_HEADER = re.compile(r"[|>][-+0-9]*")
_CONTENT_INDENT = re.compile(r"[\r\n]( +)\S")
_REMOVED = object()
_LONGEST_INDENT = 400


class CannotSplice(Exception):
    """The text cannot be changed so that it means just what it should."""


class _Renamed(NamedTuple):
    """A key that takes another's place, as `maxUnavailable` does that of `minAvailable`."""

    key: str


def spliced(edits: Sequence[tuple[Source, Raw]]) -> str:
    """The text of the sources' file, with each source changed to its new object. Raises CannotSplice."""
    text = edits[0][0].text
    if not edits[0][0].raw:
        return _filled(*edits[0])
    for start, end in sorted({source.span for source, _ in edits}, reverse=True):
        # A List's item starts in mid-line, and must keep its column.
        margin = " " * min(column_of(text, start), _LONGEST_INDENT)
        passage = _Passage(margin + text[start:end], _line_end_at(text, start))
        try:
            for source, raw in edits:
                if source.span == (start, end):
                    passage.change(source.prefix, source.raw, raw)
        except (yaml.YAMLError, YamlError) as error:
            raise CannotSplice("its layout is one that podplan cannot edit") from error
        text = text[:start] + passage.text[len(margin) :] + text[end:]
    return text


def last_document(text: Text) -> Source:
    """The last document, or an empty map at the end of a text that has none. Raises InputError."""
    parsed = ParsedFile(text)
    if parsed.problems:
        raise InputError(parsed.problems)
    end = len(text.content)
    return parsed.documents[-1].source if parsed.documents else Source(text.file, {}, Passage(text, (end, end)))


def with_document(text: str, raw: Raw) -> str:
    """YAML that is held in a field's text, changed to mean `raw`. Raises CannotSplice."""
    return spliced([(last_document(Text("", text)), raw)])


def _line_end_at(text: str, offset: int) -> str:
    """The last line may have none, and then it is the first line's."""
    return next(_LINE_END.finditer(text, offset))[0] or next(_LINE_END.finditer(text))[0] or "\n"


def _filled(source: Source, raw: Raw) -> str:
    """The text with a first map in it. It has only comments, or `{}`."""
    text, (start, end) = source.text, source.span
    line_end = _line_end_at(text, 0)
    style = Style(is_json=source.file.endswith(".json"), step=2, list_step=2)
    lines = [style.inline(raw)] if style.is_json else style.block(raw)
    before = text[:start] + _EMPTY_MAP.sub("", text[start:end], count=1)
    before += line_end if before and not before.endswith(("\n", "\r")) else ""
    filled = before + "".join(line + line_end for line in lines) + text[end:]
    documents = ParsedFile(Text(source.file, filled)).documents
    if not documents or documents[-1].source.raw != raw:
        raise CannotSplice("its layout is one that podplan cannot edit")
    return filled


class _Passage:
    def __init__(self, text: str, line_end: str) -> None:
        self.text = text
        self._line_end = line_end

    def change(self, prefix: FieldPath, old: Raw, new: Raw) -> None:
        self._style = Style.of(self.text, parse(self.text))
        meant = self._meaning()
        for path, value in _differences(old, new, prefix):
            if isinstance(value, _Renamed):
                self._rename(path, value.key)
                meant = _with(_with(meant, (*path[:-1], value.key), value_at(meant, path)), path, _REMOVED)
                continue
            meant = _with(meant, path, value)
            self._set(path, meant, removes=value is _REMOVED)
        if self._meaning() != meant:
            raise CannotSplice("an anchor, a merge key or a block scalar ties the lines to other fields")

    def _meaning(self) -> Any:
        return next(ValueBuilder().documents(self.text)).value

    def _set(self, path: FieldPath, meant: Any, *, removes: bool) -> None:
        """Writes the value at `path`. If the text ends earlier, as at an alias, the rest is written out in full."""
        parent = parse(self.text)
        for depth, step in enumerate(path, 1):
            index, value, is_last = parent.index_of(step), value_at(meant, path[:depth]), depth == len(path)
            if index is None:
                if not (removes and is_last):
                    self._add(parent, step, value)
                return
            if removes and is_last:
                self._remove(parent, index)
                return
            if is_last or not parent.values[index].values:
                self._replace(parent, index, value)
                return
            parent = parent.values[index]

    def _rename(self, path: FieldPath, name: str) -> None:
        """Renames the key at `path`. If the text does not have that key, the edits that follow write the new one."""
        parent = parse(self.text)
        for depth, step in enumerate(path, 1):
            if (index := parent.index_of(step)) is None:
                return
            if depth == len(path):
                key = parent.keys[index]
                self._put(key.start, key.end, self._style.inline(name, key.quote))
            parent = parent.values[index]

    def _replace(self, parent: Written, index: int, value: Any) -> None:
        old, style = parent.values[index], self._style
        is_block = bool(old.values) and not old.is_flow
        if old.kind == "scalar" and old.ends_in_block_scalar and is_block_text(value):
            content = _CONTENT_INDENT.search(self.text, old.start, old.end)
            indent = content[1] if content else " " * (column_of(self.text, parent.entry_start(index)) + style.step)
            header, *lines = block_text(value, indent)
            after_header = _BLOCK_HEADER.sub("", self.text[old.start : self._end_of_line(old.start)], count=1)
            self._put(old.start, old.end, self._line_end.join([header + after_header, *lines]))
        elif parent.keys and not parent.is_flow and (is_nested(value) or is_block or old.start == old.end):
            key = parent.keys[index]
            colon = _COLON.match(self.text, key.end)
            if colon is None:
                raise CannotSplice("its layout is one that podplan cannot edit")
            if is_nested(value):
                self._add_lines(old.end, column_of(self.text, key.start), style.under_a_key(value))
            self._put(colon.end(), old.end, "" if is_nested(value) else f" {style.inline(value)}")
        else:
            self._put(old.start, old.end, style.inline(value, old.quote))

    def _add(self, parent: Written, step: str | int, value: Any) -> None:
        text, style, last = self.text, self._style, parent.values[-1]
        if not parent.is_flow:
            start = parent.keys[0].start if parent.keys else dash_before(text, last)
            lines = style.entry(step, value) if isinstance(step, str) else style.item(value)
            if parent.keys:
                # Lines after a block scalar could change its last line end, or part it from blank lines that it keeps.
                last = next((one for one in reversed(parent.values) if not one.ends_in_block_scalar), last)
            self._add_lines(last.end, column_of(text, start), lines)
            return
        start = parent.entry_start(-1)
        entry = (f"{style.inline(step)}: " if isinstance(step, str) else "") + style.inline(value)
        if rest := self._alone_on_its_lines(start, last.end):
            end = self._end_of_line(last.end)
            self._put(end, end, self._line_end + text[line_start(text, start) : start] + entry + rest["comma"])
            self._put(last.end, last.end, "" if rest["comma"] else ",")
        else:
            self._put(last.end, last.end, f", {entry}")

    def _remove(self, parent: Written, index: int) -> None:
        """Removes an entry of a map or a list. It is never the only entry."""
        text, value = self.text, parent.values[index]
        start = parent.entry_start(index) if parent.keys or parent.is_flow else dash_before(text, value)
        rest = self._alone_on_its_lines(start, value.end)
        if rest:
            above, end = line_start(text, start), self._end_of_line(value.end)
            kept = "".join(self._line_end + text[above:start] + one for one in self._comments(parent, start, end))
            self._put(above - (2 if text.endswith("\r\n", 0, above) else 1), end, kept)
            is_last_in_flow = parent.is_flow and index == len(parent.values) - 1 and not rest["comma"]
            if is_last_in_flow and (comma := _COMMA.match(text, parent.values[index - 1].end)):
                self._put(comma.start(), comma.end(), "")
        elif not parent.is_flow:
            self._put(len(text[:start].rstrip(" ")), value.end, "")  # The dash before it stays.
        elif index:
            self._put(parent.values[index - 1].end, value.end, "")
        else:
            self._put(start, parent.entry_start(1), "")

    def _comments(self, parent: Written, start: int, end: int) -> Iterator[str]:
        for first, last in sorted((one.start, one.end) for one in parent.scalars() if start <= one.start < end):
            yield from _COMMENT.findall(self.text, start, first)
            start = last
        yield from _COMMENT.findall(self.text, start, end)

    def _alone_on_its_lines(self, start: int, end: int) -> re.Match[str] | None:
        above = line_start(self.text, start)
        return _REST_OF_LINE.match(self.text, end) if above and not self.text[above:start].strip() else None

    def _add_lines(self, after: int, column: int, lines: list[str]) -> None:
        end = self._end_of_line(after)
        # A comment that is indented further belongs to the entry above.
        while (comment := _COMMENT_LINE.match(self.text, end)) and len(comment["indent"]) > column:
            end = comment.end()
        self._put(end, end, "".join(f"{self._line_end}{' ' * column}{line}" for line in lines))

    def _end_of_line(self, offset: int) -> int:
        return next(_LINE_END.finditer(self.text, offset)).start()

    def _put(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text + self.text[end:]


def _differences(old: Any, new: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    """The edits from `old` to `new`, in order. Additions come before removals, so no map is ever empty."""
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict) and new:
        gone, added = [key for key in old if key not in new], [key for key in new if key not in old]
        if len(gone) == len(added) == 1 and all(isinstance(one, int | str) for one in (old[gone[0]], new[added[0]])):
            yield (*path, gone[0]), _Renamed(added[0])
            old, gone = {key: value for key, value in old.items() if key in new}, []
        for key, value in new.items():
            yield from _differences(old.get(key, _REMOVED), value, (*path, key))
        yield from (((*path, key), _REMOVED) for key in gone)
    elif isinstance(old, list) and isinstance(new, list) and new:
        kept = list(old)
        while len(kept) > len(new):
            index = next((index for index, value in enumerate(new) if kept[index] != value), len(new))
            del kept[index]
            yield (*path, index), _REMOVED
        for index, value in enumerate(new):
            yield from _differences(kept[index] if index < len(kept) else _REMOVED, value, (*path, index))
    else:
        yield path, new


def _with(part: Any, path: FieldPath, value: Any) -> Any:
    step, copy = path[0], part.copy()
    if path[1:]:
        copy[step] = _with(part[step], path[1:], value)
    elif value is _REMOVED:
        del copy[step]
    elif isinstance(step, int):
        copy[step : step + 1] = [value]
    else:
        copy[step] = value
    return copy
