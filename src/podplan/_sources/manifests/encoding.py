"""Converts a typed object back to plain values."""

from functools import cache
from typing import Any

import msgspec

from podplan._kube.objects.meta import Object, Part


def encode(obj: Object) -> dict[str, Any]:
    """A manifest that decodes to `obj`. Fields that have their default are left out."""
    return {"apiVersion": obj.api_version, "kind": obj.kind, **plain(obj)}


def plain(value: Any) -> Any:
    """Any part of an object, as `encode` writes it."""
    if isinstance(value, Part):
        fields = zip(
            value.__struct_encode_fields__, msgspec.structs.astuple(value), _defaults(type(value)), strict=True
        )
        return {key: plain(member) for key, member, default in fields if member != default}
    return [plain(item) for item in value] if isinstance(value, tuple) else msgspec.to_builtins(value)


@cache
def _defaults(part: type[Part]) -> tuple[Any, ...]:
    return msgspec.structs.astuple(part())
