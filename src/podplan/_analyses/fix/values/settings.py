"""Where a release's values come from, which source wins, and where a new value can go."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

from podplan._analyses.fix.edit import Raw
from podplan._analyses.fix.merging import leaves, nested
from podplan._errors import InputError
from podplan._kube.objects.meta import FieldPath
from podplan._sources.manifests.loose import at, mapping_at, merged, sources_in, text_at
from podplan._sources.manifests.scalars import resolve
from podplan._sources.manifests.units import Release

_ASSIGNMENT = re.compile(r"(?:\\.|\{[^}]*\}|[^,\\])+")
_KEY = re.compile(r"(?:\\.|[^.\\])+")
_WORD = re.compile(r"[A-Za-z][\w./%-]*|\d+%")


def given_values(release: Release) -> Raw:
    """All that the release lays over the chart's own values. Lists that `--set` builds are left out."""
    assigned = (nested(path, value) for _, path, value in _assignments(release) if value is not None)
    return reduce(merged, [*map(_read, (*release.defaults, *release.values)), *assigned], {})


def values_file(release: Release) -> Path | None:
    """The last values file, if new values go there. The applications of an ApplicationSet share its inline values."""
    files = [one for one in release.values if isinstance(one, Path)]
    if not files or (release.applied_as and release.applied_as.raw["kind"] != "ApplicationSet"):
        return None
    return None if release.remote and files[-1].is_relative_to(release.path) else files[-1]


def overriders(release: Release, values: Raw) -> list[str]:
    """The settings that would win over these values, once those are written down."""
    if not values:
        return []
    flags = [text for text, path, _ in _assignments(release) if _overlaps(path, values)]
    later = (leaf for one in release.values[_position(release) :] for leaf in leaves(_read(one)))
    return [*flags, *(_dotted(path) for path, _ in later if path and _overlaps(path, values))]


def with_values(release: Release, values: Raw) -> Release:
    """The release as it is once the values are set, and their overriders are taken away."""
    if not values:
        return release

    def kept(flags: tuple[str, ...]) -> tuple[str, ...]:
        parts = (part for flag in flags for part in _ASSIGNMENT.findall(flag))
        return tuple(part for part in parts if part not in dropped) if dropped else flags

    dropped = overriders(release, values)
    return replace(
        release, values=(*release.values, values), sets=kept(release.sets), set_strings=kept(release.set_strings)
    )


def with_source_replaced(release: Release, old: Raw, new: Raw) -> Release | None:
    """The release with `new` in place of the source that values are written to. None unless that holds just `old`."""
    index = _position(release) - 1
    if index < 0 or _read(release.values[index]) != old:
        return None
    return replace(release, values=(*release.values[:index], new, *release.values[index + 1 :]))


def in_parameters(parameters: list[Any], values: Raw) -> tuple[list[Any], Raw]:
    """An Application's `parameters` with each value that one of them names, and the values that are left."""
    edited, left = list(parameters), Raw()
    for path, value in leaves(values):
        named = [index for index, one in enumerate(parameters) if text_at(one, "name") == _dotted(path)]
        if named and (_is_word(value) or (isinstance(value, int) and not at(parameters[named[-1]], "forceString"))):
            edited[named[-1]] = {**parameters[named[-1]], "value": text_at(value)}
        else:
            left = merged(left, nested(path, value))
    return edited, left


def as_flags(values: Raw) -> str:
    """The flags that give helm these values, quoted for a shell."""
    words: list[str] = []
    for path, value in leaves(values):
        if _is_word(value):
            words += "--set", f"{_dotted(path)}={value}"
        else:
            flag = "--set" if value is None or isinstance(value, int) else "--set-json"
            words += flag, f"{_dotted(path)}={json.dumps(value, separators=(',', ':'))}"
    return shlex.join(words)


def _is_word(value: Any) -> bool:
    """Whether `--set` takes the value as it stands, as text."""
    return isinstance(value, str) and bool(_WORD.fullmatch(value)) and resolve(value) == value


def _position(release: Release) -> int:
    """How many of the release's sources of values a written value wins over."""
    file = values_file(release)
    return max((number for number, one in enumerate(release.values, 1) if one == file), default=len(release.values))


def _read(source: Path | Mapping[str, Any]) -> Raw:
    if isinstance(source, Mapping):
        return dict(source)
    with suppress(InputError):
        return reduce(merged, (mapping_at(one.raw) for one in sources_in(source)), {})
    return {}


def _assignments(release: Release) -> Iterator[tuple[str, FieldPath, Any]]:
    """Each `key=value` of the `--set` flags, with its path and value. A path ends at its first list, with no value."""
    for text in (part for flag in (*release.sets, *release.set_strings) for part in _ASSIGNMENT.findall(flag)):
        name, _, value = text.partition("=")
        name, index, _ = name.partition("[")
        path = tuple(key.replace("\\", "") for key in _KEY.findall(name))
        typed = int(value) if value.isdecimal() else {"true": True, "false": False}.get(value, value)
        if path:
            yield text, path, None if index or value.startswith("{") else typed


def _overlaps(path: FieldPath, values: Raw) -> bool:
    return any(path[: len(leaf)] == leaf[: len(path)] for leaf, _ in leaves(values))


def _dotted(path: FieldPath) -> str:
    return ".".join(re.sub(r"([.,=\[\\])", r"\\\1", str(key)) for key in path)
