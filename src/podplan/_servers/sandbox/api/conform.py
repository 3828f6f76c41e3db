"""Gives a submitted object the form that the server stores: typed, without unknown or empty fields, with defaults."""

import base64
import re
from datetime import UTC, datetime
from functools import cache
from typing import Any

from podplan._kube.apiserver.json_defaults import COMPUTED, CONSTANT
from podplan._kube.objects.quantity import canonical
from podplan._servers.sandbox.api.errors import ApiError
from podplan._servers.sandbox.api.resources import Json
from podplan._servers.sandbox.api.schema import Shape

_MAX_DEPTH = 150
_ZEROS: Json = {"string": "", "bytes": "", "bool": False, "int32": 0, "int64": 0, "int-or-string": 0, "quantity": "0"}
_OMITTED_WHEN_EMPTY = frozenset(("string", "bytes", "bool", "int32", "int64", "list", "map"))
_JSON_NAMES = {str: "string", bool: "bool", int: "number", float: "number", list: "array", dict: "object"}
_QUANTITY_RULE = "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'"


class Unreadable(ApiError):
    """A value of the wrong type."""

    def __init__(self, message: str) -> None:
        super().__init__(400, "BadRequest", message)


class _Mismatch(Exception):
    def __init__(self, value: Any, shape: Shape) -> None:
        self.value, self.shape = value, shape
        self.holder = ""
        self.path: list[str] = []


def conform(value: Any, shape: Shape, *, defaults: bool = True, unknown: list[str] | None = None) -> Json:
    """A new object, sharing nothing typed with `value`. The paths of the fields it drops are added to `unknown`.

    Without `defaults`, only what was written is kept, zero values too: that is what an applied object claims.
    """
    try:
        result: Json = _Reader(defaults, [] if unknown is None else unknown).read(value, shape, "")
    except _Mismatch as wrong:
        found = _JSON_NAMES[type(wrong.value)]
        if isinstance(wrong.value, int | float) and found == "number" and wrong.shape.kind.startswith("int"):
            found += f" {wrong.value}"
        place = f"struct field {'.'.join([wrong.holder, *reversed(wrong.path)])}" if wrong.path else "value"
        raise Unreadable(f"json: cannot unmarshal {found} into Go {place} of type {_go_type(wrong.shape)}") from None
    return result


@cache
def blank(shape: Shape) -> Json:
    """What a struct holds before anything is written to it."""
    lists: Json = {name: [] for name, field in shape.fields.items() if field.always and field.shape.kind == "list"}
    return lists | {
        name: blank(child) if child.kind == "struct" else _ZEROS.get(child.kind)
        for name, child in _never_omitted(shape)
    }


def _go_type(shape: Shape) -> str:
    if shape.item:
        return ("[]" if shape.kind == "list" else "map[string]") + _go_type(shape.item)
    spelled = {"int-or-string": "int32", "bytes": "[]uint8", "time": "string", "microtime": "string"}
    return shape.name.rpartition("/")[2] or spelled.get(shape.kind, shape.kind)


@cache
def _never_omitted(shape: Shape) -> list[tuple[str, Shape]]:
    return [
        (field.name, field.shape)
        for field in shape.fields.values()
        if not field.pointer
        and field.shape.kind not in ("list", "map", "any")
        and (field.always or field.shape.kind not in _OMITTED_WHEN_EMPTY)
    ]


class _Reader:
    def __init__(self, defaults: bool, unknown: list[str]) -> None:
        self.defaults, self.unknown = defaults, unknown

    def read(self, value: Any, shape: Shape, path: str) -> Any:
        kind, given = shape.kind, type(value)
        if (given is str and kind in ("string", "int-or-string")) or (given is bool and kind == "bool"):
            return value
        if kind == "struct" and (given is dict or value is None):
            return self._struct(value or {}, shape, path)
        if value is None:
            return [] if kind == "list" else _ZEROS.get(kind)
        if kind == "list" and given is list:
            return [self.read(item, shape.child(), f"{path}[{index}]") for index, item in enumerate(value)]
        if kind == "map" and given is dict:
            return {key: self.read(item, shape.child(), path) for key, item in value.items()}
        return _scalar(value, shape)

    def _struct(self, value: Json, shape: Shape, path: str) -> Json:
        result: Json = {}
        fields = shape.fields
        for name, given in value.items():
            field = fields.get(name)
            if field is None:
                if shape.open:
                    result[name] = given
                else:
                    self.unknown.append(f"{path}.{name}"[1:])
            elif given is not None:
                try:
                    read = self.read(given, field.shape, f"{path}.{name}")
                except _Mismatch as wrong:
                    wrong.holder = wrong.holder or shape.name.rpartition(".")[2]
                    wrong.path.append(name)
                    raise
                kept_empty = field.pointer or field.always or field.shape.kind not in _OMITTED_WHEN_EMPTY
                if read or kept_empty or not self.defaults:
                    result[name] = read
        if self.defaults:
            for name, child in _never_omitted(shape):
                if name not in result:
                    result[name] = self.read(None, child, path)
            if shape.name in CONSTANT:
                result = CONSTANT[shape.name] | result
            if shape.name in COMPUTED:
                COMPUTED[shape.name](result)
        return result


def _scalar(value: Any, shape: Shape) -> Any:
    kind = shape.kind
    if kind == "any":
        return value
    if kind == "quantity":
        try:
            return canonical(str(value))
        except ValueError:
            raise Unreadable(_QUANTITY_RULE) from None
    if kind.startswith("int") and type(value) in (int, float):
        limit = 2**63 if kind == "int64" else 2**31
        if -limit <= value < limit and value == int(value):
            return int(value)
    if kind == "bytes" and isinstance(value, str):
        try:
            return base64.b64encode(base64.b64decode(value.replace("\n", "").replace("\r", ""), validate=True)).decode()
        except ValueError:
            stray = re.search(r"[^A-Za-z0-9+/]", value)
            at = stray.start() if stray else len(value) // 4 * 4
            raise Unreadable(f"illegal base64 data at input byte {at}") from None
    if kind in ("time", "microtime") and isinstance(value, str):
        return _time(value, "seconds" if kind == "time" else "microseconds")
    raise _Mismatch(value, shape)


def _time(text: str, precision: str) -> str:
    try:
        moment = datetime.fromisoformat(text)
        if moment.tzinfo:
            return moment.astimezone(UTC).isoformat(timespec=precision).replace("+00:00", "Z")
    except (ValueError, OverflowError):
        pass
    raise Unreadable(f'parsing time "{text}" as "2006-01-02T15:04:05Z07:00": cannot parse "{text}"')


def shallow_enough(value: Any) -> Any:
    """Refuses what could be stored but would overflow the stack of whoever lists it."""
    level = [value]
    for _ in range(_MAX_DEPTH):
        nested = (one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list))
        level = [child for children in nested for child in children]
        if not level:
            return value
    raise Unreadable(f"exceeded max depth of {_MAX_DEPTH}")
