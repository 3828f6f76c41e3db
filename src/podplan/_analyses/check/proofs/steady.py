"""Which pods can be deleted by something other than their own controller: by a preemption, or by a taint."""

from podplan._analyses.check.proofs.bounds import Bounds, Disturbance, ProofContext
from podplan._analyses.check.proofs.room import Room
from podplan._engine.actors.scheduler import may_preempt
from podplan._engine.state.pods import BOUND
from podplan._engine.state.workload import PodVariant, Workload
from podplan._kube.controllers.node_lifecycle import seconds_until_eviction


def steady_bounds(proofs: ProofContext, disturbance: Disturbance) -> Bounds:
    """The bounds after the disturbance, in which the pods that may be preempted float too."""
    bounds = proofs.after(disturbance)
    if bounds.without_preemption is None:
        threats = [threat_of(proofs, bounds, workload, pods) for workload, pods in bounds.floating.items()]
        bounds.without_preemption = with_victims_freed(proofs, bounds, [one for one in threats if one is not None])
    return bounds.without_preemption


def keeps_its_pods(proofs: ProofContext, workload: Workload) -> bool:
    """Whether nothing but its own controller deletes a pod of the workload while deploying and rolling out."""
    world = proofs.context.world
    lowest = min(variant.cls.priority for variant in world.variants.of(workload))
    bounds = proofs.after()
    if any(variant.cls.priority > lowest for variant in world.variants.of(workload)):
        return False
    if steady_bounds(proofs, None) is not bounds and any(
        variant.cls.priority > lowest for other in bounds.floating for variant in world.variants.of(other)
    ):
        return False
    return not any(can_expire(bounds, variant) for variant in world.variants.of(workload))


def threat_of(proofs: ProofContext, bounds: Bounds, workload: Workload, pods: int) -> int | None:
    """The priority with which the workload may preempt, unless it finds room even beside terminating pods."""
    risky = (
        variant.cls.priority
        for variant in bounds.state.world.variants.of(workload)
        if may_preempt(bounds.state, variant)
        and (
            variant.cls.claims
            or not Room(proofs.context.relations, bounds, variant).always_has_a_node(2 * pods - 1, at_rest=False)
        )
    )
    return max(risky, default=None)


def with_victims_freed(proofs: ProofContext, bounds: Bounds, threats: list[int]) -> Bounds:
    if not threats:
        return bounds
    world = bounds.state.world
    weaker = (
        one for one in world.base if any(variant.cls.priority < max(threats) for variant in world.variants.of(one))
    )
    victims = proofs.most_pods(weaker)
    return bounds.freed({one: max(pods, bounds.floating.get(one, 0)) for one, pods in victims.items()})


def can_expire(bounds: Bounds, variant: PodVariant) -> bool:
    state = bounds.state
    world, eligible = state.world, state.scheduler().eligible(variant.cls)
    held = world.base[variant.workload].by_node(BOUND) if variant.workload in world.base else ()
    return any(
        (eligible >> node & 1 or node in held)
        and seconds_until_eviction(variant.cls.spec, world.nodes[node]) is not None
        for node in world.evicting_nodes
    )
