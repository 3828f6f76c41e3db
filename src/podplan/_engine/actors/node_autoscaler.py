"""The cluster autoscaler, which adds a pool's nodes for pending pods."""

from collections.abc import Iterable, Iterator, Sequence

from podplan._engine.actors.actor import Actor, Effect, Scope
from podplan._engine.actors.consolidation import removed_nodes
from podplan._engine.state.pods import PENDING, READY
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import PodVariant
from podplan._engine.state.world import World
from podplan._kube.controllers.node_autoscaler import first_on, may_bring_node


class NodeAutoscaler(Actor):
    def effects(self, world: World) -> Effect:
        return Effect.ADDS_POOL_NODES if world.spares else Effect.NONE

    def steps_at_rest(self, state: State, scope: Scope) -> Iterable[Step]:
        return [AddNode()] if state.world.spares or removed_nodes(state) else ()

    def assumptions(self, world: World) -> Iterator[str]:
        if world.spares:
            yield "The autoscaler adds one node at a time, once nothing else can move, and removes none unasked."


class AddNode(Step):
    """A pending pod brings a node when it would fit one of a pool's, beside the DaemonSets' pods."""

    action = "add-node"

    def options(self, state: State) -> Sequence[Option]:
        world = state.world
        spares = [next((node for node in group if node not in state.nodes), None) for group in world.spares]
        # A group may grow back to the size that it had.
        gone = (node for node in sorted(removed_nodes(state)) if state.node(node) is None)
        spares += (node for node in gone if world.nodes[node].name in world.node_groups)
        nodes = [node for node in spares if node is not None and world.nodes[node].zone not in state.lost_zones]
        waiting = [
            variant
            for workload in state.active
            for variant, phase in state.pods(workload).groups
            if phase == PENDING and not variant.node_name
            if may_bring_node(variant.cls.priority, is_daemon=workload.kind.per_node)
        ]
        return [(node, None) for node in nodes if waiting and _would_fit(state, waiting, node)]

    def take(self, state: State, option: Option) -> None:
        node = state.world.nodes[option[0]]
        state.begin(self.action, text=f"the autoscaler adds {node.name}")
        state.set_node(option[0], node)


def _would_fit(state: State, waiting: list[PodVariant], index: int) -> bool:
    trial = with_new_node(state, index)
    return any(trial.scheduler().feasible(variant.cls) >> index & 1 for variant in waiting)


def with_new_node(state: State, index: int) -> State:
    """A copy of the state with the node as the autoscaler expects it, which is with the DaemonSets' pods."""
    world, trial = state.world, state.copy()
    trial.begin("suppose")
    trial.set_node(index, world.nodes[index])
    daemons = [
        world.variants.new(desired.newest) for each in world.daemon_sets if (desired := state.pods(each).desired)
    ]
    for daemon in first_on(world.nodes[index], ((variant, variant.pod) for variant in daemons)):
        trial.move(daemon, None, READY, index)
    return trial
