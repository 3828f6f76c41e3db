"""Puts text into GitHub's and GitLab's Markdown so that it stays text.

A backslash is not enough, since both sites look for mentions, references and addresses after parsing. They leave code
alone, so every word that is not plain English goes into a code span.
"""

import re
from itertools import groupby

from podplan._reports.escape import printable

_PLAIN = re.compile(r"\(?(?:[A-Za-z]+(?:['-][A-Za-z]+)*|\d{1,6}(?:,\d{3})*%?|→)\)?[.,;:]?")
_OWN_CODE = re.compile(r"`((?:podplan|helm|git) [a-z ]+)`")
_COMMIT = re.compile(r"[0-9a-f]{7}", re.IGNORECASE)
_LONGEST_PROSE = 1_500
_LONGEST_LINE = 300


def prose(text: str) -> str:
    """One line. A number that would start a list goes into code too."""
    words = _clipped(printable(_OWN_CODE.sub(r"\1", text)), _LONGEST_PROSE).split()
    runs = groupby(words, key=lambda word: bool(_PLAIN.fullmatch(word)) and not _COMMIT.search(word))
    line = " ".join(" ".join(run) if is_plain else _code_in_a_sentence(" ".join(run)) for is_plain, run in runs)
    return re.sub(r"^\d+(?=[.)])", r"`\g<0>`", line)


def code(text: str) -> str:
    text = _clipped(printable(text), _LONGEST_PROSE)
    ticks, space = "`" * (_longest_ticks(text) + 1), " " * ("`" in text)
    return f"{ticks}{space}{text or ' '}{space}{ticks}"


def block(text: str, language: str = "text", most_lines: int = 60) -> str:
    lines = [code_line(line.removesuffix("\r")) for line in text.strip("\n").split("\n")]
    lines[most_lines:] = ["..."] if lines[most_lines:] else []
    fence = "`" * max(3, *(_longest_ticks(line) + 1 for line in lines))
    return "\n".join([fence + language, *lines, fence])


def code_line(text: str) -> str:
    """One line for `block`."""
    return _clipped(printable(text), _LONGEST_LINE)


def folded(title: str, body: str) -> str:
    """`title` is podplan's own text."""
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _code_in_a_sentence(text: str) -> str:
    body = text[:-1] if text[-1] in ".,;:" and text[1:] else text
    return code(body) + text[len(body) :]


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _clipped(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 3] + "..."
