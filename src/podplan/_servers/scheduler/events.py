"""Writes Events in the background. They are informational, so a slow or failed write never blocks scheduling."""

import logging
import queue
import threading
import time
from contextlib import suppress
from functools import partial

from podplan._kube.objects.pod import Pod
from podplan._servers import notices
from podplan._servers.notices import Json
from podplan._servers.scheduler.writes import ApiWriter
from podplan._sources.live.server import ServerError

_log = logging.getLogger(__name__)

_MOST_UNSENT = 10_000


class EventRecorder:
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
