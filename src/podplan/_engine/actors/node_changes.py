"""What people do to one node besides draining it, and their wait for a drain."""

from dataclasses import dataclass

from podplan._engine.actors.actor import Scope
from podplan._engine.actors.drain import drain_hangs
from podplan._engine.actors.node_upgrade import delete_node
from podplan._engine.actors.user import Action
from podplan._engine.state.state import State
from podplan._kube.controllers.node_lifecycle import uncordoned

CHECKPOINT = "checkpoint"


@dataclass(frozen=True, eq=False)
class Checkpoint(Action):
    """Stops the script at a drain that hangs. One comes before each step of `check`, and one after the last."""

    def can_start(self, state: State) -> bool:
        return not drain_hangs(state)

    def _act(self, state: State, scope: Scope) -> None:
        state.begin(CHECKPOINT)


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
