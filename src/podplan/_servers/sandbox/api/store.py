"""Versioned storage of objects, with listeners. It knows no rule of any kind.

A stored object is never changed: a write replaces it. So readers, listeners and the watch history share objects
without copying, and a writer copies only the dicts on the way to what it changes.
"""

from __future__ import annotations

import time
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Literal, NamedTuple

from podplan._servers import notices as _notices
from podplan._servers.sandbox.api.resources import Json, Resource


class WatchEvent(NamedTuple):
    type: Literal["ADDED", "MODIFIED", "DELETED"]
    resource: Resource
    object: Json
    """The object as it now is; for DELETED, as it last was."""
    previous: Json | None


Listener = Callable[[WatchEvent], None]


def timestamp(seconds_from_now: float = 0) -> str:
    return _notices.timestamp(time.time() + seconds_from_now)


def with_metadata(obj: Json, **fields: object) -> Json:
    """A copy of `obj` with these fields of its metadata set, or removed where they are None."""
    metadata = {**obj["metadata"], **fields}
    return {**obj, "metadata": {key: value for key, value in metadata.items() if value is not None}}


def key_of(obj: Json) -> tuple[str, str]:
    metadata = obj["metadata"]
    return metadata.get("namespace", ""), metadata["name"]


class Store:
    def __init__(self) -> None:
        self.revision = 0
        self._objects: defaultdict[str, dict[tuple[str, str], Json]] = defaultdict(dict)
        self._listeners: list[Listener] = []
        self._undelivered: deque[WatchEvent] = deque()

    def listen(self, listener: Listener) -> None:
        """Call `listener` with every later change, in order, before the outermost write returns."""
        self._listeners.append(listener)

    def get(self, resource: Resource, namespace: str, name: str) -> Json | None:
        """The namespace of a cluster-scoped object is ""."""
        return self._objects[resource.name].get((namespace, name))

    def list(self, resource: Resource, namespace: str | None = None) -> list[Json]:
        """Objects in order of creation."""
        objects = self._objects[resource.name]
        if not namespace:
            return list(objects.values())
        return [obj for key, obj in objects.items() if key[0] == namespace]

    def _put(self, resource: Resource, obj: Json) -> Json:
        obj = self._stamp(obj)
        objects, key = self._objects[resource.name], key_of(obj)
        previous = objects.get(key)
        objects[key] = obj
        self._announce(WatchEvent("ADDED" if previous is None else "MODIFIED", resource, obj, previous))
        return obj

    def _remove(self, resource: Resource, obj: Json) -> Json:
        previous = self._objects[resource.name].pop(key_of(obj))
        obj = self._stamp(obj)
        self._announce(WatchEvent("DELETED", resource, obj, previous))
        return obj

    def _stamp(self, obj: Json) -> Json:
        self.revision += 1
        return {**obj, "metadata": {**obj["metadata"], "resourceVersion": str(self.revision)}}

    def _announce(self, change: WatchEvent) -> None:
        self._undelivered.append(change)
        if len(self._undelivered) > 1:
            return  # A listener is writing: its change waits until everyone has heard of the earlier ones.
        try:
            while self._undelivered:
                for listener in self._listeners:
                    listener(self._undelivered[0])
                self._undelivered.popleft()
        finally:
            self._undelivered.clear()
