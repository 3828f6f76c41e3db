"""Takes away from a JSON value whatever a failure does not need."""

from collections.abc import Callable, Collection
from typing import Any

NAMING_FIELDS = frozenset({"apiVersion", "kind", "name", "namespace"})


def shrink(value: Any, still_fails: Callable[[], bool], *, untouched: Collection[str] = ()) -> None:
    """Changes `value` in place, whole items before their parts, until nothing more can go.

    Fields named in `untouched` stay as they are, with all that they hold.
    """
    protected = NAMING_FIELDS | set(untouched)
    while True:
        removed, level = False, [value]
        while level:
            for container in level:
                if isinstance(container, list):
                    removed |= drop_items(container, still_fails)
                else:
                    removed |= drop_fields(container, still_fails, protected)
            level = [part for container in level for part in _parts(container, protected)]
        if not removed:
            return


def drop_items(items: list[Any], still_fails: Callable[[], bool]) -> bool:
    """Tries long stretches first, from the end. Tells whether any could go."""
    before = size = len(items)
    while size:
        for end in range(len(items), 0, -size):
            start = max(0, end - size)
            taken = items[start:end]
            del items[start:end]
            if not still_fails():
                items[start:start] = taken
        size = min(size // 2, len(items))
    return len(items) < before


def drop_fields(fields: dict[str, Any], still_fails: Callable[[], bool], protected: Collection[str] = ()) -> bool:
    before = len(fields)
    for key in [key for key in fields if key not in protected]:
        taken = fields.pop(key)
        if not still_fails():
            fields[key] = taken
    return len(fields) < before


def _parts(container: list[Any] | dict[str, Any], protected: frozenset[str]) -> list[Any]:
    parts = container if isinstance(container, list) else [container[key] for key in container if key not in protected]
    return [part for part in parts if isinstance(part, list | dict)]
