"""The input with some of its objects edited."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec

from podplan._analyses.fix.edit import Edit, Raw, changed
from podplan._analyses.fix.readers import Readers
from podplan._analyses.fix.renders import Identity, Renders
from podplan._errors import InputError
from podplan._kube.objects.meta import Object
from podplan._kube.objects.operated import OperatedSet, OperatorResource, resource_named
from podplan._kube.objects.policy import PodDisruptionBudget
from podplan._kube.objects.workloads import Controller
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.decoding import decode, validate
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.units import Release, Unit
from podplan._sources.rollout_references import with_borrowed_templates

if TYPE_CHECKING:
    from podplan._analyses.fix.values.catalogue import Catalogue
    from podplan._sources.operators.expansion import Expansion

_SET_BY_THE_SERVER = (("status",), ("metadata", "uid"))


class Originals:
    """The objects that an edit may change. If an id comes twice, the last object counts."""

    def __init__(self, loaded: Loaded, off_limits: Mapping[Path, str] | None = None) -> None:
        """`off_limits` is as for Readers."""
        self.loaded = loaded
        self.renders = Renders(loaded)
        self.readers = Readers(self.renders, off_limits or {})
        running = (obj for obj in loaded.cluster.objects if isinstance(obj, Controller | PodDisruptionBudget))
        self.objects: dict[str, Object] = {obj.id: obj for obj in (*running, *loaded.manifests.objects)}
        self._in_manifests = {obj.id for obj in loaded.manifests.objects}
        resources = loaded.operators.manifest_resources if loaded.operators else {}
        self._sources: dict[str, Source] = {key: one.source for key, one in resources.items()}
        self._catalogues: dict[Release, Catalogue] = {}
        self.resources = {key: resource_named(key) for key in resources}
        """The operators' resources in the manifests. What is made from them is edited only through them."""
        self.objects |= self.resources
        self._in_manifests.update(resources)
        self.policy = loaded.descheduler and loaded.descheduler.object.id
        """The id of what holds the descheduler's policy."""
        if loaded.descheduler and self.policy:
            self.objects[self.policy], self._sources[self.policy] = loaded.descheduler.object, loaded.descheduler.holder
            self._in_manifests.add(self.policy)

    def is_in_manifests(self, target: str) -> bool:
        return target in self._in_manifests

    def source(self, target: str) -> Source:
        if target not in self._sources:
            inventory = self.loaded.manifests if self.is_in_manifests(target) else self.loaded.cluster
            self._sources[target] = inventory.source(self.objects[target])
        return self._sources[target]

    def catalogue(self, release: Release) -> "Catalogue":
        from podplan._analyses.fix.values.catalogue import Catalogue

        if release not in self._catalogues:
            self._catalogues[release] = Catalogue(release)
        return self._catalogues[release]

    def targets_in(self, unit: Unit) -> dict[Identity, str]:
        """The ids of the unit's modelled objects."""
        names = {identity.name for identity in self.renders.sources[unit]}
        written = (*self.loaded.manifests.objects, *self.resources.values())
        likely = (obj for obj in written if obj.name in names or obj.metadata.generate_name)
        sources = {obj.id: self.source(obj.id) for obj in likely}
        sources |= {self.policy: self.source(self.policy)} if self.policy else {}
        return {Identity.of(source.raw): target for target, source in sources.items() if source.unit is unit}


