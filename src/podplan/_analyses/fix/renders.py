"""Renders a release or an overlay again with other settings, and says which of its objects that changes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from podplan._analyses.fix.edit import Raw
from podplan._errors import InputError
from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.raw import without_nulls
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.loose import text_at
from podplan._sources.manifests.parts import Part
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.units import Overlay, Release, Unit


class Identity(NamedTuple):
    """What tells an object from the others of its unit."""

    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, raw: Raw) -> "Identity":
        name = text_at(raw, "metadata", "name") or text_at(raw, "metadata", "generateName")
        return cls(text_at(raw, "kind"), text_at(raw, "metadata", "namespace"), name)


Objects = Mapping[Identity, Raw]


class _Output(NamedTuple):
    objects: Objects
    warnings: int


class Renders:
    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self._outputs: dict[tuple[Unit, str], _Output | None] = {}
        self.left = float("inf")
        """How many more times helm or kustomize may be run."""
        self.was_cut_short = False

    @cached_property
    def sources(self) -> Mapping[Unit, Mapping[Identity, Source]]:
        """The objects of each unit, as they were read."""
        manifests = self._loaded.manifests
        found: defaultdict[Unit, dict[Identity, Source]] = defaultdict(dict)
        for source in (*(manifests.origins.get(id(obj)) for obj in manifests.objects), *manifests.parsed_others):
            if isinstance(source, Source) and source.unit:
                found[source.unit][Identity.of(source.raw)] = source
        return found

    def effect(self, unit: Release | Overlay, trial: Release | Overlay, expected: Objects) -> Objects | None:
        """The objects that differ when `trial` is rendered in the unit's place.

        The result is None if rendering fails, or adds or removes an object. If more differs than is `expected`, the
        unit itself is rendered once more, and what differs between its own two renderings is left as it was read.
        That covers random passwords and their checksums.
        """
        read = {identity: source.raw for identity, source in self.sources[unit].items()}
        after = self._output(unit, trial)
        if after is None:
            return None
        if not after.warnings and are_same(after.objects, {**read, **expected}):
            return expected
        again = self._output(unit, unit)
        if again is None or after.warnings > again.warnings or _kinds(again.objects) != _kinds(after.objects):
            return None
        steady = [identity for identity in read if identity in again.objects]
        if any(identity not in after.objects for identity in steady):
            return None
        now = {one: _without_noise(read[one], again.objects[one], after.objects[one]) for one in steady}
        return {identity: raw for identity, raw in now.items() if not is_same(raw, read[identity])}

    def has_exactly(self, unit: Release | Overlay, trial: Release | Overlay, expected: Objects) -> bool:
        """Whether the trial makes just the expected changes."""
        effect = self.effect(unit, trial, expected)
        read = {identity: source.raw for identity, source in self.sources[unit].items()}
        return effect is not None and are_same({**read, **effect}, {**read, **expected})

    def _output(self, unit: Unit, trial: Release | Overlay) -> _Output | None:
        key = unit, repr(trial.__dict__ | {"declared_by": None, "applied_as": None})
        if key not in self._outputs:
            if self.left < 1:
                self.was_cut_short = True
                return None
            self.left -= 1
            self._outputs[key] = _rendered(trial)
        return self._outputs[key]


def is_same(one: Raw, other: Raw) -> bool:
    """A null field is an absent one, except in such objects as a HelmRelease, where it takes a default value away."""
    return one == other or (one.get("kind") in KINDS and without_nulls(one) == without_nulls(other))


def are_same(some: Objects, others: Objects) -> bool:
    return some.keys() == others.keys() and all(is_same(raw, others[identity]) for identity, raw in some.items())


def _rendered(unit: Release | Overlay) -> _Output | None:
    from podplan._sources.manifests.rendering import render

    part = Part(unit, 0)
    try:
        part.take_text(render(unit), unit.name)
    except InputError:
        return None
    if part.problems:
        return None
    objects = {Identity.of(one.raw): one.raw for one in part.sources if isinstance(one.raw, dict)}
    return _Output(objects, len(part.warnings))


def _kinds(identities: Iterable[Identity]) -> Counter[str]:
    return Counter(one.kind for one in identities)


def _without_noise(read: Any, again: Any, after: Any) -> Any:
    if read == again:
        return after
    versions = read, again, after
    if all(isinstance(one, dict) for one in versions):
        return {key: _without_noise(read.get(key), again.get(key), value) for key, value in after.items()}
    if all(isinstance(one, list) for one in versions) and len(read) == len(again) == len(after):
        return list(map(_without_noise, *versions))
    return read
