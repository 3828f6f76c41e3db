"""What the page draws: one JSON picture of the nodes, the workloads, the waiting pods and the latest events."""

import heapq
import itertools
from collections import defaultdict

from podplan._kube.objects.node import Node
from podplan._kube.objects.quantity import amount
from podplan._kube.scheduling.named import NamedCluster
from podplan._servers.fields import name_of, uid_of
from podplan._servers.sandbox.api.cells import event_count, event_last_seen
from podplan._servers.sandbox.api.resources import EVENTS, NODES, Json
from podplan._servers.sandbox.control.drain import Drain
from podplan._servers.sandbox.control.nodes import is_managed
from podplan._servers.sandbox.control.plane import ControlPlane
from podplan._servers.sandbox.control.pod_status import is_ready
from podplan._servers.sandbox.page.pending import pending_groups
from podplan._servers.sandbox.page.workloads import Workloads
from podplan._wording import natural_order

_EVENTS_SHOWN = 12


class Colours:
    """Numbers each workload's colour for as long as the workload lasts, so that all tabs and reloads agree."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def of(self, workloads: list[str]) -> dict[str, int]:
        kept = {id_: self._numbers[id_] for id_ in workloads if id_ in self._numbers}
        free = itertools.filterfalse(set(kept.values()).__contains__, itertools.count())
        self._numbers = {id_: kept[id_] if id_ in kept else next(free) for id_ in workloads}
        return self._numbers


def view_of(control: ControlPlane, colours: Colours) -> Json:
    model = control.model.current()
    workloads = Workloads(control.api, control.index, model)
    zones: defaultdict[str, list[Json]] = defaultdict(list)
    for node in sorted(control.api.list(NODES), key=lambda node: natural_order(name_of(node))):
        typed = control.index.typed(node, Node)
        pods = workloads.marks(control.index.pods_on[typed.name])
        drain = control.drainer.drains.get(uid_of(node))
        zones[typed.zone or ""].append(_node(node, drain) | _usage(model, typed) | {"pods": pods})
    cards = workloads.cards()
    return {
        "zones": [{"name": name, "nodes": zones[name]} for name in sorted(zones, key=natural_order)],
        "pending": pending_groups(control, model, workloads),
        "workloads": cards,
        "colours": colours.of([card["id"] for card in cards]),
        "events": _latest_events(control.api.list(EVENTS)),
    }


def _node(node: Json, drain: Drain | None) -> Json:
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
        "draining": drain is not None,
        "refusal": drain.refusal if drain else "",
        "taints": taints,
    }


def _usage(model: NamedCluster, node: Node) -> dict[str, float]:
    """The share of each resource that the node's pods request."""
    position = model.cluster.index_of(node.name)
    return {
        name: model.cluster.load.column(name)[position] / max(1, amount(name, node.status.allocatable.get(name, 0)))
        for name in ("cpu", "memory")
    }


def _latest_events(events: list[Json]) -> list[Json]:
    """By their last write, so that an event that is repeated comes to the top again."""
    shown = filter(_is_worth_showing, reversed(events))
    latest = heapq.nlargest(_EVENTS_SHOWN, shown, key=lambda event: int(event["metadata"]["resourceVersion"]))
    return [_event(event) for event in latest]


def _is_worth_showing(event: Json) -> bool:
    """The pods themselves show what the kubelets do."""
    return event.get("reportingComponent") != "kubelet" or event.get("type") == "Warning"


def _event(event: Json) -> Json:
    about = event.get("involvedObject") or {}
    return {
        "uid": uid_of(event),
        "warning": event.get("type") == "Warning",
        "reason": event.get("reason", ""),
        "about": f"{about.get('kind', '').lower()}/{about.get('name', '')}",
        "message": event.get("message", ""),
        "age": event_last_seen(event),
        "count": event_count(event),
    }
