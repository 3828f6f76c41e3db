"""What every object has: metadata and label selectors."""

from datetime import datetime
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import field

Time = Annotated[datetime, msgspec.Meta(tz=True)]


class Part(msgspec.Struct, frozen=True, kw_only=True, rename="camel", gc=False):
    """Base of every object and of its parts. Dicts inside are shared between objects: never change one."""


class OwnerReference(Part, frozen=True, kw_only=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class ObjectMeta(Part, frozen=True, kw_only=True):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    """Filled in by the reader for namespaced kinds, and empty for the others."""
    uid: str = ""
    generation: int = 0
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    owner_references: tuple[OwnerReference, ...] = ()
    finalizers: tuple[str, ...] = ()
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None

    @property
    def controller(self) -> OwnerReference | None:
        return next((owner for owner in self.owner_references if owner.controller), None)


class Requirement(Part, frozen=True, kw_only=True):
    """One expression of a label selector or of a node selector term."""

    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()


class LabelSelector(Part, frozen=True, kw_only=True):
    match_labels: dict[str, str] = field(default_factory=dict)
    match_expressions: tuple[Requirement, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not self.match_labels and not self.match_expressions


class Condition(Part, frozen=True, kw_only=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    last_transition_time: Time | None = None


def holds(conditions: tuple[Condition, ...], condition_type: str) -> bool:
    return any(condition.type == condition_type and condition.status == "True" for condition in conditions)


class Object(Part, frozen=True, kw_only=True):
    """A top-level API object. The class's name is its kind."""

    api_version: ClassVar[str] = "v1"
    namespaced: ClassVar[bool] = True
    kind: ClassVar[str]

    metadata: ObjectMeta = ObjectMeta()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.kind = cls.__name__

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def created(self) -> float:
        """When the server made the object, in seconds. A manifest, which no server has seen, gives 0."""
        return self.metadata.creation_timestamp.timestamp() if self.metadata.creation_timestamp else 0

    @property
    def id(self) -> str:
        return f"{self.kind}/{self.metadata.namespace}/{self.metadata.name}"


FieldPath = tuple[str | int, ...]
"""Leads from the top of an object to a field: camelCase keys, and indices."""


def field_name(path: FieldPath) -> str:
    """As the API server spells it: `spec.tolerations[0].key`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
