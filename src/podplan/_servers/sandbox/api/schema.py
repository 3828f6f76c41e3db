"""The shape of every built-in kind. Decoding, patching, field validation and OpenAPI all read this one table."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from podplan._servers.sandbox.api.resources import REVIEWS, Resource

EXTRA_KINDS = (
    ("v1", "Binding"),
    ("meta/v1", "DeleteOptions"),
    ("autoscaling/v1", "Scale"),
    ("policy/v1", "Eviction"),
    *((review.api_version, review.kind) for review in REVIEWS),
)
"""Kinds that are sent to the API but never stored."""


@dataclass(eq=False)
class Shape:
    """The type of a value."""

    kind: str
    """`struct`, `list`, `map`, `any`, or the name of a scalar type."""
    name: str = ""
    item: Shape | None = None
    atomic: bool = False
    """Server-side apply owns and replaces the value whole."""
    keys: tuple[str, ...] = ()
    """The fields that identify an item of the list, for server-side apply."""
    merge_key: str | None = None
    """How a strategic merge patch merges the list: by this field, by value if empty, or not at all if None."""
    retain_keys: bool = False
    open: bool = False
    """The struct keeps fields that it doesn't declare."""
    declared: list[SchemaField] = field(default_factory=list)

    @cached_property
    def fields(self) -> dict[str, SchemaField]:
        """The fields as JSON has them, in the server's order, with inlined types flattened."""
        flat: dict[str, SchemaField] = {}
        for one in self.declared:
            flat |= {one.name: one} if one.name else one.shape.fields
        return flat

    def child(self, name: str = "") -> Shape:
        """The shape of a struct's field, or of an item of a list or a map."""
        return self.fields[name].shape if name in self.fields else self.item or ANY


@dataclass(frozen=True)
class SchemaField:
    number: int
    name: str
    shape: Shape
    pointer: bool = False
    """Whether an absent value differs from a zero one."""
    always: bool = False
    """Whether the server writes the field even when it is empty."""


ANY = Shape("any")
STRING = Shape("string")
_TYPE_META = [SchemaField(0, "kind", STRING), SchemaField(0, "apiVersion", STRING)]


def type_name(api_version: str, kind: str) -> str:
    group, _, version = api_version.rpartition("/")
    return f"{group.partition('.')[0] or 'core'}/{version}.{kind}"


@cache
def _table() -> dict[str, tuple[bool, str]]:
    lines = Path(__file__).with_name("schema.txt").read_text(encoding="utf-8").splitlines()
    entries = (line.partition(":") for line in lines if not line.startswith("#"))
    return {head.split()[0]: (head.endswith(" atomic"), body) for head, _, body in entries}


@cache
def struct(name: str) -> Shape:
    atomic, body = _table()[name]
    package = name.partition(".")[0]
    return Shape("struct", name, atomic=atomic, declared=[_field(package, text) for text in body.split(";") if text])


def _field(package: str, text: str) -> SchemaField:
    number, name, type_text, *flag_texts = text.split()
    flags = {flag: value for flag, _, value in (flag.partition("=") for flag in flag_texts)}
    shape = _shape(package, type_text, flags)
    return SchemaField(int(number), name.strip("."), shape, "pointer" in flags, "always" in flags)


def _shape(package: str, text: str, flags: dict[str, str]) -> Shape:
    if text.startswith("{}"):
        return Shape("map", item=_shape(package, text[2:], {}), atomic="atomic" in flags)
    if text.startswith("[]"):
        keys = tuple(flags["keys"].split(",")) if "keys" in flags else ()
        return Shape(
            "list",
            item=_shape(package, text[2:], {}),
            atomic=not keys and "set" not in flags,
            keys=keys,
            merge_key=flags.get("merge"),
            retain_keys="retainKeys" in flags,
        )
    if text[0].islower() and "." not in text:
        return ANY if text == "any" else Shape(text)
    shape = struct(text if "." in text else f"{package}.{text}")
    if "atomic" in flags or "retainKeys" in flags:
        atomic = shape.atomic or "atomic" in flags
        return Shape("struct", shape.name, atomic=atomic, retain_keys="retainKeys" in flags, declared=shape.declared)
    return shape


@cache
def shape_of_kind(api_version: str, kind: str) -> Shape:
    """The shape of a top-level kind. If the table lacks the kind, only its metadata is known."""
    name = type_name("meta/v1" if kind == "DeleteOptions" else api_version, kind)
    if name in _table():
        return struct(name)
    return Shape("struct", open=True, declared=[*_TYPE_META, SchemaField(1, "metadata", struct("meta/v1.ObjectMeta"))])


def shape_of(resource: Resource) -> Shape:
    return shape_of_kind("", "") if resource.definition else shape_of_kind(resource.api_version, resource.kind)
