"""Guesses which values make a change to an object. A guess counts for nothing until it is rendered."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple, cast

from podplan._analyses.fix.edit import Raw
from podplan._analyses.fix.merging import carried_over, leaves, merge_patch, nested
from podplan._analyses.fix.values.catalogue import Catalogue, ValuePath
from podplan._analyses.fix.values.clues import Clues, Field
from podplan._analyses.fix.writing.style import as_text
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.raw import value_at, without_nulls
from podplan._sources.manifests.loose import merged
from podplan._sources.manifests.source import Source

_MOST_GUESSES = 4
_STRUCTURE = ("spec", "template", "jobTemplate")


class _Guess(NamedTuple):
    score: int
    path: ValuePath
    value: Any
    covers: FieldPath
    """The field of the object that the value is taken to set."""


def guesses(
    catalogue: Catalogue, source: Source, values: Raw, old: Raw, new: Raw, paths: Sequence[FieldPath]
) -> list[Raw]:
    """The likeliest values, best first, to turn `old` into `new`, which differ at `paths`.

    `values` are those that earlier fixes have set.
    """
    clues = Clues(catalogue, source, merged(catalogue.values, values))
    old, new = without_nulls(old), without_nulls(new)
    paths = sorted(
        (path for path in paths if value_at(old, path) != value_at(new, path)),
        key=lambda path: value_at(new, path) is None,
    )

    @cache
    def ranked(path: FieldPath) -> list[_Guess]:
        fields = list(_fields(old, new, path))
        found = [one for field in fields for one in _for_field(clues, field)]
        # A switch adds or removes whole rules. For a change within a rule, only one about that field will do.
        is_whole_rule = isinstance(value_at(new, path) or value_at(old, path), dict)
        switches = (one for field in (fields if is_whole_rule else fields[:1]) for one in clues.switches(field))
        found += [_Guess(*one, covers=()) for one in switches]
        return sorted(found, key=lambda one: -one.score)

    settings: list[Raw] = []
    for first in ranked(paths[0]) if paths else ():
        chosen = [first]
        for path in paths[1:]:
            if not any(path[: len(one.covers)] == one.covers for one in chosen):
                others = (one for one in ranked(path) if all(one.path != taken.path for taken in chosen))
                # Values that work together are written near each other.
                chosen += sorted(others, key=lambda one: one.path[:-1] != first.path[:-1])[:1]
        setting: Raw = {}
        for one in chosen:
            setting = merged(setting, nested(one.path, one.value))
        if setting not in settings:
            settings.append(setting)
    return settings[:_MOST_GUESSES]


def _fields(old: Raw, new: Raw, path: FieldPath) -> Iterator[Field]:
    """The changed field and those that hold it, since a value may stand for any of them."""
    for depth in range(len(path), 0, -1):
        here, key = path[:depth], path[depth - 1]
        was, now = value_at(old, here), value_at(new, here)
        if here == ("spec",) and old["kind"] == "PodDisruptionBudget":
            was, now = ({key: item for key, item in one.items() if key != "selector"} for one in (was, now))
            yield Field(here, "podDisruptionBudget", was, now)
        elif isinstance(key, str) and key not in _STRUCTURE:
            yield Field(here, key, was, now)


def _for_field(clues: Clues, field: Field) -> Iterator[_Guess]:
    for score, path in clues.holders(field):
        current = value_at(clues.values, path)
        for number, value in enumerate(_new_values(clues, field, path, current)):
            is_read = (clues.may_be_read(cast(ValuePath, leaf)) for leaf, _ in leaves(value, path))
            if value not in (current, {}) and any(is_read):
                yield _Guess(score - number, path, value, field.path)


def _new_values(clues: Clues, field: Field, path: ValuePath, current: Any) -> Iterator[Any]:
    """What the value may have to become for the field to change."""
    new = field.new
    if new is None:
        yield from [None] if current not in ("", {}, []) else ()
    elif not isinstance(new, dict | list):
        yield from () if isinstance(current, dict | list | bool) else [new]
    elif (isinstance(current, str) and re.search(r":\s", current)) or (not current and clues.is_run_as_template(path)):
        yield as_text(new)
    elif isinstance(current, type(new)) or current in (None, "", {}, []):
        value = carried_over(current, field.old or type(new)(), new) if current else new
        if isinstance(value, list) and clues.is_followed_by(path, "labelSelector:"):
            yield [_without_own_selector(item, current or []) for item in value]
        if isinstance(value, dict) and "rollingUpdate" in value and not current:
            # Some charts print the rest only under a type.
            value = {"type": "RollingUpdate", **value}
        yield merge_patch(current, value)


def _without_own_selector(item: Any, written: list[Any]) -> Any:
    """A new constraint without its selector, for a template that adds the workload's own."""
    is_new = isinstance(item, dict) and not any(value_at(one, ("labelSelector",)) for one in written)
    return {key: value for key, value in item.items() if key != "labelSelector"} if is_new else item
