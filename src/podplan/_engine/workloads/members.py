"""The steps of the controllers whose pods each have a place of their own: StatefulSets and DaemonSets."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

from podplan._engine.state.pods import NOWHERE, READY, RUNNING, TERMINATING, Desired, Phase, Pods
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.state.world import World
from podplan._engine.workloads.creation import Create
from podplan._kube.controllers import daemon_set, stateful_set
from podplan._kube.controllers.daemon_set import Daemon
from podplan._kube.controllers.stateful_set import Member
from podplan._kube.objects.node import Node
from podplan._kube.objects.workloads import DaemonSet, StatefulSet

PodPlace = tuple[PodVariant, Phase, int]


class Delete(Step):
    """With `by_chance`, the controller deletes only one of the pods, and then looks again."""

    action = "delete"

    def __init__(self, pods: Sequence[PodPlace], *, by_chance: bool = False) -> None:
        self.pods = pods
        self.workload: Workload = pods[0][0].workload
        self.by_chance = by_chance

    def options(self, state: State) -> Sequence[Option]:
        return [(node, (variant, phase)) for variant, phase, node in self.pods]

    def take(self, state: State, option: Option) -> None:
        node, (variant, phase) = option
        state.begin(self.action, self.workload)
        state.move(variant, phase, TERMINATING if phase in RUNNING else None, node)


def stateful_set_steps(state: State, owner: StatefulSet, pods: Pods, desired: Desired) -> Iterator[Step]:
    newest = desired.newest
    members = {
        variant.ordinal: Member(variant.revision is newest, phase == READY, phase == TERMINATING)
        for variant, phase in pods.groups
    }
    plan = stateful_set.plan(owner.spec, desired.replicas, members, state.world.cluster.version)
    for ordinal in plan.create:
        revision = newest if stateful_set.gets_new_template(owner.spec, ordinal) else desired.revisions[0]
        yield Create(state.world.variants.new(revision, ordinal), {NOWHERE: 1})
    if plan.delete:
        places = {
            variant.ordinal: (variant, phase, next(iter(nodes))) for (variant, phase), nodes in pods.groups.items()
        }
        yield from (Delete([places[ordinal]]) for ordinal in plan.delete)


def daemon_set_steps(state: State, owner: DaemonSet, pods: Pods, desired: Desired) -> Iterator[Step]:
    newest = desired.newest
    variant = state.world.variants.new(newest)
    daemons: defaultdict[int, list[Daemon[PodPlace]]] = defaultdict(list)
    for (other, phase), nodes in sorted(pods.groups.items(), key=lambda item: item[0][0].revision.number):
        for node, count in nodes.items():
            daemon = Daemon((other, phase, node), other.revision is newest, phase == READY, phase == TERMINATING)
            daemons[node] += [daemon] * count
    wanted, banned = daemon_nodes(state, variant)
    plan = daemon_set.plan(owner.spec.update_strategy, wanted, banned, daemons)
    if plan.create:
        yield Create(variant, dict.fromkeys(plan.create, 1))
    if plan.delete:
        yield Delete(plan.delete)
    if plan.allowance and plan.may_create:
        yield Create(variant, dict.fromkeys(plan.may_create, 1), by_chance=True)
    if plan.allowance and plan.may_delete:
        yield Delete(plan.may_delete, by_chance=True)


def daemon_nodes(state: State, variant: PodVariant) -> tuple[dict[int, None], set[int]]:
    """The nodes that should run the DaemonSet's pod, and those on which it may not even stay."""
    wanted, banned = _daemon_nodes_at_start(state.world, variant)
    if state.nodes:
        wanted, banned = wanted.copy(), banned.copy()
        for index, node in state.nodes.items():
            _sort_node(variant, index, node, wanted, banned)
    return wanted, banned


@lru_cache(maxsize=64)
def _daemon_nodes_at_start(world: World, variant: PodVariant) -> tuple[dict[int, None], set[int]]:
    wanted: dict[int, None] = {}
    banned: set[int] = set()
    for index, node in enumerate(world.nodes):
        _sort_node(variant, index, None if index in world.absent else node, wanted, banned)
    return wanted, banned


def _sort_node(variant: PodVariant, index: int, node: Node | None, wanted: dict[int, None], banned: set[int]) -> None:
    spec = variant.pod.spec
    wanted.pop(index, None)
    banned.discard(index)
    if node and daemon_set.should_run(spec, node):
        wanted[index] = None
    elif not node or not daemon_set.may_stay(spec, node):
        banned.add(index)
