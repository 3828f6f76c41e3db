"""Builds plain values from libyaml's events, as kubectl would and within the stated limits."""

import base64
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml
from yaml import AliasEvent, DocumentStartEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from podplan._sources.manifests.limits import MAX_ALIASED_VALUES, MAX_DEPTH, TOO_DEEP
from podplan._sources.manifests.scalars import Scalar, as_key, resolve

Span = tuple[int, int]
INVISIBLE = "\u00a0\u2000-\u200d\u202f\u2060\u3000\ufeff"
"""Characters that look like a space or like nothing, and are neither to YAML. Text from web pages has them."""

_MISTAKEN_FOR_SPACE = re.compile(rf"^-?[{INVISIBLE}]|^[\w./-]+:[{INVISIBLE}]|^[!-~]++[{INVISIBLE}]++(?:#|$)")
_TAG = "tag:yaml.org,2002:"
_RESOLVED_TAGS = {f"{_TAG}{name}" for name in ("int", "float", "bool", "null")}
_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class YamlError(Exception):
    def __init__(self, offset: int, cause: str) -> None:
        self.offset, self.cause = offset, cause


def events(text: str) -> Callable[[], Any]:
    """A function that gives the next event, and None after the last."""
    return _PARSER(text).get_event


def _start(event: Any) -> int:
    return int(event.start_mark.index)


def end_of(event: Any) -> int:
    return int(event.end_mark.index)


def is_merge_key(event: Any) -> bool:
    return type(event) is ScalarEvent and event.value == "<<" and (event.implicit[0] or event.tag == f"{_TAG}merge")


def invisible_character(text: str) -> str:
    character = next(re.finditer(f"[{INVISIBLE}]", text))[0]
    name = "a non-breaking space" if character == "\u00a0" else "an invisible character"
    return f"{name} (U+{ord(character):04X}), which YAML does not take for a space; replace it with a plain space"


@dataclass
class Parsed:
    """One document. Offsets count from the start of the text that was parsed."""

    value: Any = None
    span: Span = (0, 0)
    repeated_keys: list[tuple[int, str, int]] = field(default_factory=list)
    """The offset, name and depth of each key that is set twice."""
    item_spans: list[Span] = field(default_factory=list)
    """The spans of the entries of a top-level `items`, if each can be parsed alone."""


class ValueBuilder:
    """Builds the values of one file. Its documents share their strings and one limit on alias expansion."""

    def __init__(self) -> None:
        self._plain: dict[str, Scalar] = {}
        self._values = self._aliased = self._deepest = 0
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._parsed = Parsed()
        self._in_items = False
        self._last_mapping_end = 0

    def documents(self, text: str) -> Iterator[Parsed]:
        """Parses the text's documents. Raises YamlError, or one of PyYAML's errors."""
        self._next = events(text)
        while event := self._next():
            if type(event) is DocumentStartEvent:
                self._anchors, self._parsed, self._in_items = {}, Parsed(), False
                self._parsed.value = self._value(self._next(), 0)
                self._parsed.span = _start(event), self._next().start_mark.index
                if self._anchors:
                    self._parsed.item_spans = []
                yield self._parsed

    def _value(self, event: Any, depth: int) -> Any:
        if event.anchor is None:
            self._values += 1
            return self._scalar(event) if type(event) is ScalarEvent else self._collection(event, depth)
        if type(event) is AliasEvent:
            return self._alias(event, depth)
        name, event.anchor = event.anchor, None
        values_before, deepest_before, self._deepest = self._values, self._deepest, depth
        value = self._value(event, depth)
        self._anchors[name] = value, self._values - values_before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise _error(event, f"*{event.anchor} has no complete anchor &{event.anchor} before it in this document")
        value, size, height = self._anchors[event.anchor]
        self._values += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            raise _error(event, f"aliases expand to more than {MAX_ALIASED_VALUES:,} values, which is the limit")
        self._check_depth(event, depth + height)
        return value

    def _check_depth(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise _error(event, TOO_DEEP)
        self._deepest = max(self._deepest, depth)

    def _scalar(self, event: Any) -> Scalar:
        text: str = event.value
        try:
            if event.tag is not None:
                if event.tag == f"{_TAG}binary":
                    return base64.b64decode(text).decode(errors="replace")
                return resolve(text) if event.tag in _RESOLVED_TAGS else text
            if event.style:
                return text
            if text not in self._plain:
                if not text.isascii() and _MISTAKEN_FOR_SPACE.search(text):
                    raise ValueError(invisible_character(text))
                self._plain[text] = resolve(text)
        except ValueError as error:
            raise _error(event, str(error)) from None
        return self._plain[text]

    def _collection(self, start: Any, depth: int) -> Any:
        if depth >= self._deepest:
            self._check_depth(start, depth + 1)
        if type(start) is MappingStartEvent:
            return self._mapping(depth + 1)
        items, offsets = [], []
        while type(event := self._next()) is not SequenceEndEvent:
            offsets.append(event.start_mark.index)
            items.append(self._value(event, depth + 1))
            offsets.append(self._last_mapping_end)
        if depth == 1 and self._in_items and all(isinstance(item, dict) for item in items):
            self._parsed.item_spans = list(zip(offsets[::2], offsets[1::2], strict=True))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merged: set[str] = set()
        while type(event := self._next()) is not MappingEndEvent:
            key = self._value(event, depth)
            if type(key) is not str:
                if key is None or isinstance(key, dict | list):
                    raise _error(event, "a key must be text")
                key = as_key(key)
            if depth == 1:
                self._in_items = key == "items"
            value = self._value(self._next(), depth)
            if key == "<<" and is_merge_key(event):
                merged |= _merge(mapping, value, event)
                continue
            if key in mapping and key not in merged:
                self._parsed.repeated_keys.append((event.start_mark.index, key, depth))
            mapping[key] = value
        self._last_mapping_end = end_of(event)
        return mapping


def _merge(mapping: dict[str, Any], value: Any, event: Any) -> set[str]:
    """Applies a merge key. Unlike the YAML specification, kubectl lets `<<` overwrite the keys above it."""
    others = value if isinstance(value, list) else [value]
    if not all(isinstance(other, dict) for other in others):
        raise _error(event, "<< merges a map, or a list of maps")
    for other in reversed(others):
        mapping.update(other)
    return {key for other in others for key in other}


def _error(event: Any, cause: str) -> YamlError:
    return YamlError(_start(event), cause)
