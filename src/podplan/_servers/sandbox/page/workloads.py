"""The page's workloads: a card for each, and how to draw their pods."""

import time
from collections import Counter
from dataclasses import dataclass, field

from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.labels import CONTROLLER_REVISION_HASH
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import Controller
from podplan._kube.ownership import Ownership
from podplan._kube.scheduling.named import NamedCluster
from podplan._servers.fields import dig, is_deleted, labels_of, name_of, namespace_of, status_of, uid_of
from podplan._servers.notices import condition_of, seconds_of
from podplan._servers.sandbox.api.registry import Registry
from podplan._servers.sandbox.api.resources import CONTROLLER_REVISIONS, PODS, Json
from podplan._servers.sandbox.control.deployment import TIMED_OUT, revision_of
from podplan._servers.sandbox.control.index import Index
from podplan._servers.sandbox.control.pod_status import is_finished, is_ready, is_waiting
from podplan._servers.sandbox.control.replica_set import REPLICA_FAILURE
from podplan._servers.sandbox.page.actions import RESTARTABLE, SCALABLE
from podplan._wording import counted, natural_order

_STUCK_SECONDS = 3
"""Pods start and stop within a second here, so pods that are still for this long wait for something else."""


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
        desired = status_of(owner).get("desiredNumberScheduled", dig(owner, "spec.replicas", len(pods)))
        is_stored = workload.id in self._owners
        return _progress(workload, desired) | {
            "id": workload.id,
            "kind": owner["kind"],
            "namespace": namespace_of(owner),
            "name": name_of(owner),
            "ready": status_of(owner).get("numberReady", sum(is_ready(pod) for _, pod in pods)),
            "desired": desired,
            "restartable": is_stored and owner["kind"] in RESTARTABLE,
            "scalable": is_stored and owner["kind"] in SCALABLE,
            "trouble": _failure(owner) or ("Paused" if dig(owner, "spec.paused") else ""),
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


def _failure(owner: Json) -> str:
    progress = condition_of(owner, "Progressing") or {}
    condition = condition_of(owner, REPLICA_FAILURE) or (progress if progress.get("reason") == TIMED_OUT else {})
    return condition.get("message") or ""


def _progress(workload: _Workload, desired: int) -> Json:
    """How far a rollout has come, and what it waits for if it is stuck. Old pods that are ready would hide that."""
    pods = [pod for _, pod in workload.pods]
    pending, unready = sum(map(is_waiting, pods)), sum(not is_ready(pod) for pod in pods)
    old = sum(0 < revision < workload.newest for revision, _ in workload.pods)
    is_held = bool(unready or _failure(workload.owner)) and _is_still(workload.owner, pods)
    counts = {"Pending": pending, "not ready": unready - pending}
    waits = [f"{count:,} {state}" for state, count in counts.items() if count]
    if not old:
        return {"stuck": is_held, "progress": f"Stuck: {', '.join(waits) or 'pods are missing'}" if is_held else ""}
    done = sum(revision == workload.newest and is_ready(pod) for revision, pod in workload.pods)
    progress = ", ".join([f"{done:,} of {counted(desired, 'pod')} updated", *waits])
    stuck = is_held and not dig(workload.owner, "spec.paused")
    return {"stuck": stuck, "progress": f"Rollout stuck: {progress}" if stuck else progress}


def _is_still(owner: Json, pods: list[Json]) -> bool:
    """Whether no pod has been made, placed or become ready of late. `minReadySeconds` may yet free a rollout."""
    stamps = [pod["metadata"].get("creationTimestamp") for pod in pods]
    stamps += [each.get("lastTransitionTime") for pod in pods for each in dig(pod, "status.conditions", ())]
    latest = max(map(seconds_of, set(filter(None, stamps))), default=0)
    patience: int = _STUCK_SECONDS + dig(owner, "spec.minReadySeconds", 0)
    return time.time() - latest > patience
