"""RemovePodsViolatingTopologySpreadConstraint. It counts only the pods that it may evict."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from math import ceil

from msgspec import json

from podplan._engine.actors.descheduling.choices import Choose, first_by, some_of
from podplan._engine.actors.descheduling.sight import Seen, Sight, bears_taints, in_order
from podplan._engine.actors.descheduling.tasks import Batch, Task
from podplan._kube.cluster.pod_class import PodClass, Spread
from podplan._kube.descheduler.policy import Plugin
from podplan._kube.descheduler.schema import TopologySpread
from podplan._kube.objects.pod import NodeAffinity
from podplan._kube.objects.selectors import allows_node


def start(sight: Sight, plugin: Plugin, choose: Choose) -> Task | None:
    own = plugin.arguments
    assert isinstance(own, TopologySpread)
    by_class: defaultdict[str, defaultdict[PodClass, list[Seen]]] = defaultdict(lambda: defaultdict(list))
    for pod in sight.pods:
        if sight.may_evict(plugin, pod):
            by_class[pod.variant.cls.namespace][pod.variant.cls].append(pod)
    victims: Counter[Seen] = Counter()
    for classes in by_class.values():
        rules = {_identity(cls, one): (cls, one) for cls in classes for one in heeded(own, cls)}
        for cls, spread in rules.values():
            counted = [pod for other, pods in classes.items() if spread.selects(other) for pod in pods]
            alike = Counter(counted)
            for pod, count in Counter(_surplus(sight, own, cls, spread, counted, choose)).items():
                # Two constraints may pick the same pod, or two that are alike.
                least, most = max(victims[pod], count), min(victims[pod] + count, alike[pod])
                victims[pod] = least + choose(most - least + 1)
    return Batch(in_order(victims.elements()), tests_fit=True).or_next()


def heeded(own: TopologySpread, cls: PodClass) -> list[Spread]:
    return [one for one in cls.spread if one.source.when_unsatisfiable in own.modes]


def _identity(cls: PodClass, spread: Spread) -> bytes:
    """Equal for constraints that are balanced only once."""
    source, spec = spread.source, cls.spec
    nodes = source.node_affinity_policy != "Ignore" and (spec.node_selector, spec.affinity.node_affinity.required)
    taints = source.node_taints_policy == "Honor" and spec.tolerations
    return json.encode((source.max_skew, source.topology_key, spread.query.selector, nodes, taints), order="sorted")


def _surplus(
    sight: Sight, own: TopologySpread, cls: PodClass, spread: Spread, pods: list[Seen], choose: Choose
) -> Iterator[Seen]:
    source, key = spread.source, spread.topology_key
    domain_of = {i: node.metadata.labels[key] for i, node in sight.nodes.items() if key in node.metadata.labels}
    eligible = [
        index
        for index in domain_of
        if source.node_affinity_policy == "Ignore" or allows_node(cls.spec, sight.nodes[index])
        if source.node_taints_policy != "Honor" or bears_taints(cls, sight.nodes[index])
    ]
    domains: dict[str, list[Seen]] = {domain_of[index]: [] for index in eligible}
    for pod in pods:
        if pod.node in domain_of:
            domains.setdefault(domain_of[pod.node], []).append(pod)
    sizes = sorted(map(len, domains.values()))
    sparse = [index for index in eligible if len(domains[domain_of[index]]) * len(sizes) < sum(sizes)]

    @cache
    def rank(pod: Seen) -> tuple[bool, bool, int]:
        spec = pod.variant.cls.spec
        is_choosy = bool(spec.node_selector) or spec.affinity.node_affinity != NodeAffinity()
        return not sight.fits_elsewhere(pod, sparse), is_choosy, -pod.variant.cls.priority

    for (size, loss), how_many in Counter(_losses(sizes, spread.max_skew)).items():
        # Domains of one size come in any order.
        for name in some_of([name for name, held in domains.items() if len(held) == size], how_many, choose):
            taken = first_by(rank, domains.pop(name), loss, choose)
            yield from (pod for pod in taken if not (own.topology_balance_node_fit and rank(pod)[0]))


def _losses(sizes: list[int], max_skew: int) -> list[tuple[int, int]]:
    """For each domain that has to give, its size and how many pods it gives. `sizes` is in ascending order."""
    if not sizes or sizes[-1] - sizes[0] <= max_skew:
        return []
    mean, left = sum(sizes) / len(sizes), list(sizes)
    taker, giver = 0, len(sizes) - 1
    while taker < giver:
        giver -= left[giver] <= mean
        excess = left[giver] - left[taker] - max_skew
        moved = ceil(min(left[giver] - mean, mean - left[taker], excess / 2))
        if moved > 0:
            left[giver] -= moved
            left[taker] += moved
        else:
            taker += 1
    return [(before, before - after) for before, after in zip(sizes, left, strict=True) if after < before]
