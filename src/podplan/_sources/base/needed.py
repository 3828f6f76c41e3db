"""Picks the files of a large repository that reading can come to, so that its source code is not copied."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from podplan._sources.manifests.files import CHART, KUSTOMIZATIONS

_FEW_FILES = 1_000
_SUFFIXES = (".yaml", ".yml", ".json", ".jsonnet", ".libsonnet", ".tgz", ".sourceignore")
_LEADS_UP = re.compile(r"\.\./[^\s\"',\]}]+")


def needed(file_of: Callable[[str], Path], names: Collection[str], links: Collection[str]) -> set[str]:
    """Manifests and the files beside them, all within a chart or a kustomization, and what those or `links` lead to."""
    if len(names) <= _FEW_FILES:
        return set(names)
    beside, within = set(), set(links)
    for name in names:
        folder, file = posixpath.split(name)
        if file in KUSTOMIZATIONS:
            within |= {folder, *_referred_to(file_of(name), name)}
        elif file == CHART:
            within.add(folder)
        elif file.lower().endswith(_SUFFIXES):
            beside.add(folder)
    return {name for name in names if posixpath.dirname(name) in beside or not within.isdisjoint(_upwards(name))}


def _referred_to(file: Path, name: str) -> Iterator[str]:
    text = file.read_text("utf-8", errors="replace") if file.is_file() else ""
    return (posixpath.normpath(posixpath.join(posixpath.dirname(name), path)) for path in _LEADS_UP.findall(text))


def _upwards(name: str) -> Iterator[str]:
    while name:
        yield name
        name = posixpath.dirname(name)
    yield ""
