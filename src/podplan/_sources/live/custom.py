"""The custom resources that a live read includes, where the cluster serves them and RBAC allows.

They reach `Loaded.cluster` as they would from a file, so `Inventory.custom` finds them. A kind of `KINDS` needs no
entry, unless it is `decisive`. Each entry needs its line in deploy/reader.yaml.
"""

from typing import NamedTuple

from podplan._sources.live.operated import OPERATED
from podplan._sources.live.pruning import Kept


class CustomResource(NamedTuple):
    group: str
    versions: tuple[str, ...]
    """The versions that podplan can read, the best first."""
    kind: str
    resource: str
    kept: tuple[Kept, ...] = ()
    """What is kept besides the metadata. No other field reaches a snapshot."""
    namespaced: bool = True
    decisive: bool = False
    """Whether an unseen object could overturn a verdict on a workload that podplan does see."""

    @property
    def title(self) -> str:
        return f"{self.kind}.{self.group}"


_NODE_POOL = ("spec", "status.conditions.type", "status.conditions.status")

CUSTOM_RESOURCES: tuple[CustomResource, ...] = (
    # The HorizontalPodAutoscaler that KEDA makes shows the range, so a hidden ScaledObject overturns nothing.
    CustomResource("keda.sh", ("v1alpha1",), "ScaledObject", "scaledobjects"),
    CustomResource("karpenter.sh", ("v1",), "NodePool", "nodepools", _NODE_POOL, namespaced=False, decisive=True),
    *(CustomResource(*one) for one in OPERATED),
)
