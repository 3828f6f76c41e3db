"""Groups the floating workloads that a packing need not tell apart."""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import NamedTuple

from podplan._analyses.check.proofs.layout import Layout
from podplan._analyses.check.proofs.room import Floaters, Room
from podplan._engine.reductions import relations as ways
from podplan._engine.state.workload import PodVariant, Workload
from podplan._kube.cluster.load import host_ports
from podplan._kube.cluster.masks import Mask, mask_of
from podplan._kube.cluster.pod_class import PodClass, Spread
from podplan._kube.cluster.state import Cluster

Key = str | None
"""A topology key. None stands for the node itself."""


class Effect(NamedTuple):
    """What one floating pod does to the subject."""

    requests: tuple[tuple[str, int], ...]
    counted_by: tuple[Spread, ...]
    closes: tuple[Key, ...]


class Member(NamedTuple):
    workload: Workload
    pods: int
    variants: dict[Effect, list[PodVariant]]
    caps: dict[Key, int]
    """At most how many of its pods a domain holds."""


class Likeness(NamedTuple):
    effects: tuple[Effect, ...]
    reach: Mask
    is_own: bool
    is_per_node: bool
    capped: tuple[Key, ...]
    pods: int | None
    """Of each, if they are capped. Only then can a group's counts be shared out among its workloads."""


def group_alike(
    start: Layout, room: Room, floaters: list[Floaters], *, keep_apart: bool
) -> dict[Likeness, list[Member]]:
    """With `keep_apart`, pods obey their anti-affinity and host ports among themselves."""
    bounds, world = start.bounds, start.state.world
    groups: dict[Likeness, list[Member]] = {}
    for one in floaters:
        workload, pods = one.workload, one.rival.pods
        variants: dict[Effect, list[PodVariant]] = {}
        for variant in world.variants.of(workload):
            effect = _effect(room, world.cluster, variant.cls)
            variants.setdefault(effect, []).append(variant)
            if effect.counted_by and not start.at_rest:  # A spread does not count a pod that is terminating.
                variants.setdefault(effect._replace(counted_by=()), []).append(variant)
        caps: dict[Key, int] = {}
        is_scheduled = all(
            world.scheduler.handles(variant.cls) and not variant.node_name for variant in world.variants.of(workload)
        )
        is_own = workload is start.subject.workload
        is_whole = not is_own and pods == bounds.floating[workload]
        for spread in one.classes[0].spread if is_scheduled and is_whole and not workload.kind.per_node else ():
            if (cap := bounds.most_in_a_domain(workload, spread.topology_key)) is not None:
                caps[spread.topology_key] = cap
        if keep_apart and is_scheduled and workload not in world.base:
            caps.update(dict.fromkeys(_keys_apart(world.cluster, one.classes), 1))
        # A pod may still be on a node that has since been cordoned or lost.
        reach = bounds.reach(workload) | mask_of(bounds.state.nodes)
        size = pods if caps else None
        if start.left(workload):
            likeness = Likeness(tuple(variants), reach, is_own, workload.kind.per_node, tuple(caps), size)
            groups.setdefault(likeness, []).append(Member(workload, pods, variants, caps))
    return groups


def _effect(room: Room, cluster: Cluster, cls: PodClass) -> Effect:
    requests = {name: amount for name, amount in cls.requests.items() if amount} | {"pods": 1}
    bearing = room.bearing(cls)
    closes: list[Key] = [*_repelling_keys(cluster, cls, room.cls)] if bearing & ways.REPELS else []
    if bearing & (ways.SHARES_PORT | ways.SHARES_STORAGE):
        closes.append(None)
    counted_by = tuple(spread for spread in room.hard_spread if spread.counts(cls))
    return Effect(tuple(sorted(requests.items())), counted_by, tuple(closes))


def _repelling_keys(cluster: Cluster, one: PodClass, other: PodClass) -> list[str]:
    terms = ((term, target) for holder, target in ((one, other), (other, one)) for term in holder.terms)
    return sorted({t.topology_key for t, target in terms if t.hard and t.anti and cluster.selects(t, target)})


def _keys_apart(cluster: Cluster, classes: list[PodClass]) -> Iterator[Key]:
    """Those in whose domains no two of these pods can be together."""
    for key in _repelling_keys(cluster, classes[0], classes[0]):
        if all(key in _repelling_keys(cluster, *pair) for pair in combinations_with_replacement(classes, 2)):
            yield key
    ports = ({(port.protocol, port.port, port.address) for port in host_ports(cls, cluster.version)} for cls in classes)
    if set.intersection(*ports):
        yield None
