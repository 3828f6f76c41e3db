"""Whether a workload at rest has what it asks for, and if not, what it waits on."""

from typing import NamedTuple

from podplan._engine.actors.enabled import steps_of
from podplan._engine.actors.kubelet import disk_held_elsewhere
from podplan._engine.actors.nodes import expiring
from podplan._engine.search.exhaustive import End
from podplan._engine.state.pods import ACTIVE, NOMINATED, READY, STARTING, TERMINATING, UNBOUND, Phase
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant, Style, Workload
from podplan._engine.workloads.creation import Create, Denial, denial
from podplan._engine.workloads.members import daemon_nodes
from podplan._kube.controllers.attachment import multi_attach_message
from podplan._kube.controllers.stateful_set import gets_new_template, ordinals
from podplan._kube.objects.workloads import DaemonSet, StatefulSet
from podplan._kube.scheduling.plugins.pod_topology_spread import SpreadCounts


class Unplaced(NamedTuple):
    variant: PodVariant
    count_of_pods: int
    pinned: int | None
    nominated: int | None


class Uncreated(NamedTuple):
    variant: PodVariant
    denial: Denial


class Unattached(NamedTuple):
    variant: PodVariant
    node: int
    claim: str
    holder: int


class Stranded(NamedTuple):
    """On a node that is down."""

    variant: PodVariant
    node: int
    phase: Phase


class Churning(NamedTuple):
    """Evicted by a taint and put back under it, for ever."""

    variant: PodVariant
    node: int


Obstacle = Unplaced | Uncreated | Unattached | Stranded | Churning


def wanted_pods(state: State, workload: Workload) -> int:
    desired = state.pods(workload).desired
    if desired and workload.style is Style.DAEMON:
        return len(daemon_nodes(state, state.world.variants.new(desired.newest))[0])
    return desired.replicas if desired else 0


def shortfall(state: State, workload: Workload) -> int:
    """How many updated, ready replicas are missing."""
    pods = state.pods(workload)
    desired = pods.desired
    if desired is None:
        return 0
    owner = desired.owner
    if workload.style is Style.BARE:
        return desired.replicas + sum(
            count
            for _, phase, node, count in pods.each(ACTIVE)
            if phase != READY and not _is_on_dead_node(state, phase, node)
        )
    if isinstance(owner, StatefulSet):
        on_delete = owner.spec.update_strategy.type == "OnDelete"
        done = {
            variant.ordinal
            for variant, phase in pods.groups
            if phase == READY
            and (variant.revision is desired.newest or on_delete or not gets_new_template(owner.spec, variant.ordinal))
        }
        return sum(ordinal not in done for ordinal in ordinals(owner.spec, desired.replicas))
    if isinstance(owner, DaemonSet):
        on_delete = owner.spec.update_strategy.type == "OnDelete"
        done = {node for variant, _, node, _ in pods.each((READY,)) if on_delete or variant.revision is desired.newest}
        return len(daemon_nodes(state, state.world.variants.new(desired.newest))[0].keys() - done)
    return max(0, desired.replicas - pods.in_set((READY,), desired.newest))


def _is_on_dead_node(state: State, phase: Phase, node: int) -> bool:
    return phase not in UNBOUND and state.is_down(node)


def is_stuck(end: End[State], workload: Workload) -> bool:
    return bool(shortfall(end.state, workload) or (end.endless and any(expiring(end.state, (workload,)))))


def unplaced(state: State, workload: Workload) -> list[Unplaced]:
    is_pinned = workload.style is Style.DAEMON
    return [
        Unplaced(variant, count, node if is_pinned else None, node if phase == NOMINATED else None)
        for variant, phase, node, count in state.pods(workload).each(UNBOUND)
    ]


def obstacles(state: State, workload: Workload) -> list[Obstacle]:
    """The most telling first."""
    found: list[Obstacle] = list(unplaced(state, workload))
    for step in steps_of(state, workload):
        if isinstance(step, Create) and (denied := denial(state, step.variant)):
            found.append(Uncreated(step.variant, denied))
    for variant, phase, node, _ in state.pods(workload).each((STARTING, TERMINATING)):
        if state.is_down(node):
            found.append(Stranded(variant, node, phase))
        elif phase == STARTING and (held := disk_held_elsewhere(state, variant, node)):
            found.append(Unattached(variant, node, *held))
    found += (Churning(variant, node) for variant, _, node, _ in expiring(state, (workload,)))
    return found


def kubernetes_says(state: State, obstacle: Obstacle) -> str | None:
    """The message of the event that Kubernetes would write."""
    if isinstance(obstacle, Uncreated):
        return obstacle.denial.message
    if isinstance(obstacle, Unattached):
        claim = state.world.cluster.storage.claims[obstacle.claim]
        return multi_attach_message(claim.spec.volume_name or claim.name)
    if not isinstance(obstacle, Unplaced):
        return None
    variant, scheduler = obstacle.variant, state.scheduler()
    if not variant.node_name:
        return scheduler.message(variant.cls, obstacle.pinned, obstacle.nominated)
    node = state.world.cluster.node_index.indices.get(variant.node_name)
    return None if node is None or not state.node(node) else scheduler.kubelet_refusal(variant.cls, node)


def own_spread(state: State, variant: PodVariant) -> list[SpreadCounts]:
    """The counts of the pod's DoNotSchedule constraints that select it."""
    counted = state.scheduler().spread_counts(variant.cls)
    return [one for one in counted if one.rule.hard and one.rule.counts(variant.cls)]
