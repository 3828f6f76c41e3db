"""Whether a workload at rest has what it asks for, and if not, what it waits on."""

from typing import NamedTuple

from podplan._engine.actors.actor import Actor
from podplan._engine.actors.kubelet import disk_held_elsewhere, unmountable_claim
from podplan._engine.actors.registry import steps_of, victims
from podplan._engine.search.exhaustive import End
from podplan._engine.state.pods import CRASHING, NOMINATED, STARTING, TERMINATING, UNBOUND, Phase
from podplan._engine.state.policies import Denial
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.workloads.creation import Create, CreateClaim
from podplan._engine.workloads.registry import shortfall
from podplan._kube.controllers.attachment import multi_attach_message
from podplan._kube.scheduling.plugins.pod_topology_spread import SpreadCounts
from podplan._kube.scheduling.volumes import Claim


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


class Unmounted(NamedTuple):
    """It bypassed the scheduler, and its node cannot mount the claim."""

    variant: PodVariant
    node: int
    claim: Claim


class Stranded(NamedTuple):
    """Pods on a node that is down."""

    variant: PodVariant
    node: int
    phase: Phase


class Churning(NamedTuple):
    """Pods that an actor evicts, and that the scheduler puts back, for ever."""

    variant: PodVariant
    node: int
    actor: Actor


class Crashing(NamedTuple):
    variant: PodVariant
    node: int


Obstacle = Crashing | Unplaced | Uncreated | Unattached | Unmounted | Stranded | Churning


def is_stuck(end: End[State], workload: Workload) -> bool:
    """Whether the workload lacks a pod, or has pods that come and go for ever."""
    pods = end.state.pods(workload)
    churns = (state.pods(workload).groups != pods.groups or any(victims(state, workload)) for state in end.cycle)
    return bool(shortfall(end.state, workload)) or any(churns)


def at_an_eviction(end: End[State], workload: Workload) -> End[State]:
    """The same end. If it is a loop, it is shown at a moment when one of the workload's pods is about to be evicted."""
    return end._replace(state=next((state for state in end.cycle if any(victims(state, workload))), end.state))


def unplaced(state: State, workload: Workload) -> list[Unplaced]:
    is_pinned = workload.kind.per_node
    return [
        Unplaced(variant, count, node if is_pinned else None, node if phase == NOMINATED else None)
        for variant, phase, node, count in state.pods(workload).each(UNBOUND)
    ]


def obstacles(state: State, workload: Workload) -> list[Obstacle]:
    """The most telling first."""
    found: list[Obstacle] = list(unplaced(state, workload))
    for step in steps_of(state, workload):
        if isinstance(step, Create | CreateClaim) and (denied := step.denial(state)):
            found.append(Uncreated(step.variant, denied))
    for variant, phase, node, _ in state.pods(workload).each((STARTING, TERMINATING)):
        if state.is_down(node):
            found.append(Stranded(variant, node, phase))
        elif phase == STARTING and (claim := unmountable_claim(state, variant, node)):
            found.append(Unmounted(variant, node, claim))
        elif phase == STARTING and (held := disk_held_elsewhere(state, variant, node)):
            found.append(Unattached(variant, node, *held))
    found += (Crashing(variant, node) for variant, _, node, _ in state.pods(workload).each((CRASHING,)))
    found += (Churning(variant, node, actor) for actor, (variant, _, node, _) in victims(state, workload))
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
