"""What a rule finds."""

from typing import NamedTuple

from podplan._analyses.audit.workloads import AuditedWorkload
from podplan._kube.objects.meta import FieldPath, Object


class Hit(NamedTuple):
    workload: str
    message: str
    obj: Object
    """The object to point at."""
    path: FieldPath = ()
    note: str = ""
    """Stands beside the lines at `path`. Without one, the result has a location and no excerpt."""

    @classmethod
    def in_pod_spec(cls, workload: AuditedWorkload, message: str, path: FieldPath = (), note: str = "") -> "Hit":
        return cls(workload.id, message, workload.obj, (*workload.spec_path, *path), note)