@dataclass(frozen=True, eq=False)
class Draft:
    originals: Originals
    edited: Mapping[str, Raw] = field(default_factory=dict)
    values: Mapping[Release, Raw] = field(default_factory=dict)
    """The values that fixes have set."""
    rendered: Mapping[str, Raw] = field(default_factory=dict)
    """The objects that those values change, as they render. `edited` has them too, with any further edits."""

    @cached_property
    def key(self) -> bytes:
        """A key that is equal for drafts with the same objects, whichever edits led to them."""
        return msgspec.json.encode(self.edited, order="sorted")

    def raw(self, target: str) -> Raw:
        return self.edited.get(target) or self._remade.get(target) or self.originals.source(target).raw

    @cached_property
    def expansion(self) -> "Expansion | None":
        """What the operators make of the resources as they are edited. Raises InputError."""
        first = self.originals.loaded.operators
        edited = {key: raw for key, raw in self.edited.items() if key in self.originals.resources}
        return first.after(edited) if first and edited else first

    @cached_property
    def _remade(self) -> dict[str, Raw]:
        if self.expansion is None or self.expansion is self.originals.loaded.operators:
            return {}
        return {key: one.raw for key, one in self.expansion.manifests.sources.items() if isinstance(one, Source)}

    def as_rendered(self, target: str) -> Raw:
        return self.rendered.get(target) or self.originals.source(target).raw

    def object(self, target: str) -> Object:
        is_edited = target in self.edited or target in self._remade
        return self._decoded(target, self.raw(target)) if is_edited else self.originals.objects[target]

    def after(self, edit: Edit) -> Self | None:
        """The draft with the edit made, or None if it changes nothing or the API server would refuse it."""
        before = self.raw(edit.target)
        raw = edit.applied_to(before)
        if raw == before or not self.accepts(edit.target, raw):
            return None
        return replace(self, edited={**self.edited, edit.target: raw})

    def accepts(self, target: str, raw: Raw) -> bool:
        """Whether the API server would find no new fault in the object."""
        if target in self.originals.resources:
            with suppress(InputError):
                return replace(self, edited={**self.edited, target: raw}).expansion is not None
            return False
        return target == self.originals.policy or self._faults(target, raw) <= self._faults(target, self.raw(target))

    def loaded(self, history: Mapping[str, Sequence[Raw]] | None = None) -> Loaded:
        """The draft as an input to check.

        `history` gives versions of an object to apply in turn. The first takes the object's place, if the manifests
        have it, and the others come after all the manifests.
        """
        originals = self.originals
        versions = {target: [raw] for target, raw in self.edited.items() if target not in originals.resources}
        versions |= {target: list(raws) for target, raws in (history or {}).items()}
        cluster, manifests = originals.loaded.cluster, originals.loaded.manifests
        remade: dict[str, Object] = {}
        if self._remade and self.expansion and (first := originals.loaded.operators):
            manifests = self.expansion.manifests.in_place_of(first.manifests, manifests)
            remade = {obj.id: obj for obj in self.expansion.manifests.objects}
        policy = originals.loaded.descheduler
        if policy and (edited := versions.pop(policy.object.id, None)):
            policy = policy.edited(edited[-1])
        for target, raws in versions.items():
            original, later = remade.get(target) or originals.objects[target], list(raws)
            if originals.is_in_manifests(target):
                manifests = self._with(manifests, original, later.pop(0), in_place=True)
            elif not isinstance(original, Controller):
                cluster = self._with(cluster, original, changed(later.pop(0), ("status",), None), in_place=True)
            for raw in later:
                manifests = self._with(manifests, original, _as_submitted(raw), in_place=False)
        manifests = with_borrowed_templates(manifests, cluster)
        return replace(originals.loaded, cluster=cluster, manifests=manifests, descheduler=policy)

    def _with(self, inventory: Inventory, original: Object, raw: Raw, *, in_place: bool) -> Inventory:
        obj = self._decoded(original.id, raw)
        kept = (obj if in_place and one is original else one for one in inventory.objects)
        source = replace(self.originals.source(original.id), raw=raw)
        objects = tuple(kept) if in_place else (*kept, obj)
        return replace(inventory, objects=objects, origins={**inventory.origins, id(obj): source})

    def _decoded(self, target: str, raw: Raw) -> Object:
        """Decodes an edited object. It keeps the original's namespace and name, which the manifest may lack."""
        original = self.originals.objects[target]
        if isinstance(original, OperatorResource):
            return original
        obj = decode({**raw, "metadata": {**raw["metadata"], "name": original.name, "namespace": original.namespace}})
        return OperatedSet.of(obj, original.operation) if isinstance(original, OperatedSet) else obj

    def _faults(self, target: str, raw: Raw) -> set[str]:
        submitted = _as_submitted(raw)
        return set(map(str, validate(self._decoded(target, submitted), self.originals.loaded.version, submitted)))


def _as_submitted(raw: Raw) -> Raw:
    for path in _SET_BY_THE_SERVER:
        raw = changed(raw, path, None)
    return raw
