"""Every kind that podplan models."""

from podplan._kube.objects import keda, policy, storage, workloads
from podplan._kube.objects.meta import Object
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod, WorkloadObject
from podplan._kube.objects.rollout import Rollout

KINDS: dict[str, type[Object]] = {
    kind.__name__: kind
    for kind in (
        Node,
        Pod,
        workloads.Deployment,
        workloads.ReplicaSet,
        workloads.ReplicationController,
        workloads.StatefulSet,
        workloads.DaemonSet,
        workloads.Job,
        workloads.CronJob,
        Rollout,
        workloads.ControllerRevision,
        storage.PersistentVolume,
        storage.PersistentVolumeClaim,
        storage.StorageClass,
        storage.CSINode,
        storage.CSIDriver,
        policy.Namespace,
        policy.Service,
        policy.PodDisruptionBudget,
        policy.ResourceQuota,
        policy.LimitRange,
        policy.PriorityClass,
        policy.RuntimeClass,
        policy.HorizontalPodAutoscaler,
        keda.ScaledObject,
    )
}


def kind_of(workload: str) -> type[WorkloadObject]:
    """The kind in a workload's id. A kind that podplan does not know has only the default traits."""
    kind = KINDS.get(workload.partition("/")[0], WorkloadObject)
    return kind if issubclass(kind, WorkloadObject) else WorkloadObject
