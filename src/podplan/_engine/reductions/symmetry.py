"""Tells when two states differ only by swapping interchangeable nodes, or whole zones of them."""

from collections.abc import Callable, Hashable, Iterator

from podplan._engine.reductions.colours import Colouring
from podplan._engine.reductions.partial_order import Reductions
from podplan._engine.reductions.state_key import StateMarker
from podplan._engine.state.pods import NOWHERE
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._engine.state.world import World


class Symmetry:
    def __init__(self, world: World, colouring: Colouring, reductions: Reductions | None) -> None:
        self._colouring = colouring
        self._marks = StateMarker(colouring, reductions).marks
        self._world = world
        self._colour_tokens: list[int] = []
        self._numbers: dict[Hashable, int] = {}

    def key(self, state: State) -> tuple[Hashable, int]:
        """A key that is equal for states that differ only by such swaps, and the work of making it, for the budget."""
        rest, marks = self._marks(state)
        return (rest, *sorted(self._groups(marks).values())), len(marks) + sum(
            2 * len(pods.groups) for pods in state.changed.values()
        )

    def orbits(self, state: State) -> Callable[[int], Hashable]:
        """A function of a node, which gives equal values for the nodes that are interchangeable in this state."""
        _, marks = self._marks(state)
        groups = self._groups(marks)
        colouring = self._colouring

        def orbit(node: int) -> Hashable:
            if node == NOWHERE:
                return None
            group = colouring.group_of[node]
            return colouring.group_colours[group], groups.get(group), colouring.colours[node], marks.get(node)

        return orbit

    def _groups(self, marks: dict[int, int]) -> dict[int, int]:
        colouring, colour_tokens, numbers = self._colouring, self._colour_tokens, self._numbers
        if len(colour_tokens) < len(self._world.nodes):
            colouring.add_new_slots()
            colour_tokens[:] = (self._world.tokens["colour", colour] for colour in colouring.colours)
        found: dict[int, list[int]] = {}
        for node, mark in marks.items():
            found.setdefault(colouring.group_of[node], []).append(mark + colour_tokens[node])
        return {
            group: numbers.setdefault((colouring.group_colours[group], *sorted(nodes)), len(numbers))
            for group, nodes in found.items()
        }


Placement = tuple[tuple[Workload, tuple[tuple[int, int], ...]], ...]
"""For each workload, its nodes in order, each with its number of pods."""


def mirror_images(colouring: Colouring, placement: Placement) -> Iterator[Placement]:
    """The other placements that swapping interchangeable nodes gives, those that swap zones first."""
    seen, queue = {placement}, [placement]
    swaps = list(colouring.swaps())
    for current in queue:
        for swap in swaps:
            image = tuple(
                (workload, tuple(sorted((swap.get(node, node), count) for node, count in nodes)))
                if colouring.may_move(workload)
                else (workload, nodes)
                for workload, nodes in current
            )
            if image not in seen:
                seen.add(image)
                queue.append(image)
                yield image
