"""Finds the fields that a chart fills at random, such as passwords and their checksums, by rendering it again."""

from collections.abc import Callable
from pathlib import PurePath

from podplan._analyses.plan.details import differences
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.raw import value_at, without_nulls
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.units import Overlay, Release

NAME: FieldPath = ("metadata", "name")


class Noise:
    """It is asked about the base, which was rendered first, so that a field which holds the time differs too."""

    def __init__(self, render_again: Callable[[Release | Overlay], list[Source]]) -> None:
        self._render_again = render_again
        self._again: dict[Release | Overlay, list[Source]] = {}

    def fields_of(self, source: Source) -> set[FieldPath]:
        unit = source.unit
        if not isinstance(unit, Release | Overlay):
            return set()
        if unit not in self._again:
            self._again[unit] = self._render_again(unit)
        alike = [one for one in self._again[unit] if value_at(one.raw, ("kind",)) == source.raw["kind"]]
        twins = [one for one in alike if _place(one) == _place(source)]
        twins = twins or [one for one in alike if share_a_template(one, source)]
        return {one.path for twin in twins[-1:] for one in differences(*map(without_nulls, (source.raw, twin.raw)))}


def share_a_template(one: Source, other: Source) -> bool:
    return bool(one.template and other.template and PurePath(one.template).name == PurePath(other.template).name)


def _place(source: Source) -> tuple[object, object]:
    return value_at(source.raw, ("metadata", "namespace")), value_at(source.raw, NAME)
