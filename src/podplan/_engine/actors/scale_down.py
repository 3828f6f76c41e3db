"""cluster-autoscaler's part in `consolidate`: it removes one little-used node at a time, if its pods fit elsewhere."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from random import Random

from msgspec.structs import replace

from podplan._engine.actors.actor import Effect
from podplan._engine.actors.consolidation import Hold, Machine, NodeRemover, Removal
from podplan._engine.actors.eviction import status_of
from podplan._engine.state.pods import READY, RUNNING, Phase
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant
from podplan._engine.state.world import World
from podplan._kube.cluster.masks import members
from podplan._kube.controllers.node_autoscaler import NodeGroup, is_expendable
from podplan._kube.controllers.scale_down import LEAVING, SYSTEM_PODS_GO_FROM, Budgets, blocker, is_exempt, utilisation
from podplan._kube.objects.labels import INSTANCE_TYPE
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.ownership import Ownership
from podplan._wording import counted

_Resident = tuple[PodVariant, Phase, int]


class ScaleDown(NodeRemover):
    name = "cluster-autoscaler"

    def effects(self, world: World) -> Effect:
        return Effect.NONE

    def removals(self, state: State, rng: Random | None) -> Sequence[Removal]:
        candidates = list(_members(state))
        if rng:
            rng.shuffle(candidates)
        # Empty nodes go first.
        for is_empty in (True, False):
            alike = (one for one in candidates if is_empty != any(_is_moved(v) for v, *_ in _counted(state, one[0])))
            free = (Removal((one[0],), LEAVING) for one in alike if _hold(state, *one) is None)
            if found := [*filter(None, [next(free, None)])] if rng else list(free):
                return found
        return ()

    def holds(self, state: State) -> Mapping[int, Hold]:
        return {one[0]: hold for one in _members(state) if (hold := _hold(state, *one))}

    def machine(self, world: World, node: Node) -> Machine | None:
        group = world.node_groups.get(node.name)
        return Machine(group.name, node.metadata.labels.get(INSTANCE_TYPE)) if group else None


def told_apart(world: World) -> set[int]:
    """The nodes that a scale-down tells from the rest, by what no scheduler sees: their group, or an annotation."""
    alike: defaultdict[object, set[int]] = defaultdict(set)
    for index, node in enumerate(world.nodes):
        group = world.node_groups.get(node.name)
        alike[group and group.name, is_exempt(node)].add(index)
    apart = {index for some in sorted(alike.values(), key=len)[:-1] for index in some}
    for (name, _), pods in _stored_pods(world).items() if world.node_groups else ():
        is_special = any(key.startswith("cluster-autoscaler.") for pod in pods for key in pod.metadata.annotations)
        if is_special and name in world.cluster.node_index.indices:
            apart.add(world.cluster.node_index.indices[name])
    return apart


def scale_down_assumptions(world: World) -> Iterator[str]:
    if not world.node_groups:
        return
    yield "cluster-autoscaler has its default flags, and has waited long enough to remove every node that it can."
    if world.cluster.version.minor >= SYSTEM_PODS_GO_FROM and world.in_namespace.get("kube-system"):
        yield "The pods of kube-system are over an hour old, so those without a PodDisruptionBudget hold no node."
    if any(not group.is_stated for group in world.node_groups.values()):
        yield "A node group whose limits are not stated may shrink to one node."


def _members(state: State) -> Iterator[tuple[int, NodeGroup, int]]:
    """Each node that is in a group, with the group and its size."""
    present: defaultdict[NodeGroup, list[int]] = defaultdict(list)
    for index, node in state.present_nodes().items() if state.world.node_groups else ():
        if group := state.world.node_groups.get(node.name):
            present[group].append(index)
    return ((index, group, len(nodes)) for group, nodes in present.items() for index in nodes)


def _counted(state: State, index: int) -> list[_Resident]:
    """cluster-autoscaler does not see the pods below its priority cut-off."""
    return [one for one in state.residents(index) if one[1] in RUNNING and not is_expendable(one[0].cls.priority)]


def _is_moved(variant: PodVariant) -> bool:
    return variant.workload.evictable


def _hold(state: State, index: int, group: NodeGroup, size: int) -> Hold | None:
    node = state.node(index)
    assert node
    if size <= group.least:
        return Hold(f"{group.name} is at its minimum of {counted(group.least, 'node')}")
    if is_exempt(node):
        return Hold("it is annotated with scale-down-disabled")
    if state.is_down(index):
        return Hold("it is not ready, and podplan does not model the removal of such a node")
    residents = _counted(state, index)
    share, resource = utilisation(node, (variant.cls.requests for variant, _, count in residents for _ in range(count)))
    if share > group.threshold:
        return Hold(f"its pods request {share:.0%} of its {resource}, which is above {group.threshold:.0%}")
    moved = [one for one in residents if _is_moved(one[0])]
    for variant, _, _ in moved:
        if why := _blocker(state, variant, index):
            return Hold(f"a pod of {variant.workload.id} {why}", variant.workload)
    if stranded := _stranded(state, index, node, moved):
        return Hold(f"a pod of {stranded.workload.id} fits on no other node", stranded.workload)
    return None


def _blocker(state: State, variant: PodVariant, index: int) -> str | None:
    world, own = state.world, state.policies.budgets(variant)
    exhausted = next((one.name for one in own if status_of(state, one).disruptions_allowed < 1), None)
    # A variant stands for pods whose annotations and volumes may differ.
    stored = _stored_pods(world).get((world.nodes[index].name, variant.workload.id), ())
    pods = stored if stored and variant in variant.revision.running else [variant.pod]
    budgets = Budgets(bool(own), exhausted)
    reasons = (blocker(pod, variant.workload.owner, budgets, world.cluster.version) for pod in pods)
    return next(filter(None, reasons), None)


@lru_cache(maxsize=1)
def _stored_pods(world: World) -> Mapping[tuple[str, str], list[Pod]]:
    """By node and workload, the pods that run at the start."""
    ownership, found = Ownership(world.inventory.objects), defaultdict(list)
    for pod in world.inventory.of(Pod):
        if pod.spec.node_name and not (pod.is_finished or pod.is_terminating):
            found[pod.spec.node_name, ownership.owner_of(pod) or pod.id].append(pod)
    return dict(found)


def _stranded(state: State, index: int, node: Node, moved: list[_Resident]) -> PodVariant | None:
    """A pod that passes the filters on no other node. The leaving node stays a spread domain, empty and tainted."""
    if not moved:
        return None
    trial = state.copy()
    trial.begin("suppose")
    unseen = [
        (variant, phase, where, count)
        for workload in (state.world.workloads.values() if is_expendable(state.world.priorities[0]) else ())
        for variant, phase, where, count in state.pods(workload).each(RUNNING)
        if is_expendable(variant.cls.priority)
    ]
    for variant, phase, where, count in (*unseen, *((variant, phase, index, count) for variant, phase, count in moved)):
        trial.move(variant, phase, None, where, count)
    trial.set_node(index, replace(node, spec=replace(node.spec, taints=(*node.spec.taints, LEAVING))))
    for variant, _, count in sorted(moved, key=lambda one: -one[0].cls.requests.get("cpu", 0)):
        for _ in range(count):
            feasible = members(trial.scheduler().feasible(variant.cls) & ~(1 << index))
            target = next((one for one in feasible if not trial.is_down(one)), None)
            if target is None:
                return variant
            trial.begin("suppose")
            trial.move(variant, None, READY, target)
    return None
