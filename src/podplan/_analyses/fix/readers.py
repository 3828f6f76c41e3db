"""Which units and environments read a file, so that an edit for one does not change another."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from podplan._analyses.fix.renders import Renders
from podplan._errors import InputError
from podplan._sources.manifests.loose import real
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.units import Release, Unit


class Readers:
    def __init__(self, renders: Renders, off_limits: Mapping[Path, str]) -> None:
        self._renders = renders
        self.off_limits = off_limits
        """By real path, the files that must stay as they are, each with a clause that says why."""

    @cached_property
    def by_file(self) -> Mapping[Path, list[Unit]]:
        found = defaultdict(list)
        for unit in self._renders.sources:
            with suppress(InputError):
                for file in _settings_of(unit):
                    found[file].append(unit)
        return dict(found)

    def of(self, file: Path, *, besides: Unit) -> list[Unit]:
        """The other units that read the file. A cluster's folder may declare itself, which makes no second reader."""
        others = (unit for unit in self.by_file.get(real(file), ()) if unit is not besides)
        return [unit for unit in others if unit not in _ancestors(besides) and besides not in _ancestors(unit)]


def declarer(unit: Unit) -> Source | None:
    """The Flux or Argo CD object that asks for the unit, as it is applied."""
    return unit.applied_as if isinstance(unit, Release) else unit.declared_by


def _settings_of(unit: Unit) -> Iterable[Path]:
    """The files that the unit reads. Of a chart's folder, those are only the values files that apply."""
    from podplan._sources.manifests.rendering import inputs_of

    if isinstance(unit, Release):
        given = (file for file in (*unit.defaults, *unit.values) if isinstance(file, Path))
        return set(map(real, (unit.path / "values.yaml", *given)))
    return inputs_of(unit)


def _ancestors(unit: Unit) -> Iterator[Unit]:
    while (source := declarer(unit)) and source.unit:
        unit = source.unit
        yield unit
