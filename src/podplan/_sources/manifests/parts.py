"""The parsed text of one unit, and the collecting of such parts into an Inventory."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from podplan._errors import InputError, Problem
from podplan._kube.versions import KubeVersion
from podplan._results import NotChecked
from podplan._sources.manifests.collector import Collector, TooManyProblems
from podplan._sources.manifests.documents import Document, ParsedFile, as_json_values
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.large_lists import large_list
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.text import Text
from podplan._sources.manifests.units import File, Release, Unit


@dataclass(eq=False)
class Part:
    unit: Unit | None
    """None for standard input, and for an object that was given in place of a path."""
    given: int
    """Which of the PATHs led to it."""
    parent: "Part | None" = None
    """The part that holds the Flux or Argo CD object which asks for this one."""
    sources: list[Source] = field(default_factory=list)
    encrypted: list[Source] = field(default_factory=list)
    """The objects that SOPS has encrypted. They are not read, but a Flux object may refer to them."""
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    unparsed: list[Callable[[], Source]] = field(default_factory=list)
    """Its CustomResourceDefinitions, which are parsed only on demand."""
    read_list: Callable[[Collector], None] | None = None
    """Takes the place of `sources` for a large List."""
    not_checked: list[NotChecked] = field(default_factory=list)
    followed: set[Source] = field(default_factory=set)
    """The Flux and Argo CD objects in it that other parts, or entries of `not_checked`, account for."""
    assumptions: list[str] = field(default_factory=list)
    uses: frozenset[Path] = frozenset()
    """The real paths of its bases, patches and subcharts."""
    skipped: bool = False
    """True if it was only met in a folder, and is no manifest."""

    @property
    def root(self) -> "Part":
        """The part that was found under a PATH, and from which this one was reached."""
        return self.parent.root if self.parent else self

    @property
    def destination(self) -> str | None:
        """The other cluster that Flux or Argo CD deploys it to."""
        return self.unit.destination if self.unit else None

    def take_object(self, obj: Mapping[str, Any], file: str) -> None:
        try:
            self.sources += Document(Source(file, as_json_values(obj))).entries()
        except (TypeError, ValueError, RecursionError) as error:
            self.problems.append(Problem(file, None, None, f"not a Kubernetes object: {error}"))

    def take_text(self, data: bytes, file: str) -> None:
        unit = self.unit
        try:
            self.read_list = large_list(data, file)
            if self.read_list:
                return
            parsed = ParsedFile(Text.decode(data, file, on_disk=isinstance(unit, File) and unit.path.is_file()))
        except InputError as error:
            self.problems += error.problems
            return
        self.problems, self.warnings, self.unparsed = parsed.problems, parsed.warnings, parsed.skipped
        if (unit is None or unit.named) and not (parsed.documents or parsed.problems or parsed.skipped):
            self.problems.append(Problem(file, None, None, "empty: it holds no object"))
        for source in (source for document in parsed.documents for source in document.entries()):
            if source.template and isinstance(unit, Release) and unit.path.is_dir():
                source = replace(source, template=str(unit.path / source.template.partition("/")[2]))
            self.sources.append(replace(source, unit=unit))


def collect(parts: Iterable[Part], namespace: str | None, version: KubeVersion | None) -> Inventory:
    """The parts' objects, typed and valid. Raises InputError with every problem."""
    collector = Collector(namespace, version)
    for part in parts:
        collector.report(*part.problems)
        collector.warnings += part.warnings
        collector.skipped += part.unparsed
        collector.not_checked += part.not_checked
        for source in part.sources:
            collector.add(source, followed=source in part.followed)
        try:
            if part.read_list:
                part.read_list(collector)
        except TooManyProblems:
            raise
        except InputError as error:
            collector.report(*error.problems)
    return collector.inventory()
