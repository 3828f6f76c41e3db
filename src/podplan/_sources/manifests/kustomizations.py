"""Which paths a kustomization uses. Kustomize reads those itself, so podplan does not read them bare."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from podplan._errors import InputError
from podplan._sources.manifests.documents import ParsedFile
from podplan._sources.manifests.files import kustomization_in, read_file
from podplan._sources.manifests.text import Text

_LISTS_OF_PATHS = (
    *("resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators"),
    *("patches", "patchesStrategicMerge", "patchesJson6902", "replacements"),
)


def real(path: str | Path) -> Path:
    """The one name that all spellings of a path share."""
    return Path(os.path.realpath(str(path).replace("\0", "")))


def fields_of(file: Path | None) -> Mapping[str, Any]:
    """The fields of a kustomization or a Chart.yaml. A broken one has none, and is left for its tool to refuse."""
    try:
        documents = ParsedFile(Text.decode(read_file(file), str(file))).documents if file else []
    except InputError:
        return {}
    return documents[0].source.raw if documents and isinstance(documents[0].source.raw, dict) else {}


class Uses:
    """Reads each kustomization once."""

    def __init__(self) -> None:
        self._direct: dict[Path, list[Path]] = {}

    def of(self, folder: Path, extra: Mapping[str, Any] | None = None) -> set[Path]:
        """The real paths that the folder's kustomization and `extra` use, directly or through other kustomizations."""
        folder = real(folder)
        used: set[Path] = set()
        waiting = [*self._directly(folder), *_paths_in(folder, extra or {})]
        while waiting:
            if (path := waiting.pop()) not in used:
                used.add(path)
                waiting += self._directly(path)
        # A kustomization that includes itself must still be built, so that the mistake shows.
        return set() if folder in used else used

    def _directly(self, folder: Path) -> list[Path]:
        if folder not in self._direct:
            file = kustomization_in(folder) if os.path.lexists(folder) else None
            self._direct[folder] = _paths_in(folder, fields_of(file))
        return self._direct[folder]


def _paths_in(folder: Path, fields: Mapping[str, Any]) -> list[Path]:
    return [real(folder / name) for name in _names_in(fields) if isinstance(name, str) and "\n" not in name]


def _names_in(fields: Mapping[str, Any]) -> Iterator[Any]:
    for entry in _entries(fields, *_LISTS_OF_PATHS):
        yield entry.get("path") if isinstance(entry, dict) else entry
    for generator in _entries(fields, "configMapGenerator", "secretGenerator"):
        yield from (str(file).rpartition("=")[2] for file in _entries(generator, "files"))
    settings = fields.get("helmGlobals")
    home = settings.get("chartHome", "charts") if isinstance(settings, dict) else "charts"
    for chart in _entries(fields, "helmCharts"):
        if isinstance(chart, dict):
            yield from (f"{home}/{chart.get('name')}", chart.get("valuesFile"))
            yield from _entries(chart, "additionalValuesFiles")


def _entries(fields: Any, *keys: str) -> Iterator[Any]:
    for key in keys:
        if isinstance(fields, Mapping) and isinstance(fields.get(key), list | tuple):
            yield from fields[key]
