"""The objects that were read, with where each one came from."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod_details import PodDetails, read_details
from podplan._kube.objects.raw import value_at
from podplan._results import NotChecked
from podplan._sources.manifests.encoding import encode
from podplan._sources.manifests.kinds import group_of
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.unmodelled import unmodelled_fields

T = TypeVar("T", bound=Object)
Origin = Source | Callable[[], Source] | str
"""A `Source`, a function that computes one, or only the name of where the object came from."""


@dataclass(frozen=True, eq=False)
class Inventory:
    objects: tuple[Object, ...] = ()
    """The objects in input order. A repeated id is an update of the earlier object."""
    origins: Mapping[int, Origin] = field(default_factory=dict, repr=False)
    """Each object's origin, keyed by Python's `id()`, because objects compare by value and cannot be hashed."""
    not_checked: tuple[NotChecked, ...] = ()
    warnings: tuple[str, ...] = ()
    skipped: tuple[Source | Callable[[], Source], ...] = field(default=(), repr=False)
    details: Mapping[str, PodDetails] = field(default_factory=dict, repr=False)
    """By id, what was kept of the pod templates that came from no text."""

    @classmethod
    def from_objects(cls, objects: Iterable[Object], origin: str) -> "Inventory":
        """An inventory of objects that came from no text. `origin` names their source, such as `the live cluster`."""
        kept = tuple(objects)
        return cls(kept, dict.fromkeys(map(id, kept), origin), tuple(unmodelled_fields(kept)))

    def __add__(self, other: "Inventory") -> "Inventory":
        return Inventory(
            self.objects + other.objects,
            {**self.origins, **other.origins},
            tuple(dict.fromkeys(self.not_checked + other.not_checked)),
            tuple(dict.fromkeys(self.warnings + other.warnings)),
            self.skipped + other.skipped,
            {**self.details, **other.details},
        )

    @property
    def others(self) -> tuple[Source, ...]:
        """The objects of kinds that are not modelled. Raises InputError if one that was never parsed is broken."""
        return tuple(one if isinstance(one, Source) else one() for one in self.skipped)

    @property
    def parsed_others(self) -> tuple[Source, ...]:
        """The entries of `others` that are already parsed, which is all but the CustomResourceDefinitions."""
        return tuple(one for one in self.skipped if isinstance(one, Source))

    @property
    def podplan_documents(self) -> tuple[Source, ...]:
        """Documents of podplan's own kinds, such as node pools."""
        return tuple(one for one in self.parsed_others if one.raw["apiVersion"].startswith("podplan.io/"))

    def custom(self, group: str, kind: str) -> list[Source]:
        """The custom resources of one kind, whether from files, a snapshot or a live cluster."""
        return [
            one for one in self.parsed_others if one.raw["kind"] == kind and group_of(one.raw["apiVersion"]) == group
        ]

    @property
    def karpenter_pools(self) -> list[Source]:
        return [one for one in self.custom("karpenter.sh", "NodePool") if one.raw["apiVersion"] == "karpenter.sh/v1"]

    def of(self, kind: type[T]) -> list[T]:
        return [obj for obj in self.objects if isinstance(obj, kind)]

    def source(self, obj: Object) -> Source:
        """Where the object was written. A modified copy gets the source of the last object with its id."""
        origin = self.origins.get(id(obj)) or self._origins_by_name.get(obj.id, "")
        if isinstance(origin, str):
            return Source(origin, encode(obj))
        return origin if isinstance(origin, Source) else origin()

    def versions_of(self, kind: str, namespace: str, name: str, default_namespace: str) -> list[Source]:
        """Each place that defines the object which a pod of the namespace names, whether or not it is modelled."""
        named = (one for one in self.objects if (one.kind, one.name) == (kind, name))
        typed = [self.source(one) for one in named if one.namespace in ("", namespace)]
        wanted = f"{kind}/{namespace}/{name}"
        return typed + [one for one in self.parsed_others if one.id_in(default_namespace) == wanted]

    def details_of(self, obj: Object) -> PodDetails | None:
        """Those of a pod, or of a workload's template. None if they are not known, as in an old snapshot."""
        origin = self.origins.get(id(obj)) or self._origins_by_name.get(obj.id, "")
        if isinstance(origin, str) or getattr(obj, "template_lender", None):
            return self.details.get(obj.id)
        source = self.source(obj)
        if not source.is_complete:
            return self.details.get(obj.id)
        return read_details(value_at(source.raw, getattr(obj, "template_path", ())))

    @cached_property
    def _origins_by_name(self) -> dict[str, Origin]:
        return {obj.id: self.origins.get(id(obj), "") for obj in self.objects}
