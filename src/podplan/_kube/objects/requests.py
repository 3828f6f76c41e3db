"""A pod's total resource requests and limits."""

from collections.abc import Callable, Mapping

from podplan._kube.objects.pod import Container, PodSpec
from podplan._kube.objects.quantity import Quantity, ResourceList, format_milli, milli

NON_ZERO_DEFAULTS: Mapping[str, Quantity] = {"cpu": "100m", "memory": "200Mi"}
"""What the scheduler's scores count for a container that requests nothing."""
DEVICE_CLASS_PREFIX = "deviceclass.resource.kubernetes.io/"
"""With a DeviceClass's name, this is a resource by which a pod can ask for that class's devices."""


def pod_requests(
    spec: PodSpec, *, missing: Mapping[str, Quantity] | None = None, pod_level: bool = True
) -> dict[str, int]:
    """The pod's requests: cpu in millicores, other resources in whole units.

    `missing` gives the amounts to count for a container that leaves a request unset.
    """
    total = container_total(spec, lambda container: {**(missing or {}), **container.resources.requests})
    if pod_level and spec.resources:
        total.update(_pod_level(spec.resources.requests))
    for resource, quantity in spec.overhead.items():
        total[resource] = total.get(resource, 0) + milli(quantity)
    return _in_scheduler_units(total)


def pod_limits(spec: PodSpec, *, pod_level: bool = True) -> dict[str, int]:
    """The pod's limits, in the units of `pod_requests`. Overhead is added only to limits that are set."""
    total = container_total(spec, lambda container: container.resources.limits)
    if pod_level and spec.resources:
        total.update(_pod_level(spec.resources.limits))
    for resource, quantity in spec.overhead.items():
        if total.get(resource):
            total[resource] += milli(quantity)
    return _in_scheduler_units(total)


def container_total(spec: PodSpec, resources_of: Callable[[Container], Mapping[str, Quantity]]) -> dict[str, int]:
    """The most that the containers need at any one moment, in thousandths."""
    running: dict[str, int] = {}
    peak: dict[str, int] = {}
    for container in spec.init_containers:
        for resource, quantity in resources_of(container).items():
            needed = running.get(resource, 0) + milli(quantity)
            peak[resource] = max(peak.get(resource, 0), needed)
            if container.is_sidecar:
                running[resource] = needed
    for container in spec.containers:
        for resource, quantity in resources_of(container).items():
            running[resource] = running.get(resource, 0) + milli(quantity)
    return {resource: max(running.get(resource, 0), peak.get(resource, 0)) for resource in running | peak}


def summed_quantities(spec: PodSpec, resources_of: Callable[[Container], Mapping[str, Quantity]]) -> ResourceList:
    """`container_total` as quantities. Like the API server, it writes a sum in the units of its first term."""
    containers = reversed(spec.containers + spec.init_containers)
    binary = {name: str(quantity).endswith("i") for one in containers for name, quantity in resources_of(one).items()}
    return {
        name: format_milli(total, binary=binary[name]) for name, total in container_total(spec, resources_of).items()
    }


def is_pod_level(resource: str) -> bool:
    """Whether the pod-level `spec.resources` can set this resource."""
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def is_extended(resource: str) -> bool:
    """Whether it is a resource such as `nvidia.com/gpu`, which Kubernetes itself does not define."""
    return "/" in resource and "kubernetes.io/" not in resource and not resource.startswith("requests.")


def devices_of(spec: PodSpec) -> list[str]:
    """The resources that the pod asks for, by request or by limit, and that a DeviceClass could supply."""
    return sorted(
        {
            resource
            for container in (*spec.containers, *spec.init_containers)
            for resource, quantity in (container.resources.limits | container.resources.requests).items()
            if (is_extended(resource) or resource.startswith(DEVICE_CLASS_PREFIX)) and milli(quantity)
        }
    )


def _pod_level(resources: Mapping[str, Quantity]) -> dict[str, int]:
    return {resource: milli(quantity) for resource, quantity in resources.items() if is_pod_level(resource)}


def _in_scheduler_units(thousandths: Mapping[str, int]) -> dict[str, int]:
    return {resource: value if resource == "cpu" else -(-value // 1000) for resource, value in thousandths.items()}
