"""The sets of pods that one resource asks for."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from podplan._kube.objects.meta import FieldPath, field_name
from podplan._kube.objects.operated import QUORUM, OperatedSet, is_quorum
from podplan._kube.objects.raw import value_at
from podplan._results import NotChecked
from podplan._sources.manifests.loose import mapping_at
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.unmodelled import placement_fields
from podplan._sources.operators.entry import Entry
from podplan._sources.operators.resources import Resource, inferred
from podplan._sources.operators.template import IS_SET, Scope, items_of
from podplan._sources.operators.traced import Derived, Link, Traced
from podplan._wording import listed

_IMAGE = "chosen-by-the-operator"


@dataclass(frozen=True, eq=False)
class PodSet:
    entry: Entry
    resource: Resource
    parent: Resource | None
    scope: Scope
    name: str
    """The name of the real StatefulSet, or of the pods without their number."""
    workload: str

    @property
    def holders(self) -> list[Resource]:
        return [self.resource, *filter(None, [self.parent])]

    @property
    def family(self) -> str:
        return self.holders[-1].id

    @property
    def owner_id(self) -> str:
        """The id of what owns the real pods."""
        return f"{self.entry.pod_owner or OperatedSet.kind}/{self.resource.namespace}/{self.name}"

    @cached_property
    def source(self) -> Derived:
        """The set as a StatefulSet. Raises InputError."""
        self._check_choices()
        entry, selector = self.entry, self.entry.selector
        pod = {"$merge": [entry.pod, {"metadata": {"labels": selector}}]}
        fixed = {"replicas": entry.replicas, "selector": {"matchLabels": selector}, "template": pod}
        spec = self.scope.fill({**entry.settings, **fixed, "volumeClaimTemplates": entry.disks})
        if spec.at("replicas").value is None:
            raise spec.at("replicas").or_from(Link(self.resource.source, ("spec",))).wrong("Required value")
        made = self.made(
            OperatedSet.api_version, OperatedSet.kind, self.name, spec._replace(value=_with_images(spec.value))
        )
        return replace(made, raw={**made.raw, "metadata": {**made.raw["metadata"], "annotations": self.annotations}})

    def _check_choices(self) -> None:
        for path, choices in self.entry.choices.items():
            found = self.scope.find(path)
            for one in found.items() if isinstance(found.value, list) else [found]:
                if one.value not in (None, "", *choices):
                    raise one.wrong(f"expected {listed(map(json.dumps, choices), len(choices), joiner='or')}")

    def made(self, api_version: str, kind: str, name: str, spec: Traced) -> Derived:
        """An object that the operator makes for the set."""
        own = Traced.of(self.resource.source).at("metadata")
        metadata = Traced({"name": name, "namespace": self.resource.namespace}, own.links)
        parts = {"apiVersion": Traced(api_version), "kind": Traced(kind), "metadata": metadata, "spec": spec}
        item = self.scope.find("item").link()
        return Derived.of(Traced.mapping(parts), self.resource.source, item.path if item else ())

    @cached_property
    def annotations(self) -> dict[str, Any]:
        """The quorum, and podplan's own annotations on the resource, such as waivers."""
        quorum = self.scope.fill(self.entry.quorum)
        if quorum.value is not None and not is_quorum(quorum.value):
            raise quorum.wrong("a quorum is majority, or a number from 1 up")
        written = (mapping_at(one.source.raw, "metadata", "annotations") for one in reversed(self.holders))
        own = {key: value for each in written for key, value in each.items() if key.startswith("podplan.io/")}
        return own if quorum.value is None else {QUORUM: str(quorum.value), **own}

    def premises(self) -> Iterator[str]:
        """A sentence for each field that bears on placement, and that the entry does not map."""
        named = [(link.source, link.path) for link in self._present(self.entry.unmodelled)]
        _ = self.source, self._present(self.entry.other_pods)
        named += ((one.source, path) for one in self.holders for path in self._unmapped(one.source))
        if self.parent and self.parent.is_inferred:
            yield f"{self.parent.id}, which is not in the input, sets nothing that bears on the pods of {self.name}."
        for source, path in dict.fromkeys(named):
            subject = f"{field_name(path)} of the {source.raw['kind']} {value_at(source.raw, ('metadata', 'name'))}"
            yield f"The field {subject}, which podplan does not map, neither stops nor moves its pods."

    def _unmapped(self, source: Source) -> Iterator[FieldPath]:
        item = self.scope.find("item").link()
        own = item.path if item and item.source is source else ()
        # To go through a list of sets is not to map what its items hold.
        read = {one.path for one in self.scope.read if one.source is source} - {own, own[:-1]}

        def left_of(path: FieldPath) -> Iterator[FieldPath]:
            value = value_at(source.raw, path)
            if any(path[: len(one)] == one for one in read) or value in (None, {}, []):
                return
            if isinstance(value, dict) and any(one[: len(path)] == path for one in read):
                yield from (found for key in value for found in left_of((*path, key)))
            else:
                yield path

        for path in placement_fields(value_at(source.raw, ("spec",)), ("spec",)):
            is_of_a_sibling = own and path[: len(own) - 1] == own[:-1] and path[: len(own)] != own
            yield from () if is_of_a_sibling else left_of(path)

    def not_checked(self) -> Iterator[NotChecked]:
        for link in self._present(self.entry.other_pods):
            holder = next(one for one in self.holders if one.source is link.source)
            why = f"the operator makes further pods for {field_name(link.path)}, which are not modelled"
            yield NotChecked(object=f"{holder.id}:{link.path[-1]}", why=why)

    def _present(self, fields: Sequence[str | dict[str, Any]]) -> list[Link]:
        conditions = ({one: [IS_SET, {}]} if isinstance(one, str) else one for one in fields)
        return [link for one in conditions if self.scope.holds(one) and (link := self.scope.cause_of(one))]


