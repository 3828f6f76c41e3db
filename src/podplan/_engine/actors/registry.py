"""Every actor, and all the steps that they offer in a state."""

from collections.abc import Iterator, Sequence

from podplan._engine.actors.actor import Actor, Effect, Scope, Victim
from podplan._engine.actors.drain import Drainer
from podplan._engine.actors.kubelet import ForceDelete, Gone, Ready, Terminate
from podplan._engine.actors.node_autoscaler import NodeAutoscaler
from podplan._engine.actors.node_upgrade import NodeUpgrader
from podplan._engine.actors.provisioner import Provisioner
from podplan._engine.actors.scheduler import Bind, Preempt, Slack, may_preempt
from podplan._engine.actors.taint_eviction import TaintEvictor
from podplan._engine.actors.user import Action
from podplan._engine.actors.volume_binder import VolumeBinder
from podplan._engine.state.pods import DOOMED, LOST, READY, STARTING, TERMINATING, UNBOUND
from podplan._engine.state.state import Startable, State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import Workload
from podplan._engine.state.world import World
from podplan._engine.workloads.registry import controller_of

ACTORS: list[Actor] = [VolumeBinder(), Provisioner(), Drainer(), NodeAutoscaler(), NodeUpgrader(), TaintEvictor()]
"""At rest, the first that has a step takes it."""
_KUBELET_STEPS = {STARTING: Ready, DOOMED: Terminate, LOST: ForceDelete, TERMINATING: Gone}


def is_accounted_for(world: World, effects: Effect) -> bool:
    """The gate of every proof and reduction: whether no actor of this input has an effect beyond `effects`."""
    return not any(actor.effects(world) & ~effects for actor in ACTORS)


def steps_of(state: State, workload: Workload, slack: Slack = 0) -> Iterator[Step]:
    """What the workload's controller, the scheduler, the kubelets and the other actors want to do to its pods."""
    pods = state.pods(workload)
    if pods.desired:
        yield from controller_of(workload).steps(state, pods, pods.desired)
    for variant, phase in pods.groups:
        if phase in UNBOUND:
            yield Bind(variant, phase, slack)
            if may_preempt(state, variant):
                yield Preempt(variant, phase)
        elif phase != READY:
            yield _KUBELET_STEPS[phase](variant)
    for actor in ACTORS:
        yield from actor.steps(state, workload)


def steps_at_rest(state: State, script: Sequence[Action], scope: Scope) -> Iterator[Step]:
    """Once no other step can be taken, the first of these that can, is. No eviction loop keeps the script waiting."""
    upcoming = state.queued or (script[state.position] if state.position < len(script) else None)
    for actor in ACTORS:
        if not (upcoming and actor.loop):
            yield from actor.steps_at_rest(state, scope)
    if upcoming:
        yield _Act(upcoming, scope)


def victims(state: State, workload: Workload) -> Iterator[tuple[Actor, Victim]]:
    """The workload's pods that some actor will evict unasked if they stay where they are."""
    return ((actor, victim) for actor in ACTORS for victim in actor.victims(state, (workload,)))


class _Act(Step):
    action = "act"

    def __init__(self, next_action: Startable, scope: Scope) -> None:
        self.next_action = next_action
        self.scope = scope

    def take(self, state: State, option: Option) -> None:
        state.position += not state.queued
        self.next_action.start(state, self.scope)
