"""Reads files, folders, standard input, charts and kustomizations into an Inventory."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from podplan._errors import InputError, Problem
from podplan._garbage import without_garbage_collection
from podplan._kube.apiserver.defaults import DEFAULT_NAMESPACE
from podplan._kube.versions import KubeVersion
from podplan._sources.manifests.documents import ParsedFile
from podplan._sources.manifests.files import read_file
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.parts import Part, collect
from podplan._sources.manifests.reader import Reader
from podplan._sources.manifests.renderer import Renderer
from podplan._sources.manifests.settings import ReadSettings
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.strays import skipped_warning
from podplan._sources.manifests.text import Text
from podplan._sources.manifests.units import Release
from podplan._sources.options import InputOptions, Manifest


def read_paths(
    paths: Iterable[Manifest],
    *,
    values: Sequence[str] = (),
    sets: Sequence[str] = (),
    namespace: str | None = None,
    version: KubeVersion | None = None,
) -> Inventory:
    """Reads the paths as one environment, or raises InputError with every problem."""
    options = InputOptions(paths=tuple(paths), values=tuple(values), sets=tuple(sets))
    settings = ReadSettings(
        options=options, namespace=namespace or DEFAULT_NAMESPACE, version=version or KubeVersion.default()
    )
    parts = read_parts(settings)
    inventory = inventory_of(parts, settings)
    return replace(inventory, warnings=(*inventory.warnings, *skipped_warning(parts)))


def read_parts(settings: ReadSettings, renderer: Renderer | None = None) -> list[Part]:
    with without_garbage_collection():
        parts = Reader(settings, renderer or Renderer()).read()
    options = settings.options
    if (options.values or options.sets) and not any(
        isinstance(part.unit, Release) and not part.parent for part in parts
    ):
        flag = "--values" if options.values else "--set"
        problem = Problem(flag, None, None, "it is for a Helm chart, and no PATH is a chart's folder")
        parts.append(Part(None, len(options.paths), problems=[problem]))
    return parts


def inventory_of(parts: Sequence[Part], settings: ReadSettings) -> Inventory:
    with without_garbage_collection():
        return collect(parts, settings.namespace, settings.version)


def read_documents(path: str | os.PathLike[str]) -> list[Source]:
    """The documents of any YAML or JSON file, manifests or not. Raises InputError if it is broken."""
    parsed = ParsedFile(Text.decode(read_file(Path(path)), os.fspath(path), on_disk=True))
    if parsed.problems:
        raise InputError(parsed.problems)
    return [document.source for document in parsed.documents]
