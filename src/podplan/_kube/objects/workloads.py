"""The kinds that make pods. Each has `.template`, and `template_path`, which says where it is written."""

from typing import ClassVar

from msgspec import field

from podplan._kube.objects.meta import Condition, LabelSelector, Object, ObjectMeta, Part, holds
from podplan._kube.objects.pod import Pod, PodTemplateSpec, WorkloadObject
from podplan._kube.objects.quantity import IntOrPercent
from podplan._kube.objects.storage import ClaimTemplate, Present


class Controller(WorkloadObject, frozen=True, kw_only=True):
    """Base of the kinds with a pod template."""

    api_version: ClassVar[str] = "apps/v1"
    template_path: ClassVar[tuple[str, ...]] = ("spec", "template")

    @property
    def template(self) -> PodTemplateSpec:
        template: PodTemplateSpec = self.spec.template  # type: ignore[attr-defined]
        return template

    @property
    def selector(self) -> LabelSelector | None:
        selector: LabelSelector | None = self.spec.selector  # type: ignore[attr-defined]
        return selector

    @property
    def replicas(self) -> int | None:
        return getattr(self.spec, "replicas", 1)  # type: ignore[attr-defined]

    @property
    def job_spec(self) -> "JobSpec | None":
        """That of the Job that runs the pods, if one does."""
        return None


class ReplicaSetSpec(Part, frozen=True, kw_only=True):
    replicas: int | None = None
    """Unset means 1 on creation, and on an update whatever runs."""
    selector: LabelSelector | None = None
    template: PodTemplateSpec = PodTemplateSpec()
    min_ready_seconds: int = 0


class ReplicaCondition(Part, frozen=True, kw_only=True):
    status: str = ""
    type: str = ""
    reason: str = ""
    message: str = ""

    @property
    def is_failure(self) -> bool:
        """Whether it says that a pod, or the ReplicaSet for it, could not be created."""
        cannot_create = (self.type, self.status, self.reason) == ("ReplicaFailure", "True", "FailedCreate")
        return cannot_create or self.reason == "ReplicaSetCreateError"


class ReplicaStatus(Part, frozen=True, kw_only=True):
    observed_generation: int = 0
    conditions: tuple[ReplicaCondition, ...] = ()

    @property
    def failure(self) -> str | None:
        return next((one.message or one.reason for one in self.conditions if one.is_failure), None)


class ReplicaSet(Controller, frozen=True, kw_only=True):
    spec: ReplicaSetSpec = ReplicaSetSpec()
    status: ReplicaStatus = ReplicaStatus()


class ReplicationControllerSpec(Part, frozen=True, kw_only=True):
    replicas: int | None = None
    selector: dict[str, str] = field(default_factory=dict)
    template: PodTemplateSpec = PodTemplateSpec()
    min_ready_seconds: int = 0


class ReplicationController(Controller, frozen=True, kw_only=True):
    api_version: ClassVar[str] = "v1"

    spec: ReplicationControllerSpec = ReplicationControllerSpec()
    status: ReplicaStatus = ReplicaStatus()

    @property
    def selector(self) -> LabelSelector:
        return LabelSelector(match_labels=self.spec.selector or self.spec.template.metadata.labels)


class RollingUpdateDeployment(Part, frozen=True, kw_only=True):
    max_surge: IntOrPercent = "25%"
    max_unavailable: IntOrPercent = "25%"


class DeploymentStrategy(Part, frozen=True, kw_only=True):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdateDeployment = RollingUpdateDeployment()


class DeploymentSpec(ReplicaSetSpec, frozen=True, kw_only=True):
    strategy: DeploymentStrategy = DeploymentStrategy()
    paused: bool = False
    progress_deadline_seconds: int = 600
    revision_history_limit: int = 10


class Deployment(Controller, frozen=True, kw_only=True):
    rolls: ClassVar[bool] = True
    has_replica_sets: ClassVar[bool] = True

    spec: DeploymentSpec = DeploymentSpec()
    status: ReplicaStatus = ReplicaStatus()


class RollingUpdateStatefulSet(Part, frozen=True, kw_only=True):
    partition: int = 0
    max_unavailable: IntOrPercent = 1


class StatefulSetStrategy(Part, frozen=True, kw_only=True):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdateStatefulSet = RollingUpdateStatefulSet()


class Ordinals(Part, frozen=True, kw_only=True):
    start: int = 0

    def of(self, replicas: int) -> range:
        return range(self.start, self.start + replicas)


class ClaimRetentionPolicy(Part, frozen=True, kw_only=True):
    when_deleted: str = "Retain"
    when_scaled: str = "Retain"


class StatefulSetSpec(ReplicaSetSpec, frozen=True, kw_only=True):
    service_name: str | None = None
    pod_management_policy: str = "OrderedReady"
    update_strategy: StatefulSetStrategy = StatefulSetStrategy()
    volume_claim_templates: tuple[ClaimTemplate, ...] = ()
    persistent_volume_claim_retention_policy: ClaimRetentionPolicy = ClaimRetentionPolicy()
    ordinals: Ordinals = Ordinals()
    revision_history_limit: int = 10


