"""Removes the annotations that podplan does not read. They are the one free-form field of the typed objects."""

from collections.abc import Callable
from functools import cache
from typing import Any

from msgspec import inspect

from podplan._objects import labels
from podplan._objects.meta import Object, ObjectMeta

Pruner = Callable[[Any], None]

_WELL_KNOWN = frozenset(key for name, key in vars(labels).items() if name.isupper() and isinstance(key, str))
_OWN_PREFIX = "podplan.io/"


def prune_annotations(obj: Object) -> None:
    """Changes the object in place, templates included, so it must be freshly decoded."""
    _pruner_of_kind(type(obj))(obj)


@cache
def _pruner_of_kind(kind: type[Object]) -> Pruner:
    pruner = _pruner(inspect.type_info(kind))
    assert pruner, "every object has metadata"
    return pruner


def _pruner(shape: inspect.Type) -> Pruner | None:
    """Follows the declared types, so that metadata nested in a field added later is pruned too."""
    match shape:
        case inspect.StructType(cls=cls) if cls is ObjectMeta:
            return _prune_metadata
        case inspect.StructType(fields=fields):
            inner = [(field.name, pruner) for field in fields if (pruner := _pruner(field.type))]
            return _of_fields(inner) if inner else None
        case inspect.UnionType(types=members):
            return next(filter(None, map(_pruner, members)), None)
        case inspect.CollectionType(item_type=item):
            of_item = _pruner(item)
            return _of_items(of_item) if of_item else None
    return None


def _of_fields(pruners: list[tuple[str, Pruner]]) -> Pruner:
    def prune(struct: Any) -> None:
        for name, pruner in pruners:
            if value := getattr(struct, name):
                pruner(value)

    return prune


def _of_items(pruner: Pruner) -> Pruner:
    def prune(items: Any) -> None:
        for item in items:
            pruner(item)

    return prune


def _prune_metadata(metadata: ObjectMeta) -> None:
    if annotations := metadata.annotations:
        for key in annotations.keys() - _WELL_KNOWN:
            if not key.startswith(_OWN_PREFIX):
                del annotations[key]
