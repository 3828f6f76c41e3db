"""Objects that limit, rank or group pods without making any."""

from typing import ClassVar

from msgspec import field

from podplan._kube.objects.meta import Condition, FieldPath, LabelSelector, Object, Part, Time
from podplan._kube.objects.pod import Toleration
from podplan._kube.objects.quantity import IntOrPercent, ResourceList


class Namespace(Object, frozen=True, kw_only=True):
    namespaced: ClassVar[bool] = False


class ServiceSpec(Part, frozen=True, kw_only=True):
    selector: dict[str, str] = field(default_factory=dict)
    type: str | None = None

    @property
    def has_backends(self) -> bool:
        """Kubernetes ignores the selector of an ExternalName Service."""
        return bool(self.selector) and self.type != "ExternalName"


class Service(Object, frozen=True, kw_only=True):
    spec: ServiceSpec = ServiceSpec()


class PodDisruptionBudgetSpec(Part, frozen=True, kw_only=True):
    selector: LabelSelector | None = None
    min_available: IntOrPercent | None = None
    max_unavailable: IntOrPercent | None = None
    unhealthy_pod_eviction_policy: str | None = None
    """None means `IfHealthyBudget`."""


class PodDisruptionBudgetStatus(Part, frozen=True, kw_only=True):
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0
    expected_pods: int = 0
    observed_generation: int = 0
    disrupted_pods: dict[str, Time] = field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()

    @property
    def sync_failed(self) -> bool:
        """Whether the disruption controller could not work the budget out."""
        return any(condition.reason == "SyncFailed" for condition in self.conditions)


class PodDisruptionBudget(Object, frozen=True, kw_only=True):
    api_version: ClassVar[str] = "policy/v1"

    spec: PodDisruptionBudgetSpec = PodDisruptionBudgetSpec()
    status: PodDisruptionBudgetStatus | None = None


class ScopeRequirement(Part, frozen=True, kw_only=True):
    scope_name: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()


class ScopeSelector(Part, frozen=True, kw_only=True):
    match_expressions: tuple[ScopeRequirement, ...] = ()


class ResourceQuotaSpec(Part, frozen=True, kw_only=True):
    hard: ResourceList = field(default_factory=dict)
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector = ScopeSelector()


class ResourceQuotaStatus(Part, frozen=True, kw_only=True):
    hard: ResourceList = field(default_factory=dict)
    used: ResourceList = field(default_factory=dict)


class ResourceQuota(Object, frozen=True, kw_only=True):
    spec: ResourceQuotaSpec = ResourceQuotaSpec()
    status: ResourceQuotaStatus = ResourceQuotaStatus()


class LimitRangeItem(Part, frozen=True, kw_only=True):
    type: str = ""
    max: ResourceList = field(default_factory=dict)
    min: ResourceList = field(default_factory=dict)
    default: ResourceList = field(default_factory=dict)
    default_request: ResourceList = field(default_factory=dict)
    max_limit_request_ratio: ResourceList = field(default_factory=dict)


class LimitRangeSpec(Part, frozen=True, kw_only=True):
    limits: tuple[LimitRangeItem, ...] = ()


class LimitRange(Object, frozen=True, kw_only=True):
    spec: LimitRangeSpec = LimitRangeSpec()


class PriorityClass(Object, frozen=True, kw_only=True):
    api_version: ClassVar[str] = "scheduling.k8s.io/v1"
    namespaced: ClassVar[bool] = False

    value: int = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


class Overhead(Part, frozen=True, kw_only=True):
    pod_fixed: ResourceList = field(default_factory=dict)


class RuntimeScheduling(Part, frozen=True, kw_only=True):
    node_selector: dict[str, str] = field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Object, frozen=True, kw_only=True):
    api_version: ClassVar[str] = "node.k8s.io/v1"
    namespaced: ClassVar[bool] = False

    overhead: Overhead = Overhead()
    scheduling: RuntimeScheduling = RuntimeScheduling()


class ScaleTarget(Part, frozen=True, kw_only=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""


class Metric(Part, frozen=True, kw_only=True):
    type: str = ""


class HorizontalPodAutoscalerSpec(Part, frozen=True, kw_only=True):
    scale_target_ref: ScaleTarget = ScaleTarget()
    min_replicas: int = 1
    max_replicas: int = 0
    metrics: tuple[Metric, ...] = ()


class PodAutoscaler(Object, frozen=True, kw_only=True):
    """An object that sets a workload's number of replicas. Code that serves every kind asks for these traits."""

    @property
    def target(self) -> tuple[str, str]:
        """The workload's kind and name."""
        raise NotImplementedError

    @property
    def target_id(self) -> str:
        return f"{self.target[0]}/{self.namespace}/{self.target[1]}"

    @property
    def least(self) -> int:
        """The fewest replicas, unless it `idles`."""
        raise NotImplementedError

    @property
    def most(self) -> int:
        raise NotImplementedError

    @property
    def range_fields(self) -> tuple[FieldPath, FieldPath]:
        """Where `least` and `most` are written."""
        raise NotImplementedError

    @property
    def idles(self) -> bool:
        """Whether it may also scale the workload to zero."""
        return False

    @property
    def wakes(self) -> bool:
        """Whether it acts on a workload that has no replicas."""
        return self.idles

    @property
    def is_off(self) -> bool:
        return False


class HorizontalPodAutoscaler(PodAutoscaler, frozen=True, kw_only=True):
    """`autoscaling/v1` and `v2` agree on these fields."""

    api_version: ClassVar[str] = "autoscaling/v2"

    spec: HorizontalPodAutoscalerSpec = HorizontalPodAutoscalerSpec()

    @property
    def target(self) -> tuple[str, str]:
        return self.spec.scale_target_ref.kind, self.spec.scale_target_ref.name

    @property
    def least(self) -> int:
        return max(1, self.spec.min_replicas)

    @property
    def most(self) -> int:
        return self.spec.max_replicas

    @property
    def range_fields(self) -> tuple[FieldPath, FieldPath]:
        return ("spec", "minReplicas"), ("spec", "maxReplicas")

    @property
    def idles(self) -> bool:
        # One that KEDA has made counts only where its ScaledObject is not seen, and that may allow zero.
        owner = self.metadata.controller
        return self.spec.min_replicas == 0 or (owner is not None and owner.kind == "ScaledObject")
