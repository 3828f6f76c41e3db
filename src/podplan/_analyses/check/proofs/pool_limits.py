"""Shows that a Karpenter pool never comes near its limits, although no node is ever removed.

Karpenter buys a node for a pod only if every node that suits the pod is closed to it. Take the nodes that no rule but
their size tells apart, and the pods that fit the same sizes. When the last of those nodes was bought for such a pod,
each earlier one was nearly full, or held a pod that repels it. The pods are only so many, and so are those nodes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.proofs.new_node import daemon_classes
from podplan._engine.reductions import relations as ways
from podplan._engine.reductions.headroom import total_load
from podplan._engine.state.workload import Workload
from podplan._engine.workloads.registry import controller_of
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.controllers.karpenter.places import empty_claim, needs
from podplan._kube.controllers.karpenter.pools import Offering, Pool, tolerates_all
from podplan._kube.controllers.karpenter.provisioning import remaining_limits
from podplan._kube.controllers.karpenter.wishes import rules_of, volume_choices, wishes
from podplan._kube.objects.labels import HOSTNAME, ZONE


class Spending:
    """The most that Karpenter buys in any history of one workload, and in one drain or outage after it."""

    def __init__(self, proofs: ProofContext, workload: Workload) -> None:
        self._proofs, self._workload, self._world = proofs, workload, proofs.context.world
        self._known: dict[tuple[Pool, bool], bool] = {}

    def stays_within(self, pool: Pool, *, outage: bool) -> bool:
        """Whether the limits always leave room for one more node of a type that Karpenter would choose."""
        if pool.limits and (pool, outage) not in self._known:
            self._known[pool, outage] = self._stays_within(pool, outage)
        return self._known.get((pool, outage), True)

    def _stays_within(self, pool: Pool, outage: bool) -> bool:
        if any(one.min_values for one in pool.source.spec.template.spec.requirements) or self._has_two_topologies:
            return False
        cells: defaultdict[tuple[str | None, ...], list[Offering]] = defaultdict(list)
        for offering in pool.offerings:
            cells[tuple(map(offering.labels.get, self._keys))].append(offering)
        overhead = empty_claim("", pool, 0, daemon_classes(self._proofs)).load
        founders = [cls for cls in self._classes if tolerates_all(cls, pool.taints)]
        chosen = [self._chosen(pool, cell, overhead) for cell in cells.values()]
        for name, left in remaining_limits(self._proofs.context.start.scheduler().cluster, pool).items():
            each = [self._most(name, types, founders, overhead) for types in chosen]
            # The nodes of a lost zone stay, and are closed to every pod.
            spent = sum(each) * (2 if outage and ZONE not in self._keys else 1)
            if spent + max((one.capacity.get(name, 0) for types in chosen for one in types), default=0) > left:
                return False
        return True

    def _chosen(self, pool: Pool, cell: list[Offering], overhead: Counter[str]) -> list[Offering]:
        """The types that can be the cheapest. None that is dearer and larger than one that holds every pod is."""
        zones = {one.node.zone for one in cell}
        everything = self._total + overhead
        roomy = (one for one in cell if all(one.size.get(name, 0) >= need for name, need in everything.items()))
        # It must be on sale in every zone, since any one zone may be lost.
        top = next((one for one in roomy if {o.node.zone for o in cell if o.type == one.type} == zones), None)
        types = {one.type: one for one in cell}.values()
        if top is None:
            return list(types)
        return [
            one
            for one in types
            if one.price <= top.price or any(one.capacity.get(n, 0) < top.capacity.get(n, 0) for n in pool.limits)
        ]

    def _most(self, name: str, types: list[Offering], founders: Iterable[PodClass], overhead: Counter[str]) -> float:
        """The most of a limited resource that the new nodes of these types come to."""
        tiers: defaultdict[tuple[Offering, ...], Counter[str]] = defaultdict(Counter)
        for asked in {frozenset(needs(cls).items()) for cls in founders}:
            fitting = tuple(one for one in types if all(one.size.get(r, 0) - overhead[r] >= n for r, n in asked))
            tiers[fitting] |= Counter(dict(asked))
        most = 0.0
        for tier, largest in tiers.items():
            if not tier:
                continue
            # One more is the last that was bought, and another is being drained.
            most += (self._most_repelling + 2) * max(one.capacity.get(name, 0) for one in tier)
            for resource, need in largest.items():
                least = self._smallest[resource]
                fill = ((one, max(least, one.size[resource] - overhead[resource] - need)) for one in tier)
                most += self._total[resource] * max(one.capacity.get(name, 0) / load for one, load in fill)
        return most

    @cached_property
    def _pods(self) -> Mapping[Workload, int]:
        proofs, own = self._proofs, self._workload
        pods = proofs.most_pods(one for one in self._world.workloads.values() if not one.kind.per_node)
        if own in pods:
            pods[own] = controller_of(own).most_pods(max(pods[own], proofs.life(own).sizes[-1]), rolling=True)
        return pods

    @cached_property
    def _total(self) -> Counter[str]:
        return total_load(self._world, self._pods, padded=False)

    @cached_property
    def _classes(self) -> list[PodClass]:
        return [variant.cls for one in self._pods for variant in self._world.variants.of(one)]

    @cached_property
    def _smallest(self) -> dict[str, int]:
        asked = [needs(cls) for cls in self._classes]
        return {name: min(one[name] for one in asked if one[name]) for name in +self._total}

    @cached_property
    def _keys(self) -> list[str]:
        """The labels that some pod's rules or volumes read."""
        cluster = self._proofs.context.start.scheduler().cluster
        keys = {ZONE} if any(cls.claims for cls in self._classes) else set()
        for cls in self._classes:
            asked = (*(wish.strict | wish.preferred for wish in wishes(cls)), *volume_choices(cluster, cls))
            keys.update(one.key for requirements in asked for one in requirements)
            keys.update(rule.topology_key for rule in rules_of(cls))
        return sorted(keys - {HOSTNAME})

    @cached_property
    def _has_two_topologies(self) -> bool:
        """Karpenter may then pass over a node because it chose two domains that do not go together."""
        return any(sum(rule.topology_key != HOSTNAME for rule in rules_of(cls)) > 1 for cls in self._classes)

    @cached_property
    def _most_repelling(self) -> float:
        """The most pods that can each close a node to one pod, whatever room it has."""
        world, between = self._world, self._proofs.context.relations.between
        picky = [
            one
            for one in self._pods
            for variant in world.variants.of(one)
            if variant.cls.host_ports or any(rule.topology_key == HOSTNAME for rule in rules_of(variant.cls))
        ]
        closing = ways.ANY & ~ways.SHARES_STORAGE
        if any(between(daemon, one) & closing for one in picky for daemon in world.daemon_sets):
            return float("inf")
        repelling: Counter[Workload] = Counter()
        for one in dict.fromkeys(picky):
            for other, pods in self._pods.items():
                repelling[one] += pods * bool(between(other, one) & closing)
                repelling[other] += self._pods[one] * bool(other is not one and between(one, other) & ways.REPELS)
        return max(repelling.values(), default=0)
