"""A small client for the harness's own API server, independent of the code under test."""

import http.client
import json
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

Json = dict[str, Any]
T = TypeVar("T")

CLUSTER_SCOPED = frozenset(
    {
        "CSIDriver",
        "CSINode",
        "ClusterRole",
        "ClusterRoleBinding",
        "Namespace",
        "Node",
        "PersistentVolume",
        "PriorityClass",
        "RuntimeClass",
        "StorageClass",
        "VolumeAttachment",
    }
)
RETRY_SECONDS = 0.1
CONNECTION_ERRORS = (OSError, http.client.HTTPException)


class ApiError(Exception):
    """The server refused a request."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def namespace_of(obj: Json) -> str:
    return obj["metadata"].get("namespace") or "default"


def collection_path(obj: Json) -> str:
    kind, version = obj["kind"], obj["apiVersion"]
    root = "apis" if "/" in version else "api"
    scope = "" if kind in CLUSTER_SCOPED else f"/namespaces/{namespace_of(obj)}"
    return f"/{root}/{version}{scope}/{kind.lower()}{'es' if kind.endswith('s') else 's'}"


def object_path(obj: Json) -> str:
    return f"{collection_path(obj)}/{obj['metadata']['name']}"


def wait_for(condition: Callable[[], T | None], what: str = "a condition", seconds: float = 60) -> T:
    """Polls until `condition` gives something true, and returns that."""
    deadline, pause = time.monotonic() + seconds, 0.005
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result


class Client:
    """Safe to share between threads: each keeps a connection of its own."""

    def __init__(self, port: int, token: str, authority: str) -> None:
        self._port = port
        self._token = token
        self._tls = ssl.create_default_context(cadata=authority)
        self._local = threading.local()
        self.closed = threading.Event()
        """Set when the server has gone for good, which ends the threads that follow it."""

    def create(self, obj: Json) -> Json:
        return self.request("POST", collection_path(obj), obj)

    def get(self, path: str) -> Json:
        return self.request("GET", path)

    def items(self, path: str) -> list[Json]:
        """The objects of a collection, each with its `kind` and `apiVersion`."""
        listed = self.get(path)
        header = {"apiVersion": listed["apiVersion"], "kind": listed["kind"].removesuffix("List")}
        return [header | item for item in listed["items"] or ()]

    def patch(self, path: str, changes: Json) -> Json:
        """Sends a JSON merge patch."""
        return self.request("PATCH", path, changes, "application/merge-patch+json")

    def delete(self, path: str, grace_seconds: int = 0, uid: str | None = None) -> None:
        """Deletes an object or a whole collection. One that is gone or replaced already is no error."""
        options: Json = {"gracePeriodSeconds": grace_seconds, "propagationPolicy": "Background"}
        if uid:
            options["preconditions"] = {"uid": uid}
        try:
            self.request("DELETE", path, options)
        except ApiError as error:
            if error.code not in (404, 409):
                raise

    def request(self, method: str, path: str, body: Json | None = None, content_type: str = "application/json") -> Json:
        answer: Json = json.loads(self.text(method, path, body, content_type))
        return answer

    def text(self, method: str, path: str, body: Json | None = None, content_type: str = "application/json") -> str:
        payload = None if body is None else json.dumps(body).encode()
        if not hasattr(self._local, "connection"):
            self._local.connection = self._connect(timeout=120)
        connection: http.client.HTTPSConnection = self._local.connection
        try:
            try:
                reply = self._send(connection, method, path, payload, content_type)
            except (ConnectionError, ssl.SSLEOFError):
                # The server closes idle connections, and may have been restarted.
                connection.close()
                reply = self._send(connection, method, path, payload, content_type)
            text = reply.read().decode()
        except CONNECTION_ERRORS:
            connection.close()
            raise
        if reply.status >= 400:
            raise ApiError(reply.status, json.loads(text).get("message", text) if text.startswith("{") else text)
        return text

    def watch(self, path: str) -> Iterator[tuple[str, Json]]:
        """Yields (event type, object): first what exists, then each change, until the connection ends."""
        connection = self._connect(timeout=None)
        try:
            # Without a version, a watch cache that has not seen the latest write refuses to start.
            reply = self._send(connection, "GET", f"{path}?watch=1&resourceVersion=0", None, "application/json")
            while reply.status == 200 and (line := reply.readline()).endswith(b"\n"):
                event = json.loads(line)
                if event["type"] == "ERROR":
                    return
                yield event["type"], event["object"]
        finally:
            connection.close()

    def follow(self, path: str, handle: Callable[[str, Json], None]) -> None:
        """Hands a watch's events to `handle` in a thread of its own, and watches anew if the server restarts."""

        def keep_watching() -> None:
            while not self.closed.is_set():
                with suppress(*CONNECTION_ERRORS):
                    for event, obj in self.watch(path):
                        handle(event, obj)
                self.closed.wait(RETRY_SECONDS)

        threading.Thread(target=keep_watching, daemon=True).start()

    def _connect(self, timeout: float | None) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection("127.0.0.1", self._port, timeout=timeout, context=self._tls)

    def _send(
        self, connection: http.client.HTTPSConnection, method: str, path: str, payload: bytes | None, content_type: str
    ) -> http.client.HTTPResponse:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type}
        connection.request(method, path, payload, headers)
        return connection.getresponse()
