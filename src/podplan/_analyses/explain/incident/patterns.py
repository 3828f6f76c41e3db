"""Patterns that find a message however it was wrapped. A terminal breaks a line anywhere, even within a word."""

import re
from functools import cache
from string import Formatter

BREAK = r"(?: *\n *)?"
NUMBER = r"\d{1,9}(?:\n\d{1,9})?"
_WORD = rf"\w(?:{BREAK}[\w-]){{0,62}}"
_NAME = rf"\w(?:{BREAK}[\w./-]){{0,320}}"
_FIELDS = {
    "total": NUMBER,
    "resource": rf"\w(?:{BREAK}[\w.-]){{0,252}}{BREAK}/{BREAK}{_WORD}(?:{BREAK}\.(?:\n(?=\d))?{_WORD}){{0,9}}|{_WORD}",
    # It can end its message, and the next line may start another with `0/3 nodes`.
    "node": rf"\w(?:(?!\s*+\d+/){BREAK}[\w.-]){{0,252}}",
    "value": rf"(?:{_NAME})?",
    # It opens its clause, so it is tried only at the start of a word. A driver's name has at most 63 characters.
    "driver": rf"(?<![\w.-])\w(?:{BREAK}[\w.-]){{0,62}}",
    "plugins": r"\w[\w\s]{0,200}?",
    "error": r"(?s:.+)",
}
_PHRASES = ("plugins", "error")


def loose(template: str) -> str:
    """A regular expression for a `str.format` template, with a named group for each field."""
    parts: list[str] = []
    for literal, field, _, _ in Formatter().parse(template):
        parts += (re.escape(character) for character in literal if character != " ")
        if field:
            parts.append(f"(?P<{field}>{_FIELDS.get(field, _NAME)})")
    return r"\s*+".join(parts)


@cache
def pattern(template: str, then: str = "") -> re.Pattern[str]:
    return re.compile(loose(template) + then, re.IGNORECASE)


def fields_of(found: re.Match[str]) -> dict[str, str]:
    """The values of a template's fields, unwrapped."""
    return {name: (" " if name in _PHRASES else "").join(value.split()) for name, value in found.groupdict("").items()}


def one_line(text: str) -> str:
    return " ".join(text.split())
