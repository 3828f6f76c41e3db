"""The difference between two plain values, in the forms that Helm, kustomize and kubectl take."""

from collections.abc import Iterator
from typing import Any

from podplan._kube.objects.meta import FieldPath


def merge_patch(old: Any, new: Any) -> Any:
    """The JSON merge patch (RFC 7386) from `old` to `new`: null removes a key, and a list is replaced whole."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    removed = {key: None for key in old if key not in new}
    return {key: merge_patch(old.get(key), value) for key, value in new.items() if old.get(key) != value} | removed


def operations(old: Any, new: Any, path: FieldPath = ()) -> Iterator[tuple[str, FieldPath, Any]]:
    """The steps of a JSON patch (RFC 6902) from `old` to `new`: each has its operation, path and value."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in new.items():
            yield from operations(old[key], value, (*path, key)) if key in old else [("add", (*path, key), value)]
        yield from (("remove", (*path, key), None) for key in old if key not in new)
    elif isinstance(old, list) and isinstance(new, list) and len(old) <= len(new):
        for index, item in enumerate(old):
            yield from operations(item, new[index], (*path, index))
        yield from (("add", (*path, "-"), item) for item in new[len(old) :])
    elif old != new:
        yield "replace", path, new


def carried_over(written: Any, old: Any, new: Any) -> Any:
    """`written` with the change from `old` to `new`, where `old` is what `written` was rendered to.

    What the change leaves alone stays as it is written, with its variables and templates.
    """
    if old == new:
        return written
    if isinstance(new, dict) and isinstance(old, dict):
        kept = dict(written) if isinstance(written, dict) else {}
        for key in old.keys() - new.keys():
            kept.pop(key, None)
        for key, value in new.items():
            if key not in old or old[key] != value:
                kept[key] = carried_over(kept.get(key), old[key], value) if key in old else value
        return kept
    if all(isinstance(one, list) for one in (written, old, new)) and len(written) == len(old):
        if len(new) >= len(old):
            return [*map(carried_over, written, old, new), *new[len(old) :]]
        if all(item in old for item in new):
            return [written[old.index(item)] for item in new]
    return new


def leaves(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Each value that is not a map with entries, and its path."""
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    else:
        yield path, value


def nested(path: FieldPath, value: Any) -> Any:
    for key in reversed(path):
        value = {key: value}
    return value
