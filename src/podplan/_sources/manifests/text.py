"""A file's text, with the encoding and byte-order mark that are needed to write it back unchanged."""

import codecs
import json
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from podplan._errors import InputError, Problem

GZIP_MAGIC = b"\x1f\x8b"
_LINE_END = re.compile(r"\r\n?|\n")
# UTF-32's little-endian mark begins with UTF-16's, so it goes first.
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


@dataclass(frozen=True)
class Text:
    file: str
    content: str
    encoding: str = "utf-8"
    bom: bytes = b""
    on_disk: bool = False
    """True if `file` is a real path and `content` is the whole of that file."""
    first_line: int = 1

    @classmethod
    def decode(cls, data: bytes, file: str, *, on_disk: bool = False) -> Self:
        if data.startswith(GZIP_MAGIC):
            raise InputError.of("compressed; give a snapshot as --cluster FILE, and unpack anything else", file=file)
        bom = next((mark for mark in _MARKS if data.startswith(mark)), b"")
        encoding = _MARKS.get(bom) or json.detect_encoding(data)
        try:
            return cls(file, data[len(bom) :].decode(encoding), encoding, bom, on_disk)
        except UnicodeDecodeError as error:
            line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
            cause = f"byte 0x{error.object[error.start]:02X} is not {encoding.upper()} text; save the file as UTF-8"
            raise InputError.of(cause, file=file, line=line) from None

    def line_at(self, offset: int) -> int:
        return self.first_line + bisect_right(self._line_starts, offset) - 1

    def column_at(self, offset: int) -> int:
        start = self._line_starts[self.line_at(offset) - self.first_line]
        # Concatenated files keep their byte-order marks, which take up no column.
        return offset - start - self.content.count("\ufeff", start, min(offset, start + 1))

    def lines(self, first: int, last: int) -> tuple[str, ...]:
        starts = self._line_starts[first - self.first_line : last - self.first_line + 2]
        ends = [*starts[1:], len(self.content)][: last - first + 1]
        return tuple(self.content[start:end].rstrip("\r\n") for start, end in zip(starts, ends, strict=False))

    def problem(self, offset: int, cause: str, field: str | None = None) -> Problem:
        return Problem(self.file, self.line_at(offset), field, cause)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in _LINE_END.finditer(self.content))]
