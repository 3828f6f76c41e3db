"""NodeResourcesFit: a pod needs room for its requests, and the room that it leaves is scored."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.quantity import amount
from podplan._kube.objects.requests import NON_ZERO_DEFAULTS, is_extended, pod_requests
from podplan._kube.scheduling import messages
from podplan._kube.scheduling.config import FitStrategy
from podplan._kube.scheduling.load_scores import Amount, LoadScore, Usage, capped, divisor, scored_demand, shortfall
from podplan._kube.scheduling.plugin import MAX_SCORE, Check, Evidence, Plugin
from podplan._kube.scheduling.reasons import Shortage
from podplan._kube.versions import Behaviour


class NodeResourcesFit(Plugin):
    reports_every_failure = True

    def checks(self) -> Iterator[Check]:
        yield Check(
            messages.TOO_MANY_PODS, shortfall(self.cluster, "pods", 1).nodes, partial(self._shortage, "pods", 1), 0
        )
        knows_oversized = self.version.has(Behaviour.OVERSIZED_REQUEST_UNRESOLVABLE)
        for resource, requested in self.cls.requests.items():
            if requested > 0 and not self._ignores(resource):
                short = shortfall(self.cluster, resource, requested)
                evidence = partial(self._shortage, resource, requested)
                yield Check(
                    messages.INSUFFICIENT.format(resource=resource),
                    short.nodes,
                    evidence,
                    short.too_small * knows_oversized,
                )

    def _ignores(self, resource: str) -> bool:
        return is_extended(resource) and (
            resource in self.profile.ignored_resources
            or resource.partition("/")[0] in self.profile.ignored_resource_groups
        )

    def _shortage(self, resource: str, requested: int, node: int) -> list[Evidence]:
        used, allocatable = self.cluster.load.column(resource)[node], self.index.allocatable(resource)[node]
        return [(self._largest_request(resource), Shortage(resource, requested, int(used), int(allocatable)))]

    def _largest_request(self, resource: str) -> FieldPath:
        spec = self.cls.spec
        if spec.resources and resource in spec.resources.requests:
            return ("resources", "requests", resource)
        sizes: dict[FieldPath, int] = {
            (field, i, "resources", "requests", resource): amount(resource, container.resources.requests[resource])
            for field, containers in (("containers", spec.containers), ("initContainers", spec.init_containers))
            for i, container in enumerate(containers)
            if resource in container.resources.requests
        }
        return max(sizes, key=sizes.__getitem__, default=())

    def load_score(self) -> LoadScore:
        # Unlike the filter, this score ignores the incoming pod's pod-level requests.
        requests = pod_requests(self.cls.spec, missing=NON_ZERO_DEFAULTS, pod_level=False)
        strategy = self.profile.fit_strategy
        scored = [
            (demand, weight)
            for resource, weight in strategy.resources
            if (demand := scored_demand(resource, requests, non_zero=True))
        ]
        strategy = strategy._replace(resources=tuple((demand.resource, weight) for demand, weight in scored))
        return LoadScore(_allocation_score, strategy, tuple(demand for demand, _ in scored))


def _allocation_score(usages: Sequence[Usage], strategy: FitStrategy) -> Amount:
    points = weights = 0
    for (used, requested, allocatable), (_, weight) in zip(usages, strategy.resources, strict=True):
        taken = capped(used + requested, allocatable)
        share = allocatable - taken if strategy.type == "LeastAllocated" else taken
        score = MAX_SCORE * share // divisor(allocatable)
        counts = allocatable > 0
        if strategy.shape:
            score = _along_shape(score, strategy.shape)
            counts = counts & (score > 0)
        points += counts * weight * score
        weights += counts * weight
    return (2 * points + weights) // divisor(2 * weights) if strategy.shape else points // divisor(weights)


def _along_shape(utilisation: Amount, shape: tuple[tuple[int, int], ...]) -> Amount:
    """Interpolates linearly between the points, rounding towards each segment's start. It is flat outside them."""
    score = shape[0][1]
    for (start, before), (end, after) in pairwise(shape):
        progress = capped((utilisation > start) * (utilisation - start), end - start)
        score += (1 if after > before else -1) * (abs(after - before) * progress // (end - start))
    return score
