"""CronJobs. The pods of the Jobs that run now are the CronJob's, and its next run is a step of its own."""

from collections.abc import Sequence

from podplan._engine.state.pods import Desired, Pods
from podplan._engine.workloads.controller import Adopted
from podplan._engine.workloads.replica_set import ReplicaSetController
from podplan._kube.apiserver.admission.admit import Admission
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import CronJob, Job


class CronJobController(ReplicaSetController[CronJob]):
    def adopt(self, pods: list[Pod], history: Sequence[Object], admission: Admission) -> Adopted:
        jobs = [one for one in history if isinstance(one, Job)]
        running = sum(job.replicas for job in jobs) if jobs else sum(not pod.is_terminating for pod in pods)
        return super().adopt(pods, history, admission)._replace(sizes=(running,))

    def applied(self, pods: Pods, asked: Desired) -> Desired:
        replicas = max(asked.replicas, pods.desired.replicas if pods.desired else 0)
        return asked._replace(replicas=replicas, sizes=(replicas,))
