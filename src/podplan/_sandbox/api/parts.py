"""Typed objects and their parts as the API's JSON."""

from __future__ import annotations

from functools import cache
from typing import Any

import msgspec

from podplan._objects.meta import Object
from podplan._sandbox.api.resources import Json


@cache
def _fields(kind: type[msgspec.Struct]) -> list[tuple[str, str, Any]]:
    return [
        (
            field.name,
            field.encode_name,
            field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory(),
        )
        for field in msgspec.structs.fields(kind)
    ]


def as_json(obj: Object) -> Json:
    parts: Json = to_json(obj)
    return {"apiVersion": obj.api_version, "kind": obj.kind} | parts


def to_json(value: Any) -> Any:
    """Without the fields that have their defaults: to the API, an empty `affinity` is not the same as none."""
    if isinstance(value, msgspec.Struct):
        fields = _fields(type(value))
        return {key: to_json(own) for name, key, default in fields if (own := getattr(value, name)) != default}
    return [to_json(item) for item in value] if isinstance(value, tuple) else msgspec.to_builtins(value)
