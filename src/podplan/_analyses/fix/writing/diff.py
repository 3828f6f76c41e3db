"""The difference between two versions of a file, as a unified diff and as replacements of lines."""

import os
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path

from podplan._results import Replacement

_CONTEXT = 3
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_Opcode = tuple[str, int, int, int, int]


class Difference:
    def __init__(self, file: str, old: str, new: str) -> None:
        self._file = file
        self._old, self._new = _LINE.findall(old), _LINE.findall(new)
        self._hunks = list(self._find_hunks())

    def replacements(self) -> list[Replacement]:
        return [
            Replacement(file=self._file, line=start + 1, delete_lines=end - start, text="".join(self._new[first:last]))
            for hunk in self._hunks
            for tag, start, end, first, last in hunk
            if tag != "equal"
        ]

    def unified(self) -> str:
        lines = [f"--- {_header('a', self._file)}\n", f"+++ {_header('b', self._file)}\n"]
        for hunk in self._hunks:
            (_, start, _, first, _), (_, _, end, _, last) = hunk[0], hunk[-1]
            lines.append(f"@@ -{start + 1},{end - start} +{first + 1},{last - first} @@\n")
            for tag, start, end, first, last in hunk:
                lines += [(" " if tag == "equal" else "-") + line for line in self._old[start:end]]
                lines += [f"+{line}" for line in self._new[first:last] if tag != "equal"]
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)

    def _find_hunks(self) -> Iterator[list[_Opcode]]:
        """Matching takes quadratic time, so the long equal stretches at both ends are left out."""
        old, new = self._old, self._new
        head = _common(old, new)
        tail = max(0, _common(old[head:][::-1], new[head:][::-1]) - _CONTEXT)
        head = max(0, head - _CONTEXT)
        matcher = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
        for hunk in matcher.get_grouped_opcodes(_CONTEXT):
            yield [(tag, head + start, head + end, head + first, head + last) for tag, start, end, first, last in hunk]


def _common(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(old), len(new)))


def _header(side: str, file: str) -> str:
    """The file's name as git writes it in a diff. A file outside the working directory is named from the root."""
    path = Path(os.path.realpath(file)) if os.path.lexists(file) else Path(file)
    within = Path.cwd() if path.is_relative_to(Path.cwd()) else path.anchor
    name = f"{side}/{path.relative_to(within).as_posix()}"
    if re.search(r'["\\]', name) or not name.isprintable():
        escaped = (
            chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}" for byte in os.fsencode(name)
        )
        return f'"{"".join(escaped)}"'
    return f"{name}\t" if " " in name else name
