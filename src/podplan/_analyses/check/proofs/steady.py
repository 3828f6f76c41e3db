"""Which pods can be deleted by something other than their own controller: by a preemption, or by a taint."""

from podplan._analyses.check.proofs.bounds import Bounds, Disturbance, ProofContext
from podplan._analyses.check.proofs.room import Room
from podplan._engine.actors.scheduler import may_preempt
from podplan._engine.state.pods import BOUND
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.workloads.registry import controller_of
from podplan._kube.controllers.node_lifecycle import seconds_until_eviction
from podplan._kube.objects.selectors import tolerates


def steady_bounds(proofs: ProofContext, disturbance: Disturbance) -> Bounds:
    """The bounds after the disturbance, in which the pods that may be preempted float too."""
    bounds = proofs.after(disturbance)
    if bounds.without_preemption is None:
        bounds.without_preemption = with_victims_freed(proofs, bounds)
    return bounds.without_preemption


def keeps_its_pods(proofs: ProofContext, workload: Workload, *, descheduler_aside: bool = False) -> bool:
    """Whether nothing but its own controller deletes a pod of the workload while deploying and rolling out."""
    if workload in proofs.context.descheduled and not descheduler_aside:
        return False
    world = proofs.context.world
    lowest = min(variant.cls.priority for variant in world.variants.of(workload))
    bounds = proofs.after()
    if any(variant.cls.priority > lowest for variant in world.variants.of(workload)):
        return False
    if steady_bounds(proofs, None) is not bounds and any(
        variant.cls.priority > lowest for other in bounds.floating for variant in world.variants.of(other)
    ):
        return False
    if _is_preempted_once_grown(proofs, workload, lowest):
        return False
    return not any(can_expire(bounds, variant) for variant in world.variants.of(workload))


def _is_preempted_once_grown(proofs: ProofContext, workload: Workload, priority: int) -> bool:
    """Whether a later run of a Job may preempt, once a rollout or the autoscaler has taken more room."""
    bounds, life = proofs.after(), proofs.life(workload)
    jobs = [one.workload for one in life.jobs if _highest_priority(bounds, one.workload) > priority]
    if not (jobs and (life.restart or life.rescales)):
        return False
    grown = bounds.freed({workload: controller_of(workload).most_pods(life.sizes[-1], rolling=True)})
    return any(_threat_of(proofs, grown, one, grown.floating[one]) is not None for one in jobs)


def _highest_priority(bounds: Bounds, workload: Workload) -> int:
    return max(variant.cls.priority for variant in bounds.state.world.variants.of(workload))


def _threat_of(proofs: ProofContext, bounds: Bounds, workload: Workload, pods: int) -> int | None:
    """The priority with which the workload may preempt, unless it finds room even beside terminating pods."""
    risky = (
        variant.cls.priority
        for variant in bounds.state.world.variants.of(workload)
        if may_preempt(bounds.state, variant)
        and (
            variant.cls.claims
            or bounds.state.world.fleet
            or not Room(proofs.context.relations, bounds, variant).always_has_a_node(2 * pods - 1, at_rest=False)
        )
    )
    return max(risky, default=None)


def with_victims_freed(proofs: ProofContext, bounds: Bounds, above: int | None = None) -> Bounds:
    """The bounds in which the victims of any floating pod, with a priority over `above`, float too."""
    world = bounds.state.world
    above = world.priorities[0] if above is None else above
    stronger = (one for one in bounds.floating if _highest_priority(bounds, one) > above)
    threats = (_threat_of(proofs, bounds, one, bounds.floating[one]) for one in stronger)
    threat = max((one for one in threats if one is not None), default=above)
    if threat <= above:
        return bounds
    weaker = (one for one in world.base if any(variant.cls.priority < threat for variant in world.variants.of(one)))
    victims = {one: max(pods, bounds.floating.get(one, 0)) for one, pods in proofs.most_pods(weaker).items()}
    # The victims' replacements may take the room of a pod with a still higher priority.
    return with_victims_freed(proofs, bounds.freed(victims), threat)


def once_grown(proofs: ProofContext, bounds: Bounds, workload: Workload, pods: int) -> Bounds:
    """The steady bounds with that many pods of the workload anywhere, which may leave any pod having to preempt."""
    world = bounds.state.world
    # A restart can leave the pods with more skew than their own spread allows.
    own = {variant.cls for variant in world.variants.of(workload)}
    grown = bounds.freed({workload: pods}).uncapped(lambda cls, _: cls in own)
    fixed = (variant.cls.priority for one in world.base for variant, _ in grown.state.pods(one).groups)
    return with_victims_freed(proofs, grown, min(fixed, default=world.priorities[-1]))


def _may_go_to_slot(bounds: Bounds, variant: PodVariant, node: int) -> bool:
    world = bounds.state.world
    taints = (taint for taint in world.nodes[node].spec.taints if taint.effect == "NoExecute")
    return world.is_slot(node) and all(tolerates(variant.cls.spec.tolerations, taint) for taint in taints)


def can_expire(bounds: Bounds, variant: PodVariant) -> bool:
    state = bounds.state
    world, eligible = state.world, state.scheduler().eligible(variant.cls)
    held = world.base[variant.workload].by_node(BOUND) if variant.workload in world.base else ()
    return any(
        (eligible >> node & 1 or node in held or _may_go_to_slot(bounds, variant, node))
        and seconds_until_eviction(variant.cls.spec, world.nodes[node]) is not None
        for node in world.evicting_nodes
    )
