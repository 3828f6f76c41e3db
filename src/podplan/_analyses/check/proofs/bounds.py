"""A cluster reduced to what is certain: the pods that cannot move, and a bound on those that can."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

from podplan._analyses.check.check_context import CheckContext
from podplan._analyses.check.given_steps import Nodes
from podplan._analyses.check.life import Life
from podplan._analyses.check.proofs.filters import enforces
from podplan._engine.actors.node_upgrade import delete_node
from podplan._engine.actors.user import Drain, TakeDown
from podplan._engine.state.pods import ACTIVE, BOUND, CRASHING, NO_PODS, TERMINATING, UNBOUND
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._engine.state.world import World
from podplan._engine.workloads.registry import controller_of
from podplan._kube.cluster.masks import EVERY_NODE, Mask, mask_of, union
from podplan._kube.cluster.pod_class import PodClass, Spread
from podplan._kube.controllers.node_lifecycle import cordoned, unreachable

Disturbance = Drain | TakeDown | tuple[int, ...] | None
"""Some nodes stand for the drain of any one of them: their pods float, and none of them is cordoned."""


@dataclass(eq=False)
class Bounds:
    state: State
    """Without the floating pods, and with every node that an autoscaler may add."""
    floating: dict[Workload, int]
    """At most how many pods each workload has in places that are not known. For a DaemonSet, on each node."""
    is_cap: Callable[[PodClass, Spread], bool]
    """Whether a constraint caps a domain: it has always counted these domains, and no more pods than float."""
    without_preemption: "Bounds | None" = field(default=None, init=False)
    _reach: dict[Workload, Mask] = field(default_factory=dict)
    _spreads: dict[tuple[Workload, str], list[tuple[PodClass, Spread, int]]] = field(default_factory=dict)

    def reach(self, workload: Workload) -> Mask:
        """The nodes that its floating pods can be on."""
        if workload not in self._reach:
            scheduler, world = self.state.scheduler(), self.state.world
            variants = world.variants.of(workload)
            if any(variant.node_name for variant in variants):
                return EVERY_NODE
            placed = mask_of(world.base[workload].by_node(BOUND)) if workload in world.base else 0
            nodes = (scheduler.matching(one.cls) if one.cls.claims else scheduler.eligible(one.cls) for one in variants)
            self._reach[workload] = placed | union(nodes)
        return self._reach[workload]

    def is_transient(self, workload: Workload) -> bool:
        """Whether each of its pods that is placed also finishes, so that none is on a node at rest."""
        if not workload.kind.finishes:
            return False
        world = self.state.world
        is_held = any(
            phase == CRASHING or self.state.is_down(node)
            for _, phase, node, _ in world.base.get(workload, NO_PODS).each(BOUND)
        )
        dead = mask_of(node for node in (*world.evicting_nodes, *self.state.nodes) if self.state.is_down(node))
        return not is_held and not any(
            one.cls.claims or one.node_name or (dead and dead & self.state.scheduler().eligible(one.cls))
            for one in world.variants.of(workload)
        )

    def most_in_a_domain(self, workload: Workload, key: str) -> int | None:
        """What its own hard spread lets a workload have, if it starts from nothing and has one revision."""
        if workload not in self.floating:
            return None
        if (workload, key) not in self._spreads:
            self._spreads[workload, key] = list(self._own_spreads(workload, key))
        pods = self.floating[workload]
        caps = (
            fullest_domain(pods, domains, spread.max_skew)
            for cls, spread, domains in self._spreads[workload, key]
            if self.is_cap(cls, spread)
        )
        return min(caps, default=None)

    def _own_spreads(self, workload: Workload, key: str) -> Iterator[tuple[PodClass, Spread, int]]:
        """Each constraint that binds all the workload's pods, with their class and its number of domains."""
        world = self.state.world
        assert workload.latest
        variant = world.variants.examples(workload.latest)[0]
        is_plain = workload not in world.base and workload.latest.number == 1 and not variant.node_name
        for spread in variant.cls.spread if is_plain and enforces(world, variant.cls, "PodTopologySpread") else ():
            if spread.hard and spread.topology_key == key and counts_only(world, spread, workload):
                counted = self.state.scheduler().counted_nodes(variant.cls, spread) & ~mask_of(world.uncertain_nodes)
                yield variant.cls, spread, world.cluster.node_index.domains(key).span(counted)[1]

    def freed(self, counts: Mapping[Workload, int]) -> "Bounds":
        """With all the pods of these workloads floating, in the numbers given."""
        state = self.state.copy()
        state.begin("suppose")
        for workload in counts:
            for variant, phase, node, count in list(state.pods(workload).each((*BOUND, *UNBOUND))):
                if phase != TERMINATING or not state.is_down(node):
                    state.move(variant, phase, None, node, count)
        return Bounds(state, {**self.floating, **counts}, self.is_cap, self._reach, self._spreads)

    def uncapped(self, is_loose: Callable[[PodClass, Spread], bool]) -> "Bounds":
        """With no cap from the constraints that are loose."""
        return replace(self, is_cap=lambda cls, spread: self.is_cap(cls, spread) and not is_loose(cls, spread))


