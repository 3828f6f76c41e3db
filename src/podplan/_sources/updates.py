"""Manifests that name a running or an earlier workload: which replace it, and which the API server would refuse."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from typing import Any

import msgspec

from podplan._errors import InputError
from podplan._kube.apiserver.immutable import update_faults
from podplan._kube.apiserver.json_defaults import Json
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.policy import Namespace
from podplan._kube.objects.raw import without_nulls
from podplan._kube.objects.workloads import Controller, Job
from podplan._sources.live.annotations import prune_annotations
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.inventory import Inventory
from podplan._wording import listed

_IMMUTABLE = "field is immutable, and differs from what {} has in the cluster; delete the workload first, or rename it"
_NOT_IN_OLD_SNAPSHOTS = ("finalizers", "dataSource", "dataSourceRef")


def _is_remade(obj: Object) -> bool:
    return isinstance(obj, Job | Pod) and not obj.metadata.uid


def without_remade(loaded: Loaded) -> Loaded:
    """A Job or a Pod cannot be updated, so one that is written again, as Helm's hooks are, replaces the old one."""
    written = {obj.id for obj in loaded.manifests.objects if _is_remade(obj)}
    if not written:
        return loaded
    remade = {obj.metadata.uid: obj.id for obj in loaded.cluster.objects if obj.metadata.uid and obj.id in written}
    if not remade:
        return loaded

    def stays(obj: Object) -> bool:
        owner = obj.metadata.controller
        return obj.metadata.uid not in remade and not (isinstance(obj, Pod) and owner and owner.uid in remade)

    note = f"A Job or Pod cannot be updated, so the cluster's own is deleted first: {listed(remade.values())}."
    cluster = replace(loaded.cluster, objects=tuple(filter(stays, loaded.cluster.objects)))
    gone = tuple(obj for obj in loaded.cluster.objects if not stays(obj))
    return replace(loaded, cluster=cluster, remade=gone, assumptions=(*loaded.assumptions, note))


def refuse_immutable_changes(manifests: Inventory, cluster: Inventory) -> None:
    running = {obj.id: obj for obj in cluster.of(Controller) if obj.metadata.uid}
    problems = [
        manifests.source(obj).problem(fault.path, _IMMUTABLE.format(obj.id))
        for obj in manifests.of(Controller)
        if obj.id in running and not _is_remade(obj)
        for fault in update_faults(obj.kind, *_before_and_after(running[obj.id], cluster, obj, manifests))
    ]
    if problems:
        raise InputError(problems)


def _before_and_after(old: Object, cluster: Inventory, new: Object, manifests: Inventory) -> tuple[Json, Json]:
    """The running workload, and the same with the manifest applied, as far as both can be known.

    Applying may leave alone a field of the spec that the manifest does not name. A live cluster or a snapshot gives
    only the modelled fields and annotations, so what it lacks is not compared.
    """
    stored, written = cluster.source(old), manifests.source(new).raw["spec"]
    if not stored.passage:
        prune_annotations(new := deepcopy(new))
    before = msgspec.to_builtins(old)
    was = stored.raw.get("spec", {}) | before["spec"]
    now = without_nulls(written) | msgspec.to_builtins(new)["spec"]
    applied = {key: now[key] for key in written if key in now and was.get(key) is not None}
    return before | {"spec": _comparable(was)}, before | {"spec": _comparable(was | applied)}


def _comparable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _comparable(item) for key, item in value.items() if key not in _NOT_IN_OLD_SNAPSHOTS}
    return list(map(_comparable, value)) if isinstance(value, list | tuple) else value


def replacements(manifests: Inventory) -> Iterator[str]:
    """A sentence for each workload that a later one replaces, and for any other object that a different one does."""
    earlier: dict[str, Object] = {}
    for obj in manifests.objects:
        if obj.metadata.uid:
            continue
        old = earlier.get(obj.id)
        if old is not None and (isinstance(obj, Controller | Pod) or (old != obj and not isinstance(obj, Namespace))):
            first, second = (manifests.source(one) for one in (old, obj))
            places = [f"{one.file}:{one.line}" if one.line else one.file for one in (second, first)]
            yield f"{obj.id} is defined again at {places[0]}, which replaces the one at {places[1]}."
        earlier[obj.id] = obj
