"""Bodies, query parameters and answers, as they travel over HTTP."""

from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from typing import Any

import msgspec
from aiohttp import web

from podplan._errors import InputError
from podplan._kube.objects.selectors import parse_int64
from podplan._servers.sandbox.api import errors, protobuf
from podplan._servers.sandbox.api.conform import shallow_enough
from podplan._servers.sandbox.api.resources import Json
from podplan._sources.manifests.documents import ParsedFile
from podplan._sources.manifests.text import Text

JSON = "application/json"
_YAML = "application/yaml"
_PROTOBUF = "application/vnd.kubernetes.protobuf"
_MAX_WARNINGS = 50
_MAX_WARNING_LENGTH = 256


def answer(body: object, status: int = 200, warnings: Iterable[str] = (), media_type: str = JSON) -> web.Response:
    headers = [("Content-Type", media_type), *map(_warning, islice(warnings, _MAX_WARNINGS))]
    return web.Response(body=msgspec.json.encode(body) + b"\n", status=status, headers=headers)


def _warning(text: str) -> tuple[str, str]:
    printable = "".join(filter(str.isprintable, text[:_MAX_WARNING_LENGTH]))
    return "Warning", f"299 - {msgspec.json.encode(printable).decode()}"


def wanted_form(request: web.BaseRequest) -> str:
    """What the client would like in place of the plain object, such as `Table`; empty for the plain object."""
    for choice in (request.headers.get("Accept") or JSON).split(","):
        media_type, *parameters = (part.strip() for part in choice.split(";"))
        if media_type in (JSON, "application/*", "*/*") and "v=v2beta1" not in parameters:
            return next((one.removeprefix("as=") for one in parameters if one.startswith("as=")), "")
    raise errors.ApiError(406, "NotAcceptable", f"only the following media types are accepted: {JSON}")


def flag(query: Mapping[str, str], name: str) -> bool:
    return query.get(name, "0").lower() not in ("0", "false")


def number(query: Mapping[str, str], name: str) -> int | None:
    if not query.get(name):
        return None
    value = parse_int64(query[name])
    if value is None:
        raise errors.bad_request(f'{name}: parsing "{query[name]}": invalid syntax')
    return value


def media_type_among(request: web.BaseRequest, accepted: Collection[str]) -> str:
    media_type = request.headers.get("Content-Type", "").partition(";")[0].strip() or JSON
    if media_type not in accepted:
        why = f"the body of the request was in an unknown format - accepted media types include: {', '.join(accepted)}"
        raise errors.ApiError(415, "UnsupportedMediaType", why)
    return media_type


def read_object(request: web.BaseRequest, body: bytes) -> Json:
    media_type = media_type_among(request, (JSON, _YAML, _PROTOBUF))
    read = {JSON: read_json, _YAML: read_yaml, _PROTOBUF: protobuf.decode}[media_type]
    return as_object(read(body))


def as_object(value: Any) -> Json:
    if not isinstance(value, dict):
        raise errors.bad_request("the body of the request is not an object")
    return value


def read_json(body: bytes) -> Any:
    try:
        return shallow_enough(msgspec.json.decode(body))
    except (ValueError, RecursionError) as error:
        raise errors.bad_request(f"error decoding JSON: {error}") from None


def read_yaml(body: bytes) -> Any:
    try:
        return read_json(body)
    except errors.ApiError:
        pass
    try:
        parsed = ParsedFile(Text.decode(body, ""))
        if parsed.problems:
            raise InputError(parsed.problems)
    except InputError as error:
        raise errors.bad_request(f"error decoding YAML: {error}") from None
    return read_json(msgspec.json.encode(parsed.documents[0].source.raw if parsed.documents else None))
