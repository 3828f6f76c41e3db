"""Every actor, and all the steps that they offer in a state."""

from collections.abc import Iterator, Sequence
from random import Random

from podplan._engine.actors.actor import TAINTS_AND_AUTOSCALERS, Actor, Effect, Scope, Victim
from podplan._engine.actors.consolidation import Consolidator
from podplan._engine.actors.descheduler import Descheduler, DeschedulerClock
from podplan._engine.actors.drain import Drainer
from podplan._engine.actors.karpenter.actor import Karpenter
from podplan._engine.actors.kubelet import ForceDelete, Gone, Ready, Terminate
from podplan._engine.actors.meanwhile import Interjector
from podplan._engine.actors.node_autoscaler import NodeAutoscaler
from podplan._engine.actors.node_upgrade import NodeUpgrader
from podplan._engine.actors.pool_resize import Resizer
from podplan._engine.actors.provisioner import Provisioner
from podplan._engine.actors.scale_down import ScaleDown
from podplan._engine.actors.scheduler import Bind, Preempt, Slack, may_preempt
from podplan._engine.actors.taint_eviction import TaintEvictor
from podplan._engine.actors.user import Action
from podplan._engine.actors.volume_binder import VolumeBinder
from podplan._engine.state.pods import DOOMED, LOST, NOWHERE, STARTING, TERMINATING, UNBOUND
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import Revision, Workload
from podplan._engine.state.world import World
from podplan._engine.workloads.registry import controller_of
from podplan._engine.workloads.replica_set import Choose

ACTORS: list[Actor] = [
    VolumeBinder(),
    Provisioner(),
    Interjector(),
    Drainer(),
    NodeAutoscaler(),
    ScaleDown(),
    Karpenter(),
    Resizer(),
    NodeUpgrader(),
    Consolidator(lambda: ACTORS),
    TaintEvictor(),
    Descheduler(),
    DeschedulerClock(),
]
"""At rest, the first that has a step takes it."""
_KUBELET_STEPS = {STARTING: Ready, DOOMED: Terminate, LOST: ForceDelete, TERMINATING: Gone}


def is_accounted_for(world: World, effects: Effect) -> bool:
    """The gate of every proof and reduction: whether no actor of this input has an effect beyond `effects`."""
    # What a proof knows of one of these effects holds only for the actor that it was written for.
    of_others = effects & ~TAINTS_AND_AUTOSCALERS
    return not any(
        actor.effects(world) & ~(effects if type(actor) in (TaintEvictor, NodeAutoscaler, Karpenter) else of_others)
        for actor in ACTORS
    )


def has_only_known_actors(world: World) -> bool:
    """Whether the reductions, and the shortcuts of a seeded run, account for every effect in the input."""
    return is_accounted_for(world, TAINTS_AND_AUTOSCALERS)


def steps_of(state: State, workload: Workload, slack: Slack = 0) -> Iterator[Step]:
    """What the workload's controller, the scheduler, the kubelets and the other actors want to do to its pods."""
    pods = state.pods(workload)
    if pods.desired:
        yield from controller_of(workload).steps(state, pods, pods.desired)
    for variant, phase in pods.in_transit:
        if phase in UNBOUND:
            yield Bind(variant, phase, slack)
            if may_preempt(state, variant):
                yield Preempt(variant, phase)
        elif phase in _KUBELET_STEPS:
            yield _KUBELET_STEPS[phase](variant)
    for actor in ACTORS:
        yield from actor.steps(state, workload)


def choices_in_batch(state: State, choosing: Revision) -> Iterator[Step]:
    """The only steps that can be taken while that ReplicaSet is choosing a batch of pods to delete."""
    return (one for one in steps_of(state, choosing.workload) if isinstance(one, Choose) and one.revision is choosing)


def steps_at_rest(state: State, script: Sequence[Action], scope: Scope) -> Iterator[list[Step]]:
    """What each actor wants to do once no other step can be taken. Only the first actor that can act does."""
    upcoming = script[state.position] if state.position < len(script) else None
    for actor in ACTORS:
        # An eviction can repeat for ever, and must not keep the script waiting.
        yield [step for step in actor.steps_at_rest(state, scope) if not (upcoming and step.may_loop)]
    if upcoming and upcoming.can_start(state):
        yield [_Act(upcoming, scope)]


def victims(state: State, workload: Workload) -> Iterator[tuple[Actor, Victim]]:
    """The workload's pods that some actor will evict unasked if they stay where they are."""
    return ((actor, victim) for actor in ACTORS for victim in actor.victims(state, (workload,)))


class _Act(Step):
    action = "act"
    symmetric = False

    def __init__(self, next_action: Action, scope: Scope) -> None:
        self.next_action = next_action
        self.scope = scope

    def options(self, state: State) -> Sequence[Option]:
        return [(NOWHERE, one) for one in self.next_action.variations(self.scope)]

    def take(self, state: State, option: Option) -> None:
        state.position += 1
        option[1].start(state, self.scope)

    def take_some(self, state: State, rng: Random, limit: int) -> bool:
        self.take(state, (NOWHERE, self.next_action.some_variation(rng)))
        return True
