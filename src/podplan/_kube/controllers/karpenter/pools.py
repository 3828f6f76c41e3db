"""A NodePool with the nodes that it can buy. A set of its offerings is a mask, as a set of nodes is."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from podplan._kube.cluster.masks import Mask, mask_of, members, union
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.objects.karpenter import CAPACITY_TYPE, INSTANCE_TYPE, SPOT, InstanceType, NodePool
from podplan._kube.objects.meta import Requirement
from podplan._kube.objects.node import Node, Taint
from podplan._kube.objects.quantity import amounts
from podplan._kube.objects.selectors import allows_node, satisfies, tolerates

NODES = "nodes"
"""A pool's limits count its nodes as a resource of this name."""


@dataclass(frozen=True, eq=False)
class Offering:
    """One instance type, in one zone, with one capacity type."""

    pool: str
    node: Node
    """The node that it gives, but for its name."""
    price: float

    @property
    def labels(self) -> Mapping[str, str]:
        return self.node.metadata.labels

    @property
    def type(self) -> str:
        return self.labels[INSTANCE_TYPE]

    @property
    def is_spot(self) -> bool:
        return self.labels[CAPACITY_TYPE] == SPOT

    @cached_property
    def size(self) -> Mapping[str, int]:
        return amounts(self.node.status.allocatable)

    @cached_property
    def capacity(self) -> Mapping[str, int]:
        return counted_by_limits(self.node)


def counted_by_limits(node: Node) -> dict[str, int]:
    return {**amounts(node.status.capacity or node.status.allocatable), NODES: 1}


def tolerates_all(cls: PodClass, taints: Iterable[Taint], *, soft_too: bool = False) -> bool:
    """Unlike the scheduler, Karpenter at first takes a PreferNoSchedule taint for a hard one."""
    minded = (taint for taint in taints if soft_too or taint.effect != "PreferNoSchedule")
    return all(tolerates(cls.spec.tolerations, taint) for taint in minded)


class Pool:
    def __init__(self, source: NodePool, offerings: Sequence[Offering]) -> None:
        self.source = source
        self.name = source.name
        self.taints = source.spec.template.spec.taints
        self.limits = amounts(source.spec.limits)
        self.requirements = frozenset(source.requirements)
        self.offerings = sorted(offerings, key=lambda one: (one.price, not one.is_spot))
        """The cheapest first. Of two at one price, a cloud sells the spot one."""
        self.every: Mask = (1 << len(offerings)) - 1
        self._masks: dict[Hashable, Mask] = {}
        self._values: dict[str, dict[str | None, Mask]] = {}
        by_type: dict[str, list[int]] = {}
        for position, offering in enumerate(self.offerings):
            by_type.setdefault(offering.type, []).append(position)
        self.types = [(self.offerings[found[0]], mask_of(found)) for found in by_type.values()]
        """One offering of each instance type, and the mask of all that type's."""

    def of(self, offerings: Mask) -> list[Offering]:
        return [self.offerings[position] for position in members(offerings)]

    def values(self, key: str) -> Mapping[str | None, Mask]:
        """The offerings by their value of a label."""
        if key not in self._values:
            found = self._values[key] = dict[str | None, Mask]()
            for position, offering in enumerate(self.offerings):
                value = offering.labels.get(key)
                found[value] = found.get(value, 0) | 1 << position
        return self._values[key]

    def meeting(self, requirements: Iterable[Requirement]) -> Mask:
        offerings = self.every
        for one in requirements:
            if one not in self._masks:
                self._masks[one] = union(
                    mask
                    for value, mask in self.values(one.key).items()
                    if satisfies(one, {} if value is None else {one.key: value})
                )
            offerings &= self._masks[one]
        return offerings

    def selected_by(self, cls: PodClass) -> Mask:
        """The offerings that pass the pod's `nodeSelector` and required node affinity."""
        if cls not in self._masks:
            self._masks[cls] = self.where(lambda one: allows_node(cls.spec, one.node))
        return self._masks[cls]

    def holding(self, requests: Mapping[str, int]) -> Mask:
        key = frozenset(requests.items())
        if key not in self._masks:
            self._masks[key] = union(
                mask for one, mask in self.types if all(one.size.get(name, 0) >= need for name, need in key)
            )
        return self._masks[key]

    def within(self, remaining: Mapping[str, int]) -> Mask:
        """The offerings that what remains of the limits can pay for."""
        left = tuple(remaining.items())
        if left not in self._masks:
            self._masks[left] = union(
                mask for one, mask in self.types if all(one.capacity.get(name, 0) <= most for name, most in left)
            )
        return self._masks[left]

    def where(self, wanted: Callable[[Offering], bool]) -> Mask:
        return mask_of(position for position, one in enumerate(self.offerings) if wanted(one))

    def is_varied_enough(self, offerings: Mask) -> bool:
        """Whether the offerings meet every `minValues` of the pool's requirements."""
        return all(
            sum(bool(mask & offerings) for mask in self.values(one.key).values()) >= one.min_values
            for one in self.source.spec.template.spec.requirements
            if one.min_values
        )

    def cheapest(self, offerings: Mask) -> tuple[Offering, ...]:
        """The offerings of which the cloud launches any one."""
        found: list[Offering] = []
        for one in (self.offerings[position] for position in members(offerings)):
            if found and (one.price, one.is_spot) != (found[0].price, found[0].is_spot):
                break
            found.append(one)
        return tuple(found)


class Market:
    """All of Karpenter's pools."""

    def __init__(
        self,
        pools: Iterable[Pool],
        prices: Mapping[str, float],
        assumptions: Sequence[str],
        given: Sequence[InstanceType],
    ) -> None:
        self.assumptions = assumptions
        self.by_name = {pool.name: pool for pool in pools}
        self.specs: dict[str, object] = {f"NodePool/{name}": one.source.spec for name, one in self.by_name.items()}
        """What was written, by kind and name."""
        self.specs |= {f"InstanceType/{one.name}": one.spec for one in given}
        dynamic = (
            pool for pool in self.by_name.values() if pool.source.spec.replicas is None and not pool.source.is_idle
        )
        self.pools = sorted(dynamic, key=lambda pool: (pool.source.spec.weight, pool.name), reverse=True)
        """Those that buy nodes, in the order in which Karpenter tries them."""
        self.prices = prices
        """The price of each instance type, whether or not a pool can buy it."""
        self._domains: dict[str, list[tuple[Pool, list[str]]]] = {}

    def example_nodes(self) -> list[Node]:
        """A node of each offering, which shows the labels that new nodes can have."""
        return [offering.node for pool in self.pools for offering in pool.offerings]

    def domains(self, key: str) -> list[tuple[Pool, list[str]]]:
        """The values of a topology key that each pool has or names, whether or not any pod can use that pool."""
        if key not in self._domains:
            self._domains[key] = [
                (pool, sorted({*filter(None, pool.values(key)), *(named_values(pool.requirements, key) or ())}))
                for pool in self.pools
            ]
        return self._domains[key]


def admits(requirements: Iterable[Requirement], key: str, value: str) -> bool:
    return all(satisfies(one, {key: value}) for one in requirements if one.key == key)


def named_values(requirements: Iterable[Requirement], key: str) -> list[str] | None:
    """The values that the requirements leave to a label, or None if they list none."""
    own = [one for one in requirements if one.key == key]
    named = next((one.values for one in own if one.operator == "In"), None)
    return None if named is None else sorted(value for value in set(named) if admits(own, key, value))