class StatefulSetStatus(Part, frozen=True, kw_only=True):
    current_revision: str = ""
    update_revision: str = ""


class StatefulSet(Controller, frozen=True, kw_only=True):
    rolls: ClassVar[bool] = True
    has_ordinals: ClassVar[bool] = True

    spec: StatefulSetSpec = StatefulSetSpec()
    status: StatefulSetStatus = StatefulSetStatus()

    @property
    def claim_templates(self) -> tuple[ClaimTemplate, ...]:
        return self.spec.volume_claim_templates

    def ordinals(self, replicas: int) -> range:
        return self.spec.ordinals.of(replicas)


class RollingUpdateDaemonSet(Part, frozen=True, kw_only=True):
    max_surge: IntOrPercent = 0
    max_unavailable: IntOrPercent = 1


class DaemonSetStrategy(Part, frozen=True, kw_only=True):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdateDaemonSet = RollingUpdateDaemonSet()


class DaemonSetSpec(Part, frozen=True, kw_only=True):
    selector: LabelSelector | None = None
    template: PodTemplateSpec = PodTemplateSpec()
    update_strategy: DaemonSetStrategy = DaemonSetStrategy()
    min_ready_seconds: int = 0
    revision_history_limit: int = 10


class DaemonSet(Controller, frozen=True, kw_only=True):
    rolls: ClassVar[bool] = True
    per_node: ClassVar[bool] = True

    spec: DaemonSetSpec = DaemonSetSpec()


class JobSpec(Part, frozen=True, kw_only=True):
    parallelism: int = 1
    completions: int | None = None
    completion_mode: str = "NonIndexed"
    suspend: bool = False
    manual_selector: bool = False
    scheduling: Present | None = None
    ttl_seconds_after_finished: int | None = None
    selector: LabelSelector | None = None
    template: PodTemplateSpec = PodTemplateSpec()


class JobStatus(Part, frozen=True, kw_only=True):
    active: int = 0
    succeeded: int = 0
    failed: int = 0
    conditions: tuple[Condition, ...] = ()


class Job(Controller, frozen=True, kw_only=True):
    api_version: ClassVar[str] = "batch/v1"
    finishes: ClassVar[bool] = True
    is_immutable: ClassVar[bool] = True

    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()

    @property
    def job_spec(self) -> JobSpec:
        return self.spec

    @property
    def is_finished(self) -> bool:
        return holds(self.status.conditions, "Complete") or holds(self.status.conditions, "Failed")

    @property
    def replicas(self) -> int:
        spec, status = self.spec, self.status
        if spec.suspend or self.is_finished:
            return 0
        if spec.completions is None:
            # A work queue is done once one pod has succeeded: the rest finish, and none is replaced.
            return status.active if status.succeeded else spec.parallelism
        return max(0, min(spec.parallelism, spec.completions - status.succeeded))


class JobTemplate(Part, frozen=True, kw_only=True):
    metadata: ObjectMeta = ObjectMeta()
    spec: JobSpec = JobSpec()


class CronJobSpec(Part, frozen=True, kw_only=True):
    schedule: str = ""
    concurrency_policy: str = "Allow"
    suspend: bool = False
    successful_jobs_history_limit: int = 3
    job_template: JobTemplate = JobTemplate()


class CronJob(Controller, frozen=True, kw_only=True):
    api_version: ClassVar[str] = "batch/v1"
    template_path: ClassVar[tuple[str, ...]] = ("spec", "jobTemplate", "spec", "template")
    finishes: ClassVar[bool] = True
    recurs: ClassVar[bool] = True

    spec: CronJobSpec = CronJobSpec()

    @property
    def job_spec(self) -> JobSpec:
        return self.spec.job_template.spec

    @property
    def template(self) -> PodTemplateSpec:
        return self.spec.job_template.spec.template

    @property
    def selector(self) -> LabelSelector | None:
        return self.spec.job_template.spec.selector

    @property
    def replicas(self) -> int:
        return 0 if self.spec.suspend else Job(spec=self.spec.job_template.spec).replicas


class RevisionSpec(Part, frozen=True, kw_only=True):
    template: PodTemplateSpec | None = None


class RevisionData(Part, frozen=True, kw_only=True):
    spec: RevisionSpec = RevisionSpec()


class ControllerRevision(Object, frozen=True, kw_only=True):
    """One revision of a StatefulSet's or a DaemonSet's template."""

    api_version: ClassVar[str] = "apps/v1"

    revision: int = 0
    data: RevisionData = RevisionData()


def pod_template(owner: Controller | Pod) -> Pod | PodTemplateSpec:
    """What holds the labels and the spec of the owner's pods. A bare pod is its own template."""
    return owner if isinstance(owner, Pod) else owner.template
