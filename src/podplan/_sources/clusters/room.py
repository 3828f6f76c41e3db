"""The size of an assumed node: so large that capacity never decides anything."""

from collections import Counter
from collections.abc import Sequence

from podplan._kube.objects.meta import Object
from podplan._kube.objects.policy import HorizontalPodAutoscaler
from podplan._kube.objects.quantity import ResourceList, amounts, format_quantity
from podplan._kube.objects.requests import NON_ZERO_DEFAULTS, pod_limits, pod_requests
from podplan._sources.clusters.demands import pod_specs
from podplan._sources.clusters.nodes import ROOMY

# Twice the pods during a rollout, and twenty times that so that load barely moves the scores.
_HEADROOM = 40
# The scheduler's sums are exact below this.
_LARGEST_AMOUNT = 2**51
# No machine is larger, so a request past these is a slip, such as `cpu: 1000` for `1000m`, and should not fit.
_LARGEST_MACHINE = amounts({"cpu": 900, "memory": "32Ti"})


def roomy_size(objects: Sequence[Object]) -> ResourceList:
    autoscaled = {obj.target_id: obj.spec.max_replicas for obj in objects if isinstance(obj, HorizontalPodAutoscaler)}
    needed: Counter[str] = Counter()
    for obj, spec in pod_specs(objects):
        replicas = max(obj.replicas or 1, autoscaled.get(obj.id, 0), 1)
        requests, limits = pod_requests(spec, missing=NON_ZERO_DEFAULTS), pod_limits(spec)
        # Admission has yet to copy limits to the requests that are unset.
        for resource, asked in (Counter(requests) | Counter(limits) | Counter(pods=1)).items():
            if asked <= _LARGEST_MACHINE.get(resource, asked):
                needed[resource] += asked * replicas
    size = amounts(ROOMY)
    for resource, total in needed.items():
        size.setdefault(resource, 8)
        while size[resource] < min(total * _HEADROOM, _LARGEST_AMOUNT):
            size[resource] *= 2
    return {resource: format_quantity(resource, room) for resource, room in size.items()}
