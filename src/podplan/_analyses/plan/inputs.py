"""The three inputs that a plan checks: the base, the result, and the rollout that leads from one to the other."""

import math
from collections.abc import Collection
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from podplan._analyses.check.check import CheckOptions
from podplan._analyses.check.verdicts import as_checked
from podplan._analyses.growth import node_count, resized
from podplan._analyses.plan.changes import Changed, changed_from_running, latest
from podplan._analyses.plan.comparison import Comparison
from podplan._analyses.plan.pairing import from_the_base
from podplan._analyses.plan.reach import Reach
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import WorkloadObject
from podplan._kube.objects.policy import PodAutoscaler
from podplan._sources.clusters.assumed import AssumedCluster
from podplan._sources.loaded import Loaded
from podplan._wording import counted, listed

_NEEDED_BY_OLD_PODS = ("PriorityClass", "RuntimeClass", "StorageClass", "PersistentVolume", "PersistentVolumeClaim")
_BINDING_ON_OLD_PODS = ("ResourceQuota", "LimitRange", "Node", "Namespace")


class Inputs(NamedTuple):
    base: Loaded
    result: Loaded
    rollout: Loaded | None
    """None if the result's histories cover the rollout: it is one restart, or it starts from what runs."""


def inputs_for(
    comparison: Comparison, reach: Reach, asked: Collection[str], options: CheckOptions, deadline: float | None
) -> Inputs:
    base, result = comparison.base, _result(comparison)
    if comparison.runs:
        cluster = replace(base.cluster, objects=(*base.cluster.objects, *base.remade))
        return Inputs(replace(base, cluster=cluster), result, None)
    rollout = _rollout(comparison, result, reach)
    if not comparison.has_room_for_all:
        return Inputs(base, result, rollout)
    # The assumed nodes have room for all, so a workload that no rule ties to these need not be deployed.
    apart = reach.apart_from(asked)
    base, result, rollout = _without(base, apart), _without(result, apart), rollout and _without(rollout, apart)
    # Both sides get as many nodes of each sort, so that the assumed cluster's growth breaks and mends nothing.
    sides = (base, result)
    growth = max(Fraction(node_count(as_checked(side, options, deadline)), _first_count(side)) for side in sides)
    return Inputs(_grown(base, growth), _grown(result, growth), rollout and _grown(rollout, growth))


def _without(loaded: Loaded, workloads: Collection[str]) -> Loaded:
    """With the assumed nodes that suit the rest."""
    kept = (one for one in loaded.manifests.objects if _workload_of(one, loaded) not in workloads)
    rest = replace(loaded, manifests=replace(loaded.manifests, objects=tuple(kept)))
    was, now = _assumed(loaded).description(), _assumed(rest).description()
    rest = replace(rest, assumptions=tuple(now if one == was else one for one in loaded.assumptions))
    return resized(rest, _first_count(rest))


def _workload_of(obj: Object, loaded: Loaded) -> str:
    return obj.target_id if isinstance(obj, PodAutoscaler) else loaded.ownership.owner_of(obj) or obj.id


def _assumed(loaded: Loaded) -> AssumedCluster:
    return AssumedCluster((loaded.cluster + loaded.manifests).objects)


def _first_count(loaded: Loaded) -> int:
    return len(_assumed(loaded).first_nodes())


def _grown(loaded: Loaded, growth: Fraction) -> Loaded:
    nodes = math.ceil(growth * _first_count(loaded))
    note = f"The assumed cluster is grown to {counted(nodes, 'node')}, so that both sides' workloads can fit."
    return replace(resized(loaded, nodes), assumptions=(*loaded.assumptions, *[note] * (growth > 1)))


def _result(comparison: Comparison) -> Loaded:
    """Added workloads come to a cluster where the others run. What is removed is deleted from a real cluster too."""
    added = {one.id for one in comparison.workloads if one.old is None}
    manifests = comparison.head.manifests
    in_turn = tuple(sorted(manifests.objects, key=lambda one: one.id in added))
    head = replace(comparison.head, manifests=replace(manifests, objects=in_turn), deleted=comparison.deleted)
    head = replace(head, added=frozenset(added))
    removed = comparison.deleted | {one.id for one in comparison.workloads if one.new is None}
    if not (removed and head.whole_cluster):
        return head
    kept = (one for one in head.cluster.objects if removed.isdisjoint((one.id, head.ownership.owner_of(one))))
    return replace(head, cluster=replace(head.cluster, objects=tuple(kept)))


def _is_rolled_out(change: Changed) -> bool:
    new = change.new
    return isinstance(new, WorkloadObject) and new.rolls and change.old is not None and not change.immutable


def _running_as_written(loaded: Loaded) -> set[str]:
    differing = {one.id for one in changed_from_running(loaded.cluster, loaded.remade, loaded.manifests)}
    return latest(loaded.manifests).keys() - differing


def _rollout(comparison: Comparison, result: Loaded, reach: Reach) -> Loaded | None:
    """The base's workloads, and then the new versions. A repeated id is an update."""
    updates = {one.id for one in comparison.workloads if _is_rolled_out(one)}
    if updates and updates <= _running_as_written(comparison.base):
        return None
    # The result's histories have a restart of one workload, but none during which another changes.
    if not updates or (len(comparison.workloads) == 1 and comparison.workloads[0].is_restart):
        return None
    old, new = latest(comparison.base.manifests), latest(result.manifests)

    def is_needed(removed: Object) -> bool:
        return removed.kind in _NEEDED_BY_OLD_PODS or any(reach.attracts(removed.id, one) for one in updates)

    first = [
        obj if name in updates else new.get(name, obj) for name, obj in old.items() if name in new or is_needed(obj)
    ]
    # The first update starts the second apply, so the added workloads must follow it.
    then = [*(obj for name, obj in new.items() if name in updates), *(new[name] for name in new if name not in old)]
    earlier = from_the_base((obj for obj in first if obj is not new.get(obj.id)), comparison.base, comparison.as_head)
    origins = {**earlier.origins, **result.manifests.origins}
    manifests = replace(result.manifests, objects=(*first, *then), origins=origins)
    binding = [one.id for one in comparison.objects if one.versions[0].kind in _BINDING_ON_OLD_PODS]
    binding = list(dict.fromkeys([*binding, *(one.object for one in comparison.of_the_cluster)]))
    note = f"The rollout starts from old pods that were deployed after the change to {listed(binding)}."
    return replace(result, manifests=manifests, assumptions=(*result.assumptions, *[note] * bool(binding)))
