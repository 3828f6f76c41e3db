"""All that differs between the base and the change in one environment."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property

from podplan._analyses.plan.changes import Changed, changed_from_running, changed_objects, latest
from podplan._analyses.plan.details import differences, in_words
from podplan._analyses.plan.noise import Noise
from podplan._analyses.plan.pairing import Pair, emptied
from podplan._analyses.plan.unchecked import (
    Broken,
    Unrendered,
    changed_device_classes,
    changed_gaps,
    changed_interceptors,
    changed_pins,
)
from podplan._kube.objects.meta import Object
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._results import Change, OtherChange
from podplan._sources.clusters.group_limits import read_group_limits
from podplan._sources.loaded import SCHEDULER_CONFIG, Loaded
from podplan._sources.manifests.inventory import Inventory
from podplan._wording import counted

_CLUSTER = "the cluster"
_OF_NODES = ("Node/", "NodePool/", "NodeGroup/", "InstanceType/")
_TAKING_NO_ROOM = ("Service", "PodDisruptionBudget")
_KEPT_BY = {
    "helm.sh/resource-policy": "keep",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
    "argocd.argoproj.io/sync-options": "Prune=false",
}


@dataclass(frozen=True, kw_only=True)
class Comparison:
    base: Loaded
    head: Loaded
    objects: list[Changed]
    """Those of the manifests."""
    of_the_cluster: list[OtherChange] = field(default_factory=list)
    """What may bear on every workload: nodes, the version, the scheduler and admission."""
    unchecked: list[OtherChange] = field(default_factory=list)
    broken: list[Broken] = field(default_factory=list)
    pins: list[OtherChange] = field(default_factory=list)
    former_ids: Mapping[str, str] = field(default_factory=dict)
    """The base's id for each workload whose name is random."""
    runs: bool = False
    """True if the base is what runs. A manifest may then differ from it in fields that podplan does not see."""
    note: str | None = None
    as_head: Callable[[str], str] = str
    """What the change calls a file of the base."""

    @property
    def needs_a_check(self) -> bool:
        return bool(self.objects or self.of_the_cluster or self.runs)

    @cached_property
    def workloads(self) -> list[Changed]:
        return [one for one in self.objects if one.is_workload]

    @cached_property
    def deleted(self) -> frozenset[str]:
        """The ids that the change takes out of the manifests or out of a cluster file that is written by hand."""
        removed = [one.old for one in self.objects if one.old and one.new is None]
        if not self.head.assumed_cluster:
            gone = {one.object for one in self.of_the_cluster if one.action == "remove"}
            removed += (one for one in self.base.cluster.objects if one.id in gone and not one.metadata.uid)
        still_written = latest(self.head.manifests).keys() if removed else ()
        return frozenset(one.id for one in removed if one.id not in still_written and not _outlives_its_manifest(one))

    @property
    def has_room_for_all(self) -> bool:
        return self.head.assumed_cluster and self.base.assumed_cluster

    @property
    def takes_nodes(self) -> bool:
        """Whether it removes or alters nodes, or what they are made from."""
        changes = (*self.of_the_cluster, *map(_other, self.objects))
        return any(one.object.startswith(_OF_NODES) and one.action != "add" for one in changes)

    @property
    def moves_load(self) -> bool:
        """Whether other workloads may have more room afterwards, or less."""
        if self.has_room_for_all:
            return False
        return any(not (one.is_restart or one.versions[0].kind in _TAKING_NO_ROOM) for one in self.objects)

    def changes(self) -> Iterator[Change]:
        for one in self.workloads:
            where = self.head.environment_of(one.id)
            yield Change(workload=one.id, action=one.action, environment=where, details=one.details())

    def other_changes(self) -> Iterator[OtherChange]:
        yield from self.of_the_cluster
        # A Service only adds a default score, and most workloads come with one.
        with_a_workload = {one.action for one in self.workloads} - {"change"}
        shown = (one for one in self.objects if not (one.id.startswith("Service/") and one.action in with_a_workload))
        yield from (_other(one) for one in shown if not one.is_workload)
        yield from (*self.unchecked, *self.pins)


def compared(
    pair: Pair, noise: Noise, unrendered: tuple[Unrendered, Unrendered], as_head: Callable[[str], str], *, live: bool
) -> Comparison:
    """A live cluster is read once for each side, and what happened to it meanwhile is no part of the change."""
    base, head = pair.base, pair.head
    objects, former_ids = changed_objects(base.manifests, head.manifests, noise)
    return Comparison(
        base=base,
        head=head,
        objects=objects,
        of_the_cluster=[*_settings(base, head), *(() if live else _contents(base, head, noise))],
        unchecked=list(changed_gaps(base, head, unrendered)),
        pins=list(changed_pins(base, head)),
        former_ids=former_ids,
        note=pair.note,
        as_head=as_head,
    )


