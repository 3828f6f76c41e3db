"""The nodes that Karpenter may buy. Each has a slot with a fixed name, pool and zone, and a run chooses the rest."""

from collections.abc import Callable, Container

from msgspec.structs import replace

from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.controllers.karpenter.pools import Market, Offering, Pool, tolerates_all
from podplan._kube.objects.karpenter import POOL_LABEL
from podplan._kube.objects.labels import HOSTNAME, OS, ZONE
from podplan._kube.objects.meta import ObjectMeta
from podplan._kube.objects.node import Node, NodeSpec
from podplan._kube.objects.selectors import parse_int64

_FIRST_SLOTS = 8
"""For each pool and zone. A run that needs more adds them."""


class Fleet:
    """Slots are named as in podplan's own pools: `POOL-1`, `POOL-2` and so on go round the zones."""

    def __init__(self, market: Market, add_absent: Callable[[Node], int], taken_names: Container[str]) -> None:
        self.market = market
        self.slots: dict[int, tuple[str, str]] = {}
        """For each slot, its pool and zone."""
        self._add_absent, self._taken_names = add_absent, taken_names
        self._queues: dict[tuple[str, str], list[int]] = {}
        self._numbers = dict.fromkeys(market.by_name, 0)
        self._nodes: dict[tuple[int, Offering], Node] = {}
        self._names: dict[int, str] = {}
        for _ in range(_FIRST_SLOTS):
            self.grow()
        self._first_slots = len(self.slots)

    @property
    def later_slots(self) -> int:
        """How many slots the runs so far have added."""
        return len(self.slots) - self._first_slots

    def grow(self) -> None:
        """Adds a slot for each pool and zone. A slot's index therefore does not depend on which run needed it."""
        for pool in self.market.pools:
            for zone in sorted(filter(None, pool.values(ZONE))):
                name = self._next_name(pool)
                labels = {**pool.source.labels, ZONE: zone, HOSTNAME: name, OS: pool.offerings[0].labels[OS]}
                index = self._add_absent(
                    Node(metadata=ObjectMeta(name=name, labels=labels), spec=NodeSpec(taints=pool.taints))
                )
                self._queues.setdefault((pool.name, zone), []).append(index)
                self.slots[index], self._names[index] = (pool.name, zone), name

    def make_room_for(self, name: str, most: int) -> None:
        """Grows until it has the slot of that name, if that is one of a pool's first `most`."""
        pool, _, digits = name.rpartition("-")
        number = parse_int64(digits) or 0
        while 0 < self._numbers.get(pool, 0) < number <= most:
            self.grow()

    def _next_name(self, pool: Pool) -> str:
        while True:
            self._numbers[pool.name] += 1
            if (name := f"{pool.name}-{self._numbers[pool.name]}") not in self._taken_names:
                return name

    def free_slot(self, offering: Offering, used: Container[int]) -> int:
        queue = self._queues[offering.pool, offering.labels[ZONE]]
        while (index := next((one for one in queue if one not in used), None)) is None:
            self.grow()
        return index

    def node(self, index: int, offering: Offering) -> Node:
        """The node that the offering gives in that slot, once it is ready."""
        if (index, offering) not in self._nodes:
            metadata = ObjectMeta(name=self._names[index], labels={**offering.labels, HOSTNAME: self._names[index]})
            self._nodes[index, offering] = replace(offering.node, metadata=metadata)
        return self._nodes[index, offering]

    def zones_for(self, cls: PodClass) -> set[str | None]:
        """The zones in which a pool has nodes that the pod's selectors and tolerations allow."""
        pools = (pool for pool in self.market.pools if tolerates_all(cls, pool.taints))
        return {zone for pool in pools for zone, there in pool.values(ZONE).items() if there & pool.selected_by(cls)}

    def pool_of(self, node: Node) -> Pool | None:
        return self.market.by_name.get(node.metadata.labels.get(POOL_LABEL, ""))
