"""Puts what the operators make into an input."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from podplan._kube.objects.operated import OperatedSet
from podplan._kube.objects.pod_details import PodDetails
from podplan._kube.objects.workloads import StatefulSet
from podplan._results import NotChecked
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.operators.additions import Additions
from podplan._sources.operators.entry import Entry
from podplan._sources.operators.expansion import Expansion
from podplan._sources.operators.resources import resources_in
from podplan._wording import listed

_NO_SET = "its operator may make pods, but no entry finds a set of them in it or in a resource that refers to it"


def expanded(loaded: Loaded, table: Sequence[Entry]) -> Loaded:
    expansion = Expansion(loaded, table, resources_in(loaded, table))
    mapped = {holder.id for one in expansion.sets.values() for holder in one.holders}
    for resource in expansion.resources:
        gap = None if resource.id in mapped else expansion.gaps.get(resource.id)
        if not (gap or resource.id in mapped or resource.is_stored):
            gap = expansion.gaps[resource.id] = NotChecked(object=resource.id, why=_NO_SET)
        if gap:
            (expansion.cluster if resource.in_cluster else expansion.manifests).not_checked.append(gap)
    accounted = mapped | expansion.gaps.keys()
    return replace(
        loaded,
        cluster=_with(loaded.cluster, expansion.cluster, expansion.replaced, accounted),
        manifests=_with(loaded.manifests, expansion.manifests, expansion.replaced, accounted),
        assumptions=(*loaded.assumptions, *_assumptions(expansion)),
        operators=expansion,
    )


def unexpanded(loaded: Loaded, expansion: Expansion) -> Loaded:
    """The input with only real objects again, for the sandbox, in which no operator runs."""

    def real(now: Inventory, first: Inventory, additions: Additions) -> Inventory:
        kept = (one for one in now.objects if id(one) not in additions.origins)
        return replace(now, objects=(*(one for one in first.objects if id(one) in expansion.replaced), *kept))

    return replace(
        loaded,
        cluster=real(loaded.cluster, expansion.loaded.cluster, expansion.cluster),
        manifests=real(loaded.manifests, expansion.loaded.manifests, expansion.manifests),
        operators=None,
    )


def _with(inventory: Inventory, additions: Additions, replaced: set[int], accounted: Collection[str]) -> Inventory:
    kept = (one for one in inventory.objects if id(one) not in replaced)
    gaps = (one for one in inventory.not_checked if one.object not in accounted)
    return replace(
        inventory,
        objects=(*kept, *additions.objects),
        origins={**inventory.origins, **additions.origins},
        not_checked=tuple(dict.fromkeys((*gaps, *additions.not_checked))),
        warnings=tuple(dict.fromkeys((*inventory.warnings, *additions.warnings))),
        details={**inventory.details, **dict(_details(inventory, additions, replaced))},
    )


def _details(inventory: Inventory, additions: Additions, replaced: set[int]) -> Iterator[tuple[str, PodDetails]]:
    """A real StatefulSet's details go to the set that takes its place."""
    real = {one.id: one for one in inventory.of(StatefulSet) if id(one) in replaced}
    for one in additions.objects:
        for former in one.operation.former_ids if isinstance(one, OperatedSet) else ():
            if former in real and (details := inventory.details_of(real[former])):
                yield one.id, details


def _assumptions(expansion: Expansion) -> Iterator[str]:
    entries = {id(one.entry): one.entry for one in expansion.sets.values()}.values()
    for origin in dict.fromkeys(one.read_from for one in entries):
        own = [one for one in entries if one.read_from == origin]
        opening = f"The pods of each {listed(dict.fromkeys(one.kind for one in own))} follow {origin}."
        yield " ".join((opening, *dict.fromkeys(one.assumes for one in own if one.assumes)))
