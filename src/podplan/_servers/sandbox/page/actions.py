"""What the page's buttons ask for. Each is a request's body, and writes through the API's own checks."""

from datetime import UTC, datetime

import msgspec

from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.workloads import Controller
from podplan._servers.fields import dig
from podplan._servers.sandbox.api import errors
from podplan._servers.sandbox.api.patches import merge_patch
from podplan._servers.sandbox.api.resources import BUILT_IN, Json, Resource
from podplan._servers.sandbox.control.plane import ControlPlane

_CONTROLLERS = {
    resource: kind for resource in BUILT_IN if (kind := KINDS.get(resource.kind)) and issubclass(kind, Controller)
}
RESTARTABLE = {resource.kind: resource for resource, kind in _CONTROLLERS.items() if kind.rolls}
SCALABLE = {resource.kind: resource for resource in _CONTROLLERS if "scale" in resource.subresources}


class Action(msgspec.Struct):
    def take(self, control: ControlPlane) -> None:
        """Raises ApiError if the cluster refuses."""
        raise NotImplementedError


class _Power(Action):
    nodes: list[str]
    down: bool

    def take(self, control: ControlPlane) -> None:
        for name in self.nodes:
            control.nodes.set_down(name, self.down)


class _AddNode(Action):
    zone: str

    def take(self, control: ControlPlane) -> None:
        control.nodes.add(self.zone)


class _Cordon(Action):
    node: str
    cordoned: bool

    def take(self, control: ControlPlane) -> None:
        control.drainer.cordon(self.node, self.cordoned)


class _Drain(Action):
    node: str

    def take(self, control: ControlPlane) -> None:
        control.drainer.drain(self.node)


class _WorkloadAction(Action):
    kind: str
    namespace: str
    name: str

    def find(self, control: ControlPlane, able: dict[str, Resource], verb: str) -> tuple[Resource, Json]:
        if self.kind not in able:
            raise errors.bad_request(f"cannot {verb} a {self.kind}")
        return able[self.kind], control.api.require(able[self.kind], self.namespace, self.name)


class _Restart(_WorkloadAction):
    def take(self, control: ControlPlane) -> None:
        resource, workload = self.find(control, RESTARTABLE, "restart")
        if dig(workload, "spec.paused"):
            raise errors.bad_request(f"cannot restart {self.name} while it is paused; run kubectl rollout resume first")
        stamp = {"kubectl.kubernetes.io/restartedAt": datetime.now(UTC).isoformat()}
        control.api.update(
            resource, merge_patch(workload, {"spec": {"template": {"metadata": {"annotations": stamp}}}})
        )


class _Scale(_WorkloadAction):
    replicas: int

    def take(self, control: ControlPlane) -> None:
        resource, workload = self.find(control, SCALABLE, "scale")
        control.api.update(resource, merge_patch(workload, {"spec": {"replicas": self.replicas}}))


ACTIONS: dict[str, type[Action]] = {
    "/power": _Power,
    "/nodes": _AddNode,
    "/cordon": _Cordon,
    "/drain": _Drain,
    "/restart": _Restart,
    "/scale": _Scale,
}
