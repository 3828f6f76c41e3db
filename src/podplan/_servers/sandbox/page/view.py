"""What the page draws: one JSON picture of the nodes, the waiting pods and the latest events."""

from collections import defaultdict

from podplan._kube.objects.node import Node
from podplan._kube.objects.quantity import amount
from podplan._kube.scheduling.named import NamedCluster
from podplan._servers.notices import condition_of
from podplan._servers.sandbox.api.resources import EVENTS, NODES, Json
from podplan._servers.sandbox.control.index import name_of, uid_of
from podplan._servers.sandbox.control.nodes import is_managed
from podplan._servers.sandbox.control.plane import ControlPlane
from podplan._servers.sandbox.control.pod_status import is_ready, is_waiting
from podplan._servers.sandbox.page.workloads import Workloads
from podplan._wording import natural_order

_EVENTS_SHOWN = 12


def view_of(control: ControlPlane) -> Json:
    model = control.model.current()
    workloads = Workloads(control.api, control.index, model)
    zones: defaultdict[str, list[Json]] = defaultdict(list)
    for node in sorted(control.api.list(NODES), key=lambda node: natural_order(name_of(node))):
        typed = control.index.typed(node, Node)
        pods = workloads.marks(control.index.pods_on[typed.name])
        zones[typed.zone or ""].append(_node(node) | _usage(model, typed) | {"pods": pods})
    waiting: defaultdict[tuple[str, str], list[Json]] = defaultdict(list)
    for pod in filter(is_waiting, control.index.pods_on[""]):
        (mark,) = workloads.marks([pod])
        waiting[mark["workload"], _why_pending(pod)].append(mark)
    return {
        "zones": [{"name": name, "nodes": zones[name]} for name in sorted(zones, key=natural_order)],
        "pending": [{"workload": id_, "reason": reason, "pods": pods} for (id_, reason), pods in waiting.items()],
        "workloads": workloads.cards(),
        "events": _latest_events(control.api.list(EVENTS)),
    }


def _node(node: Json) -> Json:
    spec = node.get("spec") or {}
    taints = [
        f"{taint['key']}{'=' + taint['value'] if taint.get('value') else ''}:{taint['effect']}"
        for taint in spec.get("taints") or ()
        if not is_managed(taint)
    ]
    return {
        "name": name_of(node),
        "ready": is_ready(node),
        "cordoned": bool(spec.get("unschedulable")),
        "taints": taints,
    }


def _usage(model: NamedCluster, node: Node) -> dict[str, float]:
    """The share of each resource that the node's pods request."""
    position = model.cluster.index_of(node.name)
    return {
        name: model.cluster.load.column(name)[position] / max(1, amount(name, node.status.allocatable.get(name, 0)))
        for name in ("cpu", "memory")
    }


def _why_pending(pod: Json) -> str:
    if message := (condition_of(pod, "PodScheduled") or {}).get("message"):
        return str(message)
    return f"Waiting for {pod['spec']['schedulerName']}."


def _latest_events(events: list[Json]) -> list[Json]:
    shown = []
    for event in reversed(events):
        # The pods themselves show what the kubelets do.
        if event.get("reportingComponent") != "kubelet" or event.get("type") == "Warning":
            about = event.get("involvedObject") or {}
            shown.append(
                {
                    "uid": uid_of(event),
                    "warning": event.get("type") == "Warning",
                    "reason": event.get("reason", ""),
                    "about": f"{about.get('kind', '').lower()}/{about.get('name', '')}",
                    "message": event.get("message", ""),
                }
            )
            if len(shown) == _EVENTS_SHOWN:
                break
    return shown
