"""The API's verbs on plain JSON objects, for the HTTP server and the controllers alike."""

import random
import time
import uuid
from collections.abc import Callable, Sequence
from itertools import chain

from podplan._kube.objects.policy import SYSTEM_PRIORITIES
from podplan._kube.versions import KubeVersion
from podplan._servers.fields import without
from podplan._servers.notices import pod_condition, timestamp, with_condition
from podplan._servers.sandbox.api import definitions, errors, lifecycle, resources, validation
from podplan._servers.sandbox.api.admission import Admitter, require_namespace
from podplan._servers.sandbox.api.conform import conform
from podplan._servers.sandbox.api.resources import DEFINITIONS, EVENTS, NAMESPACES, PODS, Json, Resource
from podplan._servers.sandbox.api.schema import shape_of
from podplan._servers.sandbox.api.store import Store, WatchEvent, key_of, with_metadata

_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_PROPAGATION_FINALIZERS = {"Orphan": "orphan", "Foreground": "foregroundDeletion"}
_SERVER_OWNED = ("uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "generation")
_IMMORTAL_NAMESPACES = ("default", "kube-public", "kube-system")
_MAX_EVENTS = 20_000
_MAX_GRACE_SECONDS = 2**32


class Registry(Store):
    """Every verb raises ApiError as the API server would, returns the stored object, and leaves its argument alone."""

    def __init__(self, version: KubeVersion, seed: int = 0) -> None:
        super().__init__()
        self.version = version
        self.admit_quota: Callable[[Resource, Json], None] = lambda resource, obj: None
        """Called with each new object once it is admitted and valid; raises ApiError to refuse it."""
        self.admit_eviction: Callable[[Json, bool], None] = lambda pod, dry_run: None
        """Called with a pod about to be evicted; raises ApiError to refuse."""
        self._random = random.Random(seed)
        self._by_kind = {(resource.api_version, resource.kind): resource for resource in resources.BUILT_IN}
        self._pruned: set[str] = set()
        self._admitter = Admitter(self, version)
        self.listen(self._follow_definitions)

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
        given = obj["metadata"]
        name = given.get("name") or self._free_name(resource, given)
        identity = dict.fromkeys(_SERVER_OWNED) | {"uid": str(uuid.uuid4()), "creationTimestamp": timestamp()}
        obj = _defaulted(resource, with_metadata(obj, name=name, **identity))
        if resource.namespaced:
            require_namespace(self, resource, given)
        validation.check(self, self.version, resource, obj, None)
        obj = self._admitter.admit(resource, lifecycle.created(self, resource, obj))
        if given.get("resourceVersion") and not dry_run:
            raise errors.ApiError(500, "", "resourceVersion should not be set on objects to be created")
        if existing := self.get(resource, *key_of(obj)):
            raise errors.already_exists(resource, name, being_deleted="deletionTimestamp" in existing["metadata"])
        self.admit_quota(resource, obj)
        if dry_run:
            return obj
        events = self._objects[EVENTS.name]
        if resource is EVENTS and len(events) >= _MAX_EVENTS:
            self._remove(EVENTS, next(iter(events.values())))
        return self._put(resource, obj)

    def restore(self, resource: Resource, obj: Json, *, whole: bool = True) -> Json:
        """Store, unchecked and with its identity and status, what `conform` made of a real server's object.

        A snapshot's objects are not `whole`: they hold only the fields that bear on placement.
        """
        if existing := self.get(resource, *key_of(obj)):
            self._remove(resource, existing)
        obj = with_metadata(obj, uid=obj["metadata"].get("uid") or str(uuid.uuid4()))
        if not whole and resource is not PODS:
            self._pruned.add(obj["metadata"]["uid"])
        return self._put(resource, lifecycle.restored(self, resource, obj))

    def update(self, resource: Resource, obj: Json, *, dry_run: bool = False) -> Json:
        """Replace all but the status. Without a resourceVersion the write is unconditional; a no-op is not stored."""
        old = self._current(resource, obj)
        obj = with_metadata(obj, **{field: old["metadata"].get(field) for field in _SERVER_OWNED})
        obj = lifecycle.updated(self, resource, old, _defaulted(resource, obj) | {"apiVersion": old["apiVersion"]})
        validation.check(self, self.version, resource, obj, old, whole=old["metadata"]["uid"] not in self._pruned)
        return self._replace(resource, old, obj, dry_run)

    def update_status(self, resource: Resource, obj: Json, *, dry_run: bool = False) -> Json:
        """Replace the status, with the annotations and the record of who wrote them."""
        old = self._current(resource, obj)
        kept = old
        if obj["metadata"] is not old["metadata"]:
            kept = with_metadata(old, **{key: obj["metadata"].get(key) for key in ("annotations", "managedFields")})
        return self._replace(resource, old, {**kept, "status": obj.get("status", {})}, dry_run)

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
        if resource is NAMESPACES and name in _IMMORTAL_NAMESPACES:
            raise errors.forbidden(resource, name, "this namespace may not be deleted")
        if resource is resources.PRIORITY_CLASSES and name in SYSTEM_PRIORITIES:
            raise errors.forbidden(resource, name, "this is a system priority class and cannot be deleted")
        metadata = old["metadata"]
        finalizers = metadata.get("finalizers", [])
        if propagation:
            finalizers = [name for name in finalizers if name not in _PROPAGATION_FINALIZERS.values()]
            finalizers += [_PROPAGATION_FINALIZERS[propagation]] if propagation in _PROPAGATION_FINALIZERS else []
        obj = with_metadata(old, finalizers=finalizers or None)
        if resource is not PODS and not _is_held(resource, obj):
            return obj if dry_run else self._discard(resource, obj)
        grace = _grace_period(old, grace_seconds) if resource is PODS else 0
        if "deletionTimestamp" not in metadata or grace < metadata.get("deletionGracePeriodSeconds", 0):
            obj["metadata"] |= {
                "deletionTimestamp": timestamp(time.time() + grace),
                "deletionGracePeriodSeconds": grace,
            }
        if "generation" in metadata and "deletionTimestamp" not in metadata:
            obj["metadata"]["generation"] += 1
        if resource is NAMESPACES:
            obj = with_metadata(obj, deletionGracePeriodSeconds=None) | {"status": {"phase": "Terminating"}}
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
        status = without(old["status"], "nominatedNodeName")
        status["conditions"] = with_condition(status.get("conditions"), pod_condition("PodScheduled", True))
        return self._replace(PODS, old, {**old, "spec": {**old["spec"], "nodeName": node}, "status": status}, dry_run)

    def evict(self, namespace: str, name: str, *, grace_seconds: int | None = None, dry_run: bool = False) -> Json:
        self.admit_eviction(self.require(PODS, namespace, name), dry_run)
        return self.delete(PODS, namespace, name, grace_seconds=grace_seconds, dry_run=dry_run)

    def finalize_namespace(self, name: str, left: Sequence[str] = (), *, dry_run: bool = False) -> Json:
        """Set the finalizers in a namespace's spec; with none `left`, a Terminating namespace goes."""
        old = self.require(NAMESPACES, "", name)
        return self._replace(NAMESPACES, old, {**old, "spec": {"finalizers": [*left]} if left else {}}, dry_run)

    def _free_name(self, resource: Resource, metadata: Json) -> str:
        prefix: str = metadata.get("generateName", "")[:58]
        while prefix:
            name = prefix + "".join(self._random.choices(_NAME_LETTERS, k=5))
            if not self.get(resource, metadata.get("namespace", ""), name):
                return name
        return ""

    def _current(self, resource: Resource, obj: Json) -> Json:
        namespace, name = key_of(obj)
        old = self.require(resource, namespace, name)
        if (uid := obj["metadata"].get("uid")) not in (None, old["metadata"]["uid"]):
            raise errors.precondition_failed(resource, name, "UID", uid, old["metadata"]["uid"])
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
        due = "deletionTimestamp" in metadata and not metadata.get("deletionGracePeriodSeconds")
        if due and not _is_held(resource, obj):
            return self._discard(resource, obj)
        return self._put(resource, obj)

    def _discard(self, resource: Resource, obj: Json) -> Json:
        for defined in definitions.defined_by(obj) if resource is DEFINITIONS else ():
            for instance in self.list(defined):
                self._remove(defined, instance)
        return self._remove(resource, obj)

    def _follow_definitions(self, change: WatchEvent) -> None:
        if change.resource is DEFINITIONS:
            custom = chain.from_iterable(map(definitions.defined_by, self.list(DEFINITIONS)))
            self._by_kind = {
                (resource.api_version, resource.kind): resource for resource in (*resources.BUILT_IN, *custom)
            }


def _defaulted(resource: Resource, obj: Json) -> Json:
    obj = {**obj, "apiVersion": resource.api_version, "kind": resource.kind}
    # Events are most of what controllers write, and have no defaults.
    return obj if resource is EVENTS else conform(obj, shape_of(resource))


def _is_held(resource: Resource, obj: Json) -> bool:
    return bool(obj["metadata"].get("finalizers") or (resource is NAMESPACES and obj["spec"].get("finalizers")))


def _grace_period(pod: Json, asked: int | None) -> int:
    if not pod["spec"].get("nodeName") or pod["status"].get("phase") in ("Succeeded", "Failed"):
        return 0
    seconds: int = pod["spec"]["terminationGracePeriodSeconds"] if asked is None else asked
    return 1 if seconds < 0 else min(seconds, _MAX_GRACE_SECONDS)
