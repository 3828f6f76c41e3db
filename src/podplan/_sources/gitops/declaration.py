"""A Flux or Argo CD object that is being followed."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from podplan._errors import Problem
from podplan._kube.objects.meta import FieldPath
from podplan._sources.gitops.catalogue import Catalogue
from podplan._sources.gitops.origins import origin_of
from podplan._sources.gitops.repository import Repository, normal
from podplan._sources.manifests.downloads import NEEDS_DOWNLOAD
from podplan._sources.manifests.files import RENDERED
from podplan._sources.manifests.loose import mapping_at, text_at
from podplan._sources.manifests.parts import Part
from podplan._sources.manifests.settings import ReadSettings
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.units import File, Overlay, Release

ANOTHER_REPOSITORY = "it comes from another Git repository; run podplan there"


class Gap(Exception):
    """What the object installs cannot be rendered. The text is the reason, then the remedy."""


class WrongPath(Gap):
    """The object names a path that this repository lacks, or that is no folder."""


@dataclass(kw_only=True, eq=False)
class Declaration:
    raw: dict[str, Any]
    source: Source
    """Where it is written. For an Application that an ApplicationSet generates, that is the ApplicationSet."""
    prefix: FieldPath = ()
    """The path from the top of `source` to the object's own fields."""
    part: Part
    repository: Repository
    catalogue: Catalogue
    settings: ReadSettings
    destination: str | None
    missed: set[str] = field(default_factory=set)
    """The objects that it refers to, and that its own cluster's files have not given so far."""
    claimed: list[Path] = field(default_factory=list)
    """The paths that it installs, whether or not they can be rendered."""
    gaps: list[Gap] = field(default_factory=list)
    """Why parts of what it installs cannot be rendered."""
    problems: list[Problem] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return text_at(self.raw, "kind")

    @property
    def name(self) -> str:
        return text_at(self.raw, "metadata", "name")

    @property
    def namespace(self) -> str:
        inherited = self.part.unit.namespace if self.part.unit else None
        return text_at(self.raw, "metadata", "namespace") or inherited or self.settings.namespace

    @property
    def id(self) -> str:
        return f"{self.kind}/{self.namespace}/{self.name}"

    @property
    def spec(self) -> dict[str, Any]:
        return mapping_at(self.raw, "spec")

    def find(self, reference: Any, namespace: str | None = None) -> dict[str, Any] | None:
        """The object that a reference's kind, name and namespace stand for in this object's cluster."""
        kind, name = text_at(reference, "kind"), text_at(reference, "name")
        namespace = text_at(reference, "namespace") or namespace or self.namespace
        found, settled = self.catalogue.find(kind, namespace, name, self.part)
        if not settled:
            self.missed.add(f"{kind}/{namespace}/{name}")
        return found

    def reads_from(self, address: str, revision: str, path: str) -> None:
        """Raises Gap unless the path in the repository at `address` is one of this repository's."""
        if not self.repository.holds(address, path):
            raise Gap(ANOTHER_REPOSITORY)
        if revision.removeprefix("refs/heads/") not in ("", "HEAD", "main", "master"):
            self.assumptions.append(f"The files here stand for the revision {revision} of {normal(address)}.")
        elif normal(address) and not self.repository.is_at(address):
            self.assumptions.append(f"{normal(address)} is taken to be this repository, since its paths exist here.")

    def assume_absent(self, reference: Any) -> None:
        what = f"{text_at(reference, 'kind')} {text_at(reference, 'name')}"
        self.assumptions.append(f"The optional {what} is not in the input, and is taken not to exist.")

    def require_download(self) -> None:
        if not self.settings.options.download:
            raise Gap(NEEDS_DOWNLOAD)

    def file(self, path: Path, namespace: str | None = None) -> File:
        return File(
            name=str(path),
            path=path,
            namespace=namespace,
            declared_by=self.source,
            declared_as=self.id,
            destination=self.destination,
        )

    def overlay(self, path: Path, **fields: Any) -> Overlay:
        return Overlay(name=f"{path}{RENDERED}", path=path, root=self.repository.root, **self._shared() | fields)

    def release(self, values_field: FieldPath, **fields: Any) -> Release:
        origin = origin_of(self.source)
        name = f"{origin.file.removesuffix(RENDERED)}#{self.name}{RENDERED}"
        fields |= {"declared_by": origin, "applied_as": self.source, "values_field": (*self.prefix, *values_field)}
        return Release(name=name, root=self.repository.root, **self._shared() | fields)

    def _shared(self) -> dict[str, Any]:
        return {
            "version": self.settings.version,
            "download": self.settings.options.download,
            "declared_by": self.source,
            "declared_as": self.id,
            "destination": self.destination,
        }
