"""Acts on one decision at a time: binds the pod, or says why not and makes room for it."""

import logging
import time

from podplan._kube.objects.pod import Pod
from podplan._kube.scheduling.named import Attempt
from podplan._servers import notices
from podplan._servers.notices import Json
from podplan._servers.scheduler import volumes, writes
from podplan._servers.scheduler.cache import ClusterCache
from podplan._servers.scheduler.events import EventRecorder
from podplan._servers.scheduler.pod_queue import Waiting
from podplan._servers.scheduler.unsupported import unsupported_need
from podplan._servers.scheduler.writer import ApiWriter
from podplan._sources.live.server import ServerError

_log = logging.getLogger(__name__)

_VOLUME_SECONDS = 600
_REPEAT_EVENT_SECONDS = 60


class Placer:
    def __init__(self, server: ApiWriter, events: EventRecorder, picture: ClusterCache) -> None:
        self._server = server
        self._events = events
        self._picture = picture
        self.binding_in_doubt = False
        """A binding has been sent, and may or may not take effect. Nothing else is decided meanwhile."""

    def place_next(self) -> bool:
        """False if no pod is due. Raises ServerError only when it leaves a binding in doubt."""
        queue = self._picture.queue
        waiting = queue.pop()
        if waiting is None:
            return False
        pod = self._picture[waiting.id].obj
        assert isinstance(pod, Pod)
        try:
            self._place(pod, waiting)
        except ServerError as error:
            if self.binding_in_doubt:
                raise
            if not writes.was_overtaken(error):
                self._announce_failure(pod, waiting, str(error))
            queue.retry(waiting)
        else:
            queue.park(waiting)
        return True

    def _place(self, pod: Pod, waiting: Waiting) -> None:
        picture = self._picture
        first_choice = ""
        if waiting.volumes:
            progress = volumes.progress(picture.storage, waiting.volumes)
            if progress is volumes.BindingProgress.UNDER_WAY and time.monotonic() < waiting.volumes_due:
                return
            held_on, waiting.volumes = picture.release(pod), ()
            first_choice = held_on if progress is volumes.BindingProgress.BOUND else ""
        outcome = picture.schedule(pod, first_choice)
        if need := unsupported_need(picture.class_of(pod), picture.storage):
            self._refuse(pod, waiting, f"podplan does not schedule pods that need {need}; use another scheduler", "")
        elif outcome.node is None:
            self._refuse(pod, waiting, outcome.message or "", outcome.nominated or "")
            self._preempt(pod, outcome)
        elif outcome.bindings:
            volumes.request(self._server, picture, outcome.bindings, outcome.node)
            picture.hold(pod, outcome.node)
            waiting.volumes, waiting.volumes_due = outcome.bindings, time.monotonic() + _VOLUME_SECONDS
            _log.info("%s/%s waits for its volumes on %s", pod.namespace, pod.name, outcome.node)
        else:
            self._bind(pod, outcome.node)

    def _bind(self, pod: Pod, node: str) -> None:
        stored = self._picture[pod.id]
        self.binding_in_doubt = True
        try:
            writes.bind(self._server, stored, node)
        except ServerError as error:
            bound = error.may_have_happened and self._settle_binding(pod) == node
            self.binding_in_doubt = False
            if not bound:
                raise
        else:
            self._picture.learn_binding(pod, node)
            self.binding_in_doubt = False
        message = notices.scheduled_message(pod.namespace, pod.name, node)
        self._events.record(pod, "Normal", "Scheduled", message)
        _log.info("%s", message)

    def _settle_binding(self, pod: Pod) -> str:
        """Ends the doubt that a lost reply leaves, and gives the pod's node."""
        writes.void_binding(self._server, self._picture[pod.id])
        now = writes.reread(self._server, pod)
        if now is None:
            self._picture.forget(pod)
            return ""
        self._picture.learn(now)
        assert isinstance(now.obj, Pod)
        return now.obj.spec.node_name if now.obj.metadata.uid == pod.metadata.uid else ""

    def _refuse(self, pod: Pod, waiting: Waiting, message: str, nominated: str) -> None:
        self._announce_failure(pod, waiting, message)
        condition = notices.unschedulable(message)
        if not _shows(pod, waiting, condition) or nominated != pod.status.nominated_node_name:
            self._picture.learn(writes.set_condition(self._server, self._picture[pod.id], condition, nominated))
            waiting.condition = condition

    def _preempt(self, pod: Pod, outcome: Attempt) -> None:
        picture = self._picture
        for victim in outcome.victims:
            if victim.is_terminating:
                continue
            picture.learn(writes.preempt(self._server, picture[victim.id], picture.scheduler_name))
            message = notices.preempted_message(pod.metadata.uid, victim.spec.node_name)
            self._events.record(victim, "Normal", "Preempted", message)
            _log.info("preempted %s/%s for %s/%s", victim.namespace, victim.name, pod.namespace, pod.name)
        for nominee in outcome.displaced:
            picture.learn(writes.withdraw_nomination(self._server, picture[nominee.id]))

    def _announce_failure(self, pod: Pod, waiting: Waiting, message: str) -> None:
        last = waiting.event
        if last is None or last["message"] != message:
            waiting.event = self._events.record(pod, "Warning", "FailedScheduling", message)
            _log.info("%s/%s stays Pending: %s", pod.namespace, pod.name, message)
        elif time.time() - notices.seconds_of(last["lastTimestamp"]) >= _REPEAT_EVENT_SECONDS:
            waiting.event = self._events.repeat(last)


def _shows(pod: Pod, waiting: Waiting, condition: Json) -> bool:
    """Typed pods hold no messages, so the last one written stands in for the pod's own."""
    reasons = [each.reason for each in pod.status.conditions if each.type == condition["type"]]
    return waiting.condition == condition and reasons == [condition["reason"]]
