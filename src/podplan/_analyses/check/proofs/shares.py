"""Bounds how many of a service's pods one zone or one node holds, at rest in any history."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache

from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.proofs.disks import stays_in_its_zones
from podplan._analyses.check.proofs.evenness import Evenness, never_exceeds
from podplan._analyses.check.proofs.steady import keeps_its_pods
from podplan._engine.state.pods import BOUND
from podplan._engine.state.workload import Workload
from podplan._kube.cluster.masks import members
from podplan._kube.objects.labels import ZONE


def most_in_zone(proofs: ProofContext, workloads: Sequence[Workload], zone: str) -> int:
    most = sum(_own_most_in_zone(proofs, one, zone) for one in workloads)
    return 1 if most > 1 and _keep_apart(proofs, workloads, ZONE) else most


def most_on_a_node(proofs: ProofContext, workloads: Sequence[Workload]) -> int:
    if _keep_apart(proofs, workloads, None):
        return 1
    most = sum(_own_most(proofs, one, None) for one in workloads)
    if all(node.zone for node in proofs.context.world.nodes):
        return min(most, max((most_in_zone(proofs, workloads, zone) for zone in proofs.context.outages), default=most))
    return most


def _keep_apart(proofs: ProofContext, workloads: Sequence[Workload], key: str | None) -> bool:
    first, *peers = workloads
    assert first.latest
    return Evenness(proofs, first.latest).is_one_per_domain(key, peers)


@lru_cache(maxsize=64)
def _own_most(proofs: ProofContext, workload: Workload, key: str | None) -> int:
    sizes = range(proofs.life(workload).sizes[-1] + 1)
    return bisect_left(sizes, True, lo=min(1, sizes[-1]), key=lambda most: never_exceeds(proofs, workload, key, most))


def _own_most_in_zone(proofs: ProofContext, workload: Workload, zone: str) -> int:
    context, world = proofs.context, proofs.context.world
    there = sum(world.nodes[node].zone == zone for node in context.start.pods(workload).by_node(BOUND).elements())
    if _keeps_its_zones(proofs, workload):
        return there
    scheduler = proofs.after().state.scheduler()
    may_enter = any(
        one.node_name
        or (world.fleet and zone in world.fleet.zones_for(one.cls))
        or any(world.nodes[node].zone == zone for node in members(scheduler.eligible(one.cls)))
        for one in world.variants.of(workload)
    )
    return _own_most(proofs, workload, ZONE) if may_enter else there


def _keeps_its_zones(proofs: ProofContext, workload: Workload) -> bool:
    """Whether its pods all run already, and either nothing moves them or their disks bring them back."""
    context, life = proofs.context, proofs.life(workload)
    assert workload.latest
    if life.rescales or workload in context.movers or context.start.pods(workload).count(BOUND) != workload.replicas:
        return False
    return stays_in_its_zones(proofs, workload.latest) or (not life.restart and keeps_its_pods(proofs, workload))
