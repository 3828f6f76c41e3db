"""Splits a file of YAML or JSON into documents, and Lists into their items."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from itertools import pairwise
from typing import Any

import yaml

from podplan._errors import InputError, Problem
from podplan._sources.manifests.helm_output import template_of, without_helm_messages
from podplan._sources.manifests.limits import MAX_DEPTH, MAX_PROBLEMS, TOO_DEEP
from podplan._sources.manifests.source import Passage, Source
from podplan._sources.manifests.syntax_errors import explain
from podplan._sources.manifests.text import Text
from podplan._sources.manifests.yaml_values import Parsed, Span, ValueBuilder, YamlError

_SEPARATOR = re.compile(r"^\ufeff*---+[ \t]*(?:#[^\r\n]*)?(?:\r?\n|\Z)\ufeff*|^%YAML [^\r\n]*", re.MULTILINE)
_KIND = re.compile(r"\nkind: *([^\r\n]*)")
_JSON = re.compile(r'\s*/[/*]|\s*(?:\[\s*)?\{\s*["/]')
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_REPEATED = "set more than once; as with kubectl, the last value counts"
_NOT_SPACE = re.compile(r"\S")


@dataclass(frozen=True)
class Document:
    source: Source
    item_spans: list[Span] = field(default_factory=list)

    def entries(self) -> Iterator[Source]:
        """The document itself, or the items if it is a List."""
        source, items = self.source, list_items(self.source.raw)
        if source.passage is None or items is None or len(self.item_spans) != len(items):
            yield from _flattened(source)
            return
        for item, span in zip(items, self.item_spans, strict=True):
            yield from _flattened(replace(source, raw=item, passage=Passage(source.passage.text, span)))


def list_items(raw: Any) -> list[Any] | None:
    """The items if this is a List, or else None. Items of a typed list, such as a PodList, inherit its kind."""
    if isinstance(raw, list):
        return raw
    if not isinstance(raw, dict) or not str(raw.get("kind")).endswith("List") or "items" not in raw:
        return None
    items = raw["items"] or []
    if not isinstance(items, list):
        return None
    if raw["kind"] == "List":
        return items
    header = {"apiVersion": raw.get("apiVersion"), "kind": str(raw["kind"]).removesuffix("List")}
    return [header | item if isinstance(item, dict) else item for item in items]


def _flattened(source: Source) -> Iterator[Source]:
    items = list_items(source.raw)
    if items is None:
        yield source
        return
    holder = () if isinstance(source.raw, list) else ("items",)
    for index, item in enumerate(items):
        yield from _flattened(source.within((*holder, index), item))


class ParsedFile:
    """The documents of one file. A broken document is reported, and the others are still read."""

    def __init__(self, text: Text) -> None:
        self._text = text
        self.documents: list[Document] = []
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.skipped: list[Callable[[], Source]] = []
        self._repeated: list[str] = []
        broken_json = self._read_json() if _JSON.match(text.content) else None
        if not self.documents:
            self._read_yaml()
        if broken_json and self.problems:
            self.problems = [broken_json]

    def _read_json(self) -> Problem | None:
        """Reads one JSON value or a stream of them. The problem is returned, as the text may still be valid YAML."""
        content, end, found = self._text.content, 0, []
        decoder = json.JSONDecoder(object_pairs_hook=self._json_object)
        try:
            while following := _NOT_SPACE.search(content, end):
                start = following.start()
                value, end = decoder.raw_decode(content, start)
                if _too_deep([value]):
                    raise RecursionError
                if _SURROGATE.search(content, start, end):
                    value = as_json_values(value)
                found.append(Document(Source(self._text.file, value, Passage(self._text, (start, end)))))
        except json.JSONDecodeError as error:
            return self._text.problem(error.pos, f"not valid JSON: {error.msg[0].lower()}{error.msg[1:]}")
        except RecursionError:
            return self._text.problem(start, TOO_DEEP)
        except ValueError:
            return self._text.problem(start, "not valid JSON: a number is too long")
        self.documents = found
        self.warnings += [Problem(self._text.file, None, key, _REPEATED) for key in dict.fromkeys(self._repeated)]
        return None

    def _json_object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            keys = sorted(key for key, _ in pairs)
            self._repeated += [key for key, following in pairwise(keys) if key == following]
        return mapping

    def _read_yaml(self) -> None:
        content, builder = without_helm_messages(self._text.content), ValueBuilder()
        bounds = [0, *(edge for match in _SEPARATOR.finditer(content) for edge in match.span()), len(content)]
        for start, end in zip(bounds[::2], bounds[1::2], strict=True):
            part = content[start:end]
            template = template_of(part)
            # CustomResourceDefinitions are large and never affect placement, so they are parsed only on demand.
            if _KIND.findall(f"\n{part}") == ["CustomResourceDefinition"] and "\n---" not in part:
                self.skipped.append(partial(self._parse_on_demand, start, end))
                continue
            try:
                for parsed in builder.documents(part):
                    self._add(parsed, start, template)
            except (yaml.YAMLError, YamlError) as error:
                offset, cause = explain(error, part)
                self.problems.append(self._text.problem(start + offset, cause))
                if len(self.problems) > MAX_PROBLEMS:
                    return

    def _parse_on_demand(self, start: int, end: int) -> Source:
        part = without_helm_messages(self._text.content[start:end])
        try:
            return Source(
                self._text.file, next(ValueBuilder().documents(part)).value, Passage(self._text, (start, end))
            )
        except (yaml.YAMLError, YamlError) as error:
            offset, cause = explain(error, part)
            raise InputError([self._text.problem(start + offset, cause)]) from None

    def _add(self, parsed: Parsed, offset: int, template: str | None) -> None:
        again = {key: at for at, key, depth in reversed(parsed.repeated_keys) if depth == 1}
        if {"kind", "metadata"} <= again.keys():
            cause = "a second object begins here; put a line with --- before it, or restore the indentation"
            self.problems.append(self._text.problem(offset + min(again.values()), cause))
            return
        self.warnings += [self._text.problem(offset + at, _REPEATED, key) for at, key, _ in parsed.repeated_keys]
        if parsed.value is not None:
            passage = Passage(self._text, (offset + parsed.span[0], offset + parsed.span[1]))
            spans = [(offset + start, offset + end) for start, end in parsed.item_spans]
            self.documents.append(Document(Source(self._text.file, parsed.value, passage, template=template), spans))


def as_json_values(value: object) -> Any:
    """A copy that uses only JSON's types. Lone surrogates are replaced, because no output can encode them."""
    return json.loads(json.dumps(value, default=_as_json, ensure_ascii=False).encode(errors="replace"))


def _as_json(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, date):
        return value.isoformat()
    raise TypeError(f"a {type(value).__name__} is not a JSON value")


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        nested = (one.values() if type(one) is dict else one for one in level)
        level = [child for children in nested for child in children if type(child) in (dict, list)]
        if not level:
            return False
    return True
