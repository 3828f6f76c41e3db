"""Converts plain values to a typed object as the API server does, and reports every value of the wrong type."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from podplan._kube.objects.meta import FieldPath, Object, Part, Time
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.quantity import milli
from podplan._kube.objects.workloads import Controller
from podplan._kube.versions import NEWEST_MINOR
from podplan._sources.manifests.unknown_fields import DROPPED_FIELDS, FIELDS_SINCE, UnknownField, unknown_field

P = TypeVar("P", bound=Part)

_INT64_FIELDS = frozenset(
    ("activeDeadlineSeconds", "generation", "observedGeneration", "sizeBytes", "tolerationSeconds")
)
_SET_WHEN_EMPTY = frozenset(("completionMode", "preemptionPolicy", "volumeBindingMode", "volumeMode"))
_LONGEST_SHOWN = 60


@dataclass
class Conversion:
    """The result of a conversion. `obj` has zero values in place of the fields that are listed in `wrong`."""

    pod_spec: FieldPath | None
    minor: int = NEWEST_MINOR
    obj: Object = field(default_factory=Object)
    wrong: list[tuple[FieldPath, str]] = field(default_factory=list)
    unknown: list[UnknownField] = field(default_factory=list)

    def expected(self, what: str, value: Any, path: FieldPath, advice: str = "") -> None:
        self.wrong.append((path, f"expected {what}, found {describe(value)}{advice}"))


_Reader = Callable[[Any, FieldPath, Conversion], Any]


def convert(raw: dict[str, Any], kind: type[Object], minor: int = NEWEST_MINOR) -> Conversion:
    pod_spec = (*kind.template_path, "spec") if issubclass(kind, Controller) else ("spec",) if kind is Pod else None
    conversion = Conversion(pod_spec, minor)
    conversion.obj = _struct(kind)(raw, (), conversion)
    return conversion


def convert_part(raw: Any, part: type[P]) -> tuple[P, list[tuple[FieldPath, str]]]:
    """A part of a document that is no API object, and its values of the wrong type."""
    conversion = Conversion(None)
    return _struct(part)(raw, (), conversion), conversion.wrong


def describe(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a map" if isinstance(value, dict) else "a list"
    noun = "the text" if isinstance(value, str) else "the boolean" if isinstance(value, bool) else "the number"
    shown = json.dumps(value, ensure_ascii=False)
    return "null" if value is None else f"{noun} {shown[:_LONGEST_SHOWN]}{'…' * (len(shown) > _LONGEST_SHOWN)}"


def _reader(info: inspect.Type, name: str) -> _Reader:
    match info:
        case inspect.Metadata():
            return _quantity
        case inspect.UnionType():
            choices = [choice for choice in info.types if not isinstance(choice, inspect.NoneType)]
            return _reader(choices[0], name) if len(choices) == 1 else _count_or_percent
        case inspect.StructType():
            return _struct(info.cls)
        case inspect.VarTupleType():
            return _list(_reader(info.item_type, name))
        case inspect.DictType():
            return _map(_reader(info.value_type, name))
        case inspect.IntType():
            return _int64 if name in _INT64_FIELDS else _int32
    simple: dict[type, _Reader] = {inspect.StrType: _text, inspect.BoolType: _boolean, inspect.DateTimeType: _time}
    return simple[type(info)]


@cache
def _struct(part: type[Part]) -> _Reader:
    dropped, since = DROPPED_FIELDS.get(part), FIELDS_SINCE.get(part, {})
    fields = {one.encode_name: one for one in msgspec.structs.fields(part)}
    readers: dict[str, _Reader] = {}

    def read(value: Any, path: FieldPath, conversion: Conversion) -> Part:
        members = {}
        for key, item in _entries(value, path, conversion).items():
            known = fields.get(key)
            if key in since and conversion.minor < since[key]:
                conversion.unknown.append(UnknownField((*path, key), None))
            elif known is None:
                if dropped is not None and key not in dropped:
                    conversion.unknown.append(unknown_field((*path, key), part, conversion.pod_spec))
            # The API server treats an empty string as unset in most fields, and applies the default.
            elif item is not None and not (item == "" and known.type is str and key not in _SET_WHEN_EMPTY):
                if key not in readers:
                    readers[key] = _reader(inspect.type_info(known.type), key)
                members[known.name] = readers[key](item, (*path, key), conversion)
        return part(**members)

    return read


def _entries(value: Any, path: FieldPath, conversion: Conversion) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if value is not None:
        advice = "; remove the dash" if isinstance(value, list) and len(value) == 1 else ""
        conversion.expected("a map", value, path, advice)
    return {}


def _map(read_item: _Reader) -> _Reader:
    return lambda value, path, conversion: {
        key: read_item(item, (*path, key), conversion) for key, item in _entries(value, path, conversion).items()
    }


def _list(read_item: _Reader) -> _Reader:
    def read(value: Any, path: FieldPath, conversion: Conversion) -> tuple[Any, ...]:
        if isinstance(value, list):
            return tuple(read_item(item, (*path, index), conversion) for index, item in enumerate(value))
        conversion.expected("a list", value, path, "; start each item with a dash")
        return ()

    return read


def _text(value: Any, path: FieldPath, conversion: Conversion) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        conversion.expected("text", value, path, "; put it in quotes (YAML also reads y, n, yes, no, on and off so)")
    elif value is not None:
        conversion.expected("text", value, path, "; put it in quotes" * isinstance(value, int | float))
    return ""


def _boolean(value: Any, path: FieldPath, conversion: Conversion) -> bool:
    if not isinstance(value, bool):
        conversion.expected("true or false", value, path, "; remove the quotes" * (value in ("true", "false")))
    return value is True


def _integer(bits: int) -> _Reader:
    def read(value: Any, path: FieldPath, conversion: Conversion) -> int:
        if type(value) is not int and not (type(value) is float and value.is_integer()):
            quoted = isinstance(value, str) and value.isascii() and value.isdigit()
            conversion.expected("a whole number", value, path, "; remove the quotes" * quoted)
        elif not -(2 ** (bits - 1)) <= value < 2 ** (bits - 1):
            conversion.expected(f"a number that fits in {bits} bits", value, path)
        else:
            return int(value)
        return 0

    return read


_int32, _int64 = _integer(32), _integer(64)


def _count_or_percent(value: Any, path: FieldPath, conversion: Conversion) -> Any:
    return value if isinstance(value, str) else _int32(value, path, conversion)


def _quantity(value: Any, path: FieldPath, conversion: Conversion) -> Any:
    try:
        if type(value) in (str, int, float):
            milli(value)
            return value
        if value is not None:
            conversion.expected("a quantity such as 500m, 2 or 4Gi", value, path)
    except ValueError as error:
        conversion.wrong.append((path, str(error)))
    return 0


def _time(value: Any, path: FieldPath, conversion: Conversion) -> datetime | None:
    try:
        moment: datetime = msgspec.convert(value, Time)
    except ValueError:
        conversion.expected("a time such as 2025-01-31T12:00:00Z", value, path)
        return None
    return moment
