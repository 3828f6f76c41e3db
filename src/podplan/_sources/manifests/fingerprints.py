"""Hashes all that a unit's output depends on. Where its files are kept is no part of that."""

import hashlib
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path

from podplan._errors import InputError
from podplan._sources.manifests.charts import chart_folders, files_under
from podplan._sources.manifests.loose import real, relative
from podplan._sources.manifests.overlay_parts import parts_of
from podplan._sources.manifests.units import Overlay, Release

# Every other field counts, so that a new one cannot be forgotten.
_NOT_RENDERED = ("name", "path", "named", "declared_by", "declared_as", "applied_as", "values_field")


class Fingerprints:
    def __init__(self) -> None:
        self._files: dict[str, str] = {}
        self._charts: dict[Path, str] = {}

    def of(self, unit: Release | Overlay) -> str:
        """A unit whose files cannot be listed is like no other, and rendering will say what is wrong with it."""
        try:
            return self._of(unit)
        except (InputError, OSError, ValueError):
            return _hashed((real(unit.path), unit))

    def _of(self, unit: Release | Overlay) -> str:
        settings = [
            self._setting(getattr(unit, one.name), unit) for one in fields(unit) if one.name not in _NOT_RENDERED
        ]
        if isinstance(unit, Release):
            return _hashed((settings, None if unit.remote else self._chart(real(unit.path))))
        parts = parts_of(unit)
        charts = [self._of(release) for _, _, release in parts.charts]
        return _hashed((settings, self._contents(parts.paths, real(unit.path)), charts))

    def _setting(self, value: object, unit: Release | Overlay) -> object:
        if isinstance(value, tuple):
            return [self._setting(item, unit) for item in value]
        if not isinstance(value, Path):
            return value
        is_fetched = isinstance(unit, Release) and unit.remote and value.is_relative_to(unit.path)
        return str(value.relative_to(unit.path)) if is_fetched else self._file(value)

    def _chart(self, chart: Path) -> str:
        if chart not in self._charts:
            files = (file for folder in chart_folders(chart) for file in files_under(folder))
            self._charts[chart] = _hashed(self._contents(files, chart))
        return self._charts[chart]

    def _contents(self, files: Iterable[Path], top: Path) -> list[tuple[str, str]]:
        return [(str(relative(file, top)), self._file(file)) for file in files]

    def _file(self, file: Path) -> str:
        name = str(file.absolute())
        if name not in self._files:
            self._files[name] = hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else ""
        return self._files[name]


def _hashed(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
