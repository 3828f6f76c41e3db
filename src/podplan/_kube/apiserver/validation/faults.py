"""The API server's refusals, and the cursor with which validation walks an object and notes its faults."""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from podplan._kube.objects.meta import FieldPath, field_name
from podplan._kube.versions import Behaviour, KubeVersion

T = TypeVar("T")

_LONGEST_SHOWN = 300


@dataclass(frozen=True)
class Fault:
    field: str
    """The server's name for the field, which does not always follow its path."""
    message: str
    """It starts with the type of fault, as in `Required value: …`."""
    path: FieldPath = ()
    """Where the field is written in a manifest."""
    bears_on_placement: bool = True

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


class Refused(Exception):
    """The server will not create the pod. `message` is the server's, and `path` leads to the field at fault."""

    def __init__(self, message: str, path: FieldPath = (), *, invalid: bool = False, in_owner: bool = False) -> None:
        super().__init__(message)
        self.message, self.path = message, path
        self.invalid = invalid
        """Whether the server answers 422 Invalid, and not 403 Forbidden."""
        self.in_owner = in_owner
        """Whether `path` starts at the workload, and not at its pod."""


class Forbidden(Exception):
    """One admission plugin's objection to a pod, which `Admission` words as a `Refused`."""

    def __init__(self, cause: str, *path: str | int) -> None:
        self.cause, self.path = cause, path


def joined(messages: Iterable[str]) -> str:
    """Lists several errors in one message, as the server does."""
    distinct = list(dict.fromkeys(messages))
    return distinct[0] if len(distinct) == 1 else f"[{', '.join(distinct)}]"


@dataclass(frozen=True)
class Review:
    """The validation of one object."""

    version: KubeVersion
    stored: bool
    raw: Any = None
    faults: list[Fault] = field(default_factory=list)


class Field:
    """A place in the object under review. `field / "name"` and `field / 0` go down."""

    __slots__ = ("_name", "path", "review")

    def __init__(self, review: Review, path: FieldPath = (), name: FieldPath | None = None) -> None:
        self.review, self.path, self._name = review, path, name

    def __truediv__(self, step: str | int) -> "Field":
        return Field(self.review, (*self.path, step), self._name and (*self._name, step))

    def key(self, key: str) -> "Field":
        """An entry of a map, which the server spells `requests[cpu]`."""
        return Field(self.review, (*self.path, key), (f"{self.name}[{key}]",))

    def called(self, other: "Field") -> "Field":
        """The same place in the manifest, but reported under the name of `other`, as the server reports it."""
        return Field(self.review, self.path, (other.name,))

    def each(self, items: Iterable[T]) -> Iterator[tuple["Field", T]]:
        return ((self / index, item) for index, item in enumerate(items))

    @property
    def name(self) -> str:
        return field_name(self._name or self.path)

    @property
    def is_new(self) -> bool:
        """Whether the object is being created. A stored one may date from before a rule, and is spared it."""
        return not self.review.stored

    @property
    def is_written(self) -> bool:
        value = self.review.raw
        for step in self.path:
            value = value.get(step) if isinstance(value, dict) else None
        return value is not None

    def has(self, behaviour: Behaviour) -> bool:
        return self.review.version.has(behaviour)

    def invalid(self, value: object, detail: str) -> None:
        self._note(f"Invalid value: {_shown(value)}", detail)

    def required(self, detail: str = "", *, bears_on_placement: bool = True) -> None:
        self._note("Required value", detail, bears_on_placement)

    def forbidden(self, detail: str) -> None:
        self._note("Forbidden", detail)

    def duplicate(self, value: object, detail: str = "") -> None:
        self._note(f"Duplicate value: {_shown(value)}", detail)

    def one_of(self, value: str | None, supported: Collection[str]) -> None:
        """Notes a fault if the value is set and is not supported."""
        if value is not None and value not in supported:
            choices = f"supported values: {', '.join(map(_shown, supported))}"
            self._note(f"Unsupported value: {_shown(value)}", choices)

    def not_negative(self, value: int | None) -> None:
        if value is not None and value < 0:
            self.invalid(value, "must be greater than or equal to 0")

    def positive(self, value: int | None) -> None:
        if value is not None and value <= 0:
            self.invalid(value, "must be greater than zero")

    def unique(self, value: T, seen: set[T]) -> None:
        if value in seen:
            self.duplicate(value)
        seen.add(value)

    def _note(self, heading: str, detail: str, bears_on_placement: bool = True) -> None:
        message = f"{heading}: {detail}" if detail else heading
        self.review.faults.append(Fault(self.name, message, self.path, bears_on_placement))


def _shown(value: object) -> str:
    text = json.dumps(value, separators=(",", ":"), sort_keys=True)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…"
