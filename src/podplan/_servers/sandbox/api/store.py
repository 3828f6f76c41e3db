"""Versioned storage of objects, with listeners and a history of changes. It applies no rule to what it stores.

A stored object is never changed: a write replaces it. So readers, listeners and the watch history share objects
without copying, and a writer copies only the dicts on the way to what it changes.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable
from itertools import takewhile
from typing import Literal, NamedTuple

import msgspec

from podplan._servers.sandbox.api.errors import ApiError
from podplan._servers.sandbox.api.resources import Json, Resource


class WatchEvent(NamedTuple):
    type: Literal["ADDED", "MODIFIED", "DELETED"]
    resource: Resource
    object: Json
    """The object as it now is; for DELETED, as it last was."""
    previous: Json | None


Listener = Callable[[WatchEvent], None]
_MAX_HISTORY_BYTES = 32 * 2**20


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


def revision_of(change: WatchEvent) -> int:
    return int(change.object["metadata"]["resourceVersion"])


def list_key(obj: Json) -> str:
    """Lists are in the order of this key."""
    return "/".join(key_of(obj))


class History:
    """The recent changes, which watches follow and paged lists look back through.

    A watch is only a position in this history, so a slow one costs no memory: it falls off the end and is told so.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._changes: defaultdict[str, deque[WatchEvent]] = defaultdict(deque)
        self._sizes: deque[tuple[str, int]] = deque()
        self._bytes = 0
        self._forgotten: defaultdict[str, int] = defaultdict(int)
        self._news: dict[str, asyncio.Event] = {}
        self._last_listed: tuple[tuple[str, int], list[Json]] = ("", 0), []
        store.listen(self._record)

    def since(self, resource: Resource, revision: int) -> list[WatchEvent]:
        """The changes after `revision`, oldest first."""
        if revision < self._forgotten[resource.name]:
            raise ApiError(410, "Expired", f"too old resource version: {revision} ({self._forgotten[resource.name]})")
        newest_first = reversed(self._changes[resource.name])
        return list(takewhile(lambda change: revision_of(change) > revision, newest_first))[::-1]

    def objects_at(self, resource: Resource, revision: int) -> list[Json]:
        """The objects as they were at `revision`, in the order that lists have."""
        # Each page of a list asks again.
        if self._last_listed[0] != (resource.name, revision):
            objects: dict[tuple[str, str], Json | None] = {key_of(obj): obj for obj in self._store.list(resource)}
            for change in reversed(self.since(resource, revision)):
                objects[key_of(change.object)] = change.previous
            self._last_listed = (resource.name, revision), sorted(filter(None, objects.values()), key=list_key)
        return self._last_listed[1]

    async def next_change(self, resource: Resource) -> None:
        await self._news.setdefault(resource.name, asyncio.Event()).wait()

    def _record(self, change: WatchEvent) -> None:
        name, size = change.resource.name, len(msgspec.json.encode(change.object))
        self._changes[name].append(change)
        self._sizes.append((name, size))
        self._bytes += size
        if name in self._news:
            self._news.pop(name).set()
        while self._bytes > _MAX_HISTORY_BYTES:
            name, size = self._sizes.popleft()
            self._bytes -= size
            self._forgotten[name] = revision_of(self._changes[name].popleft())
