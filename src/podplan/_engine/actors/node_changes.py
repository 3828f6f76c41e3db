"""What people do to one node, besides draining it."""

from dataclasses import dataclass

from podplan._engine.actors.actor import Scope
from podplan._engine.actors.node_upgrade import delete_node
from podplan._engine.actors.user import Action
from podplan._engine.state.state import State
from podplan._kube.controllers.node_lifecycle import uncordoned


@dataclass(frozen=True, eq=False)
class Uncordon(Action):
    node: int

    def _act(self, state: State, scope: Scope) -> None:
        state.begin("uncordon", text=f"{state.world.nodes[self.node].name} is uncordoned")
        if node := state.node(self.node):
            state.set_node(self.node, uncordoned(node))


@dataclass(frozen=True, eq=False)
class Remove(Action):
    """The Node is deleted, and its pods with it, whatever their budgets allow."""

    node: int

    def _act(self, state: State, scope: Scope) -> None:
        state.begin("remove", text=f"{state.world.nodes[self.node].name} is deleted")
        if state.node(self.node):
            delete_node(state, self.node)
