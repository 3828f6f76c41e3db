"""Visits the parts of an object that have a given type, wherever its declared types allow one."""

from collections.abc import Callable
from typing import Any

from msgspec import inspect

Visitor = Callable[[Any], None]


def visitor_of(holder: type, part: object, visit: Visitor) -> Visitor:
    """A function that calls `visit` on each value of type `part` inside a `holder`.

    It is built from the declared types, so fields that are added later are covered too.
    """
    return _visitor(inspect.type_info(holder), inspect.type_info(part), visit) or (lambda _: None)


def _visitor(shape: inspect.Type, wanted: inspect.Type, visit: Visitor) -> Visitor | None:
    if shape == wanted:
        return visit
    match shape:
        case inspect.StructType(fields=fields):
            inner = [(field.name, one) for field in fields if (one := _visitor(field.type, wanted, visit))]
            return _of_fields(inner) if inner else None
        case inspect.UnionType(types=members):
            return next(filter(None, (_visitor(member, wanted, visit) for member in members)), None)
        case inspect.CollectionType(item_type=item):
            of_item = _visitor(item, wanted, visit)
            return _of_items(of_item) if of_item else None
    return None


def _of_fields(visitors: list[tuple[str, Visitor]]) -> Visitor:
    def visit(struct: Any) -> None:
        for name, visitor in visitors:
            if value := getattr(struct, name):
                visitor(value)

    return visit


def _of_items(visitor: Visitor) -> Visitor:
    def visit(items: Any) -> None:
        for item in items:
            visitor(item)

    return visit
