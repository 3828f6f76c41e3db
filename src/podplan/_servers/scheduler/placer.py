"""Schedules one pod at a time: binds it and its volumes, or reports the failure and preempts other pods."""

import logging
import time
from collections.abc import Iterable
from enum import Enum, auto

from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.cluster.storage import ClaimBinding, Storage
from podplan._kube.objects.labels import BIND_COMPLETED, SELECTED_NODE
from podplan._kube.objects.pod import Pod
from podplan._kube.scheduling.named import Attempt
from podplan._servers import notices
from podplan._servers.scheduler import writes
from podplan._servers.scheduler.cache import ClusterCache
from podplan._servers.scheduler.pod_queue import Waiting
from podplan._servers.scheduler.writes import ApiWriter, EventRecorder
from podplan._sources.live.server import ServerError

_log = logging.getLogger(__name__)

_VOLUME_SECONDS = 600
_REPEAT_EVENT_SECONDS = 60


class Placer:
    def __init__(self, server: ApiWriter, events: EventRecorder, cache: ClusterCache) -> None:
        self._server = server
        self._events = events
        self._cache = cache
        self.binding_in_doubt = False
        """True while a sent binding may or may not have taken effect. Nothing else is decided meanwhile."""

    def place_next(self) -> bool:
        """Tries the next pod, or returns False if none is due. Raises ServerError only if a binding is in doubt."""
        queue = self._cache.queue
        waiting = queue.pop()
        if waiting is None:
            return False
        pod = self._cache[waiting.id].obj
        assert isinstance(pod, Pod)
        try:
            self._place(pod, waiting)
        except ServerError as error:
            if self.binding_in_doubt:
                raise
            if error.code not in writes.OVERTAKEN:
                self._announce_failure(pod, waiting, str(error))
            queue.retry(waiting)
        else:
            queue.park(waiting)
        return True

    def _place(self, pod: Pod, waiting: Waiting) -> None:
        cache = self._cache
        first_choice = ""
        if waiting.volumes:
            progress = _binding_progress(cache.storage, waiting.volumes)
            if progress is _Progress.UNDER_WAY and time.monotonic() < waiting.volumes_due:
                return
            held_on, waiting.volumes = cache.release(pod), ()
            first_choice = held_on if progress is _Progress.BOUND else ""
        outcome = cache.schedule(pod, first_choice)
        if need := _unsupported_need(cache.class_of(pod), cache.storage):
            self._refuse(pod, waiting, f"podplan does not schedule pods that need {need}; use another scheduler", "")
        elif outcome.node is None:
            self._refuse(pod, waiting, outcome.message or "", outcome.nominated or "")
            self._preempt(pod, outcome)
        elif outcome.bindings:
            self._request_volumes(outcome.bindings, outcome.node)
            cache.hold(pod, outcome.node)
            waiting.volumes, waiting.volumes_due = outcome.bindings, time.monotonic() + _VOLUME_SECONDS
            _log.info("%s/%s waits for its volumes on %s", pod.namespace, pod.name, outcome.node)
        else:
            self._bind(pod, outcome.node)

    def _request_volumes(self, bindings: Iterable[ClaimBinding], node: str) -> None:
        """Starts binding WaitForFirstConsumer claims. The volume controller or a provisioner does the rest."""
        cache = self._cache
        for binding in bindings:
            claim = cache.storage.claims[binding.claim]
            if binding.volume:
                volume = cache.storage.volumes[binding.volume]
                if volume.spec.claim_ref is None:
                    cache.assume(writes.reserve_volume(self._server, cache[volume.id], claim))
            elif claim.metadata.annotations.get(SELECTED_NODE) != node:
                cache.assume(writes.request_disk(self._server, cache[claim.id], node))

    def _bind(self, pod: Pod, node: str) -> None:
        stored = self._cache[pod.id]
        self.binding_in_doubt = True
        try:
            writes.bind(self._server, stored, node)
        except ServerError as error:
            bound = error.may_have_happened and self._settle_binding(pod) == node
            self.binding_in_doubt = False
            if not bound:
                raise
        else:
            self._cache.assume_binding(pod, node)
            self.binding_in_doubt = False
        message = notices.scheduled_message(pod.namespace, pod.name, node)
        self._events.record(pod, "Normal", "Scheduled", message)
        _log.info("%s", message)

    def _settle_binding(self, pod: Pod) -> str:
        """Finds out whether a binding whose reply was lost took effect. Returns the pod's node, if it has one."""
        writes.void_binding(self._server, self._cache[pod.id])
        now = writes.reread(self._server, pod)
        if now is None:
            self._cache.forget(pod)
            return ""
        self._cache.assume(now)
        assert isinstance(now.obj, Pod)
        return now.obj.spec.node_name if now.obj.metadata.uid == pod.metadata.uid else ""

    def _refuse(self, pod: Pod, waiting: Waiting, message: str, nominated: str) -> None:
        self._announce_failure(pod, waiting, message)
        condition = notices.unschedulable(message)
        is_told = pod.refusal and (pod.refusal.reason, pod.refusal.message) == (condition["reason"], message)
        if not is_told or nominated != pod.status.nominated_node_name:
            self._cache.assume(writes.set_condition(self._server, self._cache[pod.id], condition, nominated))

    def _preempt(self, pod: Pod, outcome: Attempt) -> None:
        cache = self._cache
        for victim in outcome.victims:
            if victim.is_terminating:
                continue
            cache.assume(writes.preempt(self._server, cache[victim.id], cache.scheduler_name))
            message = notices.preempted_message(pod.metadata.uid, victim.spec.node_name)
            self._events.record(victim, "Normal", "Preempted", message)
            _log.info("preempted %s/%s for %s/%s", victim.namespace, victim.name, pod.namespace, pod.name)
        for nominee in outcome.displaced:
            cache.assume(writes.withdraw_nomination(self._server, cache[nominee.id]))

    def _announce_failure(self, pod: Pod, waiting: Waiting, message: str) -> None:
        last = waiting.event
        if last is None or last["message"] != message:
            waiting.event = self._events.record(pod, "Warning", "FailedScheduling", message)
            _log.info("%s/%s stays Pending: %s", pod.namespace, pod.name, message)
        elif time.time() - notices.seconds_of(last["lastTimestamp"]) >= _REPEAT_EVENT_SECONDS:
            waiting.event = self._events.repeat(last)


