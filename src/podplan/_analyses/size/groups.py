"""The kinds of node that a cluster is sized in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from msgspec import structs

from podplan._kube.objects.labels import HOSTNAME
from podplan._kube.objects.meta import Object
from podplan._kube.objects.node import Node
from podplan._kube.objects.quantity import amounts, format_quantity
from podplan._kube.objects.requests import pod_limits, pod_requests
from podplan._sources.clusters.demands import demands, pod_specs
from podplan._sources.clusters.nodes import ROOMY, copy_of
from podplan._sources.clusters.pools import NodePool
from podplan._sources.loaded import Loaded

_USUAL_SIZE = amounts({"cpu": "4", "memory": "16Gi"})
_LARGEST_FACTOR = 32


@dataclass(frozen=True)
class Group:
    name: str
    make: Callable[[int], list[Node]]
    """Makes that many nodes, and assigns them to the zones round-robin."""
    least: int
    """The fewest nodes that the group may have, which is one in each zone."""


def groups_of(loaded: Loaded, objects: Sequence[Object]) -> tuple[list[Group], list[str]]:
    """The node groups, and notes on what was assumed about them. `objects` holds everything but the nodes."""
    pooled = {node.name for pool in loaded.pools for node in pool.nodes()}
    nodes = [node for part in (loaded.cluster, loaded.manifests) for node in part.of(Node) if node.name not in pooled]
    notes = []
    if loaded.assumed_cluster:
        size = _usual_size(objects)
        nodes = [_resized(node, size) for node in nodes]
        notes.append(
            f"No cluster was given, so each node has {size['cpu']} cpus and {size['memory']} of memory for pods, and "
            "labels to suit the manifests. Describe yours with --cluster, as in zones=3,cpu=8,memory=32Gi."
        )
    elif nodes:
        notes.append("The nodes are empty, healthy copies of the given ones.")
    groups = [Group(pool.name, partial(_from_pool, pool), len(pool.zones)) for pool in loaded.pools]
    for members in _alike(nodes, objects):
        by_zone: dict[str | None, list[Node]] = {}
        for node in members:
            by_zone.setdefault(node.zone, []).append(node)
        groups.append(Group(f"like {members[0].name}", partial(_from_examples, list(by_zone.values())), len(by_zone)))
    return groups, notes


def _from_pool(pool: NodePool, count: int) -> list[Node]:
    return replace(pool, min=count, max=count).nodes()


def _from_examples(zones: list[list[Node]], count: int) -> list[Node]:
    nodes = []
    for position in range(count):
        turn, zone = divmod(position, len(zones))
        lap, index = divmod(turn, len(zones[zone]))
        nodes.append(copy_of(zones[zone][index], lap))
    return nodes


def _alike(nodes: list[Node], objects: Sequence[Object]) -> list[list[Node]]:
    """Groups the nodes by their size, their taints, and the labels that the manifests select by."""
    asked = {one.key for demand in demands(objects) for term in demand for one in term}
    keys = sorted(key for key in asked if key != HOSTNAME and not key.endswith("/zone"))
    found: dict[object, list[Node]] = {}
    for node in nodes:
        size = amounts(node.status.allocatable)
        # Machines of one type report slightly different memory.
        shape = {
            name: room >> 30 if name == "memory" else room for name, room in size.items() if name != "ephemeral-storage"
        }
        taints = sorted((one.key, one.value, one.effect) for one in copy_of(node, 0).spec.taints)
        labels = map(node.metadata.labels.get, keys)
        found.setdefault((*sorted(shape.items()), *taints, *labels), []).append(node)
    return list(found.values())


def _usual_size(objects: Sequence[Object]) -> dict[str, str]:
    """A typical node's size, doubled until the largest pod takes no more than half of it."""
    asked = [pod_limits(spec) | pod_requests(spec) for _, spec in pod_specs(objects)]
    factor = 1
    while factor < _LARGEST_FACTOR and any(
        2 * one.get(name, 0) > room * factor for one in asked for name, room in _USUAL_SIZE.items()
    ):
        factor *= 2
    size = {name: format_quantity(name, room * factor) for name, room in _USUAL_SIZE.items()}
    extended = {name for one in asked for name in one if name not in ROOMY}
    most = {name: format_quantity(name, max(one.get(name, 0) for one in asked)) for name in sorted(extended)}
    return {name: str(room) for name, room in ROOMY.items()} | size | most


def _resized(node: Node, size: dict[str, str]) -> Node:
    return structs.replace(node, status=structs.replace(node.status, capacity={**size}, allocatable={**size}))
