"""The scheduler's loop: it asks the shared scheduler about each waiting pod, and writes down the answer."""

import time

from podplan._kube.objects.pod import DEFAULT_SCHEDULER, Pod
from podplan._kube.scheduling.named import Attempt
from podplan._servers import notices
from podplan._servers.fields import is_deleted, labels_of, status_of, uid_of
from podplan._servers.sandbox.api.resources import PODS, Json
from podplan._servers.sandbox.api.store import WatchEvent, key_of
from podplan._servers.sandbox.control.claims import ClaimBinder
from podplan._servers.sandbox.control.pod_status import is_finished, is_waiting
from podplan._servers.sandbox.control.reconciler import Context, Reconciler, per_object

_BACKOFF_SECONDS_PER_POD = 0.002
"""Retries wait this long for each unschedulable pod, so that thousands of them take only a share of the time."""
_MAY_MAKE_ROOM = frozenset(
    ("Node", "Namespace", "PersistentVolume", "PersistentVolumeClaim", "StorageClass", "CSINode", "CSIDriver")
)


def _scheduling_inputs(pod: Json) -> tuple[object, ...]:
    """What the fit of this pod, and of others, depends on."""
    return pod["spec"], labels_of(pod), is_deleted(pod), is_finished(pod)


def _changes_inputs(change: WatchEvent) -> bool:
    return not change.previous or _scheduling_inputs(change.previous) != _scheduling_inputs(change.object)


def _may_make_room(change: WatchEvent) -> bool:
    if change.resource is not PODS:
        return change.resource.kind in _MAY_MAKE_ROOM
    pod, old = change.object, change.previous
    nominated = status_of(old or {}).get("nominatedNodeName")
    if nominated and (change.type == "DELETED" or nominated != status_of(pod).get("nominatedNodeName")):
        return True
    if not pod["spec"].get("nodeName"):
        return False
    return change.type != "MODIFIED" or _changes_inputs(change)


class SchedulingLoop(Reconciler):
    resource = PODS
    component = DEFAULT_SCHEDULER
    _unschedulable: dict[str, None] = per_object()

    def __init__(self, context: Context, binder: ClaimBinder) -> None:
        super().__init__(context)
        self._binder = binder
        self._retry_at: float | None = None

    def notice(self, change: WatchEvent) -> None:
        obj = change.object
        if change.resource is PODS and is_waiting(obj) and _changes_inputs(change):
            self.soon(obj)
        if self._unschedulable and self._retry_at is None and _may_make_room(change):
            self._retry_at = time.time() + _BACKOFF_SECONDS_PER_POD * len(self._unschedulable)

    def next_due(self) -> float | None:
        return min((due for due in (super().next_due(), self._retry_at) if due is not None), default=None)

    def take_work(self) -> list[str]:
        """Higher priorities first, and among equals those that have waited longest."""
        work = super().take_work()
        if self._retry_at is not None and self._retry_at <= time.time():
            work, self._retry_at = [*self._unschedulable, *work], None
        pods = filter(None, map(self.index.by_uid, dict.fromkeys(work)))
        return [uid_of(pod) for pod in sorted(pods, key=lambda pod: -(pod["spec"].get("priority") or 0))]

    def reconcile(self, obj: Json) -> None:
        self._unschedulable.pop(uid_of(obj), None)
        if not is_waiting(obj) or obj["spec"].get("schedulingGates"):
            return
        model, pod = self.context.model.current(), self.index.typed(obj, Pod)
        if not model.handles(pod):
            return
        outcome = model.schedule(pod, self.context.random)
        if outcome.node is None:
            self._unschedulable[uid_of(obj)] = None
            self._report_failure(obj, outcome)
            self._preempt(obj, outcome)
            return
        for binding in outcome.bindings:
            self._binder.fulfil(binding, outcome.node)
        bound = self.api.bind(*key_of(obj), outcome.node)
        self._record(obj, bound, "Normal", "Scheduled", notices.scheduled_message(*key_of(obj), outcome.node))
        if pod.spec.resource_claims:
            self._record(obj, bound, "Warning", "NotModelled", "podplan placed this pod without its resource claims")

    def _report_failure(self, pod: Json, outcome: Attempt) -> None:
        message, status = outcome.message or "", status_of(pod)
        if (notices.condition_of(pod, "PodScheduled") or {}).get("message") != message:
            self._record(pod, pod, "Warning", "FailedScheduling", message)
        conditions = notices.with_condition(status.get("conditions"), notices.unschedulable(message))
        self.set_status(pod, status | {"conditions": conditions, "nominatedNodeName": outcome.nominated or None})

    def _preempt(self, pod: Json, outcome: Attempt) -> None:
        for victim in self._stored(outcome.victims):
            self.delete(self.set_condition(victim, notices.preempted(pod["spec"]["schedulerName"])))
            message = notices.preempted_message(uid_of(pod), outcome.nominated or "")
            self._record(pod, victim, "Normal", "Preempted", message)
        for nominee in self._stored(outcome.displaced):
            self.set_status(nominee, status_of(nominee) | {"nominatedNodeName": None})

    def _stored(self, pods: tuple[Pod, ...]) -> list[Json]:
        return [stored for pod in pods if (stored := self.index.by_uid(pod.metadata.uid))]

    def _record(self, pod: Json, about: Json, type_: str, reason: str, message: str) -> None:
        """Records an Event about `about`, from the scheduler that `pod` names."""
        self.context.recorder.record(about, type_, reason, message, pod["spec"]["schedulerName"], "", combine=False)
