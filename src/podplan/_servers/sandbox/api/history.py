"""The recent changes that watches follow and paged lists look back through.

A watch is only a position in this history, so a slow one costs no memory: it falls off the end and is told so.
"""

from __future__ import annotations

import asyncio
from collections import defaultdict, deque
from itertools import takewhile

import msgspec

from podplan._servers.sandbox.api.errors import ApiError
from podplan._servers.sandbox.api.resources import Json, Resource
from podplan._servers.sandbox.api.store import Store, WatchEvent, key_of

_MAX_BYTES = 32 * 2**20


def revision_of(change: WatchEvent) -> int:
    return int(change.object["metadata"]["resourceVersion"])


def list_key(obj: Json) -> str:
    """Lists are in the order of this key."""
    return "/".join(key_of(obj))


class History:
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
        while self._bytes > _MAX_BYTES:
            name, size = self._sizes.popleft()
            self._bytes -= size
            self._forgotten[name] = revision_of(self._changes[name].popleft())
