"""What an outcome says about nodes: which there are, and what a consolidation did to them."""

from msgspec.structs import replace

from podplan._engine.actors.consolidation import Consolidation, Hold, NodeRemover
from podplan._engine.actors.registry import ACTORS
from podplan._engine.setup import Setup
from podplan._engine.state.state import State
from podplan._kube.objects.node import Node
from podplan._results import ConsolidationReport, KeptNode, PoolNode
from podplan._wording import natural_order


class NodeReports:
    def __init__(self, setup: Setup) -> None:
        self._world = setup.world
        self._removers = [actor for actor in ACTORS if isinstance(actor, NodeRemover)]

    def nodes(self, state: State) -> dict[str, PoolNode] | None:
        """Every node that is there, or None if the cluster has no pools."""
        found = self._described(list(state.present_nodes().values()))
        has_pools = self._world.absent or self._world.fleet or any(one.pool for one in found.values())
        return {name: replace(one, price=None) for name, one in found.items()} if has_pools else None

    def consolidation(self, state: State, note: Consolidation) -> ConsolidationReport:
        now = state.present_nodes()
        removed = self._described([node for index, node in note.before.items() if index not in now])
        added = self._described([node for index, node in now.items() if index not in note.before])
        holds = {index: hold for remover in self._removers for index, hold in remover.holds(state).items()}
        holds |= dict.fromkeys(note.leaving, Hold("it is to be removed, but a drain does not finish"))
        kept = {
            now[index].name: KeptNode(workload=hold.workload.id if hold.workload else None, reason=hold.reason)
            for index, hold in sorted(holds.items(), key=lambda item: natural_order(now[item[0]].name))
        }
        prices = [(sign, one.price) for sign, part in ((1, removed), (-1, added)) for one in part.values()]
        saving = sum(sign * price for sign, price in prices if price is not None)
        is_priced = all(price is not None for _, price in prices)
        return ConsolidationReport(
            removed=removed, added=added, saving=round(saving, 6) if is_priced else None, kept=kept, churns=note.churns
        )

    def _described(self, nodes: list[Node]) -> dict[str, PoolNode]:
        return {node.name: self._describe(node) for node in sorted(nodes, key=lambda one: natural_order(one.name))}

    def _describe(self, node: Node) -> PoolNode:
        machines = (remover.machine(self._world, node) for remover in self._removers)
        machine = next(filter(None, machines), None)
        if machine is None:
            return PoolNode(pool=None, type=None, zone=node.zone)
        return PoolNode(pool=machine.pool, type=machine.type, zone=node.zone, price=machine.price)
