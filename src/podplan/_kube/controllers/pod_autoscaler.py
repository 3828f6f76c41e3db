"""The HorizontalPodAutoscaler controller, as far as it acts without metrics."""

from podplan._kube.objects.policy import HorizontalPodAutoscalerSpec


def within_bounds(autoscaler_spec: HorizontalPodAutoscalerSpec, replicas: int) -> int:
    """The size to which the autoscaler brings a target of this size. It leaves alone a target scaled to zero."""
    return replicas and min(max(replicas, autoscaler_spec.min_replicas), autoscaler_spec.max_replicas)
