"""Where a part lies in the input: the folders from its PATH down, and then the units that lead to it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from podplan._sources.manifests.files import RENDERED
from podplan._sources.manifests.parts import Part
from podplan._sources.manifests.units import File, Overlay, Release, Unit
from podplan._sources.options import Manifest


class Step(NamedTuple):
    label: str
    """The folder's own name, such as `prod`."""
    path: str
    declared: bool = False
    """True if a Flux or Argo CD object leads here."""


def route_of(part: Part, paths: Sequence[Manifest]) -> tuple[Step, ...]:
    """The first step is the PATH. The route is empty for what lies nowhere, such as standard input."""
    if part.parent:
        above = route_of(part.parent, paths)
        return (*above, *_declared_steps(part.unit)) if part.unit and above else above
    given = paths[part.given] if part.unit else None
    if part.unit is None or not isinstance(given, str | os.PathLike):
        return ()
    folder, top = _folder_of(part.unit), Path(given)
    below = [one for one in (*reversed(folder.parents), folder) if one != top and one.is_relative_to(top)]
    return (Step("", str(top)), *(Step(one.name, str(one)) for one in below))


def _folder_of(unit: Unit) -> Path:
    return unit.path.parent if isinstance(unit, File) else unit.path


def _declared_steps(unit: Unit) -> Iterator[Step]:
    if not isinstance(unit, Release):
        folder = _folder_of(unit)
        folder = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
        yield from (Step(one.name, str(one), True) for one in (*reversed(folder.parents), folder) if one.name)
    if not isinstance(unit, File):
        name = unit.name.removesuffix(RENDERED)
        yield Step(name, name, True)
    # Two objects may build one folder, each with its own patches or variables.
    if isinstance(unit, Overlay) and unit.declared_by and unit.declared_as:
        name = f"{unit.declared_by.file.removesuffix(RENDERED)}#{unit.declared_as.rpartition('/')[2]}"
        yield Step(name, name, True)
