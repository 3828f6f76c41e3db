"""What every reconciler shares: a set of objects to look at again, timers, what it remembers, and ways to write."""

import time
from abc import ABC, abstractmethod
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from ipaddress import IPv4Address
from random import Random
from typing import Any, ClassVar

from podplan._servers.fields import owners_of, status_of, uid_of
from podplan._servers.notices import with_condition
from podplan._servers.sandbox.api.errors import ApiError
from podplan._servers.sandbox.api.registry import Registry
from podplan._servers.sandbox.api.resources import Json, Resource
from podplan._servers.sandbox.api.store import WatchEvent, key_of, with_metadata
from podplan._servers.sandbox.control.events import Recorder
from podplan._servers.sandbox.control.index import Index, SchedulerCache

_RETRY_SECONDS = 1.0


class AddressPool:
    """Hands out IP addresses, and takes them back when their holders go."""

    def __init__(self, first: str) -> None:
        self._next = IPv4Address(first)
        self._returned: deque[str] = deque()
        self._held: dict[str, str] = {}

    def address_for(self, uid: str) -> str:
        if uid not in self._held:
            self._held[uid] = self._returned.popleft() if self._returned else self._fresh()
        return self._held[uid]

    def pop(self, uid: str, default: None) -> None:
        """Takes back the holder's address. It has the form of `dict.pop`, so that `forget` treats both alike."""
        if address := self._held.pop(uid, default):
            self._returned.append(address)

    def _fresh(self) -> str:
        while self._next.packed[-1] in (0, 1, 255):
            self._next += 1
        self._next += 1
        return str(self._next - 1)


def per_object() -> Any:
    """Declares a reconciler's dict, keyed by uid. An object's entry is dropped when the object is deleted."""
    return cached_property(lambda reconciler: reconciler.tracked({}))


def address_pool(first: str) -> Any:
    """Declares a reconciler's `AddressPool`. An object's address returns to it when the object is deleted."""
    return cached_property(lambda reconciler: reconciler.tracked(AddressPool(first)))


@dataclass(frozen=True)
class Context:
    api: Registry
    index: Index
    model: SchedulerCache
    recorder: Recorder
    random: Random


class Reconciler(ABC):
    """Makes the cluster agree with one kind of object. `notice` only marks work; `reconcile` does it, later."""

    resource: ClassVar[Resource]
    component: ClassVar[str]
    """The name that its Events give as their source."""
    _timers: dict[str, float] = per_object()

    def __init__(self, context: Context) -> None:
        self.context, self.api, self.index = context, context.api, context.index
        self._marked: dict[str, None] = {}
        self._memories: list[dict[str, Any] | AddressPool] = []

    @abstractmethod
    def reconcile(self, obj: Json) -> None: ...

    def notice(self, change: WatchEvent) -> None:
        if change.resource is self.resource and change.type != "DELETED":
            self.soon(change.object)

    def soon(self, *objects: Json | None) -> None:
        for obj in objects:
            if obj:
                self._marked[uid_of(obj)] = None

    def after(self, seconds: float, obj: Json) -> None:
        """Look at the object again by then, or sooner if that was asked for already."""
        uid, due = uid_of(obj), time.time() + seconds
        self._timers[uid] = min(due, self._timers.get(uid, due))

    def has_passed(self, deadline: float, obj: Json) -> bool:
        """Whether the deadline has passed. If it has not, the object is looked at again when it does."""
        if (remaining := deadline - time.time()) > 0:
            self.after(remaining, obj)
        return remaining <= 0

    def tracked(self, memory: dict[str, Any] | AddressPool) -> object:
        self._memories.append(memory)
        return memory

    def forget(self, uid: str) -> None:
        for memory in self._memories:
            memory.pop(uid, None)

    def next_due(self) -> float | None:
        return 0.0 if self._marked else min(self._timers.values(), default=None)

    def take_work(self) -> list[str]:
        """The uids of the objects to reconcile now."""
        now = time.time()
        for uid in [uid for uid, due in self._timers.items() if due <= now]:
            del self._timers[uid]
            self._marked[uid] = None
        work, self._marked = list(self._marked), {}
        return work

    def tell(self, about: Json, reason: str, message: str, field_path: str = "") -> None:
        self.context.recorder.record(about, "Normal", reason, message, self.component, field_path, combine=True)

    def warn(self, about: Json, reason: str, message: str) -> None:
        self.context.recorder.record(about, "Warning", reason, message, self.component, "", combine=True)

    def warn_and_retry(self, about: Json, reason: str, message: str) -> None:
        self.warn(about, reason, message)
        self.after(_RETRY_SECONDS, about)

    def latest(self, obj: Json) -> Json:
        """The stored version of an object that this reconciler has written to since it read it."""
        return self.index.by_uid(uid_of(obj)) or obj

    def set_status(self, obj: Json, status: Json) -> Json:
        """Stores the status if it has changed, leaving out the fields that are None."""
        obj = self.latest(obj)
        status = {key: value for key, value in status.items() if value is not None}
        if status == obj.get("status"):
            return obj
        return self.api.update_status(self.resource_of(obj), obj | {"status": status})

    def set_condition(self, obj: Json, condition: Json) -> Json:
        status = status_of(self.latest(obj))
        return self.set_status(obj, status | {"conditions": with_condition(status.get("conditions"), condition)})

    def drop_finalizer(self, obj: Json, finalizer: str) -> None:
        obj = self.latest(obj)
        remaining = [name for name in obj["metadata"].get("finalizers") or () if name != finalizer]
        self.api.update(self.resource_of(obj), with_metadata(obj, finalizers=remaining or None))

    def disown(self, obj: Json, owner_uids: set[str]) -> None:
        remaining = [owner for owner in owners_of(obj) if owner["uid"] not in owner_uids]
        self.api.update(self.resource_of(obj), with_metadata(obj, ownerReferences=remaining or None))

    def resource_of(self, obj: Json) -> Resource:
        resource = self.api.resource_of(obj)
        assert resource, "every stored object has a resource"
        return resource

    def delete(self, obj: Json, *, propagation: str | None = None, grace_seconds: int | None = None) -> None:
        with suppress(ApiError):  # It has gone already.
            self.api.delete(self.resource_of(obj), *key_of(obj), propagation=propagation, grace_seconds=grace_seconds)
