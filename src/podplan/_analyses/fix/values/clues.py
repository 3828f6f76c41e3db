"""Scores how likely it is that a value sets a field of one rendered object."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from podplan._analyses.fix.edit import Raw
from podplan._analyses.fix.values.catalogue import Catalogue, Use, ValuePath, paths_in
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.raw import value_at
from podplan._sources.manifests.loose import mapping_at, text_at
from podplan._sources.manifests.source import Source

_SAME_NAME, _SIMILAR_NAME, _SAME_LINE, _NEARBY, _SAME_VALUE = 6, 4, 6, 3, 3
_IN_ITS_TEMPLATE, _UNDER_ITS_NAME, _SHARED, _SWITCH = 5, 4, -3, 4
_OTHER_NAMES = {
    "type": ("strategy", "strategytype"),
    "updateStrategy": ("strategy",),
    "replicas": ("replicacount",),
    "podDisruptionBudget": ("pdb", "disruptionbudget"),
    "topologySpreadConstraints": ("topologyspread",),
    "maxSurge": ("surge",),
    "maxUnavailable": ("unavailable",),
}
_OPPOSITES = {"hard": "soft", "soft": "hard", "required": "preferred", "preferred": "required"}
_CONDITION = re.compile(r"\{\{-?\s*(?:else\s+)?if\b|\bternary\b")
_PRINTS = re.compile(r"\b(?:with|range|toYaml|toJson|tpl|include)\b")
_WORDS_APART = 6


class Field(NamedTuple):
    path: FieldPath
    name: str
    old: Any
    new: Any


class Clues:
    def __init__(self, catalogue: Catalogue, source: Source, values: Raw) -> None:
        self._catalogue = catalogue
        self.values = values
        self._templates = catalogue.templates_of(source)
        own_template = self._templates if source.template else []
        self._name = _squashed(" ".join([text_at(source.raw, "metadata", "name"), *own_template]))

    def holders(self, field: Field) -> Iterator[tuple[int, ValuePath]]:
        """The values that may be printed as the field, each with its score."""
        key = re.compile(rf"\b{re.escape(field.name)}\"?:")
        for path, closeness in self._closeness.items():
            is_equal = field.old not in (None, {}, []) and value_at(self.values, path) == field.old
            # One number equals many others by chance.
            is_telling = is_equal and not isinstance(field.old, int) and closeness >= _UNDER_ITS_NAME
            evidence = _likeness(path, field) + max((self._nearness(use, key) for use in self._uses(path)), default=0)
            if evidence or is_telling:
                yield evidence + closeness + _SAME_VALUE * is_equal, path
        yield from self._unwritten(field)

    def switches(self, field: Field) -> Iterator[tuple[int, ValuePath, Any]]:
        """The values that may choose between ready-made forms of the field, each with its score and other setting."""
        words = [word for word in (field.new, field.old) if isinstance(word, str)]
        if isinstance(field.new, dict | list) and field.name not in ("strategy", "rollingUpdate"):
            words.append(field.name)
        for path, closeness in self._closeness.items() if words else ():
            current = value_at(self.values, path)
            is_named = isinstance(field.new, dict | list) and field.name.casefold() in path[-1].casefold()
            if isinstance(current, str) and current in _OPPOSITES and is_named:
                yield _SWITCH + _SAME_NAME + closeness, path, _OPPOSITES[current]
            for use in self._uses(path):
                line, *following = self._catalogue.lines_at(use, 0, _WORDS_APART)
                if _CONDITION.search(line) and any(word in text for word in words for text in (line, *following)):
                    yield from ((_SWITCH + closeness, path, one) for one in _other_settings(path, current, line))

    def may_be_read(self, path: ValuePath) -> bool:
        """False for a key of a map from which the templates take only other keys, each by its full name."""
        uses = self._catalogue.uses
        if any(path[:depth] in uses for depth in range(1, len(path) + 1)):
            return True
        return self._catalogue.fields.issuperset(path) or not any(
            used[:-1] == path[: len(used) - 1] != () for used in uses
        )

    def is_run_as_template(self, path: ValuePath) -> bool:
        return self.is_followed_by(path, "tpl ") and not self.is_followed_by(path, "toYaml")

    def is_followed_by(self, path: ValuePath, text: str) -> bool:
        return any(text in line for use in self._uses(path) for line in self._catalogue.lines_at(use, 0, _WORDS_APART))

    @cached_property
    def _closeness(self) -> dict[ValuePath, int]:
        """The values that the object may depend on, each with a score for how surely it is this object's own."""
        catalogue, found = self._catalogue, {}
        for path in catalogue.paths:
            named = (path[:depth] for depth in range(len(path), 0, -1) if path[:depth] in catalogue.uses)
            nearest = next(named, ())
            if nearest and not self._uses(nearest) and not _is_helper(catalogue.uses[nearest]):
                continue
            if nearest or path[-1] in catalogue.fields:
                is_own = any(use.template in self._templates for use in self._uses(nearest))
                score = _IN_ITS_TEMPLATE if is_own and len(path) - len(nearest) < 2 else 0
                found[path] = score + _UNDER_ITS_NAME * self._is_named(path[:-1]) + _SHARED * (path[0] == "global")
        return found

    def _uses(self, path: ValuePath) -> list[Use]:
        """The uses in the object's template, and in those that any template can include."""
        return [
            use for use in self._catalogue.uses.get(path, ()) if use.template in self._templates or _is_helper([use])
        ]

    def _is_named(self, keys: ValuePath) -> bool:
        return any(len(key) > 1 and _squashed(key) in self._name for key in keys)

    def _nearness(self, use: Use, key: re.Pattern[str]) -> int:
        (line,) = self._catalogue.lines_at(use, 0, 0)
        if key.search(line):
            return _SAME_LINE
        above, below = self._catalogue.lines_at(use, 1, 0)[0], self._catalogue.lines_at(use, 0, 1)[-1]
        is_under_the_key = key.search(above) and above.rstrip().endswith(":")
        is_around_the_key = key.search(below) and re.search(r"\b(?:with|range)\b", line)
        return _NEARBY if _PRINTS.search(line) and (is_under_the_key or is_around_the_key) else 0

    def _unwritten(self, field: Field) -> Iterator[tuple[int, ValuePath]]:
        """Keys that a template reads from any map, put in the user's own map for this workload.

        A chart that makes a workload of each entry of a map has no default values for the entries.
        """
        catalogue = self._catalogue
        within: ValuePath = ("pod",) if "template" in field.path and "pod" in catalogue.fields else ()
        within += ("rollingUpdate",) if "rollingUpdate" in field.path[:-1] else ()
        names = _OTHER_NAMES.get(field.name, ())
        keys = [key for key in (names if field.name == "type" else (field.name, *names)) if key in catalogue.fields]
        for path in paths_in(catalogue.given) if keys else ():
            entries = mapping_at(catalogue.given, *path) if path in catalogue.uses else {}
            for name, entry in entries.items():
                # A chart may name its only workload after the release.
                is_own = self._is_named((name,)) or (len(entries) == 1 and value_at(entry, ("containers",)))
                if isinstance(entry, dict) and is_own:
                    each = ((*path, name, *within, key) for key in keys)
                    yield from ((_SIMILAR_NAME, one) for one in each if one not in self._closeness)


def _likeness(path: ValuePath, field: Field) -> int:
    key, name = path[-1].casefold(), field.name.casefold()
    if key == name and name == "type":
        return _SAME_NAME if "strategy" in _squashed(" ".join(path)) else 0
    if key == name:
        return _SAME_NAME
    names = _OTHER_NAMES.get(field.name, ())
    is_bound = name == "replicas" and key.startswith(("min", "max"))
    return _SIMILAR_NAME if not is_bound and key.endswith(names if name == "type" else (name, *names)) else 0


def _other_settings(path: ValuePath, current: Any, condition: str) -> Iterator[Any]:
    if isinstance(current, bool):
        yield not current
    elif isinstance(current, str) and not (current in _OPPOSITES and f'"{current}"' in condition):
        yield from (one for one in re.findall(r'"([\w-]+)"', condition) if one not in (current, *path))
    elif isinstance(current, str):
        yield _OPPOSITES[current]


def _is_helper(uses: list[Use]) -> bool:
    return any(use.template.rpartition("/")[2].startswith("_") for use in uses)


def _squashed(text: str) -> str:
    return re.sub(r"[^a-z0-9 ]", "", text.casefold())
