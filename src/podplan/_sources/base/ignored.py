"""Gives the base's copy those files that Git ignores and that rendering needs, such as a chart's dependencies."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from podplan._errors import InputError
from podplan._sources.base.git import Repository
from podplan._sources.manifests.files import CHART, kustomization_in
from podplan._sources.manifests.loose import list_at, mapping_in, text_at

_DEPENDENCIES = "charts"


def copy_ignored(repository: Repository, copy: Path) -> list[str]:
    """Returns the charts that wanted other versions of their dependencies than those that they are given."""
    stale: dict[str, None] = {}
    for name in repository.entries("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"):
        path = Path(name)
        vendor = next((one for one in (path, path.parent) if one.name == _DEPENDENCIES), None)
        owner = (vendor or path).parent
        then, now = copy / owner, repository.root / owner
        if not (copy / path).resolve().is_relative_to(copy) or not (kustomization_in(then) or (then / CHART).is_file()):
            continue
        if vendor is None:
            # An ignored manifest may have been generated from what changed, so the base cannot be said to have it.
            if path.suffix not in (".yaml", ".yml", ".json") and not name.endswith("/"):
                _copy(repository.root / path, copy / path)
            continue
        for dependency in (now / _DEPENDENCIES).glob("*") if path == vendor else [repository.root / path]:
            # The renderer takes a `file://` dependency from the copy, where it is as it was.
            if not any(_is_packed(dependency, one) for one in _wanted(then) if _is_local(one)):
                _copy(dependency, then / _DEPENDENCIES / dependency.name)
        if any(one not in _versions(now) for one in _versions(then)):
            stale[str(now)] = None
    return list(stale)


def _copy(source: Path, target: Path) -> None:
    if not os.path.lexists(target):
        target.parent.mkdir(exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, symlinks=True)
        elif source.is_file():
            shutil.copyfile(source, target)


def _wanted(chart: Path) -> Iterator[Any]:
    for name in (CHART, "Chart.lock", "requirements.yaml"):
        with suppress(InputError):
            yield from list_at(mapping_in(chart / name), "dependencies")


def _is_local(dependency: Any) -> bool:
    return text_at(dependency, "repository").startswith("file://")


def _is_packed(file: Path, dependency: Any) -> bool:
    return file.match(f"{text_at(dependency, 'name')}-[0-9]*.tgz")


def _versions(chart: Path) -> set[tuple[str, str]]:
    return {(text_at(one, "name"), text_at(one, "version")) for one in _wanted(chart) if not _is_local(one)}
