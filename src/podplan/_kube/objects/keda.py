"""KEDA's ScaledObject. KEDA makes a HorizontalPodAutoscaler for it, and itself scales to zero and back."""

from typing import ClassVar

from podplan._kube.objects import labels
from podplan._kube.objects.meta import FieldPath, Part
from podplan._kube.objects.policy import PodAutoscaler
from podplan._kube.objects.selectors import parse_int64
from podplan._kube.objects.workloads import Deployment

_FALSE = ("0", "f", "F", "false", "False", "FALSE")
PAUSED_AT: FieldPath = ("metadata", "annotations", labels.KEDA_PAUSED_REPLICAS)


class KedaTarget(Part, frozen=True, kw_only=True):
    api_version: str = "apps/v1"
    kind: str = Deployment.kind
    name: str = ""


class ScaledObjectSpec(Part, frozen=True, kw_only=True):
    scale_target_ref: KedaTarget = KedaTarget()
    idle_replica_count: int | None = None
    min_replica_count: int = 0
    max_replica_count: int = 100


class ScaledObject(PodAutoscaler, frozen=True, kw_only=True):
    api_version: ClassVar[str] = "keda.sh/v1alpha1"

    spec: ScaledObjectSpec = ScaledObjectSpec()

    @property
    def target(self) -> tuple[str, str]:
        return self.spec.scale_target_ref.kind or Deployment.kind, self.spec.scale_target_ref.name

    @property
    def paused_at(self) -> int | None:
        """The number of replicas at which an annotation holds the target."""
        count = parse_int64(self.metadata.annotations.get(labels.KEDA_PAUSED_REPLICAS, ""))
        return count if count is not None and count >= 0 else None

    @property
    def is_off(self) -> bool:
        return self.paused_at is None and self.metadata.annotations.get(labels.KEDA_PAUSED, "false") not in _FALSE

    @property
    def least(self) -> int:
        if self.paused_at is not None:
            return self.paused_at
        return self.spec.idle_replica_count or max(1, self.spec.min_replica_count)

    @property
    def most(self) -> int:
        return max(self.least, self.spec.max_replica_count) if self.paused_at is None else self.paused_at

    @property
    def idles(self) -> bool:
        return self.paused_at is None and 0 in (self.spec.idle_replica_count, self.spec.min_replica_count)

    @property
    def wakes(self) -> bool:
        return True

    @property
    def range_fields(self) -> tuple[FieldPath, FieldPath]:
        if self.paused_at is not None:
            return PAUSED_AT, PAUSED_AT
        lower = "idleReplicaCount" if self.spec.idle_replica_count else "minReplicaCount"
        return ("spec", lower), ("spec", "maxReplicaCount")
