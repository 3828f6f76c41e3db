"""Where the audited pods are now, for the report's map."""

from collections import Counter

from podplan._analyses.audit.fleet import Fleet
from podplan._kube.controllers.node_lifecycle import node_status
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._results import LARGEST_MAP, NodeView, Picture, PodGroup, PodPhase
from podplan._wording import natural_order


def picture(fleet: Fleet) -> Picture | None:
    """None if nothing runs, or there are too many nodes to draw."""
    if len(fleet.nodes) > LARGEST_MAP:
        return None
    counts = Counter(
        (workload.id, pod.spec.node_name or None, _phase(pod))
        for workload in fleet.audited
        for pod in workload.pods
        if pod.spec.node_name in fleet.nodes or not pod.spec.node_name
    )
    pods = tuple(
        PodGroup(workload=workload, revision=0, node=node, phase=phase, count=count)
        for (workload, node, phase), count in counts.items()
    )
    nodes = tuple(_view(fleet.nodes[name]) for name in sorted(fleet.nodes, key=natural_order))
    return Picture(nodes=nodes, pods=pods) if any(group.node for group in pods) else None


def _phase(pod: Pod) -> PodPhase:
    if not pod.spec.node_name:
        return "pending"
    # A pod that was written by hand has no conditions.
    return "ready" if pod.is_ready or not pod.status.conditions else "bound"


def _view(node: Node) -> NodeView:
    return NodeView(name=node.name, zone=node.zone, status=node_status(node))
