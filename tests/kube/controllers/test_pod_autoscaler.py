"""The bounds that an autoscaler keeps without metrics."""

from podplan._kube.controllers.pod_autoscaler import within_bounds
from podplan._kube.objects.policy import HorizontalPodAutoscaler, HorizontalPodAutoscalerSpec


def test_a_target_is_held_between_the_bounds_unless_it_is_scaled_to_zero():
    autoscaler = HorizontalPodAutoscaler(spec=HorizontalPodAutoscalerSpec(min_replicas=3, max_replicas=5))
    assert [within_bounds(autoscaler, replicas) for replicas in range(7)] == [0, 3, 3, 3, 4, 5, 5]
