"""Reads files, folders, standard input, charts and kustomizations into an Inventory."""

import gc
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from podplan._errors import InputError, Problem
from podplan._kube.versions import KubeVersion
from podplan._sources.manifests.collector import Collector, TooManyProblems, claims_to_be_an_object
from podplan._sources.manifests.documents import Document, ParsedFile, as_json_values
from podplan._sources.manifests.files import RENDERED, STDIN, Found, find_inputs, read_file, read_stdin
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.large_lists import read_large_list
from podplan._sources.manifests.renderer import Renderer
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.text import Text
from podplan._sources.manifests.units import File, Overlay, Release, Unit


def read_paths(
    paths: Iterable[str | os.PathLike[str] | Mapping[str, Any]],
    *,
    values: Sequence[str] = (),
    sets: Sequence[str] = (),
    namespace: str | None = None,
    version: KubeVersion | None = None,
) -> Inventory:
    """Reads the paths, or raises InputError with every problem. An object may be given in place of a path."""
    reader = _Reader(namespace, version, values, sets)
    for number, path in enumerate(paths, start=1):
        with reader.noting_problems():
            if isinstance(path, Mapping):
                reader.add_object(path, f"<object {number}>")
            else:
                reader.add_path(os.fspath(path))
    if (values or sets) and not reader.charts:
        flag = "--values" if values else "--set"
        reader.report(Problem(flag, None, None, "it is for a Helm chart, and no PATH is a chart's folder"))
    return reader.inventory()


def read_documents(path: str | os.PathLike[str]) -> list[Source]:
    """The documents of any YAML or JSON file, manifests or not. Raises InputError if it is broken."""
    parsed = ParsedFile(Text.decode(read_file(Path(path)), os.fspath(path), on_disk=True))
    if parsed.problems:
        raise InputError(parsed.problems)
    return [document.source for document in parsed.documents]


class _Reader(Collector):
    def __init__(
        self, namespace: str | None, version: KubeVersion | None, values: Sequence[str], sets: Sequence[str]
    ) -> None:
        super().__init__(namespace, version)
        self._values, self._sets = values, sets
        self._seen: set[str] = set()
        self.charts = 0

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        # Reading makes millions of containers and no reference cycles, so garbage collection only costs time.
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        except TooManyProblems:
            raise
        except InputError as error:
            self.report(*error.problems)
        finally:
            if collecting:
                gc.enable()

    def add_object(self, obj: Mapping[str, Any], file: str) -> None:
        try:
            raw = as_json_values(obj)
        except (TypeError, ValueError, RecursionError) as error:
            self.report(Problem(file, None, None, f"not a Kubernetes object: {error}"))
            return
        for source in Document(Source(file, raw)).entries():
            self.add(source)

    def add_path(self, path: str) -> None:
        if path == "-":
            self.add_bytes(read_stdin(), STDIN)
            return
        if not path:
            raise InputError.of("a PATH is empty")
        for found in find_inputs(Path(path)):
            identity = os.path.realpath(found.path) if found.path.exists() else str(found.path)
            if found.named or identity not in self._seen:
                self._seen.add(identity)
                with self.noting_problems():
                    self._add_found(found)

    def _add_found(self, found: Found) -> None:
        unit = self._unit(found)
        (output,) = Renderer().outputs([unit])
        if isinstance(output, InputError):
            raise output
        if output is not None:
            self.add_bytes(output, unit.name, unit)

    def _unit(self, found: Found) -> Unit:
        if found.what == "file":
            return File(name=str(found.path), path=found.path, named=found.named)
        name = f"{found.path}{RENDERED}"
        if found.what == "kustomization":
            return Overlay(name=name, path=found.path, named=found.named)
        self.charts += 1
        return Release(
            name=name,
            path=found.path,
            named=found.named,
            namespace=self.namespace,
            version=self.version,
            values=tuple(map(Path, self._values)),
            sets=tuple(self._sets),
        )

    def add_bytes(self, data: bytes, file: str, unit: Unit | None = None) -> None:
        if read_large_list(data, file, self):
            return
        on_disk = isinstance(unit, File) and unit.path.is_file()
        parsed = ParsedFile(Text.decode(data, file, on_disk=on_disk))
        sources = [source for document in parsed.documents for source in document.entries()]
        self.report(*parsed.problems)
        if unit and not unit.named and not any(_is_meant_as_manifest(source.raw) for source in sources):
            if sources:
                self.warnings.append(Problem(file, None, None, "skipped: it holds no Kubernetes object"))
            return
        if not (parsed.documents or parsed.problems or parsed.skipped):
            self.report(Problem(file, None, None, "empty: it holds no object"))
        self.warnings += parsed.warnings
        self.skipped += parsed.skipped
        for source in sources:
            if source.template and isinstance(unit, Release) and unit.path.is_dir():
                source = replace(source, template=str(unit.path / source.template.partition("/")[2]))
            self.add(replace(source, unit=unit))


def _is_meant_as_manifest(raw: Any) -> bool:
    """Whether this looks like a manifest. Other tools' files may have a `kind` or an `apiVersion`, but only that."""
    return claims_to_be_an_object(raw) and len(raw.keys() & {"apiVersion", "kind", "metadata", "spec"}) > 1