def fullest_domain(pods: int, domains: int, max_skew: int) -> int:
    """The most that placing can bring one domain to, while a constraint counts no more than `pods` in all."""
    return min(pods, (pods + (domains - 1) * max_skew) // domains) if domains else pods


def counts_only(world: World, spread: Spread, workload: Workload) -> bool:
    """Whether the constraint counts all the pods of its own revision, and no other workload's."""
    if world.rules_read_identity and workload.kind.has_ordinals:
        return False
    others = (
        one
        for one in world.in_namespace[workload.namespace]
        if one is not workload and not _only_lends(world, one, workload)
    )
    own = (variant.cls for variant in world.variants.of(workload) if spread in variant.cls.spread)
    return all(map(spread.counts, own)) and not any(
        spread.counts(variant.cls) for other in others for variant in world.variants.of(other)
    )


def _only_lends(world: World, other: Workload, workload: Workload) -> bool:
    """Whether the other holds the workload's template, and never has a pod of its own."""
    if other.id != workload.owner.template_lender or world.base.get(other, NO_PODS).groups:
        return False
    return all(one.replicas == 0 for one in world.inventory.of(other.kind) if one.id == other.id)


class ProofContext:
    def __init__(self, context: CheckContext, nodes: Nodes | None = None) -> None:
        """Without `nodes`, the proofs are about the nodes that the given steps leave."""
        self.context = context
        self._nodes = context.steps.last_nodes if nodes is None else nodes
        self.life = cache(partial(Life, context))
        self._made: dict[Disturbance, Bounds] = {}

    @cached_property
    def throughout(self) -> "ProofContext":
        """With every node that is there before, during or after the given steps. A disk may be made on any of them."""
        nodes = self.context.steps.all_nodes
        return self if self._nodes in ({}, nodes) else ProofContext(self.context, nodes)

    def after(self, disturbance: Disturbance = None) -> Bounds:
        """Any moment of rest from the start until the disturbance is over, if no pod is preempted."""
        if disturbance not in self._made:
            self._made[disturbance] = self._disturbed(disturbance) if disturbance else self._deployed()
        return self._made[disturbance]

    def most_pods(self, workloads: Iterable[Workload]) -> dict[Workload, int]:
        """The most pods that each workload has at rest, pending ones included, if its autoscaler does nothing."""
        return {workload: self._most_pods(workload) for workload in workloads}

    def _most_pods(self, workload: Workload) -> int:
        context = self.context
        specs = context.setup.specs if context.applied[workload] > 1 else ()
        asked = (spec.replicas or 0 for spec in specs if spec.workload is workload)
        replicas = max(workload.replicas, context.start.pods(workload).count(ACTIVE), *asked)
        return controller_of(workload).most_pods(replicas, rolling=context.is_rolling(workload))

    def _deployed(self) -> Bounds:
        context = self.context
        state = context.start.copy()
        state.begin("suppose")
        for node in (node for spares in context.world.spares for node in spares):
            state.set_node(node, context.world.nodes[node])
        bounds = Bounds(state, {}, context.steps.keeps_domains).freed(self.most_pods(context.movers))
        for index, changed in self._nodes.items():
            if changed:
                bounds.state.set_node(index, changed)
            else:
                delete_node(bounds.state, index)
        return bounds

    def _disturbed(self, disturbance: Drain | TakeDown | tuple[int, ...]) -> Bounds:
        before, world = self.after(), self.context.world
        state, is_outage = before.state.copy(), isinstance(disturbance, TakeDown)
        moved: Counter[Workload] = Counter()
        state.begin("suppose")
        if isinstance(disturbance, Drain):
            state.draining = disturbance.node
        for index in disturbance if isinstance(disturbance, tuple) else disturbance.nodes:
            if not isinstance(disturbance, tuple):
                state.set_node(index, (unreachable if is_outage else cordoned)(state.node(index) or world.nodes[index]))
            for variant, phase, count in () if index in world.absent else list(before.state.residents(index)):
                if is_outage or variant.workload.evictable:
                    state.move(variant, phase, None, index, count)
                    moved[variant.workload] += count * variant.workload.pods_can_move
        bounds = Bounds(state, {**+moved, **before.floating}, before.is_cap)
        if isinstance(disturbance, tuple):
            # The state lacks the cordon, which may take a domain from a constraint that minds taints.
            return bounds.uncapped(lambda _, spread: spread.source.node_taints_policy == "Honor")
        return bounds
