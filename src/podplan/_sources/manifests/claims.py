"""Which of the found units are rendered as part of another, and so are not read bare."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from podplan._errors import InputError
from podplan._sources.manifests.files import CHART, kustomization_in
from podplan._sources.manifests.loose import real
from podplan._sources.manifests.parts import Part
from podplan._sources.manifests.stages import is_deployed_beside
from podplan._sources.manifests.units import File, Overlay, Release, Unit


class Claims:
    def __init__(self, found: Sequence[Part]) -> None:
        self._rank = {part: rank for rank, part in enumerate(found)}
        self._at: dict[Path, list[Part]] = defaultdict(list)
        self._under: dict[Path, list[Part]] = defaultdict(list)
        self._claimants: dict[Part, set[Part]] = defaultdict(set)
        for part in found:
            if part.unit and not (part.unit.named and isinstance(part.unit, File)):
                path = real(part.unit.path)
                self._at[path].append(part)
                for folder in path.parents:
                    self._under[folder].append(part)
        for part in found:
            if part.unit and not part.skipped:
                part.uses = _uses(part.unit)
                self._claim(part, _only_used(part.unit, part.uses))

    def add(self, root: Part, units: Sequence[Unit], paths: Iterable[Path]) -> None:
        """Records that an object which was reached from `root` renders these."""
        for unit in units:
            self._claim(root, _uses(unit))
        for path in map(real, (*paths, *(unit.path for unit in units))):
            self._claim(root, [path])
            if path in self._under and not (kustomization_in(path) or (path / CHART).is_file()):
                for part in self._under[path]:
                    self._claimants[part].add(root)
                    self._claim(root, part.uses)

    def is_claimed(self, part: Part) -> bool:
        return bool(self._claimants.get(part))

    def is_root(self, part: Part) -> bool:
        """Whether what the part declares counts. Flux's own Kustomization claims the folder that holds it.

        Of parts that claim each other, the first stays a root.
        """
        return all(part in self._above(other) and self._rank[part] <= self._rank[other] for other in self._above(part))

    def _above(self, part: Part) -> set[Part]:
        above: set[Part] = set()
        waiting = [part]
        while waiting:
            new = self._claimants.get(waiting.pop(), set()) - above
            above |= new
            waiting += new
        return above

    def _claim(self, root: Part, paths: Iterable[Path]) -> None:
        for path in paths:
            for part in self._at.get(path, ()):
                self._claimants[part].add(root)


def _only_used(unit: Unit, uses: frozenset[Path]) -> Iterable[Path]:
    """Those of the paths that are not deployed by themselves as well."""
    own = real(unit.path)
    # A unit that includes itself must still be rendered, so that the mistake shows.
    if own in uses:
        return ()
    return (
        path for path in uses if not (isinstance(unit, Overlay) and path.is_dir() and is_deployed_beside(path, own))
    )


def _uses(unit: Unit) -> frozenset[Path]:
    """The real paths of the unit's bases, patches, subcharts and values. A broken unit is for its tool to refuse."""
    if isinstance(unit, File):
        return frozenset()
    from podplan._sources.manifests.charts import chart_folders
    from podplan._sources.manifests.overlay_parts import parts_of

    try:
        if isinstance(unit, Release):
            values = (real(file) for file in unit.values if isinstance(file, Path))
            return frozenset((*chart_folders(unit.path)[1:], *values))
        parts = parts_of(unit)
    except (InputError, OSError):
        return frozenset()
    charts = (path for _, _, release in parts.charts for path in (release.path, *_uses(release)))
    return frozenset((*parts.paths.values(), *charts))
