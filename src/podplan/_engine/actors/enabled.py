"""All the steps that a state offers."""

from collections.abc import Collection, Iterator, Sequence

from podplan._engine.actors.eviction import Evict, still_listed
from podplan._engine.actors.kubelet import ForceDelete, Gone, Ready, Terminate
from podplan._engine.actors.nodes import AddNode, Expire, UpgradeNode
from podplan._engine.actors.provisioner import Provision
from podplan._engine.actors.scheduler import Bind, Preempt, Slack, may_preempt
from podplan._engine.actors.user import Action
from podplan._engine.state.pods import DOOMED, LOST, NOWHERE, READY, STARTING, TERMINATING, UNBOUND
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import Style, Workload
from podplan._engine.workloads.creation import Create
from podplan._engine.workloads.members import daemon_set_steps, stateful_set_steps
from podplan._engine.workloads.replica_set import replica_set_steps
from podplan._kube.objects.workloads import DaemonSet, StatefulSet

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
            yield Create(state.world.variants.new(desired.newest), {NOWHERE: 1})
    for variant, phase in pods.groups:
        if phase in UNBOUND:
            yield Bind(variant, phase, slack)
            if may_preempt(state, variant):
                yield Preempt(variant, phase)
        elif phase != READY:
            yield _SHIFTS[phase](variant)
    if pods.provisioning:
        yield Provision(workload)
    if pods.listed and state.draining is not None:
        yield from (Evict(variant, state.draining) for variant in still_listed(state, workload))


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
