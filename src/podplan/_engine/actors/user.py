"""What people do to a cluster. Each action waits until the one before it has settled."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from podplan._engine.actors.actor import Scope
from podplan._engine.actors.drain import end_drain, start_drain
from podplan._engine.actors.node_upgrade import NodeUpgrader, Upgrade
from podplan._engine.state.events import ObjectChange
from podplan._engine.state.pods import LOST, RUNNING, TERMINATING, Desired
from podplan._engine.state.policies import Policies
from podplan._engine.state.state import State
from podplan._engine.state.workload import Revision, Workload
from podplan._engine.workloads.registry import controller_of
from podplan._kube.controllers.node_lifecycle import unreachable
from podplan._kube.objects.meta import Object
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import Controller
from podplan._wording import listed

DEPLOY = "deploy"


@dataclass(frozen=True, eq=False)
class Action:
    stage: str
    then: "Action | None" = field(default=None, kw_only=True)
    """Taken once this one has settled."""

    def start(self, state: State, scope: Scope) -> None:
        """Workloads outside `scope` are left as they are."""
        end_drain(state)
        state.note(NodeUpgrader, None)
        state.queued = self.then
        before = state.event
        self._act(state, scope)
        event = state.event
        while event is not before:
            event.stage, event = self.stage, event.parent

    def _act(self, state: State, scope: Scope) -> None:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Spec:
    """What is asked of one workload."""

    owner: Controller | Pod
    revision: Revision
    replicas: int | None
    """None keeps the number that runs."""
    verb: str

    @property
    def workload(self) -> Workload:
        return self.revision.workload


@dataclass(frozen=True, eq=False)
class Apply(Action):
    specs: tuple[Spec, ...]

    def _act(self, state: State, scope: Scope) -> None:
        for spec in self.specs:
            if scope is None or spec.workload in scope:
                state.begin("apply", spec.workload, f"{spec.workload.name} is {spec.verb}")
                state.event.revision = spec.revision
                pods = state.edit(spec.workload)
                replicas = (pods.desired.replicas if pods.desired else 1) if spec.replicas is None else spec.replicas
                asked = Desired(spec.owner, replicas, (spec.revision,), (replicas,))
                pods.desired = controller_of(spec.workload).applied(pods, asked)


@dataclass(frozen=True, eq=False)
class Put(Action):
    """Applies objects that are not workloads."""

    changes: tuple[tuple[Object | None, Object], ...]
    policies: Policies

    def _act(self, state: State, scope: Scope) -> None:
        state.begin("apply", text=f"{listed(after.id for _, after in self.changes)} applied")
        state.policies = self.policies
        for before, after in self.changes:
            if isinstance(after, Node):
                state.set_node(state.world.cluster.index_of(after.name), after)
            else:
                state.event.changes += (ObjectChange(before, after),)


@dataclass(frozen=True, eq=False)
class Drain(Action):
    node: int

    def _act(self, state: State, scope: Scope) -> None:
        state.begin("drain", text=f"{state.world.nodes[self.node].name} is cordoned, and its drain starts")
        if state.node(self.node):
            start_drain(state, self.node, scope)


@dataclass(frozen=True, eq=False)
class TakeDown(Action):
    """The nodes stay, tainted, and their pods are force-deleted one by one."""

    name: str
    nodes: tuple[int, ...]

    def _act(self, state: State, scope: Scope) -> None:
        state.begin("down", text=f"{self.name} goes down")
        nodes = set(self.nodes)
        for index in self.nodes:
            node = state.node(index)
            # An autoscaler can add no node in a zone that is down.
            state.set_node(index, node and unreachable(node))
        tenants = (workload for index in self.nodes for workload in state.world.base_tenants.get(index, ()))
        for workload in dict.fromkeys((*tenants, *state.changed)):
            if scope is None or workload in scope:
                for variant, phase, index, count in list(state.pods(workload).each((*RUNNING, TERMINATING))):
                    if index in nodes:
                        state.move(variant, phase, LOST if phase in RUNNING else None, index, count)


@dataclass(frozen=True, eq=False)
class UpgradeNodes(Action):
    twins: Mapping[int, int]

    def _act(self, state: State, scope: Scope) -> None:
        state.begin("upgrade", text="every node is to be drained in turn")
        state.note(
            NodeUpgrader, Upgrade(frozenset(i for i in state.present_nodes() if not state.is_down(i)), self.twins)
        )
