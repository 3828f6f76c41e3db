"""Validates a ScaledObject, as its definition and KEDA's webhook do."""

from podplan._kube.apiserver.validation.faults import Field
from podplan._kube.objects.keda import ScaledObject
from podplan._kube.objects.labels import KEDA_PAUSED_REPLICAS


def check_scaled_object(root: Field, scaled: ScaledObject) -> None:
    # The webhook is optional, so a cluster may hold anything, and its dump must stay readable.
    if not root.is_new:
        return
    field, spec = root / "spec", scaled.spec
    if not spec.scale_target_ref.name:
        (field / "scaleTargetRef" / "name").required()
    (field / "minReplicaCount").not_negative(spec.min_replica_count)
    (field / "idleReplicaCount").not_negative(spec.idle_replica_count)
    (field / "maxReplicaCount").positive(spec.max_replica_count)
    if 0 < spec.max_replica_count < spec.min_replica_count:
        cause = f"must not be greater than maxReplicaCount, which is {spec.max_replica_count}"
        (field / "minReplicaCount").invalid(spec.min_replica_count, cause)
    # KEDA takes a minReplicaCount of 0 for 1 here, but only if it is written.
    lowest = max(1, spec.min_replica_count) if (field / "minReplicaCount").is_written else 0
    if spec.idle_replica_count is not None and spec.idle_replica_count >= lowest:
        (field / "idleReplicaCount").invalid(spec.idle_replica_count, "must be less than minReplicaCount")
    paused = scaled.metadata.annotations.get(KEDA_PAUSED_REPLICAS)
    if paused is not None and scaled.paused_at is None:
        (root / "metadata" / "annotations").key(KEDA_PAUSED_REPLICAS).invalid(paused, "must be a number of replicas")
