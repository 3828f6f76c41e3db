"""Shows that a StatefulSet's new pod fits where the old one has just left."""

from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.proofs.disks import has_only_its_own_claims, stays_in_its_zones
from podplan._analyses.check.proofs.evenness import Evenness
from podplan._analyses.check.proofs.progress import Prover, Wait
from podplan._analyses.check.proofs.steady import keeps_its_pods, steady_bounds
from podplan._engine.reductions import relations as ways
from podplan._engine.state.workload import Revision, Workload
from podplan._engine.workloads.registry import controller_of
from podplan._kube.objects.labels import ZONE
from podplan._kube.objects.meta import FieldPath


def restarts_in_place(proofs: ProofContext, restart: Revision) -> bool:
    # A pod that waits could take the place first.
    others = (
        other.latest
        for other in steady_bounds(proofs, None).floating
        if other is not restart.workload and not proofs.after().is_transient(other)
    )
    return restarts_in_place_unless_a_pod_waits(proofs, restart) and all(
        latest and Prover(proofs).always_runs(Wait(latest, first_placement=_is_first_placement(proofs, latest)))
        for latest in others
    )


def restarts_in_place_unless_a_pod_waits(proofs: ProofContext, restart: Revision) -> bool:
    context, workload = proofs.context, restart.workload
    world = context.world
    if context.descheduled:
        return False  # An evicted pod's replacement could take the place.
    if world.fleet or workload in world.base or context.applied[workload] > 1 or proofs.life(workload).rescales:
        return False
    if not controller_of(workload).replaces_one_at_a_time(world.cluster.version) or world.rules_read_identity:
        return False
    assert workload.latest
    old, new = world.variants.examples(workload.latest)[0], world.variants.examples(restart)[0]
    if any(term.hard and not term.anti for term in new.cls.terms) or not has_only_its_own_claims(proofs, new):
        return False
    bearing = context.relations.bearing
    if bearing(old.cls, new.cls) & ways.HARD != bearing(old.cls, old.cls) & ways.HARD:
        return False
    evenness = Evenness(proofs, restart)
    spreads = [spread for spread in world.scheduler.spread_of(new.cls) if spread.hard]
    if not all(spread.path and spread.counts(old.cls) and evenness.keeps_its_skew(spread) for spread in spreads):
        return False
    # A Job's finished pod may keep the quota, and a pod that a Job has preempted may take the place.
    is_rationed = bool(context.start.policies.quotas(workload.namespace))
    if is_rationed and any(other.kind.finishes and other.namespace == workload.namespace for other in context.movers):
        return False
    if context.job_runs and steady_bounds(proofs, None) is not proofs.after():
        return False
    return keeps_its_pods(proofs, workload)


def _is_first_placement(proofs: ProofContext, revision: Revision) -> bool:
    return revision.workload in proofs.context.movers and not proofs.context.is_rolling(revision.workload)


def settled_spreads(proofs: ProofContext, workload: Workload) -> list[FieldPath]:
    """The spreads over zones that let every missing pod back, so long as all the missing ones are from one zone.

    The zones were even when the pods were first placed, and since then the disks have kept each pod in its zone.
    """
    latest, context = workload.latest, proofs.context
    assert latest
    if workload in context.world.base or context.applied[workload] > 1 or not stays_in_its_zones(proofs, latest):
        return []
    if workload in context.descheduled:
        return []
    evenness, variants = Evenness(proofs, latest), context.world.variants.of(workload)
    return [
        spread.path
        for spread in evenness.hard_spread()
        if spread.topology_key == ZONE and evenness.keeps_its_skew(spread)
        if all(spread.counts(one.cls) for one in variants)
    ]
