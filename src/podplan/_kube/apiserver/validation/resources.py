"""Validates amounts: requests, limits, other lists of quantities, and counts that may be percentages."""

from collections.abc import Callable
from contextlib import suppress

from podplan._kube.apiserver.validation.faults import Field
from podplan._kube.apiserver.validation.names import check_label_key
from podplan._kube.objects.pod import PodSpec
from podplan._kube.objects.quantity import IntOrPercent, Quantity, ResourceList, canonical, is_percent, milli, whole
from podplan._kube.objects.requests import is_extended, is_pod_level, summed_quantities
from podplan._kube.objects.storage import ResourceRequirements
from podplan._kube.versions import Behaviour

HUGE_PAGES = "hugepages-"
CONTAINER_RESOURCES = ("cpu", "memory", "ephemeral-storage")
COUNTED_RESOURCES = frozenset(
    (
        "configmaps",
        "persistentvolumeclaims",
        "pods",
        "replicationcontrollers",
        "resourcequotas",
        "secrets",
        "services",
        "services.loadbalancers",
        "services.nodeports",
    )
)


def can_overcommit(resource: str) -> bool:
    return not is_extended(resource) and not resource.startswith(HUGE_PAGES)


def check_quantity(field: Field, resource: str, quantity: Quantity) -> None:
    try:
        thousandths = milli(quantity)
    except ValueError as error:
        field.invalid(quantity, str(error))
        return
    if thousandths < 0:
        field.invalid(canonical(quantity), "must be greater than or equal to 0")
    if thousandths % 1000 and field.is_new and (is_extended(resource) or resource in COUNTED_RESOURCES):
        field.invalid(canonical(quantity), "must be an integer")


def check_container_resource_name(field: Field, resource: str) -> None:
    check_label_key(field, resource)
    if "/" not in resource and resource not in CONTAINER_RESOURCES and not resource.startswith(HUGE_PAGES):
        field.invalid(resource, "must be a standard resource for containers")
    elif "/" in resource and "kubernetes.io/" not in resource and not is_extended(resource):
        field.invalid(resource, "doesn't follow extended resource name standard")


def _check_pod_resource_name(field: Field, resource: str) -> None:
    if not is_pod_level(resource):
        field.one_of(resource, ("cpu", HUGE_PAGES, "memory"))


def check_requirements(
    field: Field,
    resources: ResourceRequirements,
    check_name: Callable[[Field, str], None] = check_container_resource_name,
) -> None:
    requests, limits = resources.requests, resources.limits
    _check_quantities(field / "limits", limits, check_name)
    _check_quantities(field / "requests", requests, check_name)
    if not field.is_new:
        return
    for resource, request in requests.items():
        place, exact = (field / "requests" / resource).called(field / "requests"), not can_overcommit(resource)
        if resource not in limits:
            if exact:
                place.called(field / "limits").required("Limit must be set for non overcommitable resources")
        elif milli(request) > milli(limits[resource]) or (exact and milli(request) != milli(limits[resource])):
            relation = "equal to" if exact else "less than or equal to"
            place.invalid(canonical(request), f"must be {relation} {resource} limit of {canonical(limits[resource])}")
    _check_huge_pages_not_alone(field, requests | limits)


def _check_quantities(field: Field, quantities: ResourceList, check_name: Callable[[Field, str], None]) -> None:
    for resource, quantity in quantities.items():
        place = field.key(resource)
        check_quantity(place, resource, quantity)
        if field.is_new:
            check_name(place, resource)
        if resource.startswith(HUGE_PAGES) and field.is_new and not _is_whole_pages(resource, quantity):
            place.invalid(canonical(quantity), f"{canonical(quantity)} is not positive integer multiple of {resource}")


def _check_huge_pages_not_alone(field: Field, named: ResourceList) -> None:
    if not named.keys() & {"cpu", "memory"} and any(resource.startswith(HUGE_PAGES) for resource in named):
        field.forbidden("HugePages require cpu or memory")


def _is_whole_pages(resource: str, quantity: Quantity) -> bool:
    with suppress(ValueError):
        page = milli(resource.removeprefix(HUGE_PAGES))
        return page > 0 and page % 1000 == 0 and whole(quantity) % (page // 1000) == 0
    return False


def check_overhead(field: Field, overhead: ResourceList) -> None:
    """Checks a pod's overhead, which the server validates and reports as if it were a list of limits."""
    _check_quantities(field.called(field / "limits"), overhead, check_container_resource_name)
    _check_huge_pages_not_alone(field, overhead)


def check_pod_resources(field: Field, spec: PodSpec) -> None:
    """Checks all of a pod's requests and limits. `field` is the pod's spec."""
    for group, containers in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        for place, container in (field / group).each(containers):
            check_requirements(place / "resources", container.resources)
    check_overhead(field / "overhead", spec.overhead)
    if spec.resources is not None and (field.has(Behaviour.POD_LEVEL_RESOURCES) or not field.is_new):
        check_requirements(field / "resources", spec.resources, _check_pod_resource_name)
        if field.is_new:
            _check_room_for_containers(field, spec, spec.resources)


def _check_room_for_containers(field: Field, spec: PodSpec, own: ResourceRequirements) -> None:
    huge_pages = {resource: limit for resource, limit in own.limits.items() if resource.startswith(HUGE_PAGES)}
    for side, quantities, totals in (
        ("requests", own.requests, summed_quantities(spec, lambda container: container.resources.requests)),
        ("limits", huge_pages, summed_quantities(spec, lambda container: container.resources.limits)),
    ):
        for resource, quantity in quantities.items():
            if milli(totals.get(resource, 0)) > milli(quantity) >= 0:
                detail = f"must be greater than or equal to aggregate container {side} of {totals[resource]}"
                (field / "resources" / side).key(resource).invalid(canonical(quantity), detail)
    for index, container in enumerate(spec.containers):
        for resource, limit in container.resources.limits.items():
            if milli(limit) > milli(own.limits.get(resource, limit)):
                place = field / "containers" / index / "resources" / "limits" / resource
                name = (field / "resources" / "containers" / index).key(resource) / "limits"
                detail = f"must be less than or equal to pod limits of {canonical(own.limits[resource])}"
                place.called(name).invalid(canonical(limit), detail)


def check_count(field: Field, value: IntOrPercent, *, capped: bool = True) -> int | None:
    """Checks a count or a percentage, which if `capped` ends at 100. Returns its number, or None if it has none."""
    if isinstance(value, int):
        field.not_negative(value)
        return value
    if not is_percent(value):
        advice = "; for a count, remove the quotes" if value.isdigit() else ""
        field.invalid(value, f"a valid percent string must be a numeric string followed by an ending '%'{advice}")
        return None
    percent = int(value.removesuffix("%"))
    if capped and percent > 100:
        field.invalid(value, "must not be greater than 100%")
    return percent
