"""What the nodes that Karpenter may buy mean for the proofs, which otherwise see only the nodes that exist."""

from collections.abc import Iterator
from functools import lru_cache, reduce
from operator import and_

from podplan._analyses.check.proofs.bounds import Disturbance, ProofContext
from podplan._analyses.check.proofs.new_node import NewNode, daemon_classes
from podplan._analyses.check.proofs.pool_limits import Spending
from podplan._engine.actors.user import TakeDown
from podplan._engine.reductions import relations as ways
from podplan._engine.state.pods import BOUND
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.state.world import World
from podplan._engine.workloads.registry import controller_of
from podplan._kube.cluster.pod_class import PodClass, Spread
from podplan._kube.controllers.karpenter.places import empty_claim, needs
from podplan._kube.controllers.karpenter.pools import Pool, tolerates_all
from podplan._kube.controllers.karpenter.provisioning import remaining_limits
from podplan._kube.controllers.node_lifecycle import UNREACHABLE_TAINTS
from podplan._kube.objects.labels import HOSTNAME
from podplan._kube.objects.quantity import amounts

_spending = lru_cache(maxsize=4)(Spending)


def pools_for(world: World, cls: PodClass) -> list[Pool]:
    """The pools that have a node on which the pod could run."""
    pools = world.fleet.market.pools if world.fleet else ()
    return [
        pool for pool in pools if tolerates_all(cls, pool.taints) and pool.selected_by(cls) & pool.holding(needs(cls))
    ]


def gets_a_new_node(
    proofs: ProofContext, variant: PodVariant, siblings: int, after: Disturbance, *, is_first: bool, limits: bool
) -> bool:
    """Whether Karpenter buys a node whenever the pod finds none. Without `limits`, it supposes that there are none."""
    lost = after.zone if isinstance(after, TakeDown) else None
    if variant.workload.kind.per_node or _may_go_to_a_lost_node(variant, after):
        return False
    pools = pools_for(proofs.context.world, variant.cls)
    if limits:
        pools = [one for one in pools if _spending(proofs, variant.workload).stays_within(one, outage=bool(lost))]
    return NewNode(proofs, variant, siblings, is_first=is_first).can_be_bought(pools, lost)


def lasting_startup_taints(proofs: ProofContext, cls: PodClass) -> Iterator[str]:
    """The keys of those that keep the pod off a new node, and that no DaemonSet can be there to remove."""
    for pool in pools_for(proofs.context.world, cls):
        comers = (cls, *empty_claim("", pool, 0, daemon_classes(proofs)).daemons)
        for taint in pool.source.spec.template.spec.startup_taints:
            if not any(tolerates_all(one, [taint]) for one in comers):
                yield taint.key


def most_on_new_nodes(proofs: ProofContext, cls: PodClass, pods: int) -> int:
    """Of that many pods, the most that the nodes which Karpenter may buy can hold."""
    world, asked, most = proofs.context.world, needs(cls).items(), 0
    pools = pools_for(world, cls)
    for pool in pools:
        fits = [(one, min(one.size.get(name, 0) // need for name, need in asked)) for one, _ in pool.types]
        bounds = (
            max(
                max(0, left) * count // one.capacity[name] if one.capacity.get(name) else pods
                for one, count in fits
                if count
            )
            for name, left in remaining_limits(proofs.context.start.scheduler().cluster, pool).items()
        )
        most += min(bounds, default=pods)
    for term in cls.terms:
        values = {value for pool in pools for value in pool.values(term.topology_key)}
        is_finite = term.topology_key != HOSTNAME and None not in values
        if term.hard and term.anti and is_finite and world.cluster.selects(term, cls):
            most = min(most, len(values))
    return most


def most_on_one_node(proofs: ProofContext, workload: Workload) -> int:
    """The most of the workload's pods that any node has room for, whether it exists or can be bought."""
    world = proofs.context.world
    assert world.fleet
    least = reduce(and_, (needs(variant.cls) for variant in world.variants.of(workload)))
    sizes = [amounts(node.status.allocatable) for node in proofs.after().state.present_nodes().values()]
    sizes += (dict(offering.size) for pool in world.fleet.market.pools for offering, _ in pool.types)
    fitting = (min(size.get(name, 0) // need for name, need in least.items()) for size in sizes)
    return max((0, *fitting, *proofs.context.start.pods(workload).by_node(BOUND).values()))


def is_unharmed(proofs: ProofContext, variant: PodVariant, after: Disturbance) -> bool:
    """Whether a pod that always finds one of the existing nodes still runs if Karpenter adds more."""
    context, cls = proofs.context, variant.cls
    world, pools = context.world, pools_for(context.world, cls)
    if any(term.hard and not term.anti for term in cls.terms):
        return False
    if any(spread.hard and new_domains(world, cls, spread) for spread in cls.spread):
        return False
    others = (one for one in world.workloads.values() if one is not variant.workload)
    if any(term.hard and term.topology_key != HOSTNAME for term in cls.terms) or any(
        context.relations.between(one, variant.workload) & (ways.REPELS | ways.COUNTED) for one in others
    ):
        return False
    if variant.workload.kind.per_node:
        return _has_room_on_every_new_node(proofs, variant)
    return not (pools and (cls.claims or _may_go_to_a_lost_node(variant, after)))


def new_domains(world: World, cls: PodClass, spread: Spread) -> set[str]:
    """The domains of the new nodes that the constraint would count. One name stands for all their hostnames."""
    policy = spread.source
    return {
        value
        for pool in (world.fleet.market.pools if world.fleet else ())
        if policy.node_taints_policy != "Honor" or tolerates_all(cls, pool.taints)
        for value, offerings in pool.values(spread.topology_key).items()
        if value and (policy.node_affinity_policy == "Ignore" or offerings & pool.selected_by(cls))
    }


def _may_go_to_a_lost_node(variant: PodVariant, after: Disturbance) -> bool:
    return isinstance(after, TakeDown) and tolerates_all(variant.cls, UNREACHABLE_TAINTS[:1])


def _has_room_on_every_new_node(proofs: ProofContext, daemon: PodVariant) -> bool:
    """Karpenter keeps room for a DaemonSet, but the scheduler does not. So its pod must be able to preempt."""
    world, cls = proofs.context.world, daemon.cls
    assert world.fleet
    pools = [one for one in world.fleet.market.pools if tolerates_all(cls, one.taints) and one.selected_by(cls)]
    others = [
        variant for one in world.workloads.values() if one is not daemon.workload for variant in world.variants.of(one)
    ]
    rivals = [one.cls for one in others if not one.workload.kind.per_node and {*pools} & {*pools_for(world, one.cls)}]
    if not pools:
        return True
    if cls.spec.preemption_policy == "Never" or cls.claims or any(one.priority >= cls.priority for one in rivals):
        return False
    bearing = proofs.context.relations.bearing
    if any(bearing(one.cls, cls) & ways.HARD for one in others) or bearing(cls, cls) & ways.HARD & ~ways.SHARES_PORT:
        return False
    for pool in pools:
        # In a rollout with a surge, a node has two pods of each DaemonSet.
        load = empty_claim("", pool, 0, daemon_classes(proofs)).load
        if pool.selected_by(cls) & ~pool.holding(load + load):
            return False
    return not (cls.host_ports and controller_of(daemon.workload).most_beside_a_waiting_pod(1))
