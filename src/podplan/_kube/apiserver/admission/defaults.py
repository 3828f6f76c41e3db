"""The defaults that a pod gets and a pod template does not."""

from collections.abc import Callable

from msgspec.structs import replace

from podplan._kube.objects.labels import TAINT_NOT_READY, TAINT_UNREACHABLE
from podplan._kube.objects.pod import Container, Pod, PodSpec, Toleration
from podplan._kube.objects.requests import is_pod_level, summed_quantities
from podplan._kube.objects.storage import ResourceRequirements
from podplan._kube.versions import Behaviour, KubeVersion

_DEFAULT_TOLERATIONS = tuple(
    Toleration(key=key, operator="Exists", effect="NoExecute", toleration_seconds=300)
    for key in (TAINT_NOT_READY, TAINT_UNREACHABLE)
)


def with_pod_defaults(pod: Pod, version: KubeVersion) -> Pod:
    spec = with_each_container(pod.spec, lambda container: _with_container_defaults(container, pod.spec.host_network))
    if spec.resources is not None:
        known = version.has(Behaviour.POD_LEVEL_RESOURCES)
        spec = replace(spec, resources=_pod_level_defaults(spec, spec.resources) if known else None)
    return replace(pod, spec=spec)


def with_each_container(spec: PodSpec, change: Callable[[Container], Container]) -> PodSpec:
    return replace(
        spec, containers=tuple(map(change, spec.containers)), init_containers=tuple(map(change, spec.init_containers))
    )


def with_default_tolerations(spec: PodSpec) -> PodSpec:
    """Any toleration of the key will do, whatever its operator and value."""
    keys = {toleration.key for toleration in spec.tolerations if toleration.effect in ("", "NoExecute")}
    added = [default for default in _DEFAULT_TOLERATIONS if not keys & {"", default.key}]
    return replace(spec, tolerations=(*spec.tolerations, *added))


def _with_container_defaults(container: Container, host_network: bool) -> Container:
    resources = container.resources
    if resources.limits.keys() - resources.requests.keys():
        container = replace(container, resources=replace(resources, requests=resources.limits | resources.requests))
    if host_network:
        ports = tuple(replace(port, host_port=port.host_port or port.container_port) for port in container.ports)
        container = replace(container, ports=ports)
    return container


def _pod_level_defaults(spec: PodSpec, own: ResourceRequirements) -> ResourceRequirements:
    if not own.limits and not own.requests:
        return own
    huge_pages = {
        resource: total
        for resource, total in summed_quantities(spec, lambda container: container.resources.limits).items()
        if resource.startswith("hugepages-") and resource not in own.requests
    }
    limits = huge_pages | own.limits
    if not limits:
        return own
    totals = summed_quantities(spec, lambda container: container.resources.requests)
    requests = {resource: limit for resource, limit in limits.items() if is_pod_level(resource)}
    requests |= {resource: totals[resource] for resource in ("cpu", "memory") if resource in totals}
    return ResourceRequirements(requests=requests | own.requests, limits=limits)
