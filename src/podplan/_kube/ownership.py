"""Which workload each pod belongs to. Every command asks here, so that they all name the same owner."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import msgspec
from msgspec.structs import replace

from podplan._kube.objects.labels import POD_TEMPLATE_HASH
from podplan._kube.objects.meta import Object, ObjectMeta
from podplan._kube.objects.operated import OperatedSet
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.rollout import Rollout
from podplan._kube.objects.selectors import matches
from podplan._kube.objects.workloads import Controller, ControllerRevision, Job, ReplicaSet, ReplicationController


class Ownership:
    """Owners are ids, and need not be in the input. A controller that an operator has made is its own workload."""

    def __init__(self, objects: Sequence[Object]) -> None:
        self._objects = objects
        self._controllers = {obj.id: obj for obj in reversed(objects) if isinstance(obj, Controller)}
        self._adopters: defaultdict[str, list[Controller]] = defaultdict(list)
        self._operated: dict[str | None, str] = {}
        """By the id of what really owns an operator's pods, the workload's."""
        for controller in self._controllers.values():
            if isinstance(controller, OperatedSet):
                self._operated |= dict.fromkeys(controller.operation.former_ids[:1], controller.id)
            if isinstance(controller, ReplicaSet | ReplicationController):
                self._adopters[controller.namespace].append(controller)

    @cached_property
    def children(self) -> Mapping[str, list[Object]]:
        """For each owner, its pods and the ReplicaSets, Jobs and ControllerRevisions that it has made."""
        found: defaultdict[str, list[Object]] = defaultdict(list)
        for obj in self._objects:
            if isinstance(obj, Pod | Controller | ControllerRevision) and (owner := self.owner_of(obj)):
                found[owner].append(obj)
        return dict(found)

    def owner_of(self, obj: Object) -> str | None:
        """The workload that the object is a part of. It is None for a bare pod, and for a workload itself."""
        parent = parent_id(obj)
        parent = self._operated.get(parent, parent)
        if not isinstance(obj, Pod):
            is_scheduled = isinstance(obj, Job) and (parent or "").startswith("CronJob/")
            return (
                parent
                if is_scheduled or isinstance(obj, ReplicaSet | ReplicationController | ControllerRevision)
                else None
            )
        if parent is None:
            adopters = self._adopters[obj.namespace] if obj.spec.node_name else ()
            parent = next((one.id for one in adopters if matches(one.selector, obj.metadata.labels)), None)
        if parent is None or parent.startswith("Node/"):
            return None
        if parent in self._controllers:
            return self.owner_of(self._controllers[parent]) or parent
        if (name := deployment_behind(obj.metadata, Rollout.hash_label)) and (
            rollout := self._controllers.get(f"{Rollout.kind}/{obj.namespace}/{name}")
        ):
            return rollout.id
        deployment = deployment_behind(obj.metadata)
        return f"Deployment/{obj.namespace}/{deployment}" if deployment else parent

    def former_ids(self, workload: str) -> list[str]:
        """The ids under which podplan 0.1 checked parts of the workload. Users have stored them."""
        owner = self._controllers.get(workload)
        if isinstance(owner, OperatedSet):
            former = owner.operation.former_ids
            bare = () if former[0].startswith("StatefulSet/") else self.children.get(workload, ())
            return [*(one for one in former if one != workload), *(one.id for one in bare)]
        if owner and not (owner.recurs or owner.rolls_in_steps):
            return []
        children = self.children.get(workload, ())
        ids = [one.id for one in children if isinstance(one, Controller)]
        orphans: defaultdict[str, list[Pod]] = defaultdict(list)
        for pod in children:
            if isinstance(pod, Pod) and not pod.is_finished and (parent := parent_id(pod)) and parent not in ids:
                orphans[parent].append(pod)
        for parent, pods in orphans.items():
            were_split = parent.startswith(("DaemonSet/", "StatefulSet/")) or len(set(map(likeness, pods))) > 1
            ids += [pod.id for pod in pods] if were_split else [parent]
        return ids

    def former_audit_ids(self, workload: str) -> list[str]:
        """The ids under which podplan 0.1 audited pods that name no owner: their own, or a matching controller's."""
        if isinstance(self._controllers.get(workload), OperatedSet):
            return self.former_ids(workload)
        adopted = [one.id for one in self.children.get(workload, ()) if one.id in self._bare_pods]
        pod = self._bare_pods.get(workload)
        nearby = (one for one in self._controllers.values() if pod and one.namespace == pod.namespace)
        return adopted + [one.id for one in nearby if pod and matches(one.selector, pod.metadata.labels)]

    @cached_property
    def _bare_pods(self) -> dict[str, Pod]:
        pods = (obj for obj in self._objects if isinstance(obj, Pod) and not obj.metadata.owner_references)
        return {pod.id: pod for pod in pods if pod.spec.node_name}


def parent_id(obj: Object) -> str | None:
    """The id of the object's direct controller."""
    parent = obj.metadata.controller
    return f"{parent.kind}/{obj.namespace}/{parent.name}" if parent else None


def deployment_behind(pod: ObjectMeta, label: str = POD_TEMPLATE_HASH) -> str | None:
    """`kubectl get pods,deployments` leaves out the ReplicaSets, whose names give their Deployments' names away."""
    parent, digest = pod.controller, pod.labels.get(label)
    if parent and parent.kind == ReplicaSet.kind and digest and parent.name.endswith(f"-{digest}"):
        return parent.name.removesuffix(f"-{digest}")
    return None


def likeness(pod: Pod) -> bytes:
    """Equal for pods that can stand in for each other."""
    claims = [volume.persistent_volume_claim for volume in pod.spec.volumes]
    traits = pod.metadata.labels, claims, replace(pod.spec, node_name="", volumes=())
    return msgspec.json.encode(traits, order="deterministic")
