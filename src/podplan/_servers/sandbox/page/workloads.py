"""Sorts pods by workload and revision, and sums up each workload for the page."""

from collections import Counter
from dataclasses import dataclass, field

from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.labels import CONTROLLER_REVISION_HASH
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import Controller
from podplan._kube.ownership import Ownership
from podplan._kube.scheduling.named import NamedCluster
from podplan._servers.notices import condition_of
from podplan._servers.sandbox.api.registry import Registry
from podplan._servers.sandbox.api.resources import (
    CONTROLLER_REVISIONS,
    PODS,
    Json,
)
from podplan._servers.sandbox.control.deployment import revision_of
from podplan._servers.sandbox.control.deployment_status import TIMED_OUT
from podplan._servers.sandbox.control.index import (
    Index,
    is_deleted,
    labels_of,
    name_of,
    namespace_of,
    status_of,
    uid_of,
)
from podplan._servers.sandbox.control.pod_status import is_finished, is_ready
from podplan._servers.sandbox.control.replica_set import REPLICA_FAILURE
from podplan._wording import natural_order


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
            "desired": status_of(owner).get(
                "desiredNumberScheduled", (owner.get("spec") or {}).get("replicas", len(pods))
            ),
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
