"""A cluster reduced to what is certain: the pods that cannot move, and a bound on those that can."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from podplan._cluster.masks import EVERY_NODE, Mask, mask_of, union
from podplan._cluster.pod_class import Spread
from podplan._controllers import daemon_set
from podplan._controllers.deployment import pace
from podplan._controllers.node_lifecycle import cordoned, unreachable
from podplan._objects.workloads import DaemonSet, Deployment
from podplan._rules.inquiry import Inquiry
from podplan._simulation.actions import Drain, TakeDown
from podplan._simulation.pods import ACTIVE, BOUND, TERMINATING, UNBOUND
from podplan._simulation.state import State
from podplan._simulation.workloads import Style, Workload
from podplan._simulation.world import World

Disturbance = Drain | TakeDown | None


@dataclass(eq=False)
class Scene:
    state: State
    """Without the floating pods, and with every node that an autoscaler may add."""
    floating: dict[Workload, int]
    """At most how many pods each workload has in places that are not known. For a DaemonSet, on each node."""
    without_preemption: "Scene | None" = field(default=None, init=False)
    _reach: dict[Workload, Mask] = field(default_factory=dict)
    _caps: dict[tuple[Workload, str], int | None] = field(default_factory=dict)

    def reach(self, workload: Workload) -> Mask:
        """The nodes that its floating pods can be on."""
        if workload not in self._reach:
            scheduler, world = self.state.scheduler(), self.state.world
            kinds = world.kinds.of(workload)
            if any(kind.node_name or kind.cls.claims for kind in kinds):
                return EVERY_NODE
            placed = mask_of(world.base[workload].by_node(BOUND)) if workload in world.base else 0
            self._reach[workload] = placed | union(scheduler.eligible(kind.cls) for kind in kinds)
        return self._reach[workload]

    def most_in_a_domain(self, workload: Workload, key: str) -> int | None:
        """What its own hard spread lets a workload have, if it starts from nothing and has one revision."""
        if (workload, key) not in self._caps:
            world, scheduler = self.state.world, self.state.scheduler()
            assert workload.latest
            kind, caps = world.kinds.examples(workload.latest)[0], []
            is_plain = workload not in world.base and workload.latest.number == 1 and not kind.node_name
            for spread in kind.cls.spread if is_plain and workload in self.floating else ():
                if spread.hard and spread.topology_key == key and counts_only(world, spread, workload):
                    counted = scheduler.counted_nodes(kind.cls, spread) & ~mask_of(world.absent)
                    domains = world.cluster.node_index.domains(key).span(counted)[1]
                    caps.append(fullest_domain(self.floating[workload], domains, spread.max_skew))
            self._caps[workload, key] = min(caps, default=None)
        return self._caps[workload, key]

    def freed(self, counts: Mapping[Workload, int]) -> "Scene":
        """With all the pods of these workloads floating, in the numbers given."""
        state = self.state.copy()
        state.begin("suppose")
        for workload in counts:
            for kind, phase, node, count in list(state.pods(workload).each((*BOUND, *UNBOUND))):
                if phase != TERMINATING or not state.is_down(node):
                    state.move(kind, phase, None, node, count)
        return Scene(state, {**self.floating, **counts}, self._reach, self._caps.copy())


def fullest_domain(pods: int, domains: int, max_skew: int) -> int:
    """The most that placing can bring one domain to, while a constraint counts no more than `pods` in all."""
    return min(pods, (pods + (domains - 1) * max_skew) // domains) if domains else pods


def counts_only(world: World, spread: Spread, workload: Workload) -> bool:
    """Whether the constraint counts all the pods of its own revision, and no other workload's."""
    if world.kinds.identity_matters and workload.style is Style.STATEFUL:
        return False
    others = (other for other in world.in_namespace[workload.namespace] if other is not workload)
    own = (kind.cls for kind in world.kinds.of(workload) if spread in kind.cls.spread)
    return all(map(spread.counts, own)) and not any(
        spread.counts(kind.cls) for other in others for kind in world.kinds.of(other)
    )


class Scenes:
    def __init__(self, inquiry: Inquiry) -> None:
        self.inquiry = inquiry
        self._made: dict[Disturbance, Scene] = {}

    def after(self, disturbance: Disturbance = None) -> Scene:
        """Any moment of rest from the start until the disturbance is over, if no pod is preempted."""
        if disturbance not in self._made:
            self._made[disturbance] = self._disturbed(disturbance) if disturbance else self._deployed()
        return self._made[disturbance]

    def most_pods(self, workloads: Iterable[Workload]) -> dict[Workload, int]:
        """At rest, pending ones included."""
        return {workload: self._most_pods(workload) for workload in workloads}

    def _most_pods(self, workload: Workload) -> int:
        inquiry, owner = self.inquiry, workload.owner
        rolling = inquiry.is_rolling(workload)
        if isinstance(owner, DaemonSet):
            return 1 + (rolling and daemon_set.surge(owner.spec.update_strategy, len(inquiry.world.nodes)) > 0)
        asked = (
            (spec.replicas or 0 for spec in inquiry.setup.specs if spec.workload is workload)
            if inquiry.applied[workload] > 1
            else ()
        )
        replicas = max(workload.replicas, inquiry.start.pods(workload).count(ACTIVE), *asked)
        return replicas + (
            pace(owner.spec.strategy, replicas).surge if rolling and isinstance(owner, Deployment) else 0
        )

    def _deployed(self) -> Scene:
        inquiry = self.inquiry
        state = inquiry.start.copy()
        state.begin("suppose")
        for node in (node for spares in inquiry.world.spares for node in spares):
            state.set_node(node, inquiry.world.nodes[node])
        return Scene(state, {}).freed(self.most_pods(inquiry.movers))

    def _disturbed(self, disturbance: Drain | TakeDown) -> Scene:
        before = self.after()
        state, is_drain = before.state.copy(), isinstance(disturbance, Drain)
        nodes: Collection[int] = (disturbance.node,) if isinstance(disturbance, Drain) else disturbance.nodes
        moved: Counter[Workload] = Counter()
        state.begin("suppose")
        state.draining = disturbance.node if isinstance(disturbance, Drain) else None
        for index in nodes:
            node = self.inquiry.world.nodes[index]
            is_spare = index in self.inquiry.world.absent
            state.set_node(index, cordoned(node) if is_drain else unreachable(node))
            for kind, phase, count in () if is_spare else list(before.state.residents(index)):
                if is_drain and not kind.workload.evictable:
                    continue
                state.move(kind, phase, None, index, count)
                if kind.workload.style not in (Style.DAEMON, Style.BARE):
                    moved[kind.workload] += count
        return Scene(state, {**moved, **before.floating})
