"""Shows that a workload's pods are always created, placed and started, or that some never are."""

from collections import Counter

from podplan._analyses.check.proofs.bounds import Bounds, Disturbance, ProofContext
from podplan._analyses.check.proofs.disks import (
    claims_are_all_new,
    disk_reaches,
    first_disk_reaches,
    has_no_rival_for_volumes,
)
from podplan._analyses.check.proofs.room import Room
from podplan._engine.actors.scheduler import may_preempt
from podplan._engine.reductions import relations as ways
from podplan._engine.state.pods import BOUND, NO_PODS, UNBOUND
from podplan._engine.state.workload import PodVariant, Revision, Workload
from podplan._engine.workloads.creation import quota_used, refused_claim
from podplan._kube.cluster.masks import members
from podplan._kube.controllers import quota
from podplan._kube.controllers.node_autoscaler import may_bring_node
from podplan._kube.controllers.node_lifecycle import seconds_until_eviction


def steady_bounds(proofs: ProofContext, disturbance: Disturbance) -> Bounds:
    """The scene, in which the pods that may be preempted float too."""
    bounds = proofs.after(disturbance)
    if bounds.without_preemption is None:
        threats = [_threat(proofs, bounds, workload, pods) for workload, pods in bounds.floating.items()]
        bounds.without_preemption = _with_victims_freed(proofs, bounds, [one for one in threats if one is not None])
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
    return not any(_can_expire(bounds, variant) for variant in world.variants.of(workload))


