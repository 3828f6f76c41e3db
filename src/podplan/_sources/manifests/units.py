"""The things that podplan reads or renders as a whole: files, releases of charts, and kustomizations."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from podplan._errors import InputError
from podplan._kube.objects.meta import FieldPath
from podplan._kube.versions import KubeVersion
from podplan._results import NotChecked

if TYPE_CHECKING:
    from podplan._sources.manifests.source import Source

DEFAULT_RELEASE_NAME = "release-name"


class CannotRender(InputError):
    """Nothing is wrong with the unit, but podplan lacks a part of it. Reading lists it under `notChecked`."""

    @property
    def why(self) -> str:
        """The reason and the remedy."""
        return self.problems[0].cause


class FailsOnItsValues(CannotRender):
    """A remote chart was fetched, and helm fails on it."""


class RenderFailure(NotChecked, frozen=True, kw_only=True):
    """An entry for a unit that podplan had the means to render, and that fails as it is written."""


@dataclass(frozen=True)
class RemoteChart:
    repository: str
    """The address of a Helm repository, or `oci://` and the path that holds the chart."""
    name: str
    version: str = ""
    """A version, a range, or a digest. The latest is meant if it is empty."""
    plain_http: bool = False


@dataclass(frozen=True, kw_only=True, eq=False)
class File:
    name: str
    """What results call the unit's text."""
    path: Path
    named: bool = False
    """True if the user named it. A file that was only met in a folder need not be a manifest."""
    namespace: str | None = None
    """The namespace of the objects that name none, if it is not the command's."""
    declared_by: "Source | None" = None
    """The Flux Kustomization or Application that asks for this file."""
    declared_as: str | None = None
    """The id of the declaring object as it is applied. `declared_by` may lack its namespace, or be a template."""
    destination: str | None = None
    """The other cluster that `declared_by` deploys it to. Each such cluster is an environment of its own."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Release:
    """A chart, and all that `helm template` is told about it."""

    name: str
    path: Path
    """The chart's folder or archive. For a remote chart, it is the folder in the cache that rendering fills."""
    remote: RemoteChart | None = None
    named: bool = False
    release_name: str = DEFAULT_RELEASE_NAME
    namespace: str
    """The release's namespace, which is also that of the objects that name none."""
    version: KubeVersion
    api_versions: tuple[str, ...] = ()
    upgrade: bool = False
    """True if the release is already installed, so that `.Release.IsUpgrade` holds."""
    download: bool = False
    """Whether the chart and its dependencies may be fetched."""
    root: Path | None = None
    """The real path of the repository, if a local chart may read nothing outside it."""
    defaults: tuple[Path, ...] = ()
    """The files that take the place of the chart's own values.yaml, as Flux's `valuesFiles` do."""
    values: tuple[Path | Mapping[str, Any], ...] = ()
    """Values files and inline values. A later one wins."""
    optional: tuple[Path, ...] = ()
    """The files among `defaults` and `values` that need not exist."""
    sets: tuple[str, ...] = ()
    set_strings: tuple[str, ...] = ()
    post_renderers: tuple[Mapping[str, Any], ...] = ()
    """The fields of kustomizations that are applied, in turn, to what Helm prints."""
    declared_by: "Source | None" = None
    """The HelmRelease or Application that asks for this release."""
    applied_as: "Source | None" = None
    """`declared_by` as it is applied, which is what an overlay builds from it."""
    values_field: FieldPath = ()
    """Where `declared_by` keeps its inline values."""
    declared_as: str | None = None
    """The id of the declaring object as it is applied. `declared_by` may lack its namespace, or be a template."""
    destination: str | None = None
    """The other cluster that `declared_by` deploys it to. Each such cluster is an environment of its own."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Overlay:
    """A folder for kustomize to build. If it has no kustomization file, `extra` is the whole kustomization."""

    name: str
    path: Path
    named: bool = False
    namespace: str | None = None
    """The namespace of the objects that name none, if it is not the command's."""
    version: KubeVersion | None = None
    api_versions: tuple[str, ...] = ()
    """With `version`, what the charts under `helmCharts` are told about the cluster."""
    download: bool = False
    """Whether remote resources and charts may be fetched."""
    root: Path | None = None
    """The real path of the repository, if the build may read nothing outside it."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Fields to add to the folder's kustomization, as Flux and Argo CD do. Lists grow, and text is replaced."""
    edited: Mapping[Path, bytes] = field(default_factory=dict)
    """What to read in place of some of its files, by their real paths. `fix` tries its edits in this way."""
    variables: Mapping[str, str] | None = None
    """What Flux substitutes in the output, if it substitutes at all."""
    more_variables: bool = False
    """True if Flux also takes variables from an object that podplan cannot see, so that no default can be trusted."""
    declared_by: "Source | None" = None
    """The Flux Kustomization or Application that asks for this folder."""
    declared_as: str | None = None
    """The id of the declaring object as it is applied. `declared_by` may lack its namespace, or be a template."""
    destination: str | None = None
    """The other cluster that `declared_by` deploys it to. Each such cluster is an environment of its own."""


Unit: TypeAlias = File | Release | Overlay
