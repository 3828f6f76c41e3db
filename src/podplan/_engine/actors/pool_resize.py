"""The `resize` step: a pool gains nodes at once, or cordons those that are to go, and drains and deletes each."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from podplan._engine.actors.actor import Actor, Effect, Scope
from podplan._engine.actors.consolidation import NodeRemover, removed_nodes
from podplan._engine.actors.node_upgrade import NodeUpgrader, PoolMembers, Upgrade
from podplan._engine.actors.user import Action
from podplan._engine.state.pods import NOWHERE
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.world import World
from podplan._kube.controllers.node_lifecycle import cordoned
from podplan._kube.objects.labels import INSTANCE_TYPE, ZONE
from podplan._wording import counted, listed


@dataclass(frozen=True, eq=False)
class Resize(Action):
    pool: PoolMembers
    size: int
    removes_any: bool
    """Whether any node of a fullest zone may go. Otherwise the last of them does."""

    def _act(self, state: State, scope: Scope) -> None:
        present = self.pool.present(state)
        state.begin("resize", text=f"the pool {self.pool.name} is resized to {counted(self.size, 'node')}")
        if len(present) > self.size:
            state.note(Resizer, _Shrinking(self, frozenset(present)))
        elif len(present) < self.size:
            is_karpenters = state.world.fleet and self.pool.name in state.world.fleet.market.by_name
            (self._buy if is_karpenters else self._add)(state, present)

    def _add(self, state: State, present: list[int]) -> None:
        nodes, added = state.world.nodes, list[str]()
        sizes = Counter(nodes[index].zone for index in present)
        absent = [one for one in self.pool.nodes if not (state.node(one) or nodes[one].zone in state.lost_zones)]
        while absent and len(present) + len(added) < self.size:
            index = min(absent, key=lambda one: (sizes[nodes[one].zone], one))
            absent.remove(index)
            sizes[nodes[index].zone] += 1
            added.append(nodes[index].name)
            state.set_node(index, nodes[index])
        state.event.text += f", and gains {listed(added)}" if added else ""

    def _buy(self, state: State, present: list[int]) -> None:
        """Each new node is the cheapest of the types that the pool has, in its emptiest zone."""
        from podplan._engine.actors.karpenter.buying import add_nodes
        from podplan._engine.actors.karpenter.rounds import fleet_of

        nodes = [node for index in present if (node := state.node(index))]
        sizes, types = Counter(node.zone for node in nodes), {node.metadata.labels.get(INSTANCE_TYPE) for node in nodes}
        offerings = fleet_of(state).market.by_name[self.pool.name].offerings
        for_sale = [one for one in offerings if one.labels[ZONE] not in state.lost_zones]
        bought = []
        for _ in range(self.size - len(present) if for_sale else 0):
            bought.append(min(for_sale, key=lambda one: (sizes[one.labels[ZONE]], one.type not in types)))
            sizes[bought[-1].labels[ZONE]] += 1
        if bought:
            add_nodes(state, bought, ready=True)


class _Shrinking(NamedTuple):
    resize: Resize
    staying: frozenset[int]
    leaving: frozenset[int] = frozenset()


class Resizer(Actor):
    def effects(self, world: World) -> Effect:
        return Effect.NONE

    def steps_at_rest(self, state: State, scope: Scope) -> Iterable[Step]:
        return [_Choose(note)] if (note := state.notes.get(Resizer)) else ()

    def marks(self, state: State) -> Iterable[tuple[int, Hashable]]:
        note = state.notes.get(Resizer)
        return [(NOWHERE, self), *((node, "may stay") for node in note.staying)] if note else ()


class _Choose(Step):
    """Cordons one more node that is to go. After the last, the drains start."""

    action = "resize"

    def __init__(self, note: _Shrinking) -> None:
        self.note = note

    def options(self, state: State) -> Sequence[Option]:
        nodes, staying = state.world.nodes, sorted(self.note.staying)
        sizes = Counter(nodes[index].zone for index in staying)
        most = max(sizes.values())
        candidates = [(index, None) for index in staying if sizes[nodes[index].zone] == most]
        return candidates if self.note.resize.removes_any else candidates[-1:]

    def take(self, state: State, option: Option) -> None:
        index, world = option[0], state.world
        note = self.note._replace(staying=self.note.staying - {index}, leaving=self.note.leaving | {index})
        state.begin(self.action, text=f"{world.nodes[index].name} is to go, and is cordoned")
        state.set_node(index, cordoned(state.node(index) or world.nodes[index]))
        is_last = len(note.staying) == note.resize.size
        state.note(Resizer, None if is_last else note)
        if is_last:
            state.note(NodeUpgrader, Upgrade(note.leaving, {}, deletes=True))
            # An autoscaler may bring the nodes back for pods that find no room.
            if any(node in note.resize.pool.nodes for spares in world.spares for node in spares):
                state.note(NodeRemover, removed_nodes(state) | note.leaving)
