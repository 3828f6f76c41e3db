"""What the pods on each node request."""

from array import array

from podplan._kube.cluster.counts import Journal
from podplan._kube.cluster.pod_class import HostPort, PodClass
from podplan._kube.objects.quantity import amount
from podplan._kube.objects.requests import NON_ZERO_DEFAULTS, pod_requests
from podplan._kube.versions import Behaviour, KubeVersion


class Load:
    """The requested resources, as an array for each resource with an entry for each node.

    The entries are doubles, which are exact up to 8Pi and cannot overflow.
    """

    def __init__(self) -> None:
        self._columns: dict[tuple[str, bool], array[float]] = {}
        self._size = 0
        self.journal: Journal[int] = Journal()
        """The nodes whose load changed."""

    def add_node(self) -> None:
        self._size += 1
        for column in self._columns.values():
            column.append(0)

    def column(self, resource: str, *, non_zero: bool = False) -> "array[float]":
        """A resource's array. With `non_zero`, a container with no cpu or memory request counts the default amount."""
        key = (resource, non_zero and resource in NON_ZERO_DEFAULTS)
        if key not in self._columns:
            self._columns[key] = array("d", bytes(8 * self._size))
        return self._columns[key]

    def footprint(self, cls: PodClass, version: KubeVersion) -> "list[tuple[array[float], float]]":
        """What one pod of the class adds to each column."""
        real = [(self.column(resource), value) for resource, value in {**cls.requests, "pods": 1}.items()]
        padded = _non_zero_requests(cls, version)
        return [*real, *((self.column(name, non_zero=True), padded.get(name, 0)) for name in NON_ZERO_DEFAULTS)]


def _non_zero_requests(cls: PodClass, version: KubeVersion) -> dict[str, int]:
    if not version.has(Behaviour.RUNNING_SIDECARS_ADD_TO_SCORED_LOAD):
        return {resource: _load_without_running_sidecars(cls, resource) for resource in NON_ZERO_DEFAULTS}
    pod_level = cls.spec.resources is not None and bool(cls.spec.resources.requests)
    missing = {name: value for name, value in NON_ZERO_DEFAULTS.items() if not (pod_level and name in cls.requests)}
    return pod_requests(cls.spec, missing=missing)


def _load_without_running_sidecars(cls: PodClass, resource: str) -> int:
    """Before 1.32, sidecars count only during init, and an init step gets the default only if it requests nothing."""
    default = NON_ZERO_DEFAULTS[resource]
    stages = [sum(amount(resource, app.resources.requests.get(resource, default)) for app in cls.spec.containers)]
    sidecars: list[int] = []
    for container in cls.spec.init_containers:
        requests = container.resources.requests
        running = [*sidecars, amount(resource, requests[resource])] if resource in requests else sidecars
        stages.append(sum(running) if running else amount(resource, default))
        if container.is_sidecar:
            sidecars = running
    return max(stages) + amount(resource, cls.spec.overhead.get(resource, 0))


def host_ports(cls: PodClass, version: KubeVersion) -> list[HostPort]:
    """The host ports that this version's scheduler takes account of."""
    return [port for port in cls.host_ports if not port.sidecar or version.has(Behaviour.SIDECAR_HOST_PORTS)]
