"""Reads the protobuf bodies that typed clients send, such as `kubectl create deployment` and Helm."""

import base64
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from podplan._servers.sandbox.api.errors import ApiError, bad_request
from podplan._servers.sandbox.api.resources import Json
from podplan._servers.sandbox.api.schema import Shape, shape_of_kind

_MAGIC = b"k8s\x00"
_VARINT, _DELIMITED = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}
_NUMERIC = ("bool", "int32", "int64")
_Wire = int | bytes


def decode(body: bytes) -> Json:
    """The object as it would have come in JSON."""
    if not body.startswith(_MAGIC):
        raise _malformed("the k8s prefix is missing")
    envelope = dict(_records(body[len(_MAGIC) :]))
    type_meta = dict(_records(envelope.get(1, b"")))
    api_version, kind = _text(type_meta.get(1, b"")), _text(type_meta.get(2, b""))
    shape = shape_of_kind(api_version, kind)
    if shape.open:
        raise ApiError(415, "UnsupportedMediaType", f"the sandbox reads {kind or 'this kind'} only as JSON or YAML")
    return {"apiVersion": api_version, "kind": kind, **_struct(envelope.get(2, b""), shape)}


def _malformed(why: str) -> ApiError:
    return bad_request(f"the protobuf body is malformed: {why}")


def _varint(data: bytes, start: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, start + index + 1
    raise _malformed("a number does not end")


def _records(message: _Wire) -> Iterator[tuple[int, _Wire]]:
    data, at = _bytes(message), 0
    while at < len(data):
        tag, at = _varint(data, at)
        number, wire_type = tag >> 3, tag & 7
        if wire_type == _VARINT:
            value, at = _varint(data, at)
            yield number, value
            continue
        if wire_type == _DELIMITED:
            length, at = _varint(data, at)
        elif wire_type in _FIXED_WIDTHS:
            length = _FIXED_WIDTHS[wire_type]
        else:
            raise _malformed(f"illegal wire type {wire_type}")
        if at + length > len(data):
            raise _malformed("unexpected EOF")
        yield number, data[at : at + length]
        at += length


def _bytes(wire: _Wire) -> bytes:
    if isinstance(wire, int):
        raise _malformed("a number stands where a string or a message belongs")
    return wire


def _text(wire: _Wire) -> str:
    return _bytes(wire).decode(errors="replace")


def _signed(wire: _Wire) -> int:
    if not isinstance(wire, int):
        raise _malformed("a string or a message stands where a number belongs")
    return (wire + 2**63) % 2**64 - 2**63


def _struct(message: _Wire, shape: Shape) -> Json:
    fields = {field.number: field for field in shape.declared if field.number}
    result: Json = {}
    for number, wire in _records(message):
        field = fields.get(number)
        if field is None:
            continue
        if not field.name:
            result |= _struct(wire, field.shape)
        elif field.shape.kind == "list":
            result.setdefault(field.name, []).extend(_repeated(wire, field.shape.child()))
        elif field.shape.kind == "map":
            entry = dict(_records(wire))
            result.setdefault(field.name, {})[_text(entry.get(1, b""))] = _value(entry.get(2, b""), field.shape.child())
        else:
            result[field.name] = _value(wire, field.shape)
    return result


def _repeated(wire: _Wire, item: Shape) -> Iterator[Any]:
    if item.kind not in _NUMERIC or isinstance(wire, int):
        yield _value(wire, item)
        return
    at = 0
    while at < len(wire):
        number, at = _varint(wire, at)
        yield _value(number, item)


def _value(wire: _Wire, shape: Shape) -> Any:
    match shape.kind:
        case "string":
            return _text(wire)
        case "bool":
            return _signed(wire) != 0
        case "int32" | "int64":
            return _signed(wire)
        case "bytes":
            return base64.b64encode(_bytes(wire)).decode()
        case "struct":
            return _struct(wire, shape)
        case "list":
            return [_value(item, shape.child()) for _, item in _records(wire)]
    parts = dict(_records(wire))
    match shape.kind:
        case "quantity":
            return _text(parts.get(1, b"0"))
        case "int-or-string":
            return _text(parts.get(3, b"")) if parts.get(1) else _signed(parts.get(2, 0))
        case "time" | "microtime":
            return _time(_signed(parts.get(1, 0)), _signed(parts.get(2, 0))) if parts else None
    try:
        return msgspec.json.decode(_bytes(parts.get(1) or b"null"))
    except ValueError as error:
        raise _malformed(f"embedded JSON: {error}") from None


def _time(seconds: int, nanoseconds: int) -> str:
    try:
        moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds, microseconds=nanoseconds // 1000)
    except OverflowError:
        raise _malformed("a time is out of range") from None
    return moment.isoformat()
