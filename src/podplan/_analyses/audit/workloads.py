"""Sorts the input's pods under the workloads that they belong to."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from podplan._kube.objects.kinds import kind_of
from podplan._kube.objects.labels import MIRROR_POD
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import Controller
from podplan._kube.ownership import Ownership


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
        kind = kind_of(self.id)
        return not (kind.per_node or kind.finishes)

    @property
    def replicas(self) -> int:
        for obj in (self.obj, self.earliest):
            if isinstance(obj, Controller) and obj.replicas is not None:
                return obj.replicas
        return len(self.pods) or 1

    @property
    def written_labels(self) -> dict[str, str]:
        """Its pods' labels, less those that a controller adds."""
        return (self.obj if isinstance(self.obj, Pod) else self.obj.template).metadata.labels

    @property
    def spec_path(self) -> tuple[str, ...]:
        """Where the pod's spec is written."""
        return ("spec",) if isinstance(self.obj, Pod) else (*self.obj.template_path, "spec")


def gather_workloads(objects: Sequence[Object], ownership: Ownership) -> list[AuditedWorkload]:
    workloads: dict[Hashable, AuditedWorkload] = {}
    for obj in objects:
        if isinstance(obj, Controller) and not ownership.owner_of(obj) and not obj.is_finished:
            workloads.setdefault(obj.id, AuditedWorkload(obj.id, obj, obj)).obj = obj
    for pod in {obj.id: obj for obj in objects if isinstance(obj, Pod)}.values():
        if pod.is_finished or pod.is_terminating or MIRROR_POD in pod.metadata.annotations:
            continue
        owner = ownership.owner_of(pod)
        key = owner or _likeness(pod)
        if key not in workloads:
            workloads[key] = AuditedWorkload(owner or pod.id, pod, pod)
        workloads[key].pods.append(pod)
    return list(workloads.values())


def _likeness(pod: Pod) -> Hashable:
    if not pod.metadata.labels:
        return pod.id
    images = tuple(container.image for container in pod.spec.containers)
    return pod.namespace, frozenset(pod.metadata.labels.items()), images
