"""What people do to a cluster. Each action waits until the one before it has settled."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from random import Random

from podplan._engine.actors.actor import Scope
from podplan._engine.actors.drain import end_drain, start_drain
from podplan._engine.actors.meanwhile import Meanwhile, set_meanwhile
from podplan._engine.actors.node_upgrade import NodeUpgrader, PoolMembers, Upgrade
from podplan._engine.budget import OutOfBudget
from podplan._engine.state.claims import regroup
from podplan._engine.state.events import ObjectChange
from podplan._engine.state.pods import BOUND, DOOMED, LOST, RUNNING, STARTING, TERMINATING, Desired, Phase
from podplan._engine.state.policies import Policies
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant, Revision, Workload
from podplan._engine.workloads.registry import controller_of
from podplan._kube.controllers.node_lifecycle import node_status, seconds_until_eviction, unreachable
from podplan._kube.objects.meta import Object
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import Controller
from podplan._wording import counted, listed

DEPLOY = "deploy"
MEANWHILE = "&"
"""In a step of `simulate`, it comes before what is done without waiting for the cluster to settle."""
UNCHANGED = "applied, and has not changed"
_MOST_OPEN_MANIFESTS = 8


@dataclass(frozen=True, eq=False)
class Action:
    stage: str
    """How `simulate --do` spells it."""
    meanwhile: Meanwhile | None = field(default=None, kw_only=True)
    """What is done before this action has settled."""

    def start(self, state: State, scope: Scope) -> None:
        """Workloads outside `scope` are left as they are."""
        end_drain(state)
        state.note(NodeUpgrader, None)
        before = state.event
        self._act(state, scope)
        for event in state.event.history(since=before):
            event.stage, event.step = self.stage, self.stage if event.parent is before else ""
        set_meanwhile(state, self.meanwhile)

    def can_start(self, state: State) -> bool:
        return True

    def variations(self, scope: Scope) -> Sequence["Action"]:
        """The ways in which the action may turn out. Raises OutOfBudget if there are too many to list."""
        return [self]

    def some_variation(self, rng: Random) -> "Action":
        return self

    def _act(self, state: State, scope: Scope) -> None:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Request:
    """What is asked of one workload."""

    owner: Controller | Pod
    revision: Revision
    replicas: int | None
    """None keeps the number that runs."""
    verb: str
    keeps_revision: bool = False
    """Whether it leaves the template as it is at that moment, and changes only the number of replicas."""
    may_be_unchanged: bool = False
    """Whether its template may be the one that runs already, as far as podplan can tell."""

    @property
    def workload(self) -> Workload:
        return self.revision.workload


@dataclass(frozen=True, eq=False)
class Apply(Action):
    specs: tuple[Request, ...]
    rolls_for_sure: bool = True
    """If not, each manifest that may be unchanged either starts a rollout or does not."""
    awaited: tuple[tuple[Workload, frozenset[Workload]], ...] = ()
    """Each hook that comes first, with the workloads that Helm does not apply if it has not finished."""

    def variations(self, scope: Scope) -> Sequence[Action]:
        open_ = [one for one in self._open() if scope is None or one.workload in scope]
        if len(open_) > _MOST_OPEN_MANIFESTS:
            raise OutOfBudget
        return [self._keeping(kept) for count in range(len(open_) + 1) for kept in combinations(open_, count)]

    def some_variation(self, rng: Random) -> Action:
        share = rng.choice((0, 0.5, 1)) if self._open() else 0
        return self._keeping([one for one in self._open() if rng.random() < share])

    def _open(self) -> list[Request]:
        return [] if self.rolls_for_sure else [one for one in self.specs if one.may_be_unchanged]

    def _keeping(self, kept: Collection[Request]) -> "Apply":
        same = {one: replace(one, keeps_revision=True, verb=UNCHANGED) for one in kept}
        return replace(self, specs=tuple(same.get(one, one) for one in self.specs)) if kept else self

    def _act(self, state: State, scope: Scope) -> None:
        specs = self.specs
        for hook, held in self.awaited:
            stopped = [one for one in specs if one.workload in held]
            if stopped and (desired := state.pods(hook).desired) and any(desired.sizes):
                names = listed(one.workload.name for one in stopped)
                state.begin("apply", hook, f"{hook.name} has not finished, so the release stops before {names}")
                specs = tuple(one for one in specs if one not in stopped)
        for request in specs:
            if scope is None or request.workload in scope:
                _apply(state, request)


@dataclass(frozen=True, eq=False)
class Scale(Action):
    """Scales a workload, or starts a run of one that finishes."""

    request: Request

    @property
    def workload(self) -> Workload:
        return self.request.workload

    def has_effect(self, state: State) -> bool:
        pods = state.pods(self.workload)
        if self.workload.kind.finishes:
            return not (pods.desired and any(pods.desired.sizes))
        # Terminating pods only get in the way, so a pile of them that grows without end would show nothing new.
        has_pile = pods.count((DOOMED, TERMINATING)) > max(self.workload.replicas, self.request.replicas or 0)
        return pods.desired is not None and pods.desired.replicas != self.request.replicas and not has_pile

    def interject(self, state: State) -> None:
        _apply(state, self.request)
        state.event.step = f"{MEANWHILE} {self.stage}"

    def _act(self, state: State, scope: Scope) -> None:
        _apply(state, self.request)


@dataclass(frozen=True, eq=False)
class ScalePart(Action):
    """Scales one ReplicaSet of an owner that has several."""

    revision: Revision
    replicas: int

    def _act(self, state: State, scope: Scope) -> None:
        workload = self.revision.workload
        state.begin("apply", workload, f"{self.revision.owner.name} is scaled to {counted(self.replicas, 'replica')}")
        pods = state.edit(workload)
        pods.desired = pods.desired and pods.desired.with_size(self.revision, self.replicas)


@dataclass(frozen=True, eq=False)
class Restart(Action):
    """A restart that can be repeated without end, because it needs only one revision besides the latest.

    The pods that the last restart made are first counted to the latest revision, which has the same template.
    """

    request: Request

    def _act(self, state: State, scope: Scope) -> None:
        workload, again = self.request.workload, self.request.revision
        desired, latest = state.pods(workload).desired, workload.latest
        if desired and latest and again in desired.revisions:
            state.begin("age", workload, f"{workload.name}: the pods of the last rollout are now the old ones")
            for variant, phase, node, count in list(state.pods(workload).each(BOUND)):
                if variant.revision is again:
                    state.move(variant, phase, None, node, count)
                    older = state.world.variants.new(latest, variant.ordinal)
                    state.move(older, None, phase, node, count)
                    for _ in range(count if variant.ephemeral else 0):
                        regroup(state, older, phase, node, dict(variant.ephemeral))
            revisions = tuple(dict.fromkeys(latest if one is again else one for one in desired.revisions))
            sizes = tuple(desired.replicas * (one is latest) for one in revisions) if desired.sizes else ()
            state.edit(workload).desired = desired._replace(revisions=revisions, sizes=sizes)
        _apply(state, self.request)


def _apply(state: State, request: Request) -> None:
    workload = request.workload
    state.begin("apply", workload, f"{workload.name} is {request.verb}")
    pods = state.edit(workload)
    before = pods.desired
    revision = state.event.revision = before.newest if before and request.keeps_revision else request.revision
    replicas = (before.replicas if before else 1) if request.replicas is None else request.replicas
    pods.has_preempted &= request.keeps_revision
    pods.desired = controller_of(workload).applied(pods, Desired(request.owner, replicas, (revision,), (replicas,)))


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

    @property
    def nodes(self) -> tuple[int, ...]:
        return (self.node,)

    def _act(self, state: State, scope: Scope) -> None:
        state.begin("drain", text=f"{state.world.nodes[self.node].name} is cordoned, and its drain starts")
        if state.node(self.node):
            start_drain(state, self.node, scope)


@dataclass(frozen=True, eq=False)
class TakeDown(Action):
    """The nodes stay, tainted, and their pods are force-deleted one by one, unless they tolerate that for ever."""

    name: str
    nodes: tuple[int, ...]
    zone: str | None = None

    def _act(self, state: State, scope: Scope) -> None:
        state.begin("down", text=f"{self.name} goes down")
        world = state.world
        nodes = {index for index in self.nodes if state.node(index) or not world.is_slot(index)}
        if self.zone:
            state.lose_zone(self.zone)
            nodes.update(index for index in state.nodes if world.nodes[index].zone == self.zone)
        for index in sorted(nodes):
            node = state.node(index)
            # An autoscaler can add no node in a zone that is down.
            state.set_node(index, node and unreachable(node))
        tenants = (workload for index in self.nodes for workload in state.world.base_tenants.get(index, ()))
        for workload in dict.fromkeys((*tenants, *state.changed)):
            if scope is None or workload in scope:
                for variant, phase, index, count in list(state.pods(workload).each((*RUNNING, TERMINATING))):
                    if index in nodes and (after := _phase_once_down(state, variant, phase, index)) != phase:
                        state.move(variant, phase, after, index, count)


@dataclass(frozen=True, eq=False)
class UpgradeNodes(Action):
    twins: Mapping[int, int]
    pool: PoolMembers | None = None

    def _act(self, state: State, scope: Scope) -> None:
        whose = f" of the pool {self.pool.name}" if self.pool else ""
        state.begin("upgrade", text=f"every node{whose} is to be drained in turn")
        present = self.pool.present(state) if self.pool else state.present_nodes()
        nodes = frozenset(index for index in present if not state.is_down(index))
        cordoned = (index for index in nodes if state.world.nodes[index].spec.unschedulable)
        reopened = frozenset(index for index in cordoned if node_status(state.node(index)) == "ready")
        state.note(NodeUpgrader, Upgrade(nodes, self.twins, reopened))


def _phase_once_down(state: State, variant: PodVariant, phase: Phase, index: int) -> Phase | None:
    if phase == TERMINATING:
        return None
    node = state.node(index)
    return STARTING if node and seconds_until_eviction(variant.cls.spec, node) is None else LOST
