"""A node pool: alike nodes, which an autoscaler may add to."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from podplan._kube.objects.node import Node, Taint
from podplan._kube.objects.quantity import Quantity
from podplan._sources.clusters.nodes import ROOMY, USUAL_LABELS, make_node


@dataclass(frozen=True, kw_only=True)
class NodePool:
    """`min` and `max` are totals. Nodes are named `NAME-1`, `NAME-2` and so on, and take the zones in turn."""

    name: str
    zones: tuple[str, ...]
    min: int
    max: int
    size: Mapping[str, Quantity] = field(default_factory=dict)
    """What each node can allocate. A resource that every node has is roomy if it is left out."""
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()

    def nodes(self) -> list[Node]:
        """Those that exist at the start."""
        return self._make(range(self.min))

    def spare_nodes(self) -> list[Node]:
        """Those that an autoscaler may add."""
        return self._make(range(self.min, self.max))

    def _make(self, positions: range) -> list[Node]:
        labels, size = {**USUAL_LABELS, **self.labels}, {**ROOMY, **self.size}
        return [
            make_node(f"{self.name}-{position + 1}", self.zones[position % len(self.zones)], labels, size, self.taints)
            for position in positions
        ]
