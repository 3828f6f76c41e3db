"""The fields that the API server does not let an update change. Both objects are JSON, and have their defaults."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from podplan._kube.apiserver.json_defaults import Json
from podplan._kube.apiserver.validation.faults import Fault
from podplan._kube.objects.meta import FieldPath, field_name
from podplan._kube.objects.quantity import milli
from podplan._kube.objects.raw import value_at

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
_STATEFUL_SET_FIELDS = ("selector", "serviceName", "podManagementPolicy", "volumeClaimTemplates")
_STATEFUL_SET_RULE = (
    "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', "
    "'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden"
)
_POD_MUTABLE = ("activeDeadlineSeconds", "tolerations", "schedulingGates")
_POD_RULE = (
    "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,"
    "`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),"
    "`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)"
)
_CLAIM_RULE = (
    "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims"
)
_PLACEMENT = ("affinity", "nodeSelector", "tolerations", "schedulingGates")


def update_faults(kind: str | None, old: Json, obj: Json) -> Iterator[Fault]:
    """Why the server refuses to replace `old` with `obj`. `kind` is None for a custom resource."""
    added = [
        name for name in obj["metadata"].get("finalizers", ()) if name not in old["metadata"].get("finalizers", ())
    ]
    if added and "deletionTimestamp" in old["metadata"]:
        why = "no new finalizers can be added if the object is being deleted, found new finalizers"
        yield _forbidden(("metadata", "finalizers"), f"{why} []string{{{_written(added)[1:-1]}}}")
    if kind:
        yield from _changed(old, obj, *_FIELDS.get(kind, "").split())
        yield from _RULES[kind](old, obj) if kind in _RULES else ()


def _written(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _forbidden(path: FieldPath, why: str, called: str = "") -> Fault:
    return Fault(called or field_name(path), f"Forbidden: {why}", path)


def _differ(was: Any, now: Any) -> bool:
    """The server compares requests and limits by amount, so `1Gi` is no change from `1073741824`."""
    return bool(was != now and _by_amount(was) != _by_amount(now))


def _by_amount(value: Any, path: FieldPath = ()) -> Any:
    if isinstance(value, dict):
        return {key: _by_amount(item, (*path, key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_by_amount, value))
    return milli(value) if path[-3:-1] in (("resources", "requests"), ("resources", "limits")) else value


def _changed(old: Json, obj: Json, *fields: str, why: str = "field is immutable") -> Iterator[Fault]:
    for field in fields:
        path = tuple(field.split("."))
        if _differ(value_at(old, path), now := value_at(obj, path)):
            yield Fault(field, f"Invalid value: {_written(now)}: {why}", path)


def _without(mapping: Json, *keys: str) -> Json:
    return {key: value for key, value in mapping.items() if key not in keys}


def _pod(old: Json, obj: Json) -> Iterator[Fault]:
    was, spec = old["spec"], obj["spec"]
    for name in ("containers", "initContainers"):
        if len(spec.get(name, ())) != len(was.get(name, ())):
            yield _forbidden(("spec", name), "pod updates may not add or remove containers")
            return
    kept = [_without(toleration, "tolerationSeconds") for toleration in spec.get("tolerations", ())]
    if any(_without(toleration, "tolerationSeconds") not in kept for toleration in was.get("tolerations", ())):
        why = "existing toleration can not be modified except its tolerationSeconds"
        yield _forbidden(("spec", "tolerations"), why)
    for index, gate in enumerate(spec.get("schedulingGates", ())):
        if gate not in was.get("schedulingGates", ()):
            why = f"only deletion is allowed, but found new scheduling gate '{gate['name']}'"
            yield _forbidden(("spec", "schedulingGates", index, "name"), why)
    gated = bool(was.get("schedulingGates"))
    if gated and not was.get("nodeSelector", {}).items() <= spec.get("nodeSelector", {}).items():
        why = "only additions to spec.nodeSelector are allowed (no mutations or deletions)"
        yield from _changed(old, obj, "spec.nodeSelector", why=why)
    if _differ(_fixed_in_pod(was, gated), _fixed_in_pod(spec, gated)):
        yield _forbidden(("spec",), _POD_RULE)


def _fixed_in_pod(spec: Json, gated: bool) -> Json:
    fixed = _without(spec, *_POD_MUTABLE)
    for name in ("containers", "initContainers"):
        fixed[name] = [_without(container, "image") for container in spec.get(name, ())]
    if gated:
        fixed |= {"nodeSelector": None, "affinity": _without(spec.get("affinity", {}), "nodeAffinity")}
    return fixed


def _stateful_set(old: Json, obj: Json) -> Iterator[Fault]:
    for name in _STATEFUL_SET_FIELDS:
        if _differ(old["spec"].get(name), obj["spec"].get(name)):
            yield _forbidden(("spec", name), _STATEFUL_SET_RULE, called="spec")


def _job(old: Json, obj: Json) -> Iterator[Fault]:
    if old["spec"]["completionMode"] != "Indexed":
        yield from _changed(old, obj, "spec.completions")
    # A Job that has never run may still be told where to go.
    waiting = old["spec"]["suspend"] and "startTime" not in old["status"]
    was, now = (_without(job["spec"]["template"]["spec"], *_PLACEMENT) for job in (old, obj))
    if not waiting or _differ(was, now):
        yield from _changed(old, obj, "spec.template")


def _claim(old: Json, obj: Json) -> Iterator[Fault]:
    free = [name for name in ("volumeName", "storageClassName") if name not in old["spec"]]
    free += ["resources", "volumeAttributesClassName"] if old["status"].get("phase") == "Bound" else []
    if _differ(_without(old["spec"], *free), _without(obj["spec"], *free)):
        yield _forbidden(("spec",), _CLAIM_RULE)


def _volume(old: Json, obj: Json) -> Iterator[Fault]:
    return _changed(old, obj, "spec.volumeMode", *(["spec.nodeAffinity"] if "nodeAffinity" in old["spec"] else []))


def _service(old: Json, obj: Json) -> Iterator[Fault]:
    was, now = (service["spec"].get("clusterIPs") for service in (old, obj))
    if was and now and was != now:
        yield Fault("spec.clusterIPs[0]", f"Invalid value: {_written(now)}: may not change once set")


def _frozen_data(old: Json, obj: Json) -> Iterator[Fault]:
    for name in ("immutable", "data", "binaryData") if old.get("immutable") else ():
        if obj.get(name) != old.get(name):
            yield _forbidden((name,), "field is immutable when `immutable` is set")


def _priority_class(old: Json, obj: Json) -> Iterator[Fault]:
    if obj["value"] != old["value"]:
        yield _forbidden(("value",), "may not be changed in an update.")
    yield from _changed(old, obj, "preemptionPolicy")


def _role_binding(old: Json, obj: Json) -> Iterator[Fault]:
    return _changed(old, obj, "roleRef", why="cannot change roleRef")


_RULES: dict[str, Callable[[Json, Json], Iterator[Fault]]] = {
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
