"""Which top-level controller each pod, ReplicaSet and ControllerRevision of the input belongs to."""

from collections import defaultdict
from collections.abc import Sequence

from podplan._kube.objects.labels import POD_TEMPLATE_HASH
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.selectors import matches
from podplan._kube.objects.workloads import (
    Controller,
    ControllerRevision,
    Deployment,
    ReplicaSet,
    ReplicationController,
)


class Ownership:
    def __init__(self, objects: Sequence[Object]) -> None:
        self._controllers = {obj.id: obj for obj in reversed(objects) if isinstance(obj, Controller)}
        self._adopters: defaultdict[str, list[Controller]] = defaultdict(list)
        for controller in self._controllers.values():
            if isinstance(controller, ReplicaSet | ReplicationController):
                self._adopters[controller.namespace].append(controller)
        self.children: defaultdict[str, list[Object]] = defaultdict(list)
        for obj in objects:
            if isinstance(obj, Pod | ReplicaSet | ControllerRevision) and (owner := self.owner_of(obj)):
                self.children[owner].append(obj)

    def owner_of(self, obj: Object) -> str | None:
        """An id, which need not be in the input. What a CronJob or an operator has made stands for itself."""
        reference = obj.metadata.controller
        if reference is None:
            if not isinstance(obj, Pod) or not obj.spec.node_name:
                return None
            adopter = next(
                (one for one in self._adopters[obj.namespace] if matches(one.selector, obj.metadata.labels)), None
            )
            return (self.owner_of(adopter) or adopter.id) if adopter else None
        owner = f"{reference.kind}/{obj.namespace}/{reference.name}"
        if isinstance(obj, ReplicaSet):
            return owner if isinstance(self._controllers.get(owner), Deployment) else None
        if isinstance(obj, Controller) or reference.kind == "Node":
            return None
        if reference.kind != "ReplicaSet":
            return owner
        if owner in self._controllers:
            return self.owner_of(self._controllers[owner]) or owner
        name = reference.name.removesuffix("-" + obj.metadata.labels.get(POD_TEMPLATE_HASH, ""))
        deployment = f"Deployment/{obj.namespace}/{name}"
        return deployment if deployment in self._controllers else owner
