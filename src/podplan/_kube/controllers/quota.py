"""ResourceQuota: what a pod, a claim or any other object uses of a quota, and how the API server words a refusal.

Each usage maps keys of the quota's `spec.hard` to amounts: thousandths for cpu, and whole units for the rest.
"""

from collections.abc import Mapping
from typing import Any

from podplan._kube.apiserver.admission.label_keys import affinity_terms
from podplan._kube.apiserver.defaults import qos_class
from podplan._kube.apiserver.validation.resources import CONTAINER_RESOURCES, COUNTED_RESOURCES, HUGE_PAGES
from podplan._kube.objects.meta import Requirement
from podplan._kube.objects.pod import PodSpec
from podplan._kube.objects.policy import ResourceQuota, ScopeRequirement
from podplan._kube.objects.quantity import amount, canonical, format_milli, format_quantity, whole
from podplan._kube.objects.requests import is_extended, pod_limits, pod_requests
from podplan._kube.objects.selectors import satisfies
from podplan._kube.objects.storage import PersistentVolumeClaim

_SCOPES = (
    "BestEffort",
    "CrossNamespacePodAffinity",
    "NotBestEffort",
    "NotTerminating",
    "PriorityClass",
    "Terminating",
    "VolumeAttributesClass",
)


def usage(quota: ResourceQuota, spec: PodSpec, *, finished: bool = False) -> dict[str, int]:
    """What an admitted pod uses. A terminating pod counts in full, and a finished one only under `count/pods`."""
    if not _in_scope(quota, spec):
        return {}
    if finished:
        return _limited(quota, {"count/pods": 1})
    used = {"pods": 1, "count/pods": 1}
    for resource, value in pod_requests(spec).items():
        if resource in CONTAINER_RESOURCES or resource.startswith(HUGE_PAGES):
            used[resource] = used[f"requests.{resource}"] = value
        elif is_extended(resource):
            used[f"requests.{resource}"] = value
    used |= {f"limits.{name}": value for name, value in pod_limits(spec).items() if name in CONTAINER_RESOURCES}
    return _limited(quota, used)


def claim_usage(quota: ResourceQuota, claim: PersistentVolumeClaim, class_name: str | None) -> dict[str, int]:
    """What a claim uses. `class_name` is its StorageClass, which admission may have set to the default one."""
    attributes = claim.spec.volume_attributes_class_name
    if not all(one.scope_name == "VolumeAttributesClass" and _selects(one, attributes) for one in _scopes(quota)):
        return {}
    used = {"persistentvolumeclaims": 1, "requests.storage": whole(claim.spec.resources.requests.get("storage", 0))}
    if class_name:
        used |= {f"{class_name}.storageclass.storage.k8s.io/{key}": value for key, value in used.items()}
    return _limited(quota, used | {"count/persistentvolumeclaims": 1})


def object_usage(quota: ResourceQuota, resource: str, obj: Mapping[str, Any]) -> dict[str, int]:
    """What an object uses that is neither a pod nor a claim. `resource` is a name such as `deployments.apps`."""
    used = {f"count/{resource}": 1, resource: int(resource in COUNTED_RESOURCES)}
    if resource == "services":
        used["services.nodeports"] = sum("nodePort" in port for port in obj["spec"].get("ports", ()))
        used["services.loadbalancers"] = int(obj["spec"]["type"] == "LoadBalancer")
    return {} if _scopes(quota) else _limited(quota, used)


def refusal(quota: ResourceQuota, used: Mapping[str, int], spec: PodSpec) -> str | None:
    """Why the quota refuses one more such pod, in the words that follow `pods "NAME" is forbidden: `."""
    return unspecified(quota, spec) or excess(quota, used, usage(quota, spec))


def exceeded(quota: ResourceQuota, used: Mapping[str, int], requested: Mapping[str, int]) -> list[str]:
    """The keys of the limits that the request would pass."""
    hard = quota.spec.hard
    return sorted(key for key, value in requested.items() if used.get(key, 0) + value > amount(key, hard[key]))


