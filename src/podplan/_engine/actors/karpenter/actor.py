"""Karpenter, as the engine sees it. Its decisions are imported only for an input that has its NodePools."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from random import Random

from podplan._engine.actors.actor import Effect, Scope
from podplan._engine.actors.consolidation import Hold, Machine, NodeRemover, Removal
from podplan._engine.state.pods import NOWHERE, PENDING
from podplan._engine.state.state import State
from podplan._engine.state.step import Step
from podplan._engine.state.workload import Workload
from podplan._engine.state.world import World
from podplan._kube.objects.node import Node


class Karpenter(NodeRemover):
    name = "Karpenter"

    def effects(self, world: World) -> Effect:
        return Effect.BUYS_NODES if world.fleet else Effect.NONE

    def steps(self, state: State, workload: Workload) -> Iterable[Step]:
        if not (state.world.fleet and any(phase == PENDING for _, phase in state.pods(workload).in_transit)):
            return ()
        from podplan._engine.actors.karpenter.buying import Join
        from podplan._engine.actors.karpenter.rounds import purchases

        return [Join()] if purchases(state).has_begun else ()

    def steps_at_rest(self, state: State, scope: Scope) -> Iterable[Step]:
        if not state.world.fleet:
            return ()
        from podplan._engine.actors.karpenter.buying import Buy, Join

        return [Buy(), Join()]

    def marks(self, state: State) -> Iterator[tuple[int, Hashable]]:
        if state.world.fleet:
            from podplan._engine.actors.karpenter.rounds import purchases

            note = purchases(state)
            yield from ((node, offering) for node, offering in note.bought.items() if state.node(node))
            yield NOWHERE, (self, note.has_begun, state.lost_zones)

    def removals(self, state: State, rng: Random | None) -> Sequence[Removal]:
        if not state.world.fleet:
            return ()
        from podplan._engine.actors.karpenter.disruption import Disruption
        from podplan._engine.actors.karpenter.rounds import by_chance, every_way

        decide = Disruption(state).next_removal
        found = [decide(by_chance(rng))] if rng else every_way(decide)
        return list(dict.fromkeys(one._replace(nodes=tuple(sorted(one.nodes))) for one in found if one))

    def holds(self, state: State) -> Mapping[int, Hold]:
        if not state.world.fleet:
            return {}
        from podplan._engine.actors.karpenter.disruption import Disruption

        return Disruption(state).holds()

    def machine(self, world: World, node: Node) -> Machine | None:
        if not (world.fleet and (pool := world.fleet.pool_of(node))):
            return None
        from podplan._kube.objects.karpenter import INSTANCE_TYPE

        name = node.metadata.labels.get(INSTANCE_TYPE)
        return Machine(pool.name, name, world.fleet.market.prices.get(name or ""))

    def add_replacement(self, state: State, replacement: Hashable) -> None:
        from podplan._engine.actors.karpenter.buying import add_nodes
        from podplan._kube.controllers.karpenter.pools import Offering

        assert isinstance(replacement, Offering)
        add_nodes(state, [replacement], ready=True)

    def assumptions(self, world: World) -> Iterator[str]:
        if world.fleet:
            yield from world.fleet.market.assumptions
            yield (
                "Karpenter has its default settings, plans once nothing else can move, and gets every node that it "
                "asks for. It removes nodes only in a `consolidate` step, and none for drift or expiry."
            )
