"""The API's verbs on plain JSON objects, for the HTTP server and the controllers alike."""

from __future__ import annotations

import random
import uuid
from collections.abc import Callable

from podplan._sandbox.api import errors
from podplan._sandbox.api.resources import BUILT_IN, EVENTS, NAMESPACES, PODS, Json, Resource
from podplan._sandbox.api.store import Store, key_of, timestamp, with_metadata

_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_PROPAGATION_FINALIZERS = {"Orphan": "orphan", "Foreground": "foregroundDeletion"}
_SERVER_OWNED = ("uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "generation")
_MAX_EVENTS = 20_000


class Registry(Store):
    """Every verb raises ApiError as the API server would, returns the stored object, and leaves its argument alone."""

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        self.admit_quota: Callable[[Resource, Json], None] = lambda resource, obj: None
        """Called with each new object once it is admitted and valid; raises ApiError to refuse it."""
        self.admit_eviction: Callable[[Json, bool], None] = lambda pod, dry_run: None
        """Called with a pod about to be evicted; raises ApiError to refuse."""
        self._random = random.Random(seed)
        self._by_kind = {(resource.api_version, resource.kind): resource for resource in BUILT_IN}

    def resource_of(self, obj: Json) -> Resource | None:
        """The resource of an object or an owner reference, by its apiVersion and kind."""
        return self._by_kind.get((obj["apiVersion"], obj["kind"]))

    def resources(self) -> list[Resource]:
        return [*self._by_kind.values()]

    def require(self, resource: Resource, namespace: str, name: str) -> Json:
        obj = self.get(resource, namespace, name)
        if obj is None:
            raise errors.not_found(resource, name)
        return obj

    def create(self, resource: Resource, obj: Json, *, dry_run: bool = False) -> Json:
        """Default, name, admit, validate and store a new object."""
        metadata = obj["metadata"]
        name = metadata.get("name") or metadata["generateName"][:58] + "".join(self._random.choices(_NAME_LETTERS, k=5))
        obj = with_metadata(obj, name=name, uid=str(uuid.uuid4()), creationTimestamp=timestamp(), generation=1)
        obj = {**obj, "apiVersion": resource.api_version, "kind": resource.kind}
        if resource is PODS:
            obj["status"] = {"phase": "Pending"}
        self.admit_quota(resource, obj)
        if existing := self.get(resource, *key_of(obj)):
            raise errors.already_exists(resource, name, being_deleted="deletionTimestamp" in existing["metadata"])
        if dry_run:
            return obj
        events = self._objects[EVENTS.name]
        if resource is EVENTS and len(events) >= _MAX_EVENTS:
            self._remove(EVENTS, next(iter(events.values())))
        return self._put(resource, obj)

    def update(self, resource: Resource, obj: Json, *, dry_run: bool = False) -> Json:
        """Replace all but the status. Without a resourceVersion the write is unconditional; a no-op is not stored."""
        old = self._current(resource, obj)
        obj = with_metadata(obj, **{field: old["metadata"].get(field) for field in _SERVER_OWNED})
        if "status" in resource.subresources:
            obj["status"] = old.get("status", {})
        if obj.get("spec") != old.get("spec"):
            obj["metadata"]["generation"] += 1
        return self._replace(resource, old, obj, dry_run)

    def update_status(self, resource: Resource, obj: Json, *, dry_run: bool = False) -> Json:
        """Replace the status alone."""
        old = self._current(resource, obj)
        return self._replace(resource, old, {**old, "status": obj.get("status", {})}, dry_run)

    def delete(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        *,
        grace_seconds: int | None = None,
        propagation: str | None = None,
        dry_run: bool = False,
    ) -> Json:
        """Remove an object, or only set its deletionTimestamp while finalizers or a pod's grace period hold it.

        The propagation policies Orphan and Foreground add the finalizers that the garbage collector acts on.
        """
        old = self.require(resource, namespace, name)
        metadata = old["metadata"]
        finalizers = metadata.get("finalizers", [])
        if propagation:
            finalizers = [name for name in finalizers if name not in _PROPAGATION_FINALIZERS.values()]
            finalizers += [_PROPAGATION_FINALIZERS[propagation]] if propagation in _PROPAGATION_FINALIZERS else []
        obj = with_metadata(old, finalizers=finalizers or None)
        grace = _grace_period(old, grace_seconds) if resource is PODS else 0
        if grace < metadata.get("deletionGracePeriodSeconds", grace + 1):
            obj["metadata"] |= {"deletionTimestamp": timestamp(grace), "deletionGracePeriodSeconds": grace}
        if "generation" in metadata and "deletionTimestamp" not in metadata:
            obj["metadata"]["generation"] += 1
        if resource is NAMESPACES:
            obj["status"] = {**old.get("status", {}), "phase": "Terminating"}
        return self._replace(resource, old, obj, dry_run)

    def bind(self, namespace: str, name: str, node: str, *, dry_run: bool = False) -> Json:
        """Set a pod's node and its PodScheduled condition, and clear its nomination."""
        old = self.require(PODS, namespace, name)
        if "deletionTimestamp" in old["metadata"]:
            raise errors.conflict(PODS, name, f"pod {name} is being deleted, cannot be assigned to a host")
        if bound := old["spec"].get("nodeName"):
            raise errors.conflict(PODS, name, f'pod {name} is already assigned to node "{bound}"')
        if old["spec"].get("schedulingGates"):
            raise errors.conflict(PODS, name, f"pod {name} has non-empty .spec.schedulingGates")
        status = {key: value for key, value in old["status"].items() if key != "nominatedNodeName"}
        status["conditions"] = [
            *(condition for condition in status.get("conditions", ()) if condition["type"] != "PodScheduled"),
            {"type": "PodScheduled", "status": "True", "lastProbeTime": None, "lastTransitionTime": timestamp()},
        ]
        return self._replace(PODS, old, {**old, "spec": {**old["spec"], "nodeName": node}, "status": status}, dry_run)

    def evict(self, namespace: str, name: str, *, grace_seconds: int | None = None, dry_run: bool = False) -> Json:
        self.admit_eviction(self.require(PODS, namespace, name), dry_run)
        return self.delete(PODS, namespace, name, grace_seconds=grace_seconds, dry_run=dry_run)

    def finalize_namespace(self, name: str) -> Json:
        """Let go of a Terminating namespace that has been emptied."""
        old = self.require(NAMESPACES, "", name)
        return self._replace(NAMESPACES, old, {**old, "spec": {}}, dry_run=False)

    def _current(self, resource: Resource, obj: Json) -> Json:
        namespace, name = key_of(obj)
        old = self.require(resource, namespace, name)
        if obj["metadata"].get("resourceVersion") not in (None, old["metadata"]["resourceVersion"]):
            why = "the object has been modified; please apply your changes to the latest version and try again"
            raise errors.conflict(resource, name, why)
        return old

    def _replace(self, resource: Resource, old: Json, obj: Json, dry_run: bool) -> Json:
        metadata = obj["metadata"]
        if "resourceVersion" not in metadata:
            obj = with_metadata(obj, resourceVersion=old["metadata"]["resourceVersion"])
        if dry_run or obj == old:
            return obj
        held = metadata.get("finalizers") or (resource is NAMESPACES and obj.get("spec", {}).get("finalizers"))
        if metadata.get("deletionGracePeriodSeconds") == 0 and not held:
            return self._remove(resource, obj)
        return self._put(resource, obj)


def _grace_period(pod: Json, asked: int | None) -> int:
    if not pod["spec"].get("nodeName") or pod["status"].get("phase") in ("Succeeded", "Failed"):
        return 0
    seconds: int = pod["spec"].get("terminationGracePeriodSeconds", 30) if asked is None else asked
    return 1 if seconds < 0 else seconds
