"""A renderer for the two sides of a plan, which can leave out the releases that they have in common."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

from podplan._analyses.plan.neighbours import Clues
from podplan._errors import InputError
from podplan._sources.manifests.renderer import Renderer
from podplan._sources.manifests.units import CannotRender, File, Overlay, Release, Unit

Identity: TypeAlias = tuple[str, ...]
"""A release's fingerprint, and the names of the units that lead to it."""


@dataclass
class Reading:
    """One reading of one side: what it is to leave out, and what it met."""

    as_head: Callable[[str], str]
    skipped: Collection[Identity] | None
    """None leaves out every release that can be left out."""
    broken: Collection[str] = ()
    """The files and folders that keep the base from loading."""
    releases: dict[Identity, Release] = field(default_factory=dict)
    unrendered: list[tuple[str, Release | Overlay, str]] = field(default_factory=list)
    texts: dict[str, bytes] = field(default_factory=dict)
    """By name, the text of each file and overlay."""


class SelectiveRenderer(Renderer):
    reading: Reading

    def __init__(self) -> None:
        super().__init__()
        self.clues = Clues()

    def outputs(self, units: Sequence[Unit]) -> Iterator[bytes | InputError | None]:
        needed = [unit for unit in units if self._is_needed(unit)]
        outputs = dict(zip(needed, super().outputs(needed), strict=True))
        for unit, output in outputs.items():
            if isinstance(output, CannotRender) and not isinstance(unit, File):
                self.reading.unrendered.append((self.reading.as_head(str(unit.path)), unit, self.fingerprints.of(unit)))
            elif isinstance(output, bytes) and not isinstance(unit, Release):
                self.reading.texts[self.reading.as_head(unit.name)] = output
        return map(outputs.get, units)

    def _is_needed(self, unit: Unit) -> bool:
        reading = self.reading
        if unit.name in reading.broken or str(unit.path) in reading.broken:
            return False
        if not isinstance(unit, Release) or (unit.remote and not unit.download):
            return True
        if reading.skipped is not None and not reading.skipped:
            return True
        identity = (self.fingerprints.of(unit), *map(reading.as_head, _lineage(unit)))
        if identity not in reading.releases and self.clues.declares_more(unit):
            return True
        reading.releases[identity] = _wherever_read(unit)
        return reading.skipped is not None and identity not in reading.skipped


def _lineage(unit: Unit | None) -> Iterator[str]:
    while unit:
        yield from (unit.name, unit.destination or "")
        unit = unit.declared_by.unit if unit.declared_by else None


def _wherever_read(release: Release) -> Release:
    values = tuple(one.absolute() if isinstance(one, Path) else one for one in release.values)
    return replace(release, path=release.path.absolute(), values=values)
