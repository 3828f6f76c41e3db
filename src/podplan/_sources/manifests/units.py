"""The things that podplan reads or renders as a whole: files, releases of charts, and kustomizations."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from podplan._kube.objects.meta import FieldPath
from podplan._kube.versions import KubeVersion

if TYPE_CHECKING:
    from podplan._sources.manifests.source import Source

DEFAULT_RELEASE_NAME = "release-name"


@dataclass(frozen=True, kw_only=True, eq=False)
class File:
    name: str
    """What results call the unit's text."""
    path: Path
    named: bool = False
    """True if the user named it. A file that was only met in a folder need not be a manifest."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Release:
    """A chart, and all that `helm template` is told about it."""

    name: str
    path: Path
    """The chart's folder or archive."""
    named: bool = False
    release_name: str = DEFAULT_RELEASE_NAME
    namespace: str
    version: KubeVersion
    api_versions: tuple[str, ...] = ()
    values: tuple[Path | Mapping[str, Any], ...] = ()
    """Values files and inline values. A later one wins."""
    sets: tuple[str, ...] = ()
    post_renderers: tuple[Mapping[str, Any], ...] = ()
    """The fields of kustomizations that are applied, in turn, to what Helm prints."""
    declared_by: "Source | None" = None
    """The HelmRelease or Application that asks for this release."""
    values_field: FieldPath = ()
    """Where `declared_by` keeps its inline values."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Overlay:
    """A folder for kustomize to build."""

    name: str
    path: Path
    named: bool = False
    extra: Mapping[str, Any] = field(default_factory=dict)
    """The fields of a kustomization that is laid over the folder's own, such as `namespace` and `patches`."""
    variables: Mapping[str, str] | None = None
    """What Flux substitutes in the output, if it substitutes at all."""
    declared_by: "Source | None" = None
    """The Flux Kustomization or Application that asks for this folder."""


Unit: TypeAlias = File | Release | Overlay
