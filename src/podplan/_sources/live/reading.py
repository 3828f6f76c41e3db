"""What was read from a cluster, now or when a snapshot was taken."""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from podplan._kube.objects.storage import CSIDriver
from podplan._sources.live.custom import CUSTOM_RESOURCES, CustomResource
from podplan._sources.manifests.inventory import Inventory
from podplan._wording import listed


def serves(api_versions: Iterable[str], entry: CustomResource) -> bool:
    """Whether the cluster has the resource, in any version."""
    return any(one.startswith(f"{entry.group}/") and one.endswith(f"/{entry.kind}") for one in api_versions)


class Unseen(msgspec.Struct, frozen=True, kw_only=True):
    """A custom resource that the cluster has, and that podplan saw only in part or not at all."""

    kind: str
    why: str
    decisive: bool


class Coverage(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """How much RBAC let podplan see."""

    forbidden: tuple[str, ...] = ()
    confined: tuple[str, ...] = ()
    """Kinds that could be listed only in the namespace `confined_to`."""
    confined_to: str = ""
    forbidden_extras: tuple[str, ...] = ()
    """Kinds that podplan does not model, and reads only to learn what else could stop a pod."""
    custom_asked: tuple[str, ...] = ()
    """The custom resources that were looked for, each as `Kind.group`. An old snapshot has none."""
    custom_unseen: tuple[Unseen, ...] = ()
    has_device_classes: bool = False
    """Whether the DeviceClasses could be listed. An old snapshot has none."""


@dataclass(frozen=True, kw_only=True)
class ClusterReading:
    inventory: Inventory
    version: str
    """The server's version as it reports it, such as `v1.34.3-eks-1`."""
    namespace: str | None
    """The namespace of the kubeconfig's context."""
    coverage: Coverage
    api_versions: tuple[str, ...] | None = None
    """What the server serves, as Helm names it. An old snapshot does not say."""

    @property
    def unreadable_kinds(self) -> frozenset[str]:
        custom = (one.kind for one in self.coverage.custom_unseen if one.decisive)
        return frozenset((*self.coverage.forbidden, *self.coverage.confined, *custom))

    @property
    def assumptions(self) -> tuple[str, ...]:
        coverage = self.coverage
        forbidden = coverage.forbidden + coverage.forbidden_extras
        gaps = ((forbidden, ""), (coverage.confined, f" outside the namespace {coverage.confined_to}"))
        found = [
            f"RBAC forbids listing {listed(kinds, limit=len(kinds))}{where}, so podplan did not see those objects."
            for kinds, where in gaps
            if kinds
        ]
        found += (f"{one.why}, so podplan did not see those objects." for one in coverage.custom_unseen)
        unasked = (one for one in CUSTOM_RESOURCES if one.title not in coverage.custom_asked)
        if lacking := [one.title for one in unasked if serves(self.api_versions or (), one)]:
            found.append(f"The cluster has {listed(lacking, 9)}, which this older snapshot lacks; take a new one.")
        if drivers := [driver.name for driver in self.inventory.of(CSIDriver) if driver.spec.storage_capacity]:
            found.append(f"The storage capacity published by {listed(drivers)} is not read: new disks always fit.")
        return tuple(found)
