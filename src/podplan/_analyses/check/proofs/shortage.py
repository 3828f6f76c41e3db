"""Shows that the fixed pods alone leave too little room for a workload."""

from podplan._analyses.check.proofs.bounds import Disturbance, ProofContext
from podplan._analyses.check.proofs.filters import has_usual_filters
from podplan._analyses.check.proofs.room import Room
from podplan._analyses.check.proofs.steady import steady_bounds
from podplan._engine.actors.scheduler import may_preempt
from podplan._engine.reductions import relations as ways
from podplan._engine.state.workload import Revision
from podplan._engine.workloads.registry import controller_of
from podplan._kube.cluster.masks import members


def never_fits(proofs: ProofContext, revision: Revision, pods: int | None, disturbance: Disturbance = None) -> bool:
    """Whether the fixed pods leave no room for `pods` of the revision, or else for those that are disturbed."""
    workload, world = revision.workload, proofs.context.world
    bounds = steady_bounds(proofs, disturbance)
    if pods is None:
        if workload in steady_bounds(proofs, None).floating or workload not in proofs.after(disturbance).floating:
            return False
        pods = proofs.after(disturbance).floating[workload]
    else:
        bounds = bounds.freed({workload: pods})
    variant = world.variants.examples(revision)[0]
    has_affinity = any(term.hard and not term.anti for term in variant.cls.terms)
    if (
        workload.kind.per_node
        or variant.node_name
        or variant.cls.claims
        or has_affinity
        or (len(workload.revisions) > 1 and not controller_of(workload).replaces_every_pod())
        or may_preempt(bounds.state, variant)
        or not has_usual_filters(world)
    ):
        return False
    room = Room(proofs.context.relations, bounds, variant)
    nodes = list(members(room.nodes))
    slots = (min(room.spare[name][node] // amount + 1 for name, amount in room.requests.items()) for node in nodes)
    most = (
        len(nodes)
        if variant.cls.host_ports and proofs.context.relations.bearing(variant.cls, variant.cls) & ways.SHARES_PORT
        else int(sum(slots))
    )
    for term in variant.cls.terms:
        domains = room.domains(term.topology_key)
        if term.hard and world.cluster.selects(term, variant.cls) and not room.nodes & ~domains.labelled:
            most = min(most, domains.span(room.nodes)[1])
    if world.fleet:
        from podplan._analyses.check.proofs.bought import most_on_new_nodes

        most += most_on_new_nodes(proofs, variant.cls, pods)
    for spread in room.hard_spread:
        others = (other for one in bounds.floating if one is not workload for other in world.variants.of(one))
        if (
            world.can_grow
            or workload in proofs.context.displaced
            or not spread.path
            or not spread.counts(variant.cls)
            or any(spread.counts(other.cls) for other in others)
        ):
            continue
        counts = room.fixed_counts(spread)
        floor = (
            0
            if len(counts) < (spread.source.min_domains or 1)
            else min((count for domain, count in counts.items() if not domain & room.nodes), default=None)
        )
        if floor is not None:
            places = sum(
                max(0, floor + spread.max_skew - count) for domain, count in counts.items() if domain & room.nodes
            )
            # Pods that are placed while the lost ones still count get past the floor; the last one does not.
            if disturbance is None:
                most = min(most, places)
            elif not places:
                return True
    return most < pods
