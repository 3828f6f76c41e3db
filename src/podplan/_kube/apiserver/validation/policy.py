"""Validates disruption budgets, autoscalers, quotas, limit ranges and the classes that pods name."""

from itertools import combinations

from podplan._kube.apiserver.validation.faults import Field
from podplan._kube.apiserver.validation.names import check_label_key, check_labels, check_selector
from podplan._kube.apiserver.validation.placement import check_tolerations
from podplan._kube.apiserver.validation.pods import PREEMPTION_POLICIES
from podplan._kube.apiserver.validation.resources import (
    CONTAINER_RESOURCES,
    COUNTED_RESOURCES,
    HUGE_PAGES,
    can_overcommit,
    check_container_resource_name,
    check_count,
    check_overhead,
    check_quantity,
)
from podplan._kube.objects.policy import (
    SYSTEM_PRIORITIES,
    HorizontalPodAutoscaler,
    LimitRange,
    LimitRangeItem,
    PodDisruptionBudget,
    PriorityClass,
    ResourceQuota,
    RuntimeClass,
    Service,
)
from podplan._kube.objects.quantity import canonical, milli
from podplan._kube.versions import Behaviour

_HIGHEST_USER_PRIORITY = 1_000_000_000
_SIDES = ("", "requests.", "limits.")
_COMPUTE_QUOTAS = frozenset(side + resource for side in _SIDES for resource in ("cpu", "memory"))
_QUOTAS = COUNTED_RESOURCES | {"requests.storage"} | {side + name for side in _SIDES for name in CONTAINER_RESOURCES}
_SCOPES_WITH_VALUES = ("PriorityClass", "VolumeAttributesClass")
_QUOTAS_BY_SCOPE = {
    "BestEffort": frozenset({"pods"}),
    "VolumeAttributesClass": frozenset({"persistentvolumeclaims", "requests.storage"}),
    **dict.fromkeys(
        ("NotBestEffort", "Terminating", "NotTerminating", "PriorityClass", "CrossNamespacePodAffinity"),
        _COMPUTE_QUOTAS | {"pods"},
    ),
}


def check_service(root: Field, service: Service) -> None:
    check_labels(root / "spec" / "selector", service.spec.selector)


def check_disruption_budget(root: Field, budget: PodDisruptionBudget) -> None:
    field, spec = root / "spec", budget.spec
    if spec.min_available is not None and spec.max_unavailable is not None:
        both = {"minAvailable": spec.min_available, "maxUnavailable": spec.max_unavailable}
        (field / "maxUnavailable").called(field).invalid(both, "minAvailable and maxUnavailable cannot be both set")
    for key, count in (("minAvailable", spec.min_available), ("maxUnavailable", spec.max_unavailable)):
        if count is not None:
            check_count(field / key, count)
    check_selector(field / "selector", spec.selector)
    (field / "unhealthyPodEvictionPolicy").one_of(
        spec.unhealthy_pod_eviction_policy, ("AlwaysAllow", "IfHealthyBudget")
    )


def check_autoscaler(root: Field, autoscaler: HorizontalPodAutoscaler) -> None:
    field, spec = root / "spec", autoscaler.spec
    # A server with the feature gate HPAScaleToZero takes a minimum of 0, given a metric that needs no pods.
    needs_pods = not any(metric.type in ("External", "Object") for metric in spec.metrics)
    lowest = 1 if field.is_new and needs_pods else 0
    if spec.min_replicas == 0 < lowest and field.has(Behaviour.AUTOSCALER_SCALES_TO_ZERO):
        (field / "metrics").forbidden(
            "must specify at least one Object or External metric to support scaling to zero replicas"
        )
    elif spec.min_replicas < lowest:
        (field / "minReplicas").invalid(spec.min_replicas, f"must be greater than or equal to {lowest}")
    if spec.max_replicas < 1:
        (field / "maxReplicas").invalid(spec.max_replicas, "must be greater than 0")
    elif spec.max_replicas < spec.min_replicas:
        (field / "maxReplicas").invalid(spec.max_replicas, "must be greater than or equal to `minReplicas`")
    for key, value in (("kind", spec.scale_target_ref.kind), ("name", spec.scale_target_ref.name)):
        if not value:
            (field / "scaleTargetRef" / key).required()


def check_priority_class(root: Field, priority: PriorityClass) -> None:
    if priority.name.startswith("system-"):
        if SYSTEM_PRIORITIES.get(priority.name) != priority.value and root.is_new:
            (root / "metadata" / "name").forbidden(
                "priority class names with 'system-' prefix are reserved for system use only"
            )
    elif priority.value > _HIGHEST_USER_PRIORITY:
        (root / "value").forbidden(f"maximum allowed value of a user defined priority is {_HIGHEST_USER_PRIORITY}")
    (root / "preemptionPolicy").one_of(priority.preemption_policy, PREEMPTION_POLICIES)


