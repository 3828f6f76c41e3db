"""In-place resize. Until the kubelet applies it, a pod counts the larger of its allocated and desired requests."""

from msgspec.structs import replace

from podplan._kube.objects.pod import Container, ContainerStatus, Pod, PodSpec
from podplan._kube.objects.quantity import ResourceList, milli


def spec_as_held(pod: Pod) -> PodSpec:
    """The pod's spec, with the requests that count against its node."""
    spec, status = pod.spec, pod.status
    if not status.container_statuses and not status.init_container_statuses:
        return spec
    statuses = {entry.name: entry for entry in (*status.container_statuses, *status.init_container_statuses)}
    refused = any((entry.type, entry.reason) == ("PodResizePending", "Infeasible") for entry in status.conditions)
    return replace(
        spec,
        containers=tuple(_as_held(app, statuses.get(app.name), refused) for app in spec.containers),
        init_containers=tuple(
            _as_held(init, statuses.get(init.name), refused) if init.is_sidecar else init
            for init in spec.init_containers
        ),
    )


def _as_held(container: Container, status: ContainerStatus | None, resize_refused: bool) -> Container:
    if status is None or status.resources is None:
        return container
    held: ResourceList = {} if resize_refused else dict(container.resources.requests)
    for resource, quantity in (*status.resources.requests.items(), *status.allocated_resources.items()):
        if resource not in held or milli(quantity) > milli(held[resource]):
            held[resource] = quantity
    if held == container.resources.requests:
        return container
    return replace(container, resources=replace(container.resources, requests=held))
