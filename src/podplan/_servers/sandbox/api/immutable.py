"""What an update may not change."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import msgspec

from podplan._servers.sandbox.api.errors import StatusCause
from podplan._servers.sandbox.api.resources import Json, Resource
from podplan._servers.sandbox.api.selection import dig

_FIELDS = {
    "CustomResourceDefinition": "spec.scope spec.names.kind",
    "DaemonSet": "spec.selector",
    "Deployment": "spec.selector",
    "ReplicaSet": "spec.selector",
    "Job": "spec.selector spec.completionMode spec.podFailurePolicy spec.backoffLimitPerIndex",
    "ControllerRevision": "data",
    "RuntimeClass": "handler",
    "Secret": "type",
    "StorageClass": "parameters provisioner reclaimPolicy volumeBindingMode",
}
_STATEFUL_SET_MUTABLE = (
    *("replicas", "ordinals", "template", "updateStrategy", "revisionHistoryLimit"),
    *("persistentVolumeClaimRetentionPolicy", "minReadySeconds"),
)
_POD_MUTABLE = ("activeDeadlineSeconds", "tolerations", "schedulingGates")
_POD_RULE = (
    "Forbidden: pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,"
    "`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),"
    "`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)"
)
_CLAIM_RULE = (
    "Forbidden: spec is immutable after creation except resources.requests "
    "and volumeAttributesClassName for bound claims"
)
_PLACEMENT = ("affinity", "nodeSelector", "tolerations", "schedulingGates")


def faults(resource: Resource, old: Json, obj: Json) -> Iterator[StatusCause]:
    added = [name for name in dig(obj, "metadata.finalizers", ()) if name not in dig(old, "metadata.finalizers", ())]
    if added and "deletionTimestamp" in old["metadata"]:
        why = "no new finalizers can be added if the object is being deleted, found new finalizers"
        yield StatusCause("metadata.finalizers", f"Forbidden: {why} []string{{{_written(added)[1:-1]}}}")
    if not resource.definition:
        yield from _changed(old, obj, *_FIELDS.get(resource.kind, "").split())
        yield from _RULES[resource.kind](old, obj) if resource.kind in _RULES else ()


def _written(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _changed(old: Json, obj: Json, *paths: str, why: str = "field is immutable") -> Iterator[StatusCause]:
    for path in paths:
        if dig(obj, path) != dig(old, path):
            yield StatusCause(path, f"Invalid value: {_written(dig(obj, path))}: {why}")


def _without(mapping: Json, *keys: str) -> Json:
    return {key: value for key, value in mapping.items() if key not in keys}


def _pod(old: Json, obj: Json) -> Iterator[StatusCause]:
    was, spec = old["spec"], obj["spec"]
    for name in ("containers", "initContainers"):
        if len(spec.get(name, ())) != len(was.get(name, ())):
            yield StatusCause(f"spec.{name}", "Forbidden: pod updates may not add or remove containers")
            return
    kept = [_without(toleration, "tolerationSeconds") for toleration in spec.get("tolerations", ())]
    if any(_without(toleration, "tolerationSeconds") not in kept for toleration in was.get("tolerations", ())):
        yield StatusCause(
            "spec.tolerations", "Forbidden: existing toleration can not be modified except its tolerationSeconds"
        )
    for index, gate in enumerate(spec.get("schedulingGates", ())):
        if gate not in was.get("schedulingGates", ()):
            why = f"only deletion is allowed, but found new scheduling gate '{gate['name']}'"
            yield StatusCause(f"spec.schedulingGates[{index}].name", f"Forbidden: {why}")
    gated = bool(was.get("schedulingGates"))
    if gated and not was.get("nodeSelector", {}).items() <= spec.get("nodeSelector", {}).items():
        yield from _changed(
            old,
            obj,
            "spec.nodeSelector",
            why="only additions to spec.nodeSelector are allowed (no mutations or deletions)",
        )
    if _fixed_in_pod(spec, gated) != _fixed_in_pod(was, gated):
        yield StatusCause("spec", _POD_RULE)


def _fixed_in_pod(spec: Json, gated: bool) -> Json:
    fixed = _without(spec, *_POD_MUTABLE)
    for name in ("containers", "initContainers"):
        fixed[name] = [_without(container, "image") for container in spec.get(name, ())]
    if gated:
        fixed |= {"nodeSelector": None, "affinity": _without(spec.get("affinity", {}), "nodeAffinity")}
    return fixed


def _stateful_set(old: Json, obj: Json) -> Iterator[StatusCause]:
    if _without(obj["spec"], *_STATEFUL_SET_MUTABLE) != _without(old["spec"], *_STATEFUL_SET_MUTABLE):
        *others, last = (f"'{name}'" for name in _STATEFUL_SET_MUTABLE)
        fields = f"{', '.join(others)} and {last}"
        yield StatusCause(
            "spec", f"Forbidden: updates to statefulset spec for fields other than {fields} are forbidden"
        )


def _job(old: Json, obj: Json) -> Iterator[StatusCause]:
    if old["spec"]["completionMode"] != "Indexed":
        yield from _changed(old, obj, "spec.completions")
    # A Job that has never run may still be told where to go.
    waiting = old["spec"]["suspend"] and "startTime" not in old["status"]
    was, now = (_without(job["spec"]["template"]["spec"], *_PLACEMENT) for job in (old, obj))
    if not waiting or was != now:
        yield from _changed(old, obj, "spec.template")


def _claim(old: Json, obj: Json) -> Iterator[StatusCause]:
    free = [name for name in ("volumeName", "storageClassName") if name not in old["spec"]]
    free += ["resources", "volumeAttributesClassName"] if old["status"].get("phase") == "Bound" else []
    if _without(obj["spec"], *free) != _without(old["spec"], *free):
        yield StatusCause("spec", _CLAIM_RULE)


def _volume(old: Json, obj: Json) -> Iterator[StatusCause]:
    return _changed(old, obj, "spec.volumeMode", *(["spec.nodeAffinity"] if "nodeAffinity" in old["spec"] else []))


def _service(old: Json, obj: Json) -> Iterator[StatusCause]:
    was, now = (service["spec"].get("clusterIPs") for service in (old, obj))
    if was and now and was != now:
        yield StatusCause("spec.clusterIPs[0]", f"Invalid value: {_written(now)}: may not change once set")


def _frozen_data(old: Json, obj: Json) -> Iterator[StatusCause]:
    for name in ("immutable", "data", "binaryData") if old.get("immutable") else ():
        if obj.get(name) != old.get(name):
            yield StatusCause(name, "Forbidden: field is immutable when `immutable` is set")


def _priority_class(old: Json, obj: Json) -> Iterator[StatusCause]:
    if obj["value"] != old["value"]:
        yield StatusCause("value", "Forbidden: may not be changed in an update.")
    yield from _changed(old, obj, "preemptionPolicy")


def _role_binding(old: Json, obj: Json) -> Iterator[StatusCause]:
    return _changed(old, obj, "roleRef", why="cannot change roleRef")


_RULES: dict[str, Callable[[Json, Json], Iterator[StatusCause]]] = {
    "ClusterRoleBinding": _role_binding,
    "ConfigMap": _frozen_data,
    "Job": _job,
    "PersistentVolume": _volume,
    "PersistentVolumeClaim": _claim,
    "Pod": _pod,
    "PriorityClass": _priority_class,
    "RoleBinding": _role_binding,
    "Secret": _frozen_data,
    "Service": _service,
    "StatefulSet": _stateful_set,
}
