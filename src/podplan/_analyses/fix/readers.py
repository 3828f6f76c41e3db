"""Which units and environments read a file, so that an edit for one does not change another."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from podplan._analyses.fix.renders import Renders
from podplan._errors import InputError
from podplan._sources.manifests.loose import real
from podplan._sources.manifests.rendering import inputs_of
from podplan._sources.manifests.units import Unit


class Readers:
    def __init__(self, renders: Renders, off_limits: Mapping[Path, str]) -> None:
        """`off_limits` has the real paths of the files that must stay as they are, and an environment that needs it."""
        self._renders, self._off_limits = renders, off_limits

    @cached_property
    def by_file(self) -> Mapping[Path, list[Unit]]:
        found = defaultdict(list)
        for unit in self._renders.sources:
            with suppress(InputError):
                for file in inputs_of(unit):
                    found[file].append(unit)
        return dict(found)

    def of(self, file: Path, *, besides: Unit) -> list[Unit]:
        """The other units that read the file. A cluster's folder may declare itself, which makes no second reader."""
        others = (unit for unit in self.by_file.get(real(file), ()) if unit is not besides)
        return [unit for unit in others if unit not in _ancestors(besides) and besides not in _ancestors(unit)]

    def other_environment(self, file: Path) -> str | None:
        return self._off_limits.get(real(file)) if self._off_limits else None


def _ancestors(unit: Unit) -> Iterator[Unit]:
    while unit.declared_by and unit.declared_by.unit:
        unit = unit.declared_by.unit
        yield unit
