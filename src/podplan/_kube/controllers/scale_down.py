"""Which nodes cluster-autoscaler may remove, with its default flags."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from podplan._kube.apiserver.admission.meshes import meshes_with_unseen_volume
from podplan._kube.objects import labels
from podplan._kube.objects.kinds import kind_of
from podplan._kube.objects.node import Node, Taint
from podplan._kube.objects.operated import OperatedSet
from podplan._kube.objects.pod import Pod, WorkloadObject
from podplan._kube.objects.quantity import amounts
from podplan._kube.objects.workloads import Controller
from podplan._kube.versions import KubeVersion

LEAVING = Taint(key="ToBeDeletedByClusterAutoscaler", effect="NoSchedule")
SYSTEM_PODS_GO_FROM = 33
"""From this minor version, a pod of kube-system holds its node only for the first hour of its life."""

_GPU = "nvidia.com/gpu"


class Budgets(NamedTuple):
    """The PodDisruptionBudgets that select a pod."""

    exist: bool
    exhausted: str | None
    """The name of one that allows no eviction."""


def is_exempt(node: Node) -> bool:
    return node.metadata.annotations.get(labels.SCALE_DOWN_DISABLED) == "true"


def utilisation(node: Node, requests: Iterable[Mapping[str, int]]) -> tuple[float, str]:
    """The largest share of the node that its pods request, and of what. On a node with GPUs, only those count."""
    room, pods = amounts(node.status.allocatable), list(requests)
    resources = (_GPU,) if room.get(_GPU) else ("cpu", "memory")
    return max((sum(one.get(name, 0) for one in pods) / max(1, room.get(name, 0)), name) for name in resources)


def blocker(pod: Pod, workload: WorkloadObject, budgets: Budgets, version: KubeVersion) -> str | None:
    """Why the pod holds its node, as a predicate. The first rule that decides counts. It is not for daemon pods."""
    is_safe, owner = pod.metadata.annotations.get(labels.SAFE_TO_EVICT), pod.metadata.controller
    if is_safe == "true":
        return None
    if owner is None:
        return "has no controller"
    # The set that stands for an operator's pods need not be what really owns them.
    kind = workload.operation.former_ids[0].partition("/")[0] if isinstance(workload, OperatedSet) else owner.kind
    if not issubclass(kind_of(kind), Controller):
        return f"belongs to a {kind}, which cluster-autoscaler does not trust to replace it"
    if pod.namespace == "kube-system" and not budgets.exist:
        return None if version.minor >= SYSTEM_PODS_GO_FROM else "is in kube-system, and has no PodDisruptionBudget"
    if is_safe == "false":
        return f'has {labels.SAFE_TO_EVICT}: "false"'
    if storage := _local_storage(pod):
        return f"has local storage, {storage}"
    return budgets.exhausted and f"is under the PodDisruptionBudget {budgets.exhausted}, which allows no eviction"


def _local_storage(pod: Pod) -> str | None:
    spared = pod.metadata.annotations.get(labels.SAFE_TO_EVICT_VOLUMES, "").split(",")
    for volume in pod.spec.volumes:
        on_disk = volume.host_path is not None or (volume.empty_dir is not None and volume.empty_dir.medium != "Memory")
        if on_disk and volume.name not in spared:
            return f"the volume {volume.name}"
    for mesh in meshes_with_unseen_volume(pod):
        if mesh.volume not in spared:
            return f"the volume {mesh.volume} of its {mesh.title} sidecar"
    return None
