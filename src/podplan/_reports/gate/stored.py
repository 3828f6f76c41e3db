"""Opens a file that has a format version."""

import re
from pathlib import Path
from typing import TypeVar

import msgspec

from podplan._errors import InputError
from podplan._sources.manifests.read import read_documents
from podplan._sources.manifests.source import Source

T = TypeVar("T")

_FAULT = re.compile(r"(?P<cause>.*?)(?: - at `\$(?P<path>.*)`)?", re.DOTALL)
_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")
_WRONG_TYPE = re.compile(r"Expected `(\w+).*")
_TYPE_NAMES = {"str": "a string; try quotes", "array": "a list", "object": "a mapping", "bool": "true or false"}
_UNKNOWN_KEY = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)


class Stored(msgspec.Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    """Base of the stored types. A misspelt key is refused, since ignoring it could switch the gate off."""


def read_stored(path: Path, shape: type[T], *, what: str, version_key: str, newest: int) -> tuple[T, Source]:
    documents = read_documents(str(path))
    if len(documents) != 1 or not isinstance(documents[0].raw, dict) or version_key not in documents[0].raw:
        cause = f"not a podplan {what}, which is one document with `{version_key}: {newest}`"
        raise InputError.of(cause, file=str(path))
    (source,) = documents
    fields = {key: value for key, value in source.raw.items() if value is not None}
    version = fields.get(version_key)
    if type(version) is not int or version < 1:
        raise InputError([source.problem((version_key,), f"must be a format version, such as {newest}")])
    if version > newest:
        cause = f"the {what} has format {version}, and this podplan reads up to {newest}; upgrade podplan"
        raise InputError([source.problem((version_key,), cause)])
    return converted(fields, shape, source), source


def converted(fields: object, shape: type[T], source: Source) -> T:
    try:
        return msgspec.convert(fields, shape)
    except msgspec.ValidationError as error:
        raise _located(str(error), source) from None


def _located(message: str, source: Source) -> InputError:
    fault = _FAULT.fullmatch(message)
    assert fault, "the pattern matches any text"
    path: list[str | int] = [key or int(index) for key, index in _STEP.findall(fault["path"] or "")]
    cause = fault["cause"].removeprefix("Object ").replace("Invalid enum value", "unknown value")
    if wrong := _WRONG_TYPE.fullmatch(cause):
        cause = f"expected {_TYPE_NAMES.get(wrong[1], wrong[1])}"
    if unknown := _UNKNOWN_KEY.fullmatch(fault["cause"]):
        path, cause = [*path, unknown[1]], "unknown key"
    return InputError([source.problem(tuple(path), cause[:1].lower() + cause[1:])])
