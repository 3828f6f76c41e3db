"""The API server's defaults that depend on other fields, for typed objects.

A constant default stands in its field's declaration. `json_defaults` takes both sorts from here for whole objects.
"""

from collections.abc import Callable

from msgspec.structs import replace

from podplan._kube.objects.labels import NAMESPACE_NAME, TAINT_NOT_READY, TAINT_UNREACHABLE
from podplan._kube.objects.meta import Object, ObjectMeta
from podplan._kube.objects.node import Node, NodeStatus
from podplan._kube.objects.pod import Container, Pod, PodSpec, Toleration
from podplan._kube.objects.policy import LimitRange, LimitRangeItem, Namespace
from podplan._kube.objects.quantity import milli
from podplan._kube.objects.requests import is_pod_level, summed_quantities
from podplan._kube.objects.storage import ResourceRequirements
from podplan._kube.versions import Behaviour, KubeVersion

DEFAULT_NAMESPACE = "default"
_DEFAULT_TOLERATIONS = tuple(
    Toleration(key=key, operator="Exists", effect="NoExecute", toleration_seconds=300)
    for key in (TAINT_NOT_READY, TAINT_UNREACHABLE)
)


def with_defaults(obj: Object, namespace: str | None = None) -> Object:
    """An object that names no namespace goes to `namespace`. A pod gets its other defaults when it is admitted."""
    if obj.namespaced != bool(obj.metadata.namespace):
        home = (namespace or DEFAULT_NAMESPACE) if obj.namespaced else ""
        obj = replace(obj, metadata=replace(obj.metadata, namespace=home))
    if isinstance(obj, Node):
        return replace(obj, status=with_allocatable(obj.status))
    if isinstance(obj, Namespace):
        return replace(obj, metadata=with_name_label(obj.metadata))
    if isinstance(obj, LimitRange):
        return replace(obj, spec=replace(obj.spec, limits=tuple(map(with_default_limits, obj.spec.limits))))
    return obj


def with_allocatable(status: NodeStatus) -> NodeStatus:
    return status if status.allocatable else replace(status, allocatable=status.capacity)


def with_name_label(namespace: ObjectMeta) -> ObjectMeta:
    return replace(namespace, labels=namespace.labels | {NAMESPACE_NAME: namespace.name})


def with_default_limits(item: LimitRangeItem) -> LimitRangeItem:
    if item.type != "Container":
        return item
    default = item.max | item.default
    return replace(item, default=default, default_request=item.min | default | item.default_request)


def with_pod_defaults(pod: Pod, version: KubeVersion) -> Pod:
    """Adds the defaults that a pod gets and a pod template does not."""
    spec = with_each_container(pod.spec, lambda container: with_container_defaults(container, pod.spec.host_network))
    if spec.resources is not None:
        known = version.has(Behaviour.POD_LEVEL_RESOURCES)
        spec = replace(spec, resources=_pod_level_defaults(spec, spec.resources) if known else None)
    return replace(pod, spec=spec)


def with_each_container(spec: PodSpec, change: Callable[[Container], Container]) -> PodSpec:
    return replace(
        spec, containers=tuple(map(change, spec.containers)), init_containers=tuple(map(change, spec.init_containers))
    )


def with_default_tolerations(spec: PodSpec) -> PodSpec:
    """Adds each default toleration unless the pod has one for that key, whatever its operator and value."""
    keys = {toleration.key for toleration in spec.tolerations if toleration.effect in ("", "NoExecute")}
    added = [default for default in _DEFAULT_TOLERATIONS if not keys & {"", default.key}]
    return replace(spec, tolerations=(*spec.tolerations, *added))


def with_container_defaults(container: Container, host_network: bool) -> Container:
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


def qos_class(spec: PodSpec) -> str:
    """The `status.qosClass` of an admitted pod. Its pod-level resources, if set, count in place of its containers'."""
    parts = [spec.resources] if spec.resources else [one.resources for one in spec.containers + spec.init_containers]
    pairs = [
        (milli(one.requests.get(name, 0)), milli(one.limits.get(name, 0)))
        for one in parts
        for name in ("cpu", "memory")
    ]
    if all(pair == (0, 0) for pair in pairs):
        return "BestEffort"
    return "Guaranteed" if all(request == limit != 0 for request, limit in pairs) else "Burstable"
