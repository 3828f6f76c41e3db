"""The controllers of a workload's number of replicas, as far as they act without metrics."""

from collections.abc import Iterable

from podplan._kube.objects.meta import Object
from podplan._kube.objects.policy import PodAutoscaler
from podplan._kube.ownership import parent_id


def within_bounds(autoscaler: PodAutoscaler, replicas: int) -> int:
    """The size to which the autoscaler brings a target of this size."""
    if replicas == 0 and (autoscaler.idles or not autoscaler.wakes):
        return 0
    return min(max(replicas, autoscaler.least), autoscaler.most)


def in_force(objects: Iterable[Object]) -> list[PodAutoscaler]:
    """The last version of each autoscaler, without those that another one has made and so stands for."""
    latest: dict[str, PodAutoscaler] = {}
    for obj in objects:
        if isinstance(obj, PodAutoscaler):
            latest.pop(obj.id, None)
            latest[obj.id] = obj
    return [one for one in latest.values() if parent_id(one) not in latest]


def autoscalers_of(objects: Iterable[Object]) -> dict[str, PodAutoscaler]:
    """By workload, the autoscaler that sets its size. Of several, that is the last."""
    return {one.target_id: one for one in in_force(objects) if not one.is_off}
