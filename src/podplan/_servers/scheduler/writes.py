"""What the scheduler writes to pods and volumes.

Each write names the resource version that the decision was made on, so it fails if the object has changed since.
"""

import time
from http import HTTPStatus
from typing import TypeVar

import msgspec

from podplan._kube.objects.labels import SELECTED_NODE
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.storage import PersistentVolumeClaim
from podplan._servers import notices
from podplan._servers.notices import Json
from podplan._servers.scheduler.watch import Versioned, decode_stored
from podplan._sources.live.server import ApiReader, ServerError, collection_path

_OVERTAKEN = (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND)
T = TypeVar("T")


class ApiWriter(ApiReader):
    """A connection that may change a cluster. Only the scheduler has one."""

    def write(self, method: str, path: str, body: Json, shape: type[T]) -> T:
        """Sends the request without retrying, because only the caller knows whether a write is safe to repeat."""
        content_type = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        content = msgspec.json.encode(body)
        return self._send(method, path, shape, content=content, headers={"Content-Type": content_type})


def was_overtaken(error: ServerError) -> bool:
    """Whether the write failed because the object has changed or gone."""
    return error.code in _OVERTAKEN


def bind(server: ApiWriter, stored: Versioned, node: str) -> None:
    pod = stored.obj
    binding = {
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"name": pod.name, "uid": pod.metadata.uid, "resourceVersion": stored.version},
        "target": {"apiVersion": "v1", "kind": "Node", "name": node},
    }
    server.write("POST", f"{_path(pod)}/binding", binding, msgspec.Raw)


def void_binding(server: ApiWriter, pod: Versioned) -> None:
    """Makes sure that a binding sent for this version has either happened already or never will."""
    # The message includes the version so that the write is never a no-op, and so bumps the resource version.
    message = f"scheduling was interrupted at resource version {pod.version}, and will be retried"
    condition = notices.pod_condition("PodScheduled", False, "SchedulerError", message)
    try:
        set_condition(server, pod, condition)
    except ServerError as error:
        if not was_overtaken(error):
            raise


def reread(server: ApiWriter, pod: Pod) -> Versioned | None:
    try:
        return decode_stored(Pod, server.get(_path(pod), msgspec.Raw))
    except ServerError as error:
        if error.code != HTTPStatus.NOT_FOUND:
            raise
    return None


def set_condition(server: ApiWriter, pod: Versioned, condition: Json, nominated: str | None = None) -> Versioned:
    """Sets a pod condition and `nominatedNodeName`. None leaves the nomination alone, and "" clears it."""
    assert isinstance(pod.obj, Pod)
    before = [msgspec.to_builtins(old) for old in pod.obj.status.conditions if old.type == condition["type"]]
    status: Json = {"conditions": notices.with_condition(before, condition, time.time())}
    if nominated is not None:
        status["nominatedNodeName"] = nominated or None
    return _patch(server, pod, {"status": status}, "/status")


def withdraw_nomination(server: ApiWriter, pod: Versioned) -> Versioned:
    return _patch(server, pod, {"status": {"nominatedNodeName": None}}, "/status")


def preempt(server: ApiWriter, victim: Versioned, scheduler_name: str) -> Versioned:
    set_condition(server, victim, notices.preempted(scheduler_name))
    options = {"preconditions": {"uid": victim.obj.metadata.uid}}
    return decode_stored(Pod, server.write("DELETE", _path(victim.obj), options, msgspec.Raw))


def request_disk(server: ApiWriter, claim: Versioned, node: str) -> Versioned:
    """Tells the claim's provisioner where the disk is wanted."""
    return _patch(server, claim, {"metadata": {"annotations": {SELECTED_NODE: node}}})


def reserve_volume(server: ApiWriter, volume: Versioned, claim: PersistentVolumeClaim) -> Versioned:
    """Sets the volume's `claimRef`. The volume controller then completes the binding."""
    names = {"namespace": claim.namespace, "name": claim.name, "uid": claim.metadata.uid}
    changes = {
        "metadata": {"annotations": {"pv.kubernetes.io/bound-by-controller": "yes"}},
        "spec": {"claimRef": {"apiVersion": claim.api_version, "kind": claim.kind, **names}},
    }
    return _patch(server, volume, changes)


def _patch(server: ApiWriter, stored: Versioned, changes: Json, subresource: str = "") -> Versioned:
    obj = stored.obj
    body = changes | {"metadata": changes.get("metadata", {}) | {"resourceVersion": stored.version}}
    return decode_stored(type(obj), server.write("PATCH", _path(obj) + subresource, body, msgspec.Raw))


def _path(obj: Object) -> str:
    return f"{collection_path(type(obj), obj.namespace)}/{obj.name}"
