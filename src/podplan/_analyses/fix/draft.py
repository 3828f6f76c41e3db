"""The input with some of its objects edited."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import msgspec

from podplan._analyses.fix.edit import Edit, Raw, changed
from podplan._kube.objects.meta import Object
from podplan._kube.objects.policy import PodDisruptionBudget
from podplan._kube.objects.workloads import Controller
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.decoding import decode, validate
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.source import Source

_SET_BY_THE_SERVER = (("status",), ("metadata", "uid"))


class Originals:
    """The objects that an edit may change. If an id comes twice, the last object counts."""

    def __init__(self, loaded: Loaded) -> None:
        self.loaded = loaded
        running = (obj for obj in loaded.cluster.objects if isinstance(obj, Controller | PodDisruptionBudget))
        self.objects: dict[str, Object] = {obj.id: obj for obj in (*running, *loaded.manifests.objects)}
        self._in_manifests = {obj.id for obj in loaded.manifests.objects}
        self._sources: dict[str, Source] = {}

    def is_in_manifests(self, target: str) -> bool:
        return target in self._in_manifests

    def source(self, target: str) -> Source:
        if target not in self._sources:
            inventory = self.loaded.manifests if self.is_in_manifests(target) else self.loaded.cluster
            self._sources[target] = inventory.source(self.objects[target])
        return self._sources[target]


class Draft:
    def __init__(self, originals: Originals, edited: Mapping[str, Raw] | None = None) -> None:
        self.originals = originals
        self.edited = edited or {}

    @cached_property
    def key(self) -> bytes:
        """A key that is equal for drafts with the same objects, whichever edits led to them."""
        return msgspec.json.encode(self.edited, order="sorted")

    def raw(self, target: str) -> Raw:
        return self.edited.get(target) or self.originals.source(target).raw

    def object(self, target: str) -> Object:
        return self._decoded(target, self.edited[target]) if target in self.edited else self.originals.objects[target]

    def after(self, edit: Edit) -> Self | None:
        """The draft with the edit made, or None if it changes nothing or the API server would refuse it."""
        before = self.raw(edit.target)
        raw = edit.applied_to(before)
        if raw == before or self._faults(edit.target, raw) - self._faults(edit.target, before):
            return None
        return type(self)(self.originals, {**self.edited, edit.target: raw})

    def loaded(self, history: Mapping[str, Sequence[Raw]] | None = None) -> Loaded:
        """The draft as an input to check.

        `history` gives versions of an object to apply in turn. The first takes the object's place, if the manifests
        have it, and the others come after all the manifests.
        """
        originals = self.originals
        versions = {target: [raw] for target, raw in self.edited.items()} | dict(history or {})
        cluster, manifests = originals.loaded.cluster, originals.loaded.manifests
        for target, raws in versions.items():
            original, later = originals.objects[target], list(raws)
            if originals.is_in_manifests(target):
                manifests = self._with(manifests, original, later.pop(0), in_place=True)
            elif not isinstance(original, Controller):
                cluster = self._with(cluster, original, changed(later.pop(0), ("status",), None), in_place=True)
            for raw in later:
                manifests = self._with(manifests, original, _as_submitted(raw), in_place=False)
        return replace(originals.loaded, cluster=cluster, manifests=manifests)

    def _with(self, inventory: Inventory, original: Object, raw: Raw, *, in_place: bool) -> Inventory:
        obj = self._decoded(original.id, raw)
        kept = (obj if in_place and one is original else one for one in inventory.objects)
        source = replace(self.originals.source(original.id), raw=raw)
        objects = tuple(kept) if in_place else (*kept, obj)
        return replace(inventory, objects=objects, origins={**inventory.origins, id(obj): source})

    def _decoded(self, target: str, raw: Raw) -> Object:
        """Decodes an edited object. It keeps the original's namespace and name, which the manifest may lack."""
        original = self.originals.objects[target]
        return decode({**raw, "metadata": {**raw["metadata"], "name": original.name, "namespace": original.namespace}})

    def _faults(self, target: str, raw: Raw) -> set[str]:
        submitted = _as_submitted(raw)
        return set(map(str, validate(self._decoded(target, submitted), self.originals.loaded.version, submitted)))


def _as_submitted(raw: Raw) -> Raw:
    for path in _SET_BY_THE_SERVER:
        raw = changed(raw, path, None)
    return raw
