"""The nodes, by stable index, with masks for their labels and taints."""

from array import array
from collections.abc import Callable, Collection, Hashable, Iterable
from itertools import count

from podplan._kube.cluster.cache import Cache
from podplan._kube.cluster.masks import Mask, mask_of, members, union
from podplan._kube.objects.labels import LEGACY_REGION, LEGACY_ZONE, REGION, ZONE
from podplan._kube.objects.meta import Requirement
from podplan._kube.objects.node import Node, NodeSelector, NodeSelectorTerm, Taint
from podplan._kube.objects.quantity import amount
from podplan._kube.objects.selectors import is_readable, satisfies

_ENOUGH_DEVICES = 2**20


class Domains:
    """The topology domains of one label: the nodes, grouped by that label's value."""

    def __init__(self, values_by_node: Iterable[str | None]) -> None:
        numbers: dict[str, int] = {}
        found = [None if value is None else numbers.setdefault(value, len(numbers)) for value in values_by_node]
        self.values = list(numbers)
        self.of_node = [len(numbers) if domain is None else domain for domain in found]
        """Each node's domain number. A node without the label gets the number after the last domain's."""
        self.masks: list[Mask] = [0] * len(numbers)
        for node, domain in enumerate(found):
            if domain is not None:
                self.masks[domain] |= 1 << node
        self.labelled = union(self.masks)
        self._numbers = numbers
        self._parts = [
            *(self.masks[domain] for value, domain in numbers.items() if value),
            ~self.labelled | self.with_value(""),
        ]
        self._last_values: tuple[Mask, tuple[str, ...]] = (0, ())

    def with_value(self, value: str) -> Mask:
        return self.masks[self._numbers[value]] if value in self._numbers else 0

    def value_of(self, node: int) -> str:
        """The node's value for the label. The node must have the label."""
        return self.values[self.of_node[node]]

    def values_of(self, nodes: Mask) -> tuple[str, ...]:
        """The sorted label values of these nodes. The last answer is cached, as each node's explanation asks for it."""
        if self._last_values[0] != nodes:
            self._last_values = nodes, tuple(sorted({self.value_of(node) for node in members(nodes)}))
        return self._last_values[1]

    def around(self, node: int) -> Mask:
        """The nodes in this node's domain, or no nodes if it lacks the label."""
        domain = self.of_node[node]
        return self.masks[domain] if domain < len(self.masks) else 0

    def split(self, nodes: Mask) -> list[Mask]:
        """Splits the nodes by domain. Nodes whose label is missing or empty form one more group."""
        return [part for domain in self._parts if (part := nodes & domain)]

    def satisfying(self, requirement: Requirement) -> Mask:
        """The nodes that meet a requirement on this label."""
        unlabelled = ~self.labelled if satisfies(requirement, {}) else 0
        if requirement.operator in ("In", "NotIn"):
            listed = union(map(self.with_value, requirement.values))
            return ~listed if unlabelled else listed
        values = (value for value in self.values if satisfies(requirement, {requirement.key: value}))
        return unlabelled | union(map(self.with_value, values))

    def span(self, nodes: Mask) -> tuple[Mask, int]:
        """The nodes that share a domain with one of `nodes`, and the number of those domains."""
        nodes &= self.labelled
        if len(self.masks) == self.labelled.bit_count():
            return nodes, nodes.bit_count()
        touched = [mask for mask in self.masks if mask & nodes]
        return union(touched), len(touched)