def excess(quota: ResourceQuota, used: Mapping[str, int], requested: Mapping[str, int]) -> str | None:
    """The refusal of an object that would take the quota past a limit, if it would."""
    hard, over = quota.spec.hard, exceeded(quota, used, requested)
    if not over:
        return None
    asked, taken = (",".join(f"{key}={spelled(key, side.get(key, 0))}" for key in over) for side in (requested, used))
    limited = ",".join(f"{key}={canonical(hard[key])}" for key in over)
    return f"exceeded quota: {quota.name}, requested: {asked}, used: {taken}, limited: {limited}"


def spelled(key: str, value: int) -> str:
    """An amount as the server prints it. The server keeps the user's units, which are likely the shorter ones."""
    if key.endswith(("memory", "storage")) or HUGE_PAGES in key:
        return min(format_quantity(key, value), format_milli(value * 1000), key=len)
    return format_milli(value * 1000 // amount(key, 1))


def unspecified(quota: ResourceQuota, spec: PodSpec) -> str | None:
    """A quota on cpu or memory refuses a pod with a container that does not say how much it needs."""
    if not _in_scope(quota, spec) or (spec.resources and (spec.resources.requests or spec.resources.limits)):
        return None
    gaps = []
    for name in sorted(quota.spec.hard):
        side, _, resource = name.rpartition(".")
        if resource in ("cpu", "memory") and side in ("", "requests", "limits"):
            silent = sorted(
                container.name
                for container in (*spec.containers, *spec.init_containers)
                if resource not in (container.resources.limits if side == "limits" else container.resources.requests)
            )
            if silent:
                gaps.append(f"{name} for: {','.join(silent)}")
    return f"failed quota: {quota.name}: must specify {'; '.join(gaps)}" if gaps else None


def is_modelled(key: str) -> bool:
    """Whether it is pods or claims that use up this key, if anything does."""
    counts_objects = key.startswith(("count/", "services.")) or key in COUNTED_RESOURCES
    return not counts_objects or key.removeprefix("count/") in ("pods", "persistentvolumeclaims")


def has_scopes(quota: ResourceQuota) -> bool:
    return bool(_scopes(quota))


def unknown_scopes(quota: ResourceQuota) -> list[str]:
    return [scope.scope_name for scope in _scopes(quota) if scope.scope_name not in _SCOPES]


def _limited(quota: ResourceQuota, used: Mapping[str, int]) -> dict[str, int]:
    return {key: value for key, value in used.items() if value and key in quota.spec.hard}


def _scopes(quota: ResourceQuota) -> list[ScopeRequirement]:
    plain = (ScopeRequirement(scope_name=name, operator="Exists") for name in quota.spec.scopes)
    return [*plain, *quota.spec.scope_selector.match_expressions]


def _selects(scope: ScopeRequirement, class_name: str | None) -> bool:
    named = {"class": class_name} if class_name else {}
    return satisfies(Requirement(key="class", operator=scope.operator, values=scope.values), named)


def _in_scope(quota: ResourceQuota, spec: PodSpec) -> bool:
    return all(_has_scope(scope, spec) for scope in _scopes(quota))


def _has_scope(scope: ScopeRequirement, spec: PodSpec) -> bool:
    match scope.scope_name:
        case "Terminating" | "NotTerminating":
            return (spec.active_deadline_seconds is not None) == (scope.scope_name == "Terminating")
        case "BestEffort" | "NotBestEffort":
            return (qos_class(spec) == "BestEffort") == (scope.scope_name == "BestEffort")
        case "PriorityClass":
            return _selects(scope, spec.priority_class_name)
        case "CrossNamespacePodAffinity":
            return any(term.namespaces or term.namespace_selector is not None for term in affinity_terms(spec))
    return False
