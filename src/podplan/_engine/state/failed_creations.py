"""The controllers that, by the cluster's own account, fail to create their pods."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import msgspec

from podplan._kube.objects.meta import Object, Part, Time
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.policy import LimitRange, Namespace, ResourceQuota
from podplan._kube.objects.raw import value_at
from podplan._kube.objects.workloads import Controller, ReplicaStatus
from podplan._sources.manifests.inventory import Inventory

_EVENT_OPENING = re.compile(r"^(Error creating( job)?: |[Cc]reate .*? failed error: )")
_QUOTA = re.compile(r"exceeded quota: ([^,]+), requested: (?!count/(?!pods|persistentvolumeclaims))")


class _Subject(Part, frozen=True, kw_only=True):
    uid: str


class _Event(Part, frozen=True, kw_only=True):
    involved_object: _Subject
    message: str
    last_timestamp: Time


class FailedCreations:
    """A Deployment or ReplicaSet says so in its status. The other kinds only write events."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory

    @cached_property
    def stored(self) -> dict[str, Controller]:
        return {one.id: one for one in self._inventory.of(Controller) if one.metadata.uid}

    def message(self, controller: Controller) -> str | None:
        """Why the API server refuses the pods. A modelled quota is left out, as it ends once there is room."""
        status = getattr(controller, "status", None)
        if isinstance(status, ReplicaStatus):
            said = status.failure if status.observed_generation >= controller.metadata.generation else None
        else:
            said = self._by_event(controller)
        quota = _QUOTA.search(said or "")
        return None if quota and f"ResourceQuota/{controller.namespace}/{quota[1]}" in self._quotas else said

    def may_be_cured(self, namespace: str, message: str) -> bool:
        """Whether the manifests write an object that the message names, or the rules of the namespace."""
        words = set(re.findall(r"[\w.-]+", message))
        return any(name in words or rules_of == namespace for name, rules_of in self._written_settings)

    def _by_event(self, controller: Controller) -> str | None:
        """An event outlives its cause, so it counts only if no pod has been created since and one is still missing."""
        event = self._events.get(controller.metadata.uid)
        if event is None:
            return None
        made = self._made[controller.metadata.uid]
        is_short = controller.per_node or controller.recurs or len(made) < (controller.replicas or 0)
        is_last = all(one.created <= event.last_timestamp.timestamp() for one in made)
        return _EVENT_OPENING.sub("", event.message) if is_short and is_last else None

    @cached_property
    def _events(self) -> dict[str, _Event]:
        events = []
        for source in self._inventory.parsed_others:
            if source.raw["kind"] == "Event" and source.raw.get("reason") == "FailedCreate":
                with suppress(msgspec.ValidationError):
                    events.append(msgspec.convert(source.raw, _Event))
        return {one.involved_object.uid: one for one in sorted(events, key=lambda one: one.last_timestamp)}

    @cached_property
    def _made(self) -> defaultdict[str, list[Object]]:
        made: defaultdict[str, list[Object]] = defaultdict(list)
        for obj in self._inventory.objects:
            if isinstance(obj, Pod | Controller) and not obj.is_finished and obj.metadata.controller:
                made[obj.metadata.controller.uid].append(obj)
        return made

    @cached_property
    def _quotas(self) -> set[str]:
        return {one.id for one in self._inventory.of(ResourceQuota)}

    @cached_property
    def _written_settings(self) -> list[tuple[object, str | None]]:
        return list(self._settings())

    def _settings(self) -> Iterator[tuple[object, str | None]]:
        for obj in self._inventory.objects:
            if not obj.metadata.uid and not isinstance(obj, Pod | Controller):
                own = obj.name if isinstance(obj, Namespace) else obj.namespace if isinstance(obj, LimitRange) else None
                yield obj.name, own
        for source in self._inventory.parsed_others:
            if source.passage and not value_at(source.raw, ("metadata", "uid")):
                yield str(value_at(source.raw, ("metadata", "name"))), None
