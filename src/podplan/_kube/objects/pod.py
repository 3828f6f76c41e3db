"""Pods and pod templates."""

from collections.abc import Iterator
from typing import ClassVar

from msgspec import field

from podplan._kube.objects.labels import POD_TEMPLATE_HASH
from podplan._kube.objects.meta import Condition, FieldPath, LabelSelector, Object, ObjectMeta, Part, Time, holds
from podplan._kube.objects.node import NodeSelector, NodeSelectorTerm
from podplan._kube.objects.quantity import ResourceList
from podplan._kube.objects.storage import ClaimTemplate, DiskSource, Present, ResourceRequirements

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
DEFAULT_SCHEDULER = "default-scheduler"


class ContainerPort(Part, frozen=True, kw_only=True):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = "TCP"


class RestartRule(Part, frozen=True, kw_only=True):
    action: str = ""


class Container(Part, frozen=True, kw_only=True):
    name: str = ""
    image: str = ""
    resources: ResourceRequirements = ResourceRequirements()
    ports: tuple[ContainerPort, ...] = ()
    restart_policy: str | None = None
    restart_policy_rules: tuple[RestartRule, ...] = ()

    @property
    def is_sidecar(self) -> bool:
        """Whether, as an init container, it keeps running beside the others."""
        return self.restart_policy == "Always"


class PreferredNodeTerm(Part, frozen=True, kw_only=True):
    weight: int = 0
    preference: NodeSelectorTerm = NodeSelectorTerm()


class NodeAffinity(Part, frozen=True, kw_only=True):
    required: NodeSelector | None = field(default=None, name=REQUIRED)
    preferred: tuple[PreferredNodeTerm, ...] = field(default=(), name=PREFERRED)


class PodAffinityTerm(Part, frozen=True, kw_only=True):
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    topology_key: str = ""
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class WeightedPodAffinityTerm(Part, frozen=True, kw_only=True):
    weight: int = 0
    pod_affinity_term: PodAffinityTerm = PodAffinityTerm()


class PodAffinity(Part, frozen=True, kw_only=True):
    """Affinity or anti-affinity to pods."""

    required: tuple[PodAffinityTerm, ...] = field(default=(), name=REQUIRED)
    preferred: tuple[WeightedPodAffinityTerm, ...] = field(default=(), name=PREFERRED)


