"""Writes new values in the manner of the text around them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from podplan._analyses.fix.writing.tree import Written
from podplan._sources.manifests.scalars import resolve

_PLAIN = re.compile(r"[A-Za-z/][A-Za-z0-9_./-]*")
_LAST_DASH = re.compile(r"-(?=(?:\s+#[^\r\n]*+)*+\s*\Z)")


def column_of(text: str, offset: int) -> int:
    return offset - line_start(text, offset)


def line_start(text: str, offset: int) -> int:
    return max(text.rfind("\n", 0, offset), text.rfind("\r", 0, offset)) + 1


def dash_before(text: str, item: Written) -> int:
    """The offset of the `-` of a block list's item."""
    dashes = (found.start() for found in _LAST_DASH.finditer(text, 0, item.start))
    return max(dash for dash in dashes if "#" not in text[line_start(text, dash) : dash])


@dataclass(frozen=True)
class Style:
    is_json: bool
    step: int
    """How far a map is indented under its key."""
    list_step: int

    @classmethod
    def of(cls, text: str, root: Written) -> "Style":
        steps: dict[str, int] = {}
        for key, value in _block_entries(root):
            first = value.keys[0].start if value.keys else dash_before(text, value.values[0])
            steps.setdefault(value.kind, column_of(text, first) - column_of(text, key.start))
            if len(steps) == len(("map", "list")):
                break
        is_json = root.is_flow and all(key.quote == '"' for key in root.keys)
        return cls(is_json, max(1, steps.get("map", 2)), steps.get("list", 0))

    def inline(self, value: Any, quote: str = "") -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self.inline(key)}: {self.inline(item)}" for key, item in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(map(self.inline, value)) + "]"
        is_word = isinstance(value, str) and not self.is_json and _PLAIN.fullmatch(value)
        return f"{quote}{value}{quote}" if is_word and (quote or resolve(value) == value) else json.dumps(value)

    def entry(self, key: str, value: Any) -> list[str]:
        """The lines of a block map's entry."""
        if is_block_text(value):
            header, *lines = block_text(value, " " * self.step)
            return [f"{self.inline(key)}: {header}", *lines]
        if not is_nested(value):
            return [f"{self.inline(key)}: {self.inline(value)}"]
        return [f"{self.inline(key)}:", *self.under_a_key(value)]

    def item(self, value: Any) -> list[str]:
        """The lines of a block list's item."""
        first, *rest = self.block(value) if is_nested(value) else [self.inline(value)]
        return [f"- {first}", *(f"  {line}" for line in rest)]

    def under_a_key(self, value: Any) -> list[str]:
        indent = " " * (self.step if isinstance(value, dict) else self.list_step)
        return [indent + line for line in self.block(value)]

    def block(self, value: Any) -> list[str]:
        if isinstance(value, dict):
            return [line for key, item in value.items() for line in self.entry(key, item)]
        return [line for item in value for line in self.item(item)]


def as_text(value: Any) -> str:
    """A map or a list as YAML, for a field that takes text."""
    style = Style(is_json=False, step=2, list_step=2)
    return "\n".join(style.block(value) if is_nested(value) else [style.inline(value)])


def is_block_text(value: Any) -> bool:
    """Whether the value is text of several lines that a literal block scalar can hold."""
    if not isinstance(value, str) or "\n" not in value:
        return False
    return value.replace("\n", "").isprintable() and not value.lstrip("\n").startswith(" ") and value[-2:] != "\n\n"


def block_text(value: str, indent: str) -> list[str]:
    """The header and the lines of a literal block scalar."""
    return ["|" if value.endswith("\n") else "|-", *(line and indent + line for line in value.splitlines())]


def is_nested(value: Any) -> bool:
    """Whether the value is written on lines of its own. A list of scalars is not."""
    if isinstance(value, list):
        return any(isinstance(item, dict | list) for item in value)
    return isinstance(value, dict) and bool(value)


def _block_entries(parent: Written) -> Iterator[tuple[Written, Written]]:
    for index, value in enumerate(parent.values):
        if value.values and not value.is_flow:
            if parent.keys:
                yield parent.keys[index], value
            yield from _block_entries(value)
