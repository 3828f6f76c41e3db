"""Objects that limit, rank or group pods without making any."""

from typing import ClassVar

from msgspec import field

from podplan._kube.objects.meta import Condition, LabelSelector, Object, Part, Time
from podplan._kube.objects.pod import Toleration
from podplan._kube.objects.quantity import IntOrPercent, ResourceList


class Namespace(Object, frozen=True, kw_only=True):
    namespaced: ClassVar[bool] = False


class ServiceSpec(Part, frozen=True, kw_only=True):
    selector: dict[str, str] = field(default_factory=dict)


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


class HorizontalPodAutoscalerSpec(Part, frozen=True, kw_only=True):
    scale_target_ref: ScaleTarget = ScaleTarget()
    min_replicas: int = 1
    max_replicas: int = 0


class HorizontalPodAutoscaler(Object, frozen=True, kw_only=True):
    """`autoscaling/v1` and `v2` agree on these fields."""

    api_version: ClassVar[str] = "autoscaling/v2"

    spec: HorizontalPodAutoscalerSpec = HorizontalPodAutoscalerSpec()

    @property
    def target_id(self) -> str:
        return f"{self.spec.scale_target_ref.kind}/{self.namespace}/{self.spec.scale_target_ref.name}"