def sets_of(resource: Resource, table: Sequence[Entry], others: Mapping[str, Resource]) -> list[PodSet]:
    """`others` has the possible parents by key. Raises InputError."""
    whole = Traced.of(resource.source)
    own = Scope({"metadata": whole.at("metadata"), "spec": whole.at("spec")})
    if not own.text("${metadata.name}"):
        raise own.find("metadata.name").wrong("Required value")
    found: list[PodSet] = []
    for entry in table:
        if (entry.group, entry.kind) != (resource.group, resource.kind) or not own.holds(entry.when):
            continue
        parent = _parent(entry, resource, own, others)
        scope = own.having(parent=Traced.of(parent.source)) if parent else own
        for item in [Traced()] if entry.each is None else items_of(scope.fill(entry.each)):
            inner = scope.having(item=item)
            name, part = inner.text(entry.name), inner.text(entry.part)
            workload = f"{resource.id}:{part}" if part else resource.id
            if not name or any(workload == one.workload or name == one.name for one in found):
                raise item.or_from(whole.link()).wrong("each set of pods needs a name of its own")
            found.append(PodSet(entry, resource, parent, inner.having(name=Traced(name)), name, workload))
    return found


def _parent(entry: Entry, resource: Resource, scope: Scope, others: Mapping[str, Resource]) -> Resource | None:
    if entry.parent is None:
        return None
    name = scope.text(entry.parent.name)
    if not name:
        raise scope.fill(entry.parent.name).wrong(f"Required value, which names its {entry.parent.kind}")
    absent = inferred(
        resource.source.raw["apiVersion"], entry.parent.kind, resource.namespace, name, resource.source.file
    )
    return others.get(absent.key, absent)


def _with_images(spec: dict[str, Any]) -> dict[str, Any]:
    pod = mapping_at(spec, "template", "spec")
    for key in ("containers", "initContainers"):
        if isinstance(pod.get(key), list):
            pod[key] = [{"image": _IMAGE, **one} if isinstance(one, dict) else one for one in pod[key]]
    is_mapping = isinstance(value_at(spec, ("template", "spec")), dict)
    return {**spec, "template": {**spec["template"], "spec": pod}} if is_mapping else spec
