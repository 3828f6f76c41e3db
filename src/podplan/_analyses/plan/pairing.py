"""Pairs the base's environments with the change's. One may be new, removed or moved."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from podplan._analyses.plan.changes import latest
from podplan._kube.apiserver.defaults import DEFAULT_NAMESPACE
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import WorkloadObject
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.units import Unit
from podplan._wording import listed

AT_THE_BASE = " (base)"
"""This follows the name of a file whose lines are the base's."""


class Pair(NamedTuple):
    base: Loaded
    head: Loaded
    note: str | None = None


def paired(bases: Sequence[Loaded], heads: Sequence[Loaded], as_head: Callable[[str], str]) -> Iterator[Pair]:
    """`as_head` gives the name that the change has for a path of the base. A missing side has no manifests."""
    names = {id(one): one.environment and as_head(one.environment) for one in bases}
    left, partners = list(bases), {}
    candidates = ((_likeness(base, head, names[id(base)], as_head), base, head) for base in bases for head in heads)
    same_name = [((1,), base, head) for base in bases for head in heads if names[id(base)] == head.environment]
    is_settled = len(same_name) == len(bases) or len(same_name) == len(heads)
    for likeness, base, head in (*same_name, *sorted(() if is_settled else candidates, key=_rank, reverse=True)):
        if any(likeness) and id(head) not in partners and any(one is base for one in left):
            partners[id(head)] = base
            left = [one for one in left if one is not base]
    for head in heads:
        if (partner := partners.get(id(head))) is None:
            yield Pair(emptied(head), head, f"The environment {head.environment} is new." if bases else None)
        else:
            was = names[id(partner)]
            is_moved = was and head.environment and was != head.environment
            yield Pair(
                partner,
                _with_unrendered_kept(partner, head, as_head),
                f"The environment {was} has moved to {head.environment}." if is_moved else None,
            )
    for base in left:
        name = names[id(base)]
        homes = {workload: as_head(home) for workload, home in base.homes.items()}
        gone = replace(emptied(base), environment=name, homes=homes)
        yield Pair(base, gone, name and f"The environment {name} is removed.")


def emptied(loaded: Loaded) -> Loaded:
    return replace(loaded, manifests=Inventory(), not_checked=loaded.cluster.not_checked, warnings=())


def from_the_base(objects: Iterable[Object], base: Loaded, as_head: Callable[[str], str]) -> Inventory:
    """Objects of the base, fit to be shown in a finding. They have no unit, since the base's files may be gone."""
    kept = tuple(objects)
    sources = ((id(obj), base.manifests.source(obj)) for obj in kept)
    return Inventory(
        kept,
        {key: replace(one, file=as_head(one.file) + AT_THE_BASE, unit=None, template=None) for key, one in sources},
    )


def _rank(candidate: tuple[tuple[int, ...], Loaded, Loaded]) -> tuple[int, ...]:
    return candidate[0]


def _likeness(base: Loaded, head: Loaded, name: str | None, as_head: Callable[[str], str]) -> tuple[int, ...]:
    """All zero unless the one can have become the other. Sharing ids is not enough, as environments do that."""
    old, new = latest(base.manifests), latest(head.manifests)
    shared = [(obj, new[key]) for key, obj in old.items() if key in new and isinstance(obj, WorkloadObject)]
    files = sum(as_head(base.manifests.source(was).file) == head.manifests.source(now).file for was, now in shared)
    equal = sum(was == now for was, now in shared)
    if name is None or head.environment is None:
        return files, equal, len(shared), 0
    has_its_name = PurePath(name).name == PurePath(head.environment).name
    return 2 * files > len(shared), has_its_name * len(shared), (2 * equal > len(shared)) * equal, 0


def _with_unrendered_kept(base: Loaded, head: Loaded, as_head: Callable[[str], str]) -> Loaded:
    """What the change can no longer render is not removed. It stands in the result as the base has it."""
    gaps, present = {gap.object for gap in head.manifests.not_checked}, {obj.id for obj in head.manifests.objects}
    missing = (obj for obj in base.manifests.objects if obj.id not in present) if gaps else ()
    kept = tuple(
        obj
        for obj in missing
        if not gaps.isdisjoint((obj.id, *map(as_head, _holders(base.manifests.source(obj).unit))))
    )
    if not kept:
        return head
    note = f"What can no longer be rendered is taken to stay as it is at the base: {listed(obj.id for obj in kept)}."
    manifests = head.manifests + from_the_base(kept, base, as_head)
    return replace(head, manifests=manifests, assumptions=(*head.assumptions, note))


def _holders(unit: Unit | None) -> Iterator[str]:
    """What `notChecked` would call the unit, and those that lead to it."""
    while unit:
        yield unit.declared_by.id_in(DEFAULT_NAMESPACE) if unit.declared_by else str(unit.path)
        unit = unit.declared_by.unit if unit.declared_by else None
