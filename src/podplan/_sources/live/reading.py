"""What was read from a cluster, now or when a snapshot was taken."""

from dataclasses import dataclass

import msgspec

from podplan._kube.objects.storage import CSIDriver
from podplan._sources.manifests.inventory import Inventory
from podplan._wording import listed


class Coverage(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """How much RBAC let podplan see."""

    forbidden: tuple[str, ...] = ()
    confined: tuple[str, ...] = ()
    """Kinds that could be listed only in the namespace `confined_to`."""
    confined_to: str = ""
    forbidden_extras: tuple[str, ...] = ()
    """Kinds that podplan does not model, and reads only to learn what else could stop a pod."""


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
        return frozenset(self.coverage.forbidden + self.coverage.confined)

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
        if drivers := [driver.name for driver in self.inventory.of(CSIDriver) if driver.spec.storage_capacity]:
            found.append(f"The storage capacity published by {listed(drivers)} is not read: new disks always fit.")
        return tuple(found)
