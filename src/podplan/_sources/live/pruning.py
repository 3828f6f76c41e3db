"""Cuts a custom resource down to the fields that podplan reads."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import inspect

from podplan._kube.objects.meta import ObjectMeta
from podplan._kube.objects.pod import PodSpec
from podplan._kube.objects.pod_details import PodDetails
from podplan._sources.live.annotations import is_read

Kept = str | tuple[str, type]
"""A dotted path that passes through lists, with `*` for any key. Beside a type, only that type's fields are kept."""

_Path = tuple[str, ...]
_EMPTIED = ""
"""The last step of a path to a mapping that is kept without its content."""
_NEVER_KEPT = frozenset(("env", "envFrom", "command", "args"))
"""These are dropped even inside a field that is kept whole."""


class Pruner:
    def __init__(self, kept: Iterable[Kept]) -> None:
        self._paths: list[_Path] = []
        for one in (("metadata", ObjectMeta), *kept):
            path, shape = (one, Any) if isinstance(one, str) else one
            self._paths += _paths_of(inspect.type_info(shape), tuple(path.split(".")))

    def __call__(self, raw: dict[str, Any]) -> dict[str, Any]:
        return dict(_pruned(raw, self._paths))


def _paths_of(shape: inspect.Type, path: _Path) -> Iterator[_Path]:
    match shape:
        case inspect.StructType(cls=cls, fields=fields):
            yield (*path, _EMPTIED)
            for field in fields:
                yield from _paths_of(field.type, (*path, field.encode_name))
            if cls is PodSpec:
                yield from _paths_of(inspect.type_info(PodDetails), path)
                yield (*path, "volumes", "*", _EMPTIED)
        case inspect.UnionType(types=members):
            for member in members:
                yield from () if isinstance(member, inspect.NoneType) else _paths_of(member, path)
        case inspect.CollectionType(item_type=item):
            yield from _paths_of(item, path)
        case _:
            yield path


def _pruned(value: Any, paths: list[_Path]) -> Any:
    is_whole = () in paths
    if isinstance(value, list):
        return [kept for item in value if (kept := _pruned(item, paths)) is not None]
    if not isinstance(value, dict):
        return value if is_whole else None
    found = {}
    for key, item in value.items():
        rest: list[_Path] = [()] if is_whole else [path[1:] for path in paths if path[0] in (key, "*")]
        if "." in key:
            steps = tuple(key.split("."))
            rest += (path[len(steps) :] for path in paths if path[: len(steps)] == steps)
        if key == "annotations" and isinstance(item, dict):
            item = {name: text for name, text in item.items() if is_read(name)}
        # A label may be called env too, and its value is text.
        is_secret = key in _NEVER_KEPT and not (key == "env" and isinstance(item, str))
        if rest and not is_secret and (kept := _pruned(item, rest)) is not None:
            found[key] = kept
    return found
