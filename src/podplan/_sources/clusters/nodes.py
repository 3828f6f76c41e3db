"""Nodes that podplan makes up: for pools, shapes and the assumed cluster."""

from collections.abc import Mapping
from string import ascii_lowercase

from podplan._kube.objects.labels import ARCH, HOSTNAME, OS, REGION, ZONE
from podplan._kube.objects.meta import Condition, ObjectMeta
from podplan._kube.objects.node import Node, NodeSpec, NodeStatus, Taint
from podplan._kube.objects.quantity import Quantity, ResourceList

USUAL_LABELS = {OS: "linux", ARCH: "amd64", REGION: "region-1"}
ROOMY: Mapping[str, Quantity] = {"cpu": "32", "memory": "128Gi", "ephemeral-storage": "1Ti", "pods": "110"}

_READY = (Condition(type="Ready", status="True"),)


def make_node(
    name: str,
    zone: str,
    labels: Mapping[str, str],
    size: ResourceList,
    taints: tuple[Taint, ...] = (),
    capacity: ResourceList | None = None,
    annotations: Mapping[str, str] | None = None,
) -> Node:
    return Node(
        metadata=ObjectMeta(
            name=name, labels={**labels, HOSTNAME: name, ZONE: zone}, annotations=dict(annotations or {})
        ),
        spec=NodeSpec(taints=taints),
        status=NodeStatus(capacity=capacity or size, allocatable=size, conditions=_READY),
    )


def copy_of(node: Node, number: int, name: str = "") -> Node:
    """A healthy copy of the node. Copy 0 keeps the original's name."""
    name = name or (f"{node.name}-copy-{number}" if number else node.name)
    labels = node.metadata.labels
    own_name = {key: name for key, value in labels.items() if number and value == labels.get(HOSTNAME, node.name)}
    taints = tuple(taint for taint in node.spec.taints if not taint.key.startswith("node.kubernetes.io/"))
    return Node(
        metadata=ObjectMeta(name=name, labels=labels | own_name),
        spec=NodeSpec(taints=taints),
        status=NodeStatus(capacity=node.status.capacity, allocatable=node.status.allocatable, conditions=_READY),
    )


def zone_names(count: int) -> tuple[str, ...]:
    suffixes = ascii_lowercase[:count] if count <= len(ascii_lowercase) else range(1, count + 1)
    return tuple(f"zone-{suffix}" for suffix in suffixes)
