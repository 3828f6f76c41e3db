"""The sets and budgets that all the operators' resources stand for, with nothing counted twice."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, cast

from msgspec import structs

from podplan._errors import InputError, Problem
from podplan._kube.objects.meta import Object
from podplan._kube.objects.operated import OperatedSet, Operation
from podplan._kube.objects.workloads import StatefulSet
from podplan._results import NotChecked
from podplan._sources.load_cluster import collecting
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.collector import Collector
from podplan._sources.manifests.encoding import encode
from podplan._sources.manifests.inventory import Origin
from podplan._sources.operators.additions import Additions
from podplan._sources.operators.budgets import Guard, Member, budget_of, guard_of
from podplan._sources.operators.entry import Entry
from podplan._sources.operators.resources import Resource
from podplan._sources.operators.running import Existing, Running, updated
from podplan._sources.operators.sets import PodSet, sets_of
from podplan._sources.operators.traced import Derived, Traced


@dataclass
class _Version:
    """One set as one version of its resource has it."""

    asked: PodSet
    obj: StatefulSet
    source: Origin
    running: Running | None
    in_cluster: bool
    is_applied: bool


class Expansion:
    def __init__(self, loaded: Loaded, table: Sequence[Entry], resources: Sequence[Resource]) -> None:
        """Raises InputError for a faulty manifest. A faulty resource of the cluster is only not checked."""
        self.loaded, self._table, self.resources = loaded, table, resources
        self._existing, self._in_cluster = Existing(loaded), set(map(id, loaded.cluster.objects))
        self._stored = {one.key: one for one in resources if one.is_stored}
        self._latest = {one.key: one for one in resources}
        self._families: defaultdict[tuple[str, int], list[_Version]] = defaultdict(list)
        self._before: dict[str, PodSet] = {}
        self._started: dict[str, _Version] = {}
        self.cluster, self.manifests = Additions(), Additions()
        self.replaced: set[int] = set()
        """The real objects that the additions take the place of, by Python's `id()`."""
        self.sets: dict[str, PodSet] = {}
        """The last version of each workload."""
        self.gaps: dict[str, NotChecked] = {}
        problems: list[Problem] = []
        for resource in resources:
            with collecting(problems), self._excusing([resource]):
                self._take(resource)
        for versions in filter(None, self._families.values()):
            with collecting(problems), self._excusing([one for each in versions for one in each.asked.holders]):
                self._finish(versions)
        if problems:
            raise InputError(dict.fromkeys(problems))

    @property
    def manifest_resources(self) -> dict[str, Resource]:
        """By key, the resources that a fix can edit."""
        return {key: one for key, one in self._latest.items() if not (one.in_cluster or one.is_inferred)}

    def after(self, edited: Mapping[str, dict[str, Any]]) -> "Expansion":
        """The same with some resources, by key, written otherwise. Raises InputError."""
        changed = [
            one._replace(source=replace(one.source, raw=edited[one.key]))
            if one.key in edited and one is self._latest[one.key]
            else one
            for one in self.resources
        ]
        return Expansion(self.loaded, self._table, changed)

    @contextmanager
    def _excusing(self, resources: list[Resource]) -> Iterator[None]:
        """One tenant's faulty resource must not make a whole cluster unreadable."""
        try:
            yield
        except InputError as error:
            if not all(one.is_stored for one in resources):
                raise
            why = f"its pods are not known: {error.problems[0].field}: {error.problems[0].cause}"
            self.gaps |= {one.id: NotChecked(object=one.id, why=why) for one in resources}

    def _take(self, resource: Resource) -> None:
        if resource is self._stored.get(resource.key):
            self._remember(resource)
        if resource is self._latest[resource.key] or not resource.is_stored:
            for one in sets_of(resource, self._table, self._latest):
                self._add(one)

    def _remember(self, resource: Resource) -> None:
        if not resource.is_inferred:
            for one in sets_of(resource, self._table, self._latest | self._stored):
                _ = one.source
                self._before[one.owner_id] = one

    def _add(self, asked: PodSet) -> None:
        before = self._before.get(asked.owner_id)
        running = self._existing.running(asked, before)
        is_applied = not all(one.is_stored for one in asked.holders)
        family = self._families[asked.family, id(asked.entry)]
        if running and asked.owner_id not in self._started:
            family.append(self._started.setdefault(asked.owner_id, self._as_it_runs(asked, running)))
        in_cluster = all(one.in_cluster for one in asked.holders)
        if not is_applied and (running or asked.resource.is_inferred or (in_cluster and self.loaded.whole_cluster)):
            return
        source = updated(running, before, asked) if running and before else asked.source
        obj, origin = self._valid(source, in_cluster=in_cluster)
        family.append(_Version(asked, cast(StatefulSet, obj), origin, running, in_cluster, is_applied=True))

    def _as_it_runs(self, asked: PodSet, running: Running) -> _Version:
        obj, in_cluster = running.stateful_set, id(running.real) in self._in_cluster
        annotations = obj.metadata.annotations | {key: str(value) for key, value in asked.annotations.items()}
        obj = structs.replace(obj, metadata=structs.replace(obj.metadata, annotations=annotations))
        real = (self.loaded.cluster if in_cluster else self.loaded.manifests).source(running.real)
        before = self._before.get(asked.owner_id)
        origin: Origin = real.file
        if before and before.resource.source.passage:
            origin = replace(before.source, raw=encode(obj))
        elif real.passage:
            origin = Derived.of(Traced(encode(obj)), real) if asked.entry.pod_owner else real
        return _Version(asked, obj, origin, running, in_cluster, is_applied=False)

    def _finish(self, versions: list[_Version]) -> None:
        latest = {one.asked.owner_id: one for one in versions}.values()
        members: list[Member] = [(one.asked, one.obj) for one in latest]
        started = [one for one in versions if not one.is_applied]
        stored = [(self._before[key], one.obj) for one in started if (key := one.asked.owner_id) in self._before]
        guard = guard_of(members, stored, self._existing, runs=bool(started), is_whole=self.loaded.whole_cluster)
        self.replaced.update(map(id, guard.replaced))
        if guard.made:
            in_cluster = all(one.in_cluster for one in latest)
            if guard.replaced and not in_cluster and any(one.in_cluster for one in started):
                # `plan` compares the manifests with what the real budgets amount to.
                was = budget_of(stored or [(one.asked, one.obj) for one in started])
                if was:
                    was = replace(was, raw={**was.raw, "metadata": guard.made.raw["metadata"]})
                    self.cluster.add(*self._valid(was, in_cluster=True))
            self._side(in_cluster).add(*self._valid(guard.made, in_cluster=in_cluster))
        for one in versions:
            side = self._side(one.in_cluster)
            side.add(_operated(one, guard), one.source)
            self.sets[one.asked.workload] = one.asked
            if one.running is None:
                side.not_checked += one.asked.not_checked()
            elif not one.asked.entry.pod_owner:
                self.replaced.add(id(one.running.real))

    def _side(self, in_cluster: bool) -> Additions:
        return self.cluster if in_cluster else self.manifests

    def _valid(self, source: Derived, *, in_cluster: bool) -> tuple[Object, Origin]:
        collector = Collector(None, self.loaded.version)
        collector.add(source)
        made = collector.inventory()
        self._side(in_cluster).warnings += made.warnings
        return made.objects[0], made.source(made.objects[0])


def _operated(version: _Version, guard: Guard) -> OperatedSet:
    asked, obj = version.asked, version.obj
    operation = Operation(
        workload=asked.workload,
        former_ids=(asked.owner_id, asked.resource.id),
        family=asked.family,
        numbers=(version.running and version.running.numbers) or (asked.entry.first_number,),
        premises=tuple(asked.premises()) if version.is_applied else (),
        eviction_premises=guard.premises,
    )
    return OperatedSet.of(obj, operation)
