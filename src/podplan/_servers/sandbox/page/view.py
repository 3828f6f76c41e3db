"""What the page draws: one JSON picture of the nodes, the workloads, the waiting pods and the latest events."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import islice

from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.labels import CONTROLLER_REVISION_HASH
from podplan._kube.objects.meta import Object
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.quantity import amount
from podplan._kube.objects.workloads import Controller
from podplan._kube.ownership import Ownership
from podplan._kube.scheduling.named import NamedCluster
from podplan._servers.fields import dig, is_deleted, labels_of, name_of, namespace_of, status_of, uid_of
from podplan._servers.notices import condition_of
from podplan._servers.sandbox.api.registry import Registry
from podplan._servers.sandbox.api.resources import CONTROLLER_REVISIONS, EVENTS, NODES, PODS, Json
from podplan._servers.sandbox.control.deployment import TIMED_OUT, revision_of
from podplan._servers.sandbox.control.index import Index
from podplan._servers.sandbox.control.nodes import is_managed
from podplan._servers.sandbox.control.plane import ControlPlane
from podplan._servers.sandbox.control.pod_status import is_finished, is_ready, is_waiting
from podplan._servers.sandbox.control.replica_set import REPLICA_FAILURE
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
    cordoned = bool(spec.get("unschedulable"))
    return {"name": name_of(node), "ready": is_ready(node), "cordoned": cordoned, "taints": taints}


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
    return [_event(event) for event in islice(filter(_is_worth_showing, reversed(events)), _EVENTS_SHOWN)]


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
    }


@dataclass
class _Workload:
    id: str
    owner: Json
    numbers: dict[str, int]
    """Revision numbers, by the value of a pod's revision label."""
    newest: int
    pods: list[tuple[int, Json]] = field(default_factory=list)
    """Those that are not terminating, each after its revision."""


class Workloads:
    def __init__(self, api: Registry, index: Index, model: NamedCluster) -> None:
        self._index, self._model = index, model
        self._workloads: dict[str, _Workload] = {}
        self._marks: dict[str, Json] = {}
        controllers = [
            (index.typed(obj, Controller), obj)
            for resource in api.resources()
            if not resource.definition and issubclass(KINDS.get(resource.kind, Object), Controller)
            for obj in api.list(resource)
        ]
        self._ownership = Ownership([typed for typed, _ in controllers])
        self._owners = {typed.id: obj for typed, obj in controllers}
        for typed, _ in controllers:
            if typed.rolls:
                self._workload(typed.id)
        for pod in api.list(PODS):
            if not is_finished(pod):
                self._add(pod)

    def marks(self, pods: list[Json]) -> list[Json]:
        """How to draw those of the pods that have not finished; a workload's pods stay together."""
        marks = (mark for pod in pods if (mark := self._marks.get(uid_of(pod))))
        return sorted(marks, key=lambda mark: mark["workload"])

    def cards(self) -> list[Json]:
        workloads = sorted(self._workloads.values(), key=lambda each: (each.owner["kind"] == "Pod", each.id))
        return [self._card(workload) for workload in workloads]

    def _workload(self, name: str) -> _Workload:
        if name not in self._workloads:
            kind, namespace, own_name = name.split("/", 2)
            absent = {"kind": kind, "metadata": {"namespace": namespace, "name": own_name, "uid": ""}}
            owner = self._owners.get(name, absent)
            numbers = {
                labels_of(revision).get(CONTROLLER_REVISION_HASH, name_of(revision)): revision.get("revision", 0)
                for revision in self._index.controlled(owner, CONTROLLER_REVISIONS)
            }
            self._workloads[name] = _Workload(name, owner, numbers, max(numbers.values(), default=revision_of(owner)))
        return self._workloads[name]

    def _add(self, pod: Json) -> None:
        parent, typed = self._index.controller(pod) or pod, self._index.typed(pod, Pod)
        workload = self._workload(self._ownership.owner_of(typed) or typed.id)
        revision = workload.numbers.get(labels_of(pod).get(CONTROLLER_REVISION_HASH, "")) or revision_of(parent)
        if is_deleted(pod):
            state = "terminating"
        else:
            workload.pods.append((revision, pod))
            state = "ready" if is_ready(pod) else "unready" if pod["spec"].get("nodeName") else "pending"
        self._marks[uid_of(pod)] = {
            "uid": uid_of(pod),
            "name": name_of(pod),
            "workload": workload.id,
            "state": state,
            "revision": revision,
            "old": 0 < revision < workload.newest,
        }

    def _card(self, workload: _Workload) -> Json:
        owner, pods = workload.owner, workload.pods
        sizes = Counter(revision for revision, _ in pods if revision)
        return {
            "id": workload.id,
            "kind": owner["kind"],
            "namespace": namespace_of(owner),
            "name": name_of(owner),
            "ready": status_of(owner).get("numberReady", sum(is_ready(pod) for _, pod in pods)),
            "desired": status_of(owner).get("desiredNumberScheduled", dig(owner, "spec.replicas", len(pods))),
            "trouble": _trouble(owner),
            "revisions": [{"number": n, "pods": sizes[n], "old": n < workload.newest} for n in sorted(sizes)],
            "constraints": self._constraints(max(pods, key=lambda each: each[0])[1]) if pods else [],
        }

    def _constraints(self, pod: Json) -> list[Json]:
        """Counted as the scheduler would for another pod like this one."""
        if not pod["spec"].get("topologySpreadConstraints"):
            return []
        return [
            {
                "topologyKey": each.rule.topology_key,
                "maxSkew": each.rule.max_skew,
                "hard": each.rule.hard,
                "skew": each.skew,
                "domains": sorted(each.counts.items(), key=lambda item: natural_order(item[0])),
            }
            for each in self._model.spread_counts(self._index.typed(pod, Pod))
        ]


def _trouble(owner: Json) -> str:
    progress = condition_of(owner, "Progressing") or {}
    condition = condition_of(owner, REPLICA_FAILURE) or (progress if progress.get("reason") == TIMED_OUT else {})
    return condition.get("message") or ("Paused" if (owner.get("spec") or {}).get("paused") else "")
