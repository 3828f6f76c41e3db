"""Shows that a StatefulSet's restart finishes, because each new pod fits where the old one has just left."""

from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.proofs.disks import has_only_its_own_claims
from podplan._analyses.check.proofs.evenness import Evenness
from podplan._analyses.check.proofs.progress import always_runs, keeps_its_pods
from podplan._engine.reductions import relations as ways
from podplan._engine.state.workload import Revision
from podplan._engine.workloads.registry import controller_of


def restarts_in_place(proofs: ProofContext, restart: Revision) -> bool:
    context, workload = proofs.context, restart.workload
    world = context.world
    if workload in world.base or context.applied[workload] > 1:
        return False
    if not controller_of(workload).replaces_one_at_a_time(world.cluster.version) or world.variants.identity_matters:
        return False
    assert workload.latest
    (old,), (new,) = world.variants.examples(workload.latest), world.variants.examples(restart)
    if any(term.hard and not term.anti for term in new.cls.terms) or not has_only_its_own_claims(proofs, new):
        return False
    bearing = context.relations.bearing
    if bearing(old.cls, new.cls) & ways.HARD != bearing(old.cls, old.cls) & ways.HARD:
        return False
    evenness = Evenness(proofs, restart)
    spreads = [spread for spread in world.scheduler.spread_of(new.cls) if spread.hard]
    if not all(spread.counts(old.cls) and evenness.keeps_its_skew(spread) for spread in spreads):
        return False
    # A pod that waits could take the place first.
    others = (other.latest for other in context.movers if other is not workload)
    return keeps_its_pods(proofs, workload) and all(
        latest and always_runs(proofs, latest, first_placement=not context.is_rolling(latest.workload))
        for latest in others
    )
