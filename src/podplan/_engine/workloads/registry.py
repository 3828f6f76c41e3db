"""The controller of each workload kind."""

from typing import Any

from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._engine.workloads.bare_pod import BarePodController
from podplan._engine.workloads.controller import WorkloadController
from podplan._engine.workloads.daemon_set import DaemonSetController
from podplan._engine.workloads.deployment import DeploymentController
from podplan._engine.workloads.job import JobController
from podplan._engine.workloads.replica_set import ReplicaSetController
from podplan._engine.workloads.rollout import RolloutController
from podplan._engine.workloads.stateful_set import StatefulSetController
from podplan._engine.workloads.unmodelled_owner import UnmodelledOwner, UnmodelledOwnerController
from podplan._kube.objects.operated import OperatedSet
from podplan._kube.objects.pod import Pod, WorkloadObject
from podplan._kube.objects.rollout import Rollout
from podplan._kube.objects.workloads import (
    CronJob,
    DaemonSet,
    Deployment,
    Job,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
)

CONTROLLERS: dict[type[WorkloadObject], type[WorkloadController[Any]]] = {
    Deployment: DeploymentController,
    Rollout: RolloutController,
    StatefulSet: StatefulSetController,
    OperatedSet: StatefulSetController,
    DaemonSet: DaemonSetController,
    ReplicaSet: ReplicaSetController,
    ReplicationController: ReplicaSetController,
    Job: JobController,
    CronJob: JobController,
    Pod: BarePodController,
    UnmodelledOwner: UnmodelledOwnerController,
}


def controller_of(workload: Workload) -> WorkloadController[Any]:
    return CONTROLLERS[workload.kind](workload)


def wanted_pods(state: State, workload: Workload) -> int:
    desired = state.pods(workload).desired
    return controller_of(workload).wanted(state, desired) if desired else 0


def shortfall(state: State, workload: Workload) -> int:
    """How many updated, ready replicas are missing."""
    pods = state.pods(workload)
    return controller_of(workload).shortfall(state, pods, pods.desired) if pods.desired else 0