def _unsupported_need(cls: PodClass, storage: Storage) -> str | None:
    """A feature that the pod needs and podplan does not model. Such a pod is left Pending rather than placed badly."""
    if cls.spec.resource_claims:
        return "resource claims (spec.resourceClaims)"
    if cls.spec.workload_ref or cls.spec.scheduling_group:
        return "gang scheduling"
    for use in cls.claims:
        claim = storage.claims.get(use.claim or "")
        declared = storage.classes.get(storage.class_name(claim)) if claim and not claim.spec.volume_name else None
        if declared and declared.volume_binding_mode != "Immediate":
            driver = storage.drivers.get(declared.provisioner)
            if driver and driver.spec.storage_capacity:
                return f"a new disk from a CSI driver that publishes storage capacity ({driver.name})"
    return None


class _Progress(Enum):
    UNDER_WAY = auto()
    BOUND = auto()
    GIVEN_UP = auto()


def _binding_progress(storage: Storage, bindings: Iterable[ClaimBinding]) -> _Progress:
    outstanding = False
    for binding in bindings:
        claim = storage.claims.get(binding.claim)
        if claim is None:
            return _Progress.GIVEN_UP
        annotations = claim.metadata.annotations
        # A provisioner that cannot make the disk on that node removes the annotation.
        promised = storage.reserved_for(claim) if binding.volume else SELECTED_NODE in annotations
        if not promised and not claim.spec.volume_name:
            return _Progress.GIVEN_UP
        outstanding |= BIND_COMPLETED not in annotations or claim.spec.volume_name not in storage.volumes
    return _Progress.UNDER_WAY if outstanding else _Progress.BOUND
