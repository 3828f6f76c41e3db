"""Finds the manifests, charts and kustomizations under a path."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from podplan._errors import InputError
from podplan._sources.manifests.files import CHART, KUSTOMIZATIONS, kustomization_in, unreadable

_SUFFIXES = (".yaml", ".yml", ".json")


class Found(NamedTuple):
    what: Literal["file", "chart", "kustomization", "other"]
    """`other` is a link to a folder, or has a manifest's name and is no regular file, as a dead link or a FIFO."""
    path: Path
    named: bool
    """True if the user named this path. A file that was only found in a folder need not be a manifest."""


def find_inputs(path: Path, is_excluded: Callable[[Path], bool] = lambda _: False) -> list[Found]:
    try:
        if is_excluded(path):
            return []
        if path.is_dir():
            if not any(_walk(path, lambda _: False, named=True)):
                raise InputError.of("the folder holds no .yaml, .yml or .json file", file=str(path))
            return list(_walk(path, is_excluded, named=True))
        if path.is_file() and path.name in (CHART, *KUSTOMIZATIONS):
            return [Found("chart" if path.name == CHART else "kustomization", path.parent, True)]
        return [Found("chart" if path.suffix == ".tgz" and path.is_file() else "file", path, True)]
    except OSError as error:
        raise unreadable(error, str(error.filename or path)) from None


def _walk(folder: Path, is_excluded: Callable[[Path], bool], *, named: bool, built: bool = False) -> Iterator[Found]:
    """`built` says that a kustomization lies above. Which of its files count is then for kustomize to say."""
    if (folder / CHART).is_file():
        if not built:
            yield Found("chart", folder, named)
        return
    if kustomization_in(folder):
        yield Found("kustomization", folder, named)
        if named:
            return
        built = True
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith(".") or entry.name == "node_modules" or is_excluded(entry):
            continue
        if entry.is_dir() and not entry.is_symlink():
            yield from _walk(entry, is_excluded, named=False, built=built)
        elif (entry.suffix.lower() in _SUFFIXES or entry.is_dir()) and not built:
            yield Found("file" if entry.is_file() else "other", entry, False)
