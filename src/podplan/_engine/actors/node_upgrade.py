"""Drains nodes in turn, to upgrade them or to take them out of their pool."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from podplan._engine.actors.actor import Actor, Effect, Scope
from podplan._engine.actors.drain import drain_hangs, end_drain, start_drain
from podplan._engine.state.pods import UNBOUND, Phase
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import PodVariant
from podplan._engine.state.world import World
from podplan._kube.controllers.node_lifecycle import uncordoned
from podplan._kube.objects.node import Node


class PoolMembers(NamedTuple):
    name: str
    nodes: frozenset[int]
    """Those that are or may come to be there, without Karpenter's slots."""

    def present(self, state: State) -> list[int]:
        slots = state.world.fleet.slots if state.world.fleet else {}
        bought = (index for index in state.nodes if index in slots and slots[index][0] == self.name)
        return sorted(index for index in (*self.nodes, *bought) if state.node(index))


class Upgrade(NamedTuple):
    remaining: frozenset[int]
    twins: Mapping[int, int]
    """For each node, the surge node that takes its place. It is empty where nodes are upgraded in place."""
    reopened: frozenset[int] = frozenset()
    """The nodes that are cordoned in the input, and that an earlier step has uncordoned."""
    deletes: bool = False
    """Whether the nodes are deleted, and none takes their place."""


class NodeUpgrader(Actor):
    def effects(self, world: World) -> Effect:
        return Effect.NONE

    def steps_at_rest(self, state: State, scope: Scope) -> Iterable[Step]:
        return [UpgradeNode(upgrade)] if (upgrade := state.notes.get(NodeUpgrader)) else ()

    def marks(self, state: State) -> Iterable[tuple[int, Hashable]]:
        upgrade = state.notes.get(NodeUpgrader)
        return [(node, "to upgrade") for node in upgrade.remaining] if upgrade else ()


class UpgradeNode(Step):
    """Puts the drained node back or retires it, or else starts on another."""

    action = "upgrade"

    def __init__(self, upgrade: Upgrade) -> None:
        self.upgrade = upgrade

    def options(self, state: State) -> Sequence[Option]:
        if state.draining is None:
            return [(node, None) for node in sorted(self.upgrade.remaining)]
        return [] if drain_hangs(state) else [(state.draining, None)]

    def take(self, state: State, option: Option) -> None:
        index, world = option[0], state.world
        name, twin = world.nodes[index].name, self.upgrade.twins.get(index)
        if state.draining is None:
            state.note(NodeUpgrader, self.upgrade._replace(remaining=self.upgrade.remaining - {index}))
            if self.upgrade.deletes:
                state.begin("drain", text=f"the drain of {name} starts")
            elif twin is None:
                state.begin("drain", text=f"{name} is cordoned, and its drain starts")
            else:
                state.begin(
                    "drain", text=f"{world.nodes[twin].name} joins, and {name} is cordoned, and its drain starts"
                )
                state.set_node(twin, self._fresh(world, twin, index))
            start_drain(state, index, None)
            return
        stays = twin is None and not (world.is_slot(index) or self.upgrade.deletes)
        state.begin(self.action, text=f"{name} is {'upgraded and uncordoned' if stays else 'deleted'}")
        end_drain(state)
        if stays:
            state.set_node(index, self._fresh(world, index, index))
        else:
            delete_node(state, index)

    def _fresh(self, world: World, index: int, replaced: int) -> Node:
        return uncordoned(world.nodes[index]) if replaced in self.upgrade.reopened else world.nodes[index]


def delete_node(state: State, index: int) -> None:
    """Deletes the node, with the pods that are still on it or were made for it."""
    for variant, phase, count in [*state.residents(index), *_pinned_to(state, index)]:
        state.move(variant, phase, None, index, count)
    state.set_node(index, None)


def _pinned_to(state: State, index: int) -> Iterator[tuple[PodVariant, Phase, int]]:
    for workload in state.active:
        for variant, phase, node, count in state.pods(workload).each(UNBOUND):
            if node == index and workload.kind.per_node:
                yield variant, phase, count
