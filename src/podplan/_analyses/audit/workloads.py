"""Sorts the input's pods under the workloads that they belong to."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from podplan._kube.cluster.queries import Label
from podplan._kube.objects.labels import MIRROR_POD, POD_TEMPLATE_HASH
from podplan._kube.objects.meta import Object, holds
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.selectors import matches
from podplan._kube.objects.workloads import Controller, Deployment, Job, ReplicaSet, ReplicationController, StatefulSet

_Scalable = Deployment | StatefulSet | ReplicaSet | ReplicationController


@dataclass(eq=False)
class AuditedWorkload:
    """A controller; the pods of an owner that is not in the input; or bare pods that are replicas of each other."""

    id: str
    obj: Controller | Pod
    """As last given. Without a controller, one of the pods."""
    earliest: Controller | Pod
    """As first given, which is what runs if `obj` is an update."""
    pods: list[Pod] = field(default_factory=list)
    """Neither finished nor terminating."""

    @property
    def is_replicated(self) -> bool:
        """Whether its pods stand in for each other, so that it matters how they are spread."""
        return not self.id.startswith(("DaemonSet/", "Job/", "CronJob/"))

    @property
    def replicas(self) -> int:
        for obj in (self.obj, self.earliest):
            if isinstance(obj, _Scalable) and obj.spec.replicas is not None:
                return obj.spec.replicas
        return len(self.pods) or 1

    @property
    def written_labels(self) -> dict[str, str]:
        """Its pods' labels, less those that a controller adds."""
        return (self.obj if isinstance(self.obj, Pod) else self.obj.template).metadata.labels

    @property
    def spec_path(self) -> tuple[str, ...]:
        """Where the pod's spec is written."""
        return ("spec",) if isinstance(self.obj, Pod) else (*self.obj.template_path, "spec")


def gather_workloads(objects: Sequence[Object]) -> list[AuditedWorkload]:
    tops = {obj.id: _top_owner(obj) for obj in objects if isinstance(obj, Controller)}
    workloads: dict[Hashable, AuditedWorkload] = {}
    for obj in objects:
        if isinstance(obj, Controller) and tops[obj.id] == obj.id and not _is_finished(obj):
            workloads.setdefault(obj.id, AuditedWorkload(obj.id, obj, obj)).obj = obj
    adopters = _Adopters(each.obj for each in workloads.values() if isinstance(each.obj, Controller))
    for pod in {obj.id: obj for obj in objects if isinstance(obj, Pod)}.values():
        if pod.is_finished or pod.is_terminating or MIRROR_POD in pod.metadata.annotations:
            continue
        owner = _owner_id(pod)
        owner = (tops.get(owner) or _missing_owner(pod, owner)) if owner else adopters.of(pod)
        key = owner or _likeness(pod)
        if key not in workloads:
            workloads[key] = AuditedWorkload(owner or pod.id, pod, pod)
        workloads[key].pods.append(pod)
    return list(workloads.values())


def _owner_id(obj: Object) -> str | None:
    owner = obj.metadata.controller
    return f"{owner.kind}/{obj.namespace}/{owner.name}" if owner else None


def _top_owner(controller: Controller) -> str:
    """A ReplicaSet or a Job speaks for its owner. Any other kind is a workload, even if an operator made it."""
    owner = _owner_id(controller)
    if owner and (controller.kind in ("ReplicaSet", "ReplicationController") or owner.startswith("CronJob/")):
        return owner
    return controller.id


def _is_finished(controller: Controller) -> bool:
    return isinstance(controller, Job) and any(
        holds(controller.status.conditions, end) for end in ("Complete", "Failed")
    )


def _missing_owner(pod: Pod, owner: str) -> str:
    """`kubectl get pods,deployments` leaves out the ReplicaSets, whose names give their Deployments away."""
    suffix = f"-{pod.metadata.labels.get(POD_TEMPLATE_HASH)}"
    if owner.startswith("ReplicaSet/") and owner.endswith(suffix):
        return Deployment.kind + owner.removeprefix("ReplicaSet").removesuffix(suffix)
    return owner


class _Adopters:
    """A description of a cluster may list a workload's bound pods without their owner."""

    def __init__(self, controllers: Iterable[Controller]) -> None:
        self._by_label: dict[tuple[str, Label | None], list[Controller]] = defaultdict(list)
        for controller in controllers:
            wanted = controller.selector.match_labels.items() if controller.selector else ()
            keys = [(controller.namespace, label) for label in wanted or [None]]
            min((self._by_label[key] for key in keys), key=len).append(controller)

    def of(self, pod: Pod) -> str | None:
        labels = pod.metadata.labels
        for label in (*labels.items(), None) if pod.spec.node_name else ():
            for controller in self._by_label.get((pod.namespace, label), ()):
                if matches(controller.selector, labels):
                    return controller.id
        return None


def _likeness(pod: Pod) -> Hashable:
    if not pod.metadata.labels:
        return pod.id
    images = tuple(container.image for container in pod.spec.containers)
    return pod.namespace, frozenset(pod.metadata.labels.items()), images
