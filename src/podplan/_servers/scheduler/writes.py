"""What the scheduler writes: bindings, changes to pods and volumes, and Events.

Each change names the resource version that the decision was made on, so it fails if the object has changed since.
"""

import logging
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from typing import TypeVar

import msgspec

from podplan._kube.objects.labels import SELECTED_NODE
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.storage import PersistentVolumeClaim
from podplan._servers import notices
from podplan._servers.notices import Json
from podplan._servers.scheduler.watch import Versioned, decode_stored
from podplan._sources.live.server import ApiReader, ServerError, collection_path

OVERTAKEN = (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND)
"""A write fails with one of these if its object has changed or gone."""
T = TypeVar("T")
_log = logging.getLogger(__name__)

_MOST_UNSENT = 10_000


class ApiWriter(ApiReader):
    """A connection that may change a cluster. Only the scheduler has one."""

    def write(self, method: str, path: str, body: Json, shape: type[T]) -> T:
        """Sends the request without retrying, because only the caller knows whether a write is safe to repeat."""
        content_type = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        content = msgspec.json.encode(body)
        return self._send(method, path, shape, content=content, headers={"Content-Type": content_type})


@contextmanager
def ignoring(*codes: int) -> Iterator[None]:
    """Like `contextlib.suppress`, for a ServerError with one of these HTTP statuses."""
    try:
        yield
    except ServerError as error:
        if error.code not in codes:
            raise


def bind(server: ApiWriter, stored: Versioned, node: str) -> None:
    pod = stored.obj
    binding = {
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"name": pod.name, "uid": pod.metadata.uid, "resourceVersion": stored.version},
        "target": {"apiVersion": "v1", "kind": "Node", "name": node},
    }
    server.write("POST", f"{_path(pod)}/binding", binding, msgspec.Raw)


def void_binding(server: ApiWriter, pod: Versioned) -> None:
    """Makes sure that a binding sent for this version has either happened already or never will."""
    # The message includes the version so that the write is never a no-op, and so bumps the resource version.
    message = f"scheduling was interrupted at resource version {pod.version}, and will be retried"
    condition = notices.pod_condition("PodScheduled", False, "SchedulerError", message)
    with ignoring(*OVERTAKEN):
        set_condition(server, pod, condition)


def reread(server: ApiWriter, pod: Pod) -> Versioned | None:
    with ignoring(HTTPStatus.NOT_FOUND):
        return decode_stored(Pod, server.get(_path(pod), msgspec.Raw))
    return None


def set_condition(server: ApiWriter, pod: Versioned, condition: Json, nominated: str | None = None) -> Versioned:
    """Sets a pod condition and `nominatedNodeName`. None leaves the nomination alone, and "" clears it."""
    assert isinstance(pod.obj, Pod)
    before = [msgspec.to_builtins(old) for old in pod.obj.status.conditions if old.type == condition["type"]]
    status: Json = {"conditions": notices.with_condition(before, condition)}
    if nominated is not None:
        status["nominatedNodeName"] = nominated or None
    return _patch(server, pod, {"status": status}, "/status")


def withdraw_nomination(server: ApiWriter, pod: Versioned) -> Versioned:
    return _patch(server, pod, {"status": {"nominatedNodeName": None}}, "/status")


def preempt(server: ApiWriter, victim: Versioned, scheduler_name: str) -> Versioned:
    set_condition(server, victim, notices.preempted(scheduler_name))
    options = {"preconditions": {"uid": victim.obj.metadata.uid}}
    return decode_stored(Pod, server.write("DELETE", _path(victim.obj), options, msgspec.Raw))


def request_disk(server: ApiWriter, claim: Versioned, node: str) -> Versioned:
    """Tells the claim's provisioner where the disk is wanted."""
    return _patch(server, claim, {"metadata": {"annotations": {SELECTED_NODE: node}}})


def reserve_volume(server: ApiWriter, volume: Versioned, claim: PersistentVolumeClaim) -> Versioned:
    """Sets the volume's `claimRef`. The volume controller then completes the binding."""
    names = {"namespace": claim.namespace, "name": claim.name, "uid": claim.metadata.uid}
    changes = {
        "metadata": {"annotations": {"pv.kubernetes.io/bound-by-controller": "yes"}},
        "spec": {"claimRef": {"apiVersion": claim.api_version, "kind": claim.kind, **names}},
    }
    return _patch(server, volume, changes)


def _patch(server: ApiWriter, stored: Versioned, changes: Json, subresource: str = "") -> Versioned:
    obj = stored.obj
    body = changes | {"metadata": changes.get("metadata", {}) | {"resourceVersion": stored.version}}
    return decode_stored(type(obj), server.write("PATCH", _path(obj) + subresource, body, msgspec.Raw))


def _path(obj: Object) -> str:
    return f"{collection_path(type(obj), obj.namespace)}/{obj.name}"


class EventRecorder:
    """Writes Events in the background. They only inform, so a slow or failed write never blocks scheduling."""

    def __init__(self, server: ApiWriter, component: str) -> None:
        self._server = server
        self._component = component
        self._unsent: queue.Queue[Json | None] = queue.Queue(_MOST_UNSENT)
        self._sender = threading.Thread(target=self._send_all, daemon=True)
        self._sender.start()

    def record(self, pod: Pod, type_: str, reason: str, message: str) -> Json:
        metadata = {"namespace": pod.namespace, "name": pod.name, "uid": pod.metadata.uid}
        about = {"apiVersion": pod.api_version, "kind": pod.kind, "metadata": metadata}
        return self._queue(notices.event(about, type_, reason, message, self._component, time.time()))

    def repeat(self, event: Json) -> Json:
        return self._queue(notices.repeated(event, time.time()))

    def close(self, seconds: float) -> None:
        """Waits up to `seconds` for the queued events to be sent."""
        with suppress(queue.Full):
            self._unsent.put_nowait(None)
        self._sender.join(seconds)

    def _queue(self, event: Json) -> Json:
        with suppress(queue.Full):
            self._unsent.put_nowait(event)
        return event

    def _send_all(self) -> None:
        while event := self._unsent.get():
            path = "/api/v1/namespaces/{namespace}/events/{name}".format_map(event["metadata"])
            try:
                # A PUT also creates a missing Event, which covers a repeat of one that has expired.
                self._server.retrying(partial(self._server.write, "PUT", path, event, Json))
            except ServerError as error:
                _log.warning("an event was lost: %s", error)
