"""The `consolidate` step: node autoscalers remove nodes until none of them has one left to remove."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from msgspec.structs import replace

from podplan._engine.actors.actor import Actor, Effect, Scope
from podplan._engine.actors.drain import end_drain, start_drain, still_listed
from podplan._engine.actors.node_upgrade import delete_node
from podplan._engine.actors.user import Action
from podplan._engine.state.pods import NOWHERE
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import Workload
from podplan._engine.state.world import World
from podplan._kube.objects.labels import HOSTNAME
from podplan._kube.objects.node import Node, Taint
from podplan._wording import listed


class Removal(NamedTuple):
    """One decision of an autoscaler. All its nodes are tainted at once, and then drained and deleted in turn."""

    nodes: tuple[int, ...]
    taint: Taint
    replacement: Hashable = None
    """What the autoscaler's `add_replacement` is given first, if anything."""


class Hold(NamedTuple):
    """Why a node stays."""

    reason: str
    """A clause without a full stop."""
    workload: Workload | None = None
    """The workload whose pod holds the node, if one does."""


class Machine(NamedTuple):
    pool: str
    type: str | None = None
    price: float | None = None


class NodeRemover(Actor):
    """A node autoscaler that takes part in `consolidate`. It removes nodes only then, so that is no effect."""

    name: str
    """How a sentence of the trace calls it."""

    def removals(self, state: State, rng: Random | None) -> Sequence[Removal]:
        """Each decision that it may take next. With `rng`, one of them is enough."""
        raise NotImplementedError

    def holds(self, state: State) -> Mapping[int, Hold]:
        """Why each of its nodes stays, once there is nothing left to remove."""
        raise NotImplementedError

    def machine(self, world: World, node: Node) -> Machine | None:
        """What the node is, if it is one of this autoscaler's."""
        raise NotImplementedError

    def add_replacement(self, state: State, replacement: Hashable) -> None:
        """Begins an event in which the node joins, ready for pods."""
        raise NotImplementedError


class Consolidation(NamedTuple):
    position: int
    """The step's place in the script."""
    before: Mapping[int, Node]
    """The nodes when the step began."""
    leaving: tuple[int, ...] = ()
    seen: frozenset[Hashable] = frozenset()
    """What the cluster looked like before each decision."""
    churns: bool = False
    """Whether the cluster has come back to an earlier look, so that nodes may come and go for ever."""


def consolidation_of(state: State) -> Consolidation | None:
    """The consolidation that is under way or has just ended, until the script's next step."""
    note: Consolidation | None = state.notes.get(Consolidate)
    return note if note and note.position == state.position else None


def removed_nodes(state: State) -> frozenset[int]:
    """The nodes that some consolidation of the run has deleted."""
    removed: frozenset[int] = state.notes.get(NodeRemover, frozenset())
    return removed


@dataclass(frozen=True, eq=False)
class Consolidate(Action):
    def _act(self, state: State, scope: Scope) -> None:
        state.begin("consolidate", text="the node autoscaler starts to look for nodes to remove")
        state.note(Consolidate, Consolidation(state.position, state.present_nodes()))


class Consolidator(Actor):
    def __init__(self, actors: Callable[[], Iterable[Actor]]) -> None:
        self._actors = actors

    def effects(self, world: World) -> Effect:
        return Effect.NONE

    def steps_at_rest(self, state: State, scope: Scope) -> Iterable[Step]:
        note = consolidation_of(state)
        if note is None or note.churns:
            return ()
        if note.leaving:
            return [_Retire(note)]
        return [_Decide(note, one) for one in self._actors() if isinstance(one, NodeRemover)]

    def marks(self, state: State) -> Iterable[tuple[int, Hashable]]:
        note = consolidation_of(state)
        if note is None:
            return ()
        return [(NOWHERE, (self, note.churns)), *((node, ("leaving", turn)) for turn, node in enumerate(note.leaving))]


class _Decide(Step):
    action = "consolidate"
    symmetric = False

    def __init__(self, note: Consolidation, remover: NodeRemover) -> None:
        self.note, self.remover = note, remover

    def options(self, state: State) -> Sequence[Option]:
        return [(NOWHERE, one) for one in self.remover.removals(state, None)]

    def take_some(self, state: State, rng: Random, limit: int) -> bool:
        if found := self.remover.removals(state, rng):
            self.take(state, (NOWHERE, rng.choice(found)))
        return bool(found)

    def take(self, state: State, option: Option) -> None:
        removal: Removal = option[1]
        if (look := _look(state)) in self.note.seen:
            state.begin(self.action, text="the cluster is as it was before, so nodes may come and go for ever")
            state.note(Consolidate, self.note._replace(churns=True))
            return
        if removal.replacement is not None:
            self.remover.add_replacement(state, removal.replacement)
        names = listed(state.world.nodes[index].name for index in removal.nodes)
        state.begin(self.action, text=f"{self.remover.name} decides to remove {names}")
        for index in removal.nodes:
            node = state.node(index)
            assert node
            state.set_node(index, replace(node, spec=replace(node.spec, taints=(*node.spec.taints, removal.taint))))
        state.note(Consolidate, self.note._replace(leaving=removal.nodes, seen=self.note.seen | {look}))


class _Retire(Step):
    """Starts to drain the next node that is leaving, or deletes it once its pods are evicted."""

    action = "remove-node"

    def __init__(self, note: Consolidation) -> None:
        self.note = note

    def options(self, state: State) -> Sequence[Option]:
        is_blocked = any(still_listed(state, workload) for workload in state.changed)
        return [] if is_blocked else [(self.note.leaving[0], None)]

    def take(self, state: State, option: Option) -> None:
        index, name = option[0], state.world.nodes[option[0]].name
        if state.draining is None:
            state.begin("drain", text=f"the drain of {name} starts")
            start_drain(state, index, None)
            return
        state.begin(self.action, text=f"{name} is deleted")
        end_drain(state)
        delete_node(state, index)
        state.note(NodeRemover, removed_nodes(state) | {index})
        state.note(Consolidate, self.note._replace(leaving=self.note.leaving[1:]))


def _look(state: State) -> Hashable:
    """The nodes and their pods, whatever the nodes are called."""
    tokens = state.world.tokens
    return tuple(
        sorted(
            sum(tokens[label] for label in node.metadata.labels.items() if label[0] != HOSTNAME)
            + sum(tokens[variant] * count for variant, _, count in state.residents(index))
            for index, node in state.present_nodes().items()
        )
    )
