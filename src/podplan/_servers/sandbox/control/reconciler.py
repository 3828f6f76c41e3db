"""What every reconciler shares: a set of objects to look at again, timers, and ways to write."""

import time
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from random import Random
from typing import ClassVar

from podplan._kube.versions import KubeVersion
from podplan._servers.notices import with_condition
from podplan._servers.sandbox.api.errors import ApiError
from podplan._servers.sandbox.api.registry import Registry
from podplan._servers.sandbox.api.resources import PODS, Json, Resource
from podplan._servers.sandbox.api.store import WatchEvent, key_of, with_metadata
from podplan._servers.sandbox.control.events import Recorder
from podplan._servers.sandbox.control.index import Index, status_of, uid_of
from podplan._servers.sandbox.control.scheduler_cache import SchedulerCache

RETRY_SECONDS = 1.0


@dataclass(frozen=True)
class Context:
    api: Registry
    index: Index
    model: SchedulerCache
    recorder: Recorder
    version: KubeVersion
    random: Random


class Reconciler(ABC):
    """Makes the cluster agree with one kind of object. `notice` only marks work; `reconcile` does it, later."""

    resource: ClassVar[Resource]
    component: ClassVar[str]
    """The source of its Events."""

    def __init__(self, context: Context) -> None:
        self.context, self.api, self.index = context, context.api, context.index
        self._marked: dict[str, None] = {}
        self._timers: dict[str, float] = {}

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

    def forget(self, uid: str) -> None:
        """Drop what is remembered about an object that has gone."""
        self._timers.pop(uid, None)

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
        self._record(about, "Normal", reason, message, field_path)

    def warn(self, about: Json, reason: str, message: str) -> None:
        self._record(about, "Warning", reason, message, "")

    def _record(self, about: Json, type_: str, reason: str, message: str, field_path: str) -> None:
        recorder = self.context.recorder
        recorder.record(about, type_, reason, message, self.component, field_path, combine=True)

    def latest(self, obj: Json) -> Json:
        """The stored version of an object that this reconciler has written to since it read it."""
        return self.index.by_uid(uid_of(obj)) or obj

    def set_status(self, obj: Json, status: Json) -> Json:
        """Fields that are None are left out."""
        obj = self.latest(obj)
        status = {key: value for key, value in status.items() if value is not None}
        if status == obj.get("status"):
            return obj
        return self.api.update_status(self.resource_of(obj), obj | {"status": status})

    def set_condition(self, obj: Json, condition: Json) -> Json:
        status = status_of(self.latest(obj))
        return self.set_status(
            obj, status | {"conditions": with_condition(status.get("conditions"), condition, time.time())}
        )

    def drop_finalizer(self, obj: Json, finalizer: str) -> None:
        obj = self.latest(obj)
        remaining = [name for name in obj["metadata"].get("finalizers") or () if name != finalizer]
        self.api.update(self.resource_of(obj), with_metadata(obj, finalizers=remaining or None))

    def resource_of(self, obj: Json) -> Resource:
        resource = self.api.resource_of(obj)
        assert resource, "every stored object has a resource"
        return resource

    def delete(self, obj: Json, *, propagation: str | None = None) -> None:
        with suppress(ApiError):  # It has gone already.
            self.api.delete(self.resource_of(obj), *key_of(obj), propagation=propagation)

    def force_delete(self, pod: Json) -> None:
        with suppress(ApiError):
            self.api.delete(PODS, *key_of(pod), grace_seconds=0)
