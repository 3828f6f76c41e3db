"""Admission of new objects. A pod's is the same as in `podplan check`, written back into its JSON."""

from collections.abc import Iterator
from typing import Any

import msgspec

from podplan._kube.apiserver.admission.admit import Admission, Refused
from podplan._kube.apiserver.defaults import qos_class
from podplan._kube.cluster.storage import Storage
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.storage import PersistentVolumeClaim
from podplan._kube.versions import KubeVersion
from podplan._servers.fields import dig
from podplan._servers.sandbox.api import errors, resources
from podplan._servers.sandbox.api.resources import Json, Resource
from podplan._servers.sandbox.api.store import Store, WatchEvent, with_metadata
from podplan._sources.manifests.decoding import decode
from podplan._sources.manifests.encoding import plain

_BEARING_ON_PODS = (resources.LIMIT_RANGES, resources.PRIORITY_CLASSES, resources.RUNTIME_CLASSES)
_PODS_PER_ADMISSION = 1000
"""An Admission remembers every kind of pod that it has seen, so it is replaced now and then."""


def require_namespace(store: Store, resource: Resource, metadata: Json) -> None:
    name = metadata.get("namespace", "")
    namespace = store.get(resources.NAMESPACES, "", name)
    if namespace is None:
        raise errors.not_found(resources.NAMESPACES, name)
    if "deletionTimestamp" in namespace["metadata"]:
        why = f"unable to create new content in namespace {name} because it is being terminated"
        raise errors.forbidden(resource, metadata.get("name") or metadata.get("generateName", ""), why)


class Admitter:
    def __init__(self, store: Store, version: KubeVersion) -> None:
        self._store, self._version = store, version
        self._admission: Admission | None = None
        self._admitted = 0
        store.listen(self._notice)

    def admit(self, resource: Resource, obj: Json) -> Json:
        if resource is resources.PODS:
            return self._pod(obj)
        if resource is resources.CLAIMS:
            return self._claim(obj)
        if resource is resources.PRIORITY_CLASSES and obj.get("globalDefault"):
            self._refuse_second_default(obj["metadata"]["name"])
        return obj

    def _notice(self, change: WatchEvent) -> None:
        if change.resource in _BEARING_ON_PODS:
            self._admission = None

    def _pod(self, obj: Json) -> Json:
        self._admitted += 1
        if self._admission is None or self._admitted % _PODS_PER_ADMISSION == 0:
            objects = (decode(one) for resource in _BEARING_ON_PODS for one in self._store.list(resource))
            self._admission = Admission(objects, self._version, assume_missing=False)
        pod = decode(with_metadata(obj, uid=None))
        assert isinstance(pod, Pod)
        try:
            admitted = self._admission.admit(pod).spec
        except Refused as refused:
            details = errors.details_of(resources.PODS, pod.name)
            if refused.invalid:
                raise errors.ApiError(422, "Invalid", refused.message) from None
            raise errors.ApiError(403, "Forbidden", refused.message, details) from None
        spec = _with_changes(obj["spec"], pod.spec, admitted)
        if filled := "; ".join(_filled_in(obj["spec"], spec)):
            note = {"kubernetes.io/limit-ranger": f"LimitRanger plugin set: {filled}"}
            obj = with_metadata(obj, annotations=obj["metadata"].get("annotations", {}) | note)
        return obj | {"spec": spec, "status": obj["status"] | {"qosClass": qos_class(admitted)}}

    def _claim(self, obj: Json) -> Json:
        storage, claim = Storage(), decode(obj)
        assert isinstance(claim, PersistentVolumeClaim)
        for declared in self._store.list(resources.STORAGE_CLASSES):
            storage.put(decode(declared))
        if claim.storage_class is None and (name := storage.class_name(claim)):
            return obj | {"spec": obj["spec"] | {"storageClassName": name}}
        return obj

    def _refuse_second_default(self, name: str) -> None:
        for other in self._store.list(resources.PRIORITY_CLASSES):
            if other.get("globalDefault") and (first := other["metadata"]["name"]) != name:
                why = f"PriorityClass {first} is already marked as default. Only one default can exist"
                raise errors.forbidden(resources.PRIORITY_CLASSES, name, why)


def _with_changes(raw: Any, before: Any, after: Any) -> Any:
    """Writes the changes from the typed `before` to `after` into `raw`, keeping the fields that they lack."""
    if before == after:
        return raw
    if isinstance(before, msgspec.Struct) and raw is not None and after is not None:
        changed = {
            key: _with_changes(raw.get(key), old, new)
            for name, key in zip(before.__struct_fields__, before.__struct_encode_fields__, strict=True)
            if (old := getattr(before, name)) != (new := getattr(after, name))
        }
        return raw | changed
    if isinstance(before, tuple) and raw and len(before) == len(after):
        return list(map(_with_changes, raw, before, after))
    return plain(after)


def _filled_in(before: Json, after: Json) -> Iterator[str]:
    for key, what in (("containers", "container"), ("initContainers", "init container")):
        for old, new in zip(before.get(key, ()), after.get(key, ()), strict=True):
            for side in ("request", "limit"):
                if added := dig(new, f"resources.{side}s", {}).keys() - dig(old, f"resources.{side}s", {}).keys():
                    yield f"{', '.join(sorted(added))} {side} for {what} {new['name']}"
