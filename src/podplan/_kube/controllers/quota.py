"""ResourceQuota: what a pod uses of it, and when it refuses one. Terminating pods still count; finished ones do not."""

from collections.abc import Mapping

from podplan._kube.objects.meta import Requirement
from podplan._kube.objects.pod import PodSpec
from podplan._kube.objects.policy import ResourceQuota, ScopeRequirement
from podplan._kube.objects.quantity import amounts, format_quantity, milli
from podplan._kube.objects.requests import pod_limits, pod_requests
from podplan._kube.objects.selectors import satisfies

_COMPUTE = ("cpu", "memory")


def usage(quota: ResourceQuota, spec: PodSpec) -> dict[str, int]:
    """What the admitted pod adds to each limit of the quota; nothing if it is outside the quota's scopes."""
    if not _in_scope(quota, spec):
        return {}
    used = {"pods": 1, "count/pods": 1}
    for resource, value in pod_requests(spec).items():
        used[resource] = used[f"requests.{resource}"] = value
    for resource, value in pod_limits(spec).items():
        if resource in (*_COMPUTE, "ephemeral-storage"):
            used[f"limits.{resource}"] = value
    return {name: value for name, value in used.items() if value and name in quota.spec.hard}


def refusal(quota: ResourceQuota, used: Mapping[str, int], spec: PodSpec) -> str | None:
    """The API server's words, as they follow `pods "NAME" is forbidden: `."""
    return unspecified(quota, spec) or excess(quota, used, usage(quota, spec))


def excess(quota: ResourceQuota, used: Mapping[str, int], requested: Mapping[str, int]) -> str | None:
    hard = amounts(quota.spec.hard)
    over = sorted(name for name, value in requested.items() if used.get(name, 0) + value > hard[name])
    if not over:
        return None
    asked, taken, limited = (
        ",".join(f"{name}={format_quantity(name, values.get(name, 0))}" for name in over)
        for values in (requested, used, hard)
    )
    return f"exceeded quota: {quota.name}, requested: {asked}, used: {taken}, limited: {limited}"


def unspecified(quota: ResourceQuota, spec: PodSpec) -> str | None:
    """A quota on cpu or memory refuses a pod with a container that does not say how much it needs."""
    if not _in_scope(quota, spec) or (spec.resources and (spec.resources.requests or spec.resources.limits)):
        return None
    gaps = []
    for name in sorted(quota.spec.hard):
        side, _, resource = name.rpartition(".")
        if resource in _COMPUTE and side in ("", "requests", "limits"):
            silent = sorted(
                container.name
                for container in (*spec.containers, *spec.init_containers)
                if resource not in (container.resources.limits if side == "limits" else container.resources.requests)
            )
            if silent:
                gaps.append(f"{name} for: {','.join(silent)}")
    return f"failed quota: {quota.name}: must specify {'; '.join(gaps)}" if gaps else None


def _in_scope(quota: ResourceQuota, spec: PodSpec) -> bool:
    scopes = [ScopeRequirement(scope_name=name, operator="Exists") for name in quota.spec.scopes]
    return all(_has_scope(scope, spec) for scope in (*scopes, *quota.spec.scope_selector.match_expressions))


def _has_scope(scope: ScopeRequirement, spec: PodSpec) -> bool:
    match scope.scope_name:
        case "Terminating" | "NotTerminating":
            return (spec.active_deadline_seconds is not None) == (scope.scope_name == "Terminating")
        case "BestEffort" | "NotBestEffort":
            return _is_best_effort(spec) == (scope.scope_name == "BestEffort")
        case "PriorityClass":
            named = {"class": spec.priority_class_name} if spec.priority_class_name else {}
            return satisfies(Requirement(key="class", operator=scope.operator, values=scope.values), named)
        case "CrossNamespacePodAffinity":
            return any(
                term.namespaces or term.namespace_selector is not None
                for rules in (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity)
                for term in (*rules.required, *(weighted.pod_affinity_term for weighted in rules.preferred))
            )
    return False


def _is_best_effort(spec: PodSpec) -> bool:
    asked = [container.resources for container in (*spec.containers, *spec.init_containers)]
    return not any(
        milli(side.get(resource, 0))
        for resources in (*asked, *([spec.resources] if spec.resources else []))
        for side in (resources.requests, resources.limits)
        for resource in _COMPUTE
    )