def compared_with_running(head: Loaded) -> Comparison:
    objects = changed_from_running(head.cluster, head.remade, head.manifests)
    return Comparison(base=emptied(head), head=head, objects=objects, runs=True)


def _outlives_its_manifest(obj: Object) -> bool:
    return any(word in obj.metadata.annotations.get(key, "") for key, word in _KEPT_BY.items())


def _other(change: Changed) -> OtherChange:
    return OtherChange(object=change.id, action=change.action, details=change.details())


def _settings(base: Loaded, head: Loaded) -> Iterator[OtherChange]:
    if base.version != head.version:
        yield OtherChange(object=_CLUSTER, action="change", details=(f"Kubernetes {base.version} → {head.version}",))
    if base.assumed_cluster != head.assumed_cluster:
        words = "assumed → described" if base.assumed_cluster else "described → assumed"
        yield OtherChange(object=_CLUSTER, action="change", details=(f"nodes {words}",))
    if base.scheduler_config != head.scheduler_config:
        yield OtherChange(object=SCHEDULER_CONFIG, action="change")
    before, after = (side.descheduler and side.descheduler.source.raw for side in (base, head))
    if before != after:
        yield OtherChange(
            object="DeschedulerPolicy", action="change" if before and after else "add" if after else "remove"
        )
    old, new = ({pool.name: pool for pool in side.pools} for side in (base, head))
    for name in {**old, **new}:
        if name not in old or name not in new:
            size = counted((new.get(name) or old[name]).min, "node")
            yield OtherChange(object=f"NodePool/{name}", action="add" if name in new else "remove", details=(size,))
        elif found := list(differences(asdict(old[name]), asdict(new[name]))):
            bounds = {one.path: one for one in found if one.path in (("min",), ("max",))}
            if len(bounds) == 2 and len({one[1:] for one in bounds.values()}) == 1:
                found = [bounds["min",]._replace(path=("nodes",)), *(one for one in found if one.path not in bounds)]
            yield OtherChange(object=f"NodePool/{name}", action="change", details=tuple(map(in_words, found)))
    yield from _node_groups(base, head)
    yield from _karpenter(base, head)
    yield from changed_interceptors(base, head)
    yield from changed_device_classes(base, head)


def _karpenter(base: Loaded, head: Loaded) -> Iterator[OtherChange]:
    old, new = (side.karpenter.specs if side.karpenter else {} for side in (base, head))
    for name in {**old, **new}:
        if name not in old or name not in new:
            yield OtherChange(object=name, action="add" if name in new else "remove")
        elif found := list(differences(old[name], new[name])):
            yield OtherChange(object=name, action="change", details=tuple(map(in_words, found)))


def _node_groups(base: Loaded, head: Loaded) -> Iterator[OtherChange]:
    old, new = (read_group_limits((side.cluster + side.manifests).podplan_documents) for side in (base, head))
    for name in {**old, **new}:
        if name not in old or name not in new:
            yield OtherChange(object=f"NodeGroup/{name}", action="add" if name in new else "remove")
        elif found := list(differences(old[name]._asdict(), new[name]._asdict())):
            yield OtherChange(object=f"NodeGroup/{name}", action="change", details=tuple(map(in_words, found)))


def _contents(base: Loaded, head: Loaded, noise: Noise) -> Iterator[OtherChange]:
    """What the cluster file holds. A snapshot's pods come and go, so they are only counted."""
    old, new = _described(base), _described(head)
    if old.objects == new.objects:
        return
    changes, _ = changed_objects(old, new, noise)
    yield from (_other(one) for one in changes if not isinstance(one.versions[0], Pod))
    if pods := sum(isinstance(one.versions[0], Pod) for one in changes):
        yield OtherChange(object=_CLUSTER, action="change", details=(f"differs in {counted(pods, 'pod')}",))


def _described(loaded: Loaded) -> Inventory:
    """The cluster's objects, without the nodes that podplan has made from pools or has assumed."""
    made = {node.name for pool in loaded.pools for node in pool.nodes()}
    objects = (*loaded.remade, *latest(loaded.cluster).values())
    kept = (one for one in objects if not (isinstance(one, Node) and (loaded.assumed_cluster or one.name in made)))
    return Inventory(tuple(sorted(kept, key=lambda one: one.id)), loaded.cluster.origins)
