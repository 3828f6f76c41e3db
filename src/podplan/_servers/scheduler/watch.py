"""Lists and watches one kind, and lists it again whenever the watch breaks."""

import random
import threading
from functools import partial
from queue import SimpleQueue

import msgspec

from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._sources.live.decoding import decode_object
from podplan._sources.live.server import ApiReader, ServerError, collection_path, list_all

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
# The server ends each watch before the client's read timeout, so silence beyond that means a dead connection.
_WATCH_SECONDS = (40, 60)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0


class Versioned(msgspec.Struct, frozen=True):
    """An object at one resource version."""

    obj: Object
    version: str

    def is_newer_than(self, other: "Versioned") -> bool:
        """Compares resource versions as decimal numbers of any length."""
        return (len(self.version), self.version) > (len(other.version), other.version)


class Listed(msgspec.Struct, frozen=True):
    kind: type[Object]
    objects: list[Versioned]


class Changed(msgspec.Struct, frozen=True):
    stored: Versioned
    deleted: bool


class Broken(msgspec.Struct, frozen=True):
    """The watch has broken, so changes to this kind are missed until the next `Listed`."""

    kind: type[Object]
    error: Exception


WatchEvent = Listed | Changed | Broken


class _Meta(msgspec.Struct, rename="camel"):
    resource_version: str = ""


class _Versioned(msgspec.Struct):
    metadata: _Meta


class _Failure(msgspec.Struct):
    code: int = 0
    message: str = ""


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


def decode_stored(kind: type[Object], raw: msgspec.Raw) -> Versioned:
    return Versioned(decode_object(kind, raw), _version_of(raw))


def follow(server: ApiReader, kind: type[Object], updates: SimpleQueue[WatchEvent], stop: threading.Event) -> None:
    path, selector = collection_path(kind), _UNFINISHED if kind is Pod else ""
    decode, pause = partial(decode_stored, kind), _FIRST_PAUSE
    while not stop.is_set():
        try:
            items, version = list_all(server, path, decode, field_selector=selector, consistent=True)
            updates.put(Listed(kind, items))
            del items
            while not stop.wait(_FIRST_PAUSE):
                version = _watch(server, kind, {"fieldSelector": selector, "resourceVersion": version}, updates, stop)
                pause = _FIRST_PAUSE
        except Exception as error:  # The thread that decides must hear of it, or it would work on stale data.
            updates.put(Broken(kind, error))
            stop.wait(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)


def _watch(
    server: ApiReader,
    kind: type[Object],
    query: dict[str, str],
    updates: SimpleQueue[WatchEvent],
    stop: threading.Event,
) -> str:
    """Queues changes until the server ends the watch, and returns the resource version to resume from."""
    version = query["resourceVersion"]
    options = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(random.randint(*_WATCH_SECONDS))}
    for line in server.lines(collection_path(kind), query | options):
        if stop.is_set():
            break
        event = msgspec.json.decode(line, type=_Event)
        if event.type == "ERROR":
            failure = msgspec.json.decode(event.object, type=_Failure)
            raise ServerError(failure.code, failure.message)
        if event.type == "BOOKMARK":
            version = _version_of(event.object)
        else:
            stored = decode_stored(kind, event.object)
            version = stored.version
            updates.put(Changed(stored, deleted=event.type == "DELETED"))
    return version


def _version_of(raw: msgspec.Raw) -> str:
    return msgspec.json.decode(raw, type=_Versioned).metadata.resource_version
