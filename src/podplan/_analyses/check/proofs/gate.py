"""The gate that keeps a proof from answering where an actor does something that the proof does not allow for."""

from collections.abc import Callable
from typing import TypeVar

from podplan._engine.actors.actor import Effect
from podplan._engine.actors.registry import is_accounted_for
from podplan._engine.state.world import World

Proof = TypeVar("Proof", bound=Callable[..., bool])


def accounts_for(effects: Effect) -> Callable[[Proof], Proof]:
    """Declares the effects under which a proof holds. A proof without this declaration accounts for none."""

    def declare(proof: Proof) -> Proof:
        vars(proof)["effects"] = effects
        return proof

    return declare


def holds_in(world: World, proof: Callable[..., bool], *arguments: object) -> bool:
    """Asks the proof, unless the input has some other effect. False sends the question to the search."""
    return is_accounted_for(world, getattr(proof, "effects", Effect.NONE)) and proof(*arguments)