class Affinity(Part, frozen=True, kw_only=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class Toleration(Part, frozen=True, kw_only=True):
    key: str = ""
    operator: str = ""
    """Empty means `Equal`."""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None


class TopologySpreadConstraint(Part, frozen=True, kw_only=True):
    max_skew: int = 0
    topology_key: str = ""
    when_unsatisfiable: str = ""
    label_selector: LabelSelector | None = None
    min_domains: int | None = None
    node_affinity_policy: str | None = None
    """None means `Honor`."""
    node_taints_policy: str | None = None
    """None means `Ignore`."""
    match_label_keys: tuple[str, ...] = ()

    @property
    def is_hard(self) -> bool:
        return self.when_unsatisfiable == "DoNotSchedule"


class ClaimVolume(Part, frozen=True, kw_only=True):
    claim_name: str = ""
    read_only: bool = False


class EphemeralVolume(Part, frozen=True, kw_only=True):
    volume_claim_template: ClaimTemplate | None = None


class EmptyDir(Part, frozen=True, kw_only=True):
    medium: str = ""


class ImageVolume(Part, frozen=True, kw_only=True):
    reference: str = ""


class Volume(DiskSource, frozen=True, kw_only=True):
    name: str = ""
    persistent_volume_claim: ClaimVolume | None = None
    ephemeral: EphemeralVolume | None = None
    empty_dir: EmptyDir | None = None
    host_path: Present | None = None
    image: ImageVolume | None = None


class Named(Part, frozen=True, kw_only=True):
    name: str = ""


class PodSpec(Part, frozen=True, kw_only=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: ResourceRequirements | None = None
    overhead: ResourceList = field(default_factory=dict)
    node_name: str = ""
    node_selector: dict[str, str] = field(default_factory=dict)
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[TopologySpreadConstraint, ...] = ()
    scheduler_name: str = DEFAULT_SCHEDULER
    scheduling_gates: tuple[Named, ...] = ()
    priority_class_name: str = ""
    priority: int | None = None
    preemption_policy: str | None = None
    runtime_class_name: str | None = None
    host_network: bool = False
    volumes: tuple[Volume, ...] = ()
    resource_claims: tuple[Named, ...] = ()
    workload_ref: Present | None = None
    scheduling_group: Present | None = None
    restart_policy: str = "Always"
    active_deadline_seconds: int | None = None


def containers_by_path(spec: PodSpec) -> Iterator[tuple[FieldPath, Container]]:
    """The containers and then the init containers, each with its path in the spec."""
    for key, containers in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        yield from (((key, index), container) for index, container in enumerate(containers))


class PodTemplateSpec(Part, frozen=True, kw_only=True):
    metadata: ObjectMeta = ObjectMeta()
    spec: PodSpec = PodSpec()


class WaitingState(Part, frozen=True, kw_only=True):
    reason: str = ""


class ContainerState(Part, frozen=True, kw_only=True):
    waiting: WaitingState | None = None
    terminated: Present | None = None


_WAITS_THAT_PASS = ("", "ContainerCreating", "PodInitializing")


class ContainerStatus(Part, frozen=True, kw_only=True):
    """What a container holds, which differs from its spec while it is resized in place."""

    name: str = ""
    resources: ResourceRequirements | None = None
    allocated_resources: ResourceList = field(default_factory=dict)
    ready: bool = False
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()

    @property
    def is_failing(self) -> bool:
        """Whether it cannot start, or has died and is not ready again."""
        cannot_start = self.state.waiting is not None and self.state.waiting.reason not in _WAITS_THAT_PASS
        return cannot_start or (not self.ready and self.last_state.terminated is not None)


class PodCondition(Condition, frozen=True, kw_only=True, omit_defaults=True):
    message: str = ""

    @property
    def is_refusal(self) -> bool:
        """Whether it says that the scheduler has not found the pod a node."""
        return self.type == "PodScheduled" and self.status == "False"


class PodStatus(Part, frozen=True, kw_only=True):
    phase: str = ""
    """Empty in a manifest, which no kubelet has seen."""
    conditions: tuple[PodCondition, ...] = ()
    start_time: Time | None = None
    nominated_node_name: str = ""
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resources: ResourceRequirements | None = None
    allocated_resources: ResourceList = field(default_factory=dict)


class WorkloadObject(Object, frozen=True, kw_only=True):
    """A pod, or an object that makes pods. Code that serves every kind asks for these traits, and not for the kind."""

    replaces_pods: ClassVar[bool] = True
    """A pod that is lost is made again."""
    rolls: ClassVar[bool] = False
    """A new template replaces the running pods."""
    has_replica_sets: ClassVar[bool] = False
    """The pods of each revision belong to a ReplicaSet of their own."""
    hash_label: ClassVar[str] = POD_TEMPLATE_HASH
    """With `has_replica_sets`, the label that tells the revisions apart."""
    rolls_in_steps: ClassVar[bool] = False
    """A rollout goes through steps, which may keep old pods, or make more of them, until its end."""
    has_ordinals: ClassVar[bool] = False
    """Each pod has a number, which its replacement inherits."""
    per_node: ClassVar[bool] = False
    """Each suitable node gets one pod."""
    finishes: ClassVar[bool] = False
    """The pods run to completion."""
    recurs: ClassVar[bool] = False
    """The pods come on a schedule, and not when the object is applied."""
    is_immutable: ClassVar[bool] = False
    """The API server refuses to change the pods' spec."""

    @property
    def replicas(self) -> int | None:
        """How many pods the object asks for at once, or None if it leaves the number as it is."""
        return 1

    @property
    def is_finished(self) -> bool:
        return False

    @property
    def template_lender(self) -> str | None:
        """The id of the workload in which its template is written, if that is another."""
        return None

    @property
    def claim_templates(self) -> tuple[ClaimTemplate, ...]:
        return ()

    def pod_name(self, ordinal: int) -> str:
        """The name of a pod, if the kind `has_ordinals`."""
        return f"{self.name}-{ordinal}"

    def ordinal_of(self, number: int) -> int:
        """The ordinal of the pod whose name ends in this number."""
        return number

    def claim_name(self, template: ClaimTemplate, ordinal: int) -> str:
        return f"{template.metadata.name}-{self.pod_name(ordinal)}"

    def ordinals(self, replicas: int) -> range:
        """The numbers of that many pods. Pods that have no number all count as 0."""
        return range(1)


class Pod(WorkloadObject, frozen=True, kw_only=True):
    replaces_pods: ClassVar[bool] = False
    is_immutable: ClassVar[bool] = True

    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def is_finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def is_terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def is_ready(self) -> bool:
        return holds(self.status.conditions, "Ready")

    @property
    def refusal(self) -> PodCondition | None:
        return next((one for one in self.status.conditions if one.is_refusal), None)

    @property
    def is_crashing(self) -> bool:
        statuses = (*self.status.container_statuses, *self.status.init_container_statuses)
        return not self.is_ready and any(one.is_failing for one in statuses)
