"""All the steps that a state offers."""

from collections.abc import Collection, Iterator, Sequence

from podplan._objects.workloads import DaemonSet, StatefulSet
from podplan._simulation.actions import Action
from podplan._simulation.pods import DOOMED, LOST, NOWHERE, READY, STARTING, TERMINATING, UNBOUND
from podplan._simulation.state import State
from podplan._simulation.steps.creation import Create
from podplan._simulation.steps.eviction import Evict, still_listed
from podplan._simulation.steps.kubelet import ForceDelete, Gone, Ready, Terminate
from podplan._simulation.steps.members import daemon_set_steps, stateful_set_steps
from podplan._simulation.steps.nodes import AddNode, Expire, UpgradeNode
from podplan._simulation.steps.placing import Bind, Preempt, Slack, may_preempt
from podplan._simulation.steps.provisioning import Provision
from podplan._simulation.steps.replica_sets import replica_set_steps
from podplan._simulation.steps.step import Option, Step
from podplan._simulation.workloads import Style, Workload

_SHIFTS = {STARTING: Ready, DOOMED: Terminate, LOST: ForceDelete, TERMINATING: Gone}


def steps_of(state: State, workload: Workload, slack: Slack = 0) -> Iterator[Step]:
    """What the workload's controller, the scheduler, the kubelets and a drain want to do to its pods."""
    pods = state.pods(workload)
    if desired := pods.desired:
        if isinstance(desired.owner, StatefulSet):
            yield from stateful_set_steps(state, desired.owner, pods, desired)
        elif isinstance(desired.owner, DaemonSet):
            yield from daemon_set_steps(state, desired.owner, pods, desired)
        elif workload.style is not Style.BARE:
            yield from replica_set_steps(state, workload, pods, desired)
        elif desired.replicas:
            yield Create(state.world.kinds.new(desired.newest), {NOWHERE: 1})
    for kind, phase in pods.groups:
        if phase in UNBOUND:
            yield Bind(kind, phase, slack)
            if may_preempt(state, kind):
                yield Preempt(kind, phase)
        elif phase != READY:
            yield _SHIFTS[phase](kind)
    if pods.provisioning:
        yield Provision(workload)
    if pods.listed and state.draining is not None:
        yield from (Evict(kind, state.draining) for kind in still_listed(state, workload))


def steps_at_rest(state: State, script: Sequence[Action], scope: Collection[Workload] | None) -> Iterator[Step]:
    """Once no other step can be taken, the first of these that can, is."""
    if state.world.spares:
        yield AddNode()
    if state.upgrade:
        yield UpgradeNode()
    upcoming = state.queued or (script[state.position] if state.position < len(script) else None)
    yield _Act(upcoming, scope) if upcoming else Expire(scope)


class _Act(Step):
    action = "act"

    def __init__(self, next_action: Action, scope: Collection[Workload] | None) -> None:
        self.next_action = next_action
        self.scope = scope

    def options(self, state: State) -> Sequence[Option]:
        return [(NOWHERE, None)]

    def take(self, state: State, option: Option) -> None:
        state.position += not state.queued
        self.next_action.start(state, self.scope)
