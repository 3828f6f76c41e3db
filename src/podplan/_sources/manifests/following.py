"""The hook through which a parsed Flux or Argo CD object gives further units."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from podplan._errors import Problem
from podplan._results import NotChecked
from podplan._sources.manifests.kinds import group_of
from podplan._sources.manifests.parts import Part
from podplan._sources.manifests.settings import ReadSettings
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.units import Unit

if TYPE_CHECKING:
    from podplan._sources.gitops.follower import GitOpsFollower

_INSTALLERS = (
    ("kustomize.toolkit.fluxcd.io", "Kustomization"),
    ("helm.toolkit.fluxcd.io", "HelmRelease"),
    ("argoproj.io", "Application"),
    ("argoproj.io", "ApplicationSet"),
)


@dataclass(frozen=True, kw_only=True)
class Followed:
    """What one Flux or Argo CD object installs. The object itself is then not listed as unchecked."""

    source: Source
    units: Sequence[Unit] = field(default=())
    not_checked: Sequence[NotChecked] = field(default=())
    problems: Sequence[Problem] = field(default=())
    assumptions: Sequence[str] = field(default=())
    claimed: Sequence[Path] = field(default=())
    """Files, charts and kustomizations that must not be read bare, besides the units' own paths and their bases.

    A folder that is neither a chart nor a kustomization stands for all that is in it.
    """


class Follower:
    """One lasts for a whole reading. The reader fills in each release's `api_versions` and `upgrade` itself."""

    def __init__(self, settings: ReadSettings) -> None:
        self._settings = settings
        self._gitops: GitOpsFollower | None = None

    def follow(self, parts: Sequence[Part]) -> list[Followed]:
        """Follows the objects in `parts`, which is all that is parsed so far, that earlier calls did not follow.

        The reader parses the new units and calls again, until a call gives nothing. `Part.root` tells apart the objects
        that have one name in several clusters. The objects have not been validated.
        """
        if self._gitops is None and any(is_installer(source) for part in parts for source in part.sources):
            from podplan._sources.gitops.follower import GitOpsFollower

            self._gitops = GitOpsFollower(self._settings)
        return self._gitops.follow(parts) if self._gitops else []


def is_installer(source: Source) -> bool:
    raw = source.raw
    return isinstance(raw, dict) and (group_of(str(raw.get("apiVersion"))), raw.get("kind")) in _INSTALLERS
