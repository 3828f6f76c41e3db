"""Finds a file of the repository for each location, since code scanning refuses a log in which a result has none."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from podplan._analyses.plan.pairing import AT_THE_BASE
from podplan._errors import InputError
from podplan._results import Location
from podplan._sources.base.git import GitError, Repository
from podplan._sources.manifests.files import CHART, RENDERED, kustomization_in
from podplan._sources.manifests.finding import find_inputs
from podplan._sources.manifests.loose import real, repository_root


class Place(NamedTuple):
    file: Path
    line: int | None
    """None if the file only stands in for text that is elsewhere, such as in a cluster or in Helm's output."""


class Places:
    def __init__(self, named: Sequence[str]) -> None:
        """`named` are the command's own files, such as its snapshot. The first is the best to stand in."""
        self._named = named
        self._root = repository_root(Path.cwd()) or real(Path.cwd())

    def of(self, location: Location | None, stand_in: Path | None = None) -> Place:
        """A file outside the repository is kept only if nothing in the repository belongs to the command."""
        own = _own_place(location) if location else None
        if own and own.file.is_relative_to(self._root):
            return own
        if own and not self._stand_in:
            return own
        return Place(stand_in or self._stand_in or self._any_file, None)

    def uri(self, file: Path) -> str:
        """Code scanning follows no links, and takes a relative path to start at the repository's root."""
        file = real(file)
        if not file.is_relative_to(self._root):
            return file.as_uri()
        return quote(file.relative_to(self._root).as_posix(), errors="surrogateescape")

    @cached_property
    def _stand_in(self) -> Path | None:
        """A committed file is best, since a snapshot is often taken by the job itself."""
        # GitHub sets this to OWNER/REPOSITORY/PATH@REF.
        workflow = os.environ.get("GITHUB_WORKFLOW_REF", "").partition("@")[0].split("/")[2:]
        files = map(real, (*map(Path, self._named), self._root.joinpath(*workflow)))
        present = (file for file in files if file.is_relative_to(self._root) and os.path.isfile(file))  # noqa: PTH113
        return min(present, key=lambda file: file not in self._tracked, default=None)

    @cached_property
    def _any_file(self) -> Path:
        nearest = sorted(self._tracked or self._root.glob("*"), key=self._readme_first)
        candidates = (file for file in chain(nearest, self._root.rglob("*")) if ".git" not in file.parts)
        return next((file for file in candidates if file.is_file() and not file.is_symlink()), self._root)

    def _readme_first(self, file: Path) -> tuple[bool, Path]:
        return not (file.parent == self._root and file.name.upper().startswith("README")), file

    @cached_property
    def _tracked(self) -> set[Path]:
        try:
            return {self._root / name for name in Repository(self._root).entries("ls-files", "-z")}
        except GitError:
            return set()


def _own_place(location: Location) -> Place | None:
    name = location.file.removesuffix(AT_THE_BASE).removesuffix(RENDERED)
    is_as_written = name == location.file
    # A release that an object declares is named after the object's file, then `#` and the object's name.
    while not is_as_written and "#" in name and not os.path.lexists(name):
        name = name.rpartition("#")[0]
    file = _file_for(Path(name))
    return Place(real(file), max(location.line, 1) if is_as_written else None) if file else None


def _file_for(path: Path) -> Path | None:
    """For a folder, this is its Chart.yaml, its kustomization or its first manifest."""
    with suppress(InputError, OSError):
        if not path.is_dir():
            return path if path.is_file() else None
        for found in find_inputs(path):
            if found.what != "other":
                file = found.path / CHART if found.what == "chart" else found.path
                return kustomization_in(file) if found.what == "kustomization" else file
    return None
