"""The Job controller: how many pods run at once."""

from podplan._kube.objects.meta import holds
from podplan._kube.objects.workloads import Job


def pods_wanted(job: Job) -> int:
    spec, status = job.spec, job.status
    if spec.suspend or holds(status.conditions, "Complete") or holds(status.conditions, "Failed"):
        return 0
    if spec.completions is None:
        # A work queue is done once one pod has succeeded: the rest finish, and none is replaced.
        return status.active if status.succeeded else spec.parallelism
    return max(0, min(spec.parallelism, spec.completions - status.succeeded))