def check_runtime_class(root: Field, runtime: RuntimeClass) -> None:
    check_overhead((root / "overhead" / "podFixed").called(root / "overhead"), runtime.overhead.pod_fixed)
    check_labels(root / "scheduling" / "nodeSelector", runtime.scheduling.node_selector)
    field, tolerations = root / "scheduling" / "tolerations", runtime.scheduling.tolerations
    check_tolerations(field.called(field / "tolerations"), tolerations)
    seen: set[tuple[str, ...]] = set()
    for place, one in field.each(tolerations):
        place.unique((one.key, one.operator, one.value, one.effect), seen)


def _is_standard_quota(resource: str) -> bool:
    return resource in _QUOTAS or resource.removeprefix("requests.").startswith(HUGE_PAGES)


def check_quota(root: Field, quota: ResourceQuota) -> None:
    field, spec = root / "spec", quota.spec
    for resource, quantity in spec.hard.items():
        place = (field / "hard").key(resource)
        check_label_key(place, resource)
        if "/" not in resource and not _is_standard_quota(resource):
            place.invalid(resource, "must be a standard resource for quota")
        check_quantity(place, resource, quantity)
    _check_scopes(field / "scopes", field / "scopes", spec.scopes, quota)
    expressions = field / "scopeSelector" / "matchExpressions"
    scopes = tuple(one.scope_name for one in spec.scope_selector.match_expressions)
    _check_scopes(expressions, expressions / "scopeName", scopes, quota)
    for place, one in expressions.each(spec.scope_selector.match_expressions):
        operator, values = ((place / key).called(expressions / key) for key in ("operator", "values"))
        if one.operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
            operator.invalid(one.operator, "not a valid selector operator")
        elif one.operator != "Exists" and one.scope_name in _QUOTAS_BY_SCOPE.keys() - _SCOPES_WITH_VALUES:
            operator.invalid(one.operator, f"must be 'Exists' when scope is {one.scope_name}")
        if one.operator in ("In", "NotIn") and not one.values:
            values.required("must be at least one value when `operator` is 'In' or 'NotIn' for scope selector")
        elif one.operator in ("Exists", "DoesNotExist") and one.values:
            values.invalid(
                one.values, "must be no value when `operator` is 'Exist' or 'DoesNotExist' for scope selector"
            )


def _check_scopes(field: Field, name_field: Field, scopes: tuple[str, ...], quota: ResourceQuota) -> None:
    limited = set(filter(_is_standard_quota, quota.spec.hard))
    for scope in dict.fromkeys(scopes):
        if scope not in _QUOTAS_BY_SCOPE:
            name_field.invalid(scope, "unsupported scope")
        elif limited - _QUOTAS_BY_SCOPE[scope]:
            field.invalid(scope, "unsupported scope applied to resource")
        if f"Not{scope}" in scopes:
            field.invalid(scopes, "conflicting scopes")


def check_limit_range(root: Field, limit_range: LimitRange) -> None:
    types: set[str] = set()
    for place, item in (root / "spec" / "limits").each(limit_range.spec.limits):
        check_label_key(place / "type", item.type)
        if "/" not in item.type and item.type not in ("Pod", "Container", "PersistentVolumeClaim"):
            (place / "type").invalid(item.type, "must be a standard limit type or fully qualified")
        (place / "type").unique(item.type, types)
        if item.type == "PersistentVolumeClaim" and "storage" not in item.min | item.max:
            (place / "limits").required("either minimum or maximum storage value is required, but neither was provided")
        _check_bounds(place, item)


def _check_bounds(field: Field, item: LimitRangeItem) -> None:
    ascending = {"min": item.min, "defaultRequest": item.default_request, "default": item.default, "max": item.max}
    for key, quantities in (ascending | {"maxLimitRequestRatio": item.max_limit_request_ratio}).items():
        if item.type == "Pod" and key.startswith("default") and quantities:
            (field / key).forbidden("may not be specified when `type` is 'Pod'")
        for resource in quantities if item.type in ("Pod", "Container") else ():
            check_container_resource_name((field / key).key(resource), resource)
    for low, high in combinations(ascending, 2):
        blamed = next(key for key in ("defaultRequest", "default", "min") if key in (low, high))
        for resource in [resource for resource in ascending[low] if resource in ascending[high]]:
            below, above = ascending[low][resource], ascending[high][resource]
            place = (field / blamed).key(resource)
            if milli(below) > milli(above):
                detail = f"{low} value {canonical(below)} is greater than {high} value {canonical(above)}"
                place.invalid(canonical(ascending[blamed][resource]), detail)
            elif (
                (low, high) == ("defaultRequest", "default")
                and not can_overcommit(resource)
                and milli(below) < milli(above)
            ):
                detail = f"default value {canonical(above)} must equal to defaultRequest value {canonical(below)}"
                place.invalid(canonical(below), f"{detail} in {resource}")
    for resource, ratio in item.max_limit_request_ratio.items():
        place, least = (field / "maxLimitRequestRatio").key(resource), milli(item.min.get(resource, 0))
        if milli(ratio) < 1000:
            place.invalid(canonical(ratio), f"ratio {canonical(ratio)} is less than 1")
        elif least and resource in item.max and milli(ratio) / 1000 > (widest := milli(item.max[resource]) / least):
            place.invalid(canonical(ratio), f"ratio {canonical(ratio)} is greater than max/min = {widest:f}")
