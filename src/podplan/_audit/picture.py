"""Where the audited pods are now, for the report's map."""

from collections import Counter

from podplan._audit.fleet import Fleet
from podplan._controllers.node_lifecycle import is_unreachable
from podplan._objects.node import Node
from podplan._results import NodeView, Picture, PodGroup
from podplan._wording import natural_order

_MOST_NODES = 500


def picture(fleet: Fleet) -> Picture | None:
    """None if nothing runs, or there are too many nodes to draw."""
    if len(fleet.nodes) > _MOST_NODES:
        return None
    counts = Counter(
        (workload.id, pod.spec.node_name, pod.is_ready or not pod.status.conditions)
        for workload in fleet.audited
        for pod in fleet.running(workload)
    )
    pods = tuple(
        PodGroup(workload=workload, revision=0, node=node, phase="ready" if ready else "bound", count=count)
        for (workload, node, ready), count in counts.items()
    )
    nodes = tuple(_view(fleet.nodes[name]) for name in sorted(fleet.nodes, key=natural_order))
    return Picture(nodes=nodes, pods=pods) if pods else None


def _view(node: Node) -> NodeView:
    if is_unreachable(node):
        return NodeView(name=node.name, zone=node.zone, status="down")
    return NodeView(name=node.name, zone=node.zone, status="cordoned" if node.spec.unschedulable else "ready")
