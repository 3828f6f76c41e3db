"""DaemonSets: a pod on each node that suits the template."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from podplan._engine.state.pods import READY, SETTLED, TERMINATING, Desired, Pods
from podplan._engine.state.state import State
from podplan._engine.state.step import Step
from podplan._engine.state.workload import PodVariant, Revision
from podplan._engine.state.world import World
from podplan._engine.workloads.controller import Adopted
from podplan._engine.workloads.creation import Create
from podplan._engine.workloads.members import Delete, MemberController, PodPlace
from podplan._kube.apiserver.admission.admit import Admission
from podplan._kube.controllers.daemon_set import Daemon, may_stay, plan, should_run, surge
from podplan._kube.objects.meta import FieldPath, Object
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import DaemonSet


class DaemonSetController(MemberController[DaemonSet]):
    def adopt(self, pods: list[Pod], history: Sequence[Object], admission: Admission) -> Adopted:
        return self.adopt_members(pods, history, admission, None)

    def steps(self, state: State, pods: Pods, desired: Desired) -> Iterator[Step]:
        newest = desired.newest
        variant = state.world.variants.new(newest)
        wanted, banned = daemon_nodes(state, variant)
        if _has_one_new_pod_on_each(pods, newest, wanted):
            return
        daemons: defaultdict[int, list[Daemon[PodPlace]]] = defaultdict(list)
        for (other, phase), nodes in sorted(pods.groups.items(), key=lambda item: item[0][0].revision.number):
            for node, count in nodes.items():
                daemon = Daemon((other, phase, node), other.revision is newest, phase == READY, phase == TERMINATING)
                daemons[node] += [daemon] * count
        planned = plan(self.owner(desired).spec.update_strategy, wanted, banned, daemons)
        if planned.create:
            yield Create(variant, dict.fromkeys(planned.create, 1))
        if planned.delete:
            yield Delete(planned.delete)
        if planned.allowance and planned.may_create:
            yield Create(variant, dict.fromkeys(planned.may_create, 1), by_chance=True)
        if planned.allowance and planned.may_delete:
            yield Delete(planned.may_delete, by_chance=True)

    def wanted(self, state: State, desired: Desired) -> int:
        return len(daemon_nodes(state, state.world.variants.new(desired.newest))[0])

    def shortfall(self, state: State, pods: Pods, desired: Desired) -> int:
        by_hand = self.owner(desired).spec.update_strategy.type == "OnDelete"
        done = {node for variant, _, node, _ in pods.each(SETTLED) if by_hand or variant.revision is desired.newest}
        return len(daemon_nodes(state, state.world.variants.new(desired.newest))[0].keys() - done)

    def most_pods(self, replicas: int, *, rolling: bool) -> int:
        return 1 + (rolling and self._surges())

    def most_beside_a_waiting_pod(self, replicas: int) -> int:
        return int(self._surges())

    def why_old_pods_stay(self, written: Mapping[str, Any], replicas: int) -> tuple[FieldPath, str] | None:
        return (("spec", "updateStrategy"), "with maxSurge the new pod must be ready first") if self._surges() else None

    def _surges(self) -> bool:
        return surge(self.owner().spec.update_strategy, nodes=1) > 0


def _has_one_new_pod_on_each(pods: Pods, newest: Revision, wanted: dict[int, None]) -> bool:
    """Whether those are all its pods, and none is terminating. The controller then has nothing to plan."""
    covered: set[int] = set()
    total = 0
    for (variant, phase), nodes in pods.groups.items():
        if variant.revision is not newest or phase == TERMINATING:
            return False
        covered.update(nodes)
        total += sum(nodes.values())
    return total == len(wanted) and covered == wanted.keys()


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
    if node and should_run(spec, node):
        wanted[index] = None
    elif not node or not may_stay(spec, node):
        banned.add(index)
