"""Objects as they were written: plain dicts and lists."""

from collections.abc import Mapping
from typing import Any

from podplan._kube.objects.meta import FieldPath


def value_at(part: Any, path: FieldPath) -> Any:
    """The value at the path, or None if there is no such field."""
    try:
        for step in path:
            part = part[step]
    except (LookupError, TypeError):
        return None
    return part


def without_nulls(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list | tuple) else value
