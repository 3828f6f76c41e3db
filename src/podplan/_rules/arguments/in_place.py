"""Shows that a StatefulSet's restart finishes, because each new pod fits where the old one has just left."""

from podplan._controllers.stateful_set import max_unavailable
from podplan._objects.workloads import StatefulSet
from podplan._rules.arguments.disks import has_only_its_own_claims
from podplan._rules.arguments.evenness import Evenness
from podplan._rules.arguments.progress import always_runs, keeps_its_pods
from podplan._rules.arguments.scene import Scenes
from podplan._simulation import relations as ways
from podplan._simulation.workloads import Revision


def restarts_in_place(scenes: Scenes, restart: Revision) -> bool:
    inquiry, workload, owner = scenes.inquiry, restart.workload, restart.owner
    world = inquiry.world
    if not isinstance(owner, StatefulSet) or workload in world.base or inquiry.applied[workload] > 1:
        return False
    if max_unavailable(owner.spec, workload.replicas, world.cluster.version) > 1 or world.kinds.identity_matters:
        return False
    assert workload.latest
    (old,), (new,) = world.kinds.examples(workload.latest), world.kinds.examples(restart)
    if any(term.hard and not term.anti for term in new.cls.terms) or not has_only_its_own_claims(scenes, new):
        return False
    bearing = inquiry.relations.bearing
    if bearing(old.cls, new.cls) & ways.HARD != bearing(old.cls, old.cls) & ways.HARD:
        return False
    evenness = Evenness(scenes, restart)
    spreads = [spread for spread in world.scheduler.spread_of(new.cls) if spread.hard]
    if not all(spread.counts(old.cls) and evenness.keeps_its_skew(spread) for spread in spreads):
        return False
    # A pod that waits could take the place first.
    others = (other.latest for other in inquiry.movers if other is not workload)
    return keeps_its_pods(scenes, workload) and all(
        latest and always_runs(scenes, latest, first_placement=not inquiry.is_rolling(latest.workload))
        for latest in others
    )
