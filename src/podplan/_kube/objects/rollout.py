"""Argo Rollouts' `Rollout`."""

from typing import ClassVar

from msgspec import field

from podplan._kube.objects.labels import ROLLOUT_HASH
from podplan._kube.objects.meta import FieldPath, Part
from podplan._kube.objects.pod import PREFERRED, REQUIRED
from podplan._kube.objects.quantity import IntOrPercent
from podplan._kube.objects.workloads import Controller, ReplicaCondition, ReplicaSetSpec


class Present(Part, frozen=True, kw_only=True):
    """A part of which it matters only whether it is there."""


class Weighted(Part, frozen=True, kw_only=True):
    weight: int = 0


class AntiAffinity(Part, frozen=True, kw_only=True):
    required: Present | None = field(default=None, name=REQUIRED)
    preferred: Weighted | None = field(default=None, name=PREFERRED)


class RoleMetadata(Part, frozen=True, kw_only=True):
    labels: dict[str, str] = field(default_factory=dict)


class CanaryScale(Part, frozen=True, kw_only=True):
    weight: int | None = None
    replicas: int | None = None
    match_traffic_weight: bool = False


class CanaryStep(Part, frozen=True, kw_only=True):
    set_weight: int | None = None
    set_canary_scale: CanaryScale | None = None
    pause: Present | None = None
    analysis: Present | None = None
    experiment: Present | None = None
    set_header_route: Present | None = None
    set_mirror_route: Present | None = None
    plugin: Present | None = None


class TrafficRouting(Part, frozen=True, kw_only=True):
    max_traffic_weight: int = 100


class ProgressThreshold(Part, frozen=True, kw_only=True):
    type: str = ""
    value: int = 0


class Canary(Part, frozen=True, kw_only=True):
    steps: tuple[CanaryStep, ...] = ()
    max_surge: IntOrPercent = "25%"
    max_unavailable: IntOrPercent = "25%"
    traffic_routing: TrafficRouting | None = None
    dynamic_stable_scale: bool = False
    min_pods_per_replica_set: int = 0
    replica_progress_threshold: ProgressThreshold | None = None
    anti_affinity: AntiAffinity | None = None
    stable_metadata: RoleMetadata = RoleMetadata()
    canary_metadata: RoleMetadata = RoleMetadata()

    @property
    def full_weight(self) -> int:
        return max(1, (self.traffic_routing or TrafficRouting()).max_traffic_weight)


class BlueGreen(Part, frozen=True, kw_only=True):
    active_service: str = ""
    preview_replica_count: int | None = None
    anti_affinity: AntiAffinity | None = None
    stable_metadata: RoleMetadata = field(default=RoleMetadata(), name="activeMetadata")
    canary_metadata: RoleMetadata = field(default=RoleMetadata(), name="previewMetadata")


class RolloutStrategy(Part, frozen=True, kw_only=True):
    canary: Canary | None = None
    blue_green: BlueGreen | None = None


class WorkloadReference(Part, frozen=True, kw_only=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    scale_down: str = "never"


class RolloutSpec(ReplicaSetSpec, frozen=True, kw_only=True):
    strategy: RolloutStrategy = RolloutStrategy()
    workload_ref: WorkloadReference | None = None
    revision_history_limit: int = 10
    restart_at: str = ""


class BlueGreenStatus(Part, frozen=True, kw_only=True):
    scale_up_preview_check_point: bool = False


class RolloutStatus(Part, frozen=True, kw_only=True):
    current_pod_hash: str = ""
    stable_hash: str = field(default="", name="stableRS")
    current_step_index: int = 0
    abort: bool = False
    promote_full: bool = False
    restarted_at: str = ""
    blue_green: BlueGreenStatus = BlueGreenStatus()
    conditions: tuple[ReplicaCondition, ...] = ()


class Rollout(Controller, frozen=True, kw_only=True):
    api_version: ClassVar[str] = "argoproj.io/v1alpha1"
    rolls: ClassVar[bool] = True
    rolls_in_steps: ClassVar[bool] = True
    has_replica_sets: ClassVar[bool] = True
    hash_label: ClassVar[str] = ROLLOUT_HASH

    spec: RolloutSpec = RolloutSpec()
    status: RolloutStatus = RolloutStatus()

    @property
    def strategy(self) -> Canary | BlueGreen:
        return self.spec.strategy.blue_green or self.spec.strategy.canary or Canary()

    @property
    def strategy_path(self) -> FieldPath:
        return "spec", "strategy", "blueGreen" if self.spec.strategy.blue_green else "canary"

    @property
    def template_lender(self) -> str | None:
        reference = self.spec.workload_ref
        return f"{reference.kind}/{self.namespace}/{reference.name}" if reference else None

    @property
    def role_keys(self) -> set[str]:
        """The labels that the controller changes on running pods when it promotes them."""
        return {*self.strategy.stable_metadata.labels, *self.strategy.canary_metadata.labels}
