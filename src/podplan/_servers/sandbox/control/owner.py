"""What the controllers of workloads share: claiming dependents, and creating and deleting pods."""

import time
from typing import ClassVar

from podplan._kube.objects.selectors import matches
from podplan._kube.objects.workloads import Controller
from podplan._servers.fields import controller_of, is_deleted, labels_of, name_of, namespace_of, owners_of, uid_of
from podplan._servers.notices import condition_of, seconds_of
from podplan._servers.sandbox.api.errors import ApiError
from podplan._servers.sandbox.api.resources import PODS, Json, Resource
from podplan._servers.sandbox.api.store import WatchEvent, with_metadata
from podplan._servers.sandbox.control.pod_status import is_ready, is_refused
from podplan._servers.sandbox.control.reconciler import Reconciler, per_object

_CREATION_BURST = 100
"""A controller makes at most this many pods in one go, so that the API keeps answering meanwhile."""
_SECONDS_AFTER_REFUSAL = 5
"""A kubelet that refused a pod will likely refuse its replacement, and that loop must not take all the time."""


def reference_to(owner: Json) -> Json:
    identity = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name_of(owner), "uid": uid_of(owner)}
    return identity | {"controller": True, "blockOwnerDeletion": True}


def pod_from(owner: Json, template: Json, labels: dict[str, str] | None = None) -> Json:
    written = template.get("metadata") or {}
    metadata = {
        "generateName": f"{name_of(owner)}-",
        "namespace": namespace_of(owner),
        "labels": (written.get("labels") or {}) | (labels or {}),
        "annotations": written.get("annotations"),
        "finalizers": written.get("finalizers"),
        "ownerReferences": [reference_to(owner)],
    }
    metadata = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


class Owner(Reconciler):
    dependent_resources: ClassVar[tuple[Resource, ...]] = (PODS,)
    _backoff_until: dict[str, float] = per_object()

    def notice(self, change: WatchEvent) -> None:
        super().notice(change)
        if change.resource not in self.dependent_resources:
            return
        for version in (change.object, change.previous or change.object):
            self.soon(self.index.controller(version, self.resource.kind))
        if not controller_of(change.object) and change.type != "DELETED" and _may_now_be_adopted(change):
            self.soon(*self.api.list(self.resource, namespace_of(change.object)))
        owner = self.index.controller(change.object, self.resource.kind)
        if owner and change.type == "MODIFIED" and change.resource is PODS and is_refused(change.object):
            self._backoff_until[uid_of(owner)] = time.time() + _SECONDS_AFTER_REFUSAL

    def creation_burst(self, owner: Json) -> int:
        """How many pods the owner may make now. If none, it is looked at again when it may."""
        return _CREATION_BURST if self.has_passed(self._backoff_until.get(uid_of(owner), 0), owner) else 0

    def claim(self, owner: Json, resource: Resource) -> list[Json]:
        """The owner's dependents, once it has adopted the orphans that it selects and let go of what it does not."""
        if not is_deleted(owner):
            selector = self.index.typed(owner, Controller).selector
            for obj in self.index.controlled(owner, resource):
                if not matches(selector, labels_of(obj)):
                    self.disown(obj, {uid_of(owner)})
            for obj in self.index.orphans(resource, namespace_of(owner)):
                if matches(selector, labels_of(obj)) and not is_deleted(obj) and self.may_adopt(owner, obj):
                    others = [each for each in owners_of(obj) if each["uid"] != uid_of(owner)]
                    self.api.update(resource, with_metadata(obj, ownerReferences=[*others, reference_to(owner)]))
        return self.index.controlled(owner, resource)

    def may_adopt(self, owner: Json, orphan: Json) -> bool:
        return True

    def is_available(self, owner: Json, pod: Json) -> bool:
        """Whether the pod has been ready for `minReadySeconds`. If not yet, the owner is looked at again by then."""
        if is_deleted(pod) or not is_ready(pod):
            return False
        needed = owner["spec"].get("minReadySeconds")
        since = needed and (condition_of(pod, "Ready") or {}).get("lastTransitionTime")
        return not since or self.has_passed(seconds_of(since) + needed, owner)

    def create_pod(self, owner: Json, pod: Json) -> str | None:
        """Gives the API's words if it refuses the pod; the owner then tries again later."""
        try:
            created = self.api.create(PODS, pod)
        except ApiError as error:
            self.warn_and_retry(owner, "FailedCreate", f"Error creating: {error.message}")
            return error.message
        self.tell(owner, "SuccessfulCreate", f"Created pod: {name_of(created)}")
        return None

    def delete_pod(self, owner: Json, pod: Json) -> None:
        self.delete(pod)
        self.tell(owner, "SuccessfulDelete", f"Deleted pod: {name_of(pod)}")


def _may_now_be_adopted(change: WatchEvent) -> bool:
    old = change.previous
    return old is None or controller_of(old) is not None or labels_of(old) != labels_of(change.object)