class NodeIndex:
    """All the nodes, by index.

    A removed node keeps its index, labels and size, so that bringing it back rebuilds nothing.
    """

    def __init__(self, supplied: Collection[str] = ()) -> None:
        """`supplied` are the resources of which a node that lists none is taken to have enough."""
        self._supplied = supplied
        self.current: list[Node | None] = []
        self.known: list[Node] = []
        """The last known state of each node, including the absent ones."""
        self.indices: dict[str, int] = {}
        self.present: Mask = 0
        self.cordoned: Mask = 0
        self.tainted: dict[Taint, Mask] = {}
        self.derived = Cache(2048)
        """Caches values computed from the nodes' labels, sizes and images. A change to those clears it."""
        self.stamp = 0
        """Identifies the state of all the nodes. Zero means that `take_stamp` has yet to compute it."""
        self._stamps = count(1)

    def add(self, node: Node) -> int:
        index = self.indices[node.name] = len(self.known)
        self.current.append(None)
        self.known.append(node)
        self.derived.clear()
        self.set(index, node)
        return index

    def set(self, index: int, node: Node | None) -> None:
        before, bit = self.current[index], 1 << index
        if node is before:
            return
        self.current[index] = node
        self.stamp = 0
        self.present &= ~bit
        self.cordoned &= ~bit
        for taint in set(before.spec.taints) if before else ():
            if self.tainted[taint] == bit:
                del self.tainted[taint]
            else:
                self.tainted[taint] ^= bit
        if node is None:
            return
        self.present |= bit
        self.cordoned |= bit * node.spec.unschedulable
        for taint in node.spec.taints:
            self.tainted[taint] = self.tainted.get(taint, 0) | bit
        if _cached_fields(node) != _cached_fields(self.known[index]):
            self.derived.clear()
        self.known[index] = node

    def take_stamp(self) -> int:
        state = ("stamp", self.present, self.cordoned, frozenset(self.tainted.items()))
        self.stamp = self.derived.get(state, self._stamps.__next__)
        return self.stamp

    def domains(self, key: str | None, missing: str | None = None) -> Domains:
        """The domains of the label `key`. A node without the label gets the value `missing`.

        With no key, each node is a domain of its own.
        """
        return self.derived.get(
            ("domains", key, missing),
            lambda: Domains(
                node.name if key is None else node.metadata.labels.get(key, missing) for node in self.known
            ),
        )

    def labelled(self, labels: Iterable[tuple[str, str]]) -> Mask:
        """The nodes that have all of these labels."""
        nodes = self.present
        for key, value in labels:
            nodes &= self.domains(key).with_value(value)
        return nodes

    def named(self, names: Iterable[str]) -> Mask:
        return mask_of(self.indices[name] for name in names if name in self.indices)

    def matching(self, selector: NodeSelector | None) -> Mask:
        if selector is None:
            return self.present
        return union(map(self.matching_term, selector.node_selector_terms))

    def matching_term(self, term: NodeSelectorTerm) -> Mask:
        nodes = self.present if term.match_expressions or term.match_fields else 0
        for requirement in term.match_expressions:
            nodes &= self.domains(requirement.key).satisfying(requirement) if is_readable(requirement) else 0
        for requirement in term.match_fields:
            nodes &= self.domains(None).satisfying(requirement)
        return nodes

    def _group(self, trait: Callable[[Node], Hashable]) -> list[Mask]:
        groups: dict[Hashable, list[int]] = {}
        for index, node in enumerate(self.known):
            groups.setdefault(trait(node), []).append(index)
        return [mask_of(group) for group in groups.values()]

    def allocatable(self, resource: str) -> "array[float]":
        return self.derived.get(("allocatable", resource), lambda: self._sizes(resource))

    def _sizes(self, resource: str) -> "array[float]":
        if_none = _ENOUGH_DEVICES if resource in self._supplied else 0
        return array(
            "d", [amount(resource, node.status.allocatable.get(resource, 0)) or if_none for node in self.known]
        )

    def images(self) -> dict[str, tuple[int, Mask]]:
        """For each image name, its size on the first node that has it, and all the nodes that do."""
        return self.derived.get("images", self._index_images)

    def _index_images(self) -> dict[str, tuple[int, Mask]]:
        images: dict[str, tuple[int, Mask]] = {}
        for index, node in enumerate(self.known):
            for image in node.status.images:
                for name in image.names:
                    size, holders = images.get(name, (image.size_bytes, 0))
                    images[name] = (size, holders | 1 << index)
        return images

    def zones(self) -> list[Mask]:
        """The nodes by region and zone. kube-scheduler visits these groups round-robin to find feasible nodes."""
        return self.derived.get("zones", lambda: self._group(_region_and_zone))


def _region_and_zone(node: Node) -> tuple[str, str]:
    labels = node.metadata.labels
    return labels.get(LEGACY_REGION, labels.get(REGION, "")), labels.get(LEGACY_ZONE, labels.get(ZONE, ""))


def _cached_fields(node: Node) -> tuple[object, ...]:
    status = node.status
    return node.metadata.labels, status.allocatable, status.images, status.declared_features, status.node_info