def always_runs(
    proofs: ProofContext,
    revision: Revision,
    *,
    siblings: int | None = None,
    replicas: int | None = None,
    disturbance: Disturbance = None,
    first_placement: bool = False,
) -> bool:
    """Whether no pod of the revision can be left waiting.

    With `siblings`, all the workload's pods float, and at most so many are bound while one waits. Without, only
    those that the disturbance moves.
    """
    workload, context = revision.workload, proofs.context
    bounds = steady_bounds(proofs, disturbance)
    if any(context.start.is_down(node) for node in context.start.pods(workload).by_node(BOUND)):
        return False
    if siblings is None:
        if workload not in bounds.floating:
            return True
        siblings = bounds.floating[workload] - 1
    else:
        bounds = bounds.freed({workload: siblings + 1})
        if (threat := _threat(proofs, bounds, workload, siblings + 1)) is not None:
            bounds = _with_victims_freed(proofs, bounds, [threat])
    if not context.world.spares or may_bring_node(context.world.variants.examples(revision)[0].cls.priority):
        return all(
            _is_admitted(bounds, variant, siblings)
            and _has_plain_storage(proofs, variant)
            and _finds_a_live_node(proofs, bounds, variant, siblings, first_placement)
            for variant in _distinct_variants(bounds, revision, workload.replicas if replicas is None else replicas)
        )
    return False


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
        or (len(workload.revisions) > 1 and not workload.kind.rolls)
        or may_preempt(bounds.state, variant)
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
    for spread in room.hard_spread:
        others = (other for one in bounds.floating if one is not workload for other in world.variants.of(one))
        if (
            world.spares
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


def _distinct_variants(bounds: Bounds, revision: Revision, replicas: int) -> list[PodVariant]:
    variants, owner, workload = bounds.state.world.variants, revision.owner, revision.workload
    # Only a Deployment is sure to clear away an old pod that waits, and to make no more like it.
    clears = workload.kind.has_replica_sets and workload.kind.rolls
    revisions = [revision] if clears else workload.revisions[: revision.number]
    waiting = [variant for variant, phase in bounds.state.world.base.get(workload, NO_PODS).groups if phase in UNBOUND]
    if not owner.has_ordinals or not (owner.claim_templates or variants.identity_matters):
        return [*waiting, *(variant for one in revisions for variant in variants.examples(one))]
    fixed = {variant.ordinal for variant, _ in bounds.state.pods(workload).groups}
    moving = [ordinal for ordinal in owner.ordinals(replicas) if ordinal not in fixed]
    if claims_are_all_new(bounds.state.world, workload) and not variants.identity_matters:
        moving = moving[:1]
    return [*waiting, *(variants.new(one, ordinal) for one in revisions for ordinal in moving)]


def _threat(proofs: ProofContext, bounds: Bounds, workload: Workload, pods: int) -> int | None:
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


def _with_victims_freed(proofs: ProofContext, bounds: Bounds, threats: list[int]) -> Bounds:
    if not threats:
        return bounds
    world = bounds.state.world
    weaker = (
        one for one in world.base if any(variant.cls.priority < max(threats) for variant in world.variants.of(one))
    )
    victims = proofs.most_pods(weaker)
    return bounds.freed({one: max(pods, bounds.floating.get(one, 0)) for one, pods in victims.items()})


def _is_admitted(bounds: Bounds, variant: PodVariant, siblings: int) -> bool:
    state = bounds.state
    if variant.refusal or variant.node_name or refused_claim(state, variant):
        return False
    if state.world.variants.refuses_new_claims(variant.revision):
        return False
    for limit in state.policies.quotas(variant.cls.namespace):
        used, claimed = quota_used(state, limit), Counter[str]()
        for workload, pods in {**bounds.floating, variant.workload: siblings}.items():
            if workload.namespace == limit.namespace:
                copies = (
                    (pods + (workload is variant.workload)) * len(state.world.nodes) if workload.kind.per_node else pods
                )
                usages = [state.policies.usage(limit, other) for other in state.world.variants.of(workload)]
                used.update({name: copies * max(one.get(name, 0) for one in usages) for name in limit.spec.hard})
                for ordinal in workload.owner.ordinals(max(workload.replicas, pods + (workload is variant.workload))):
                    for claim in state.policies.rationed_claims(workload.owner, ordinal):
                        claimed.update(state.policies.claim_usage(limit, claim))
        asked = claimed + Counter(state.policies.usage(limit, variant))
        if quota.unspecified(limit, variant.cls.spec) or quota.excess(limit, used, asked):
            return False
    return True


def _has_plain_storage(proofs: ProofContext, variant: PodVariant) -> bool:
    """Whether no other pod decides where its volumes are, or keeps it from them."""
    claims = proofs.context.world.cluster.storage.claims
    if variant.node_name and variant.cls.claims:
        return False
    if has_no_rival_for_volumes(proofs, variant):
        return True
    used = [claims.get(use.claim or "") for use in variant.cls.claims]
    return not variant.shared_disks and all(
        claim and claim.spec.volume_name and "ReadWriteOncePod" not in claim.spec.access_modes for claim in used
    )


def _finds_a_live_node(
    proofs: ProofContext, bounds: Bounds, variant: PodVariant, siblings: int, first_placement: bool
) -> bool:
    reaches = (first_disk_reaches if first_placement else disk_reaches)(proofs, variant)
    state = bounds.state
    eligible = state.scheduler().eligible(variant.cls)
    dead = (node for node in (*state.world.evicting_nodes, *state.nodes) if state.is_down(node))
    if _can_expire(bounds, variant) or any(eligible >> node & 1 for node in dead):
        return False
    room = Room(proofs.context.relations, bounds, variant)
    drained = 0 if state.draining is None else 1 << state.draining
    return all(room.always_has_a_node(siblings, within=reach & ~drained) for reach in reaches)


def _can_expire(bounds: Bounds, variant: PodVariant) -> bool:
    state = bounds.state
    world, eligible = state.world, state.scheduler().eligible(variant.cls)
    held = world.base[variant.workload].by_node(BOUND) if variant.workload in world.base else ()
    return any(
        (eligible >> node & 1 or node in held)
        and seconds_until_eviction(variant.cls.spec, world.nodes[node]) is not None
        for node in world.evicting_nodes
    )
