"""Tells when two states differ only by swapping interchangeable nodes, or whole zones of them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator

from podplan._engine.actors.registry import ACTORS
from podplan._engine.reductions.colours import Colouring
from podplan._engine.reductions.partial_order import Reductions
from podplan._engine.state.pods import NOWHERE, READY, STARTING
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._engine.state.world import World
from podplan._kube.cluster.masks import mask_of, members
from podplan._kube.cluster.storage import ClaimBinding


class Symmetry:
    """All that is on a node is summed up in one number: each sort of thing has a random 128-bit token, and they add."""

    def __init__(self, world: World, colouring: Colouring, reductions: Reductions | None) -> None:
        self._colouring = colouring
        self._reductions = reductions
        self._tokens = world.tokens
        self._colour_tokens = [self._tokens["colour", colour] for colour in colouring.colours]
        self._reach: dict[ClaimBinding, list[int]] = {}
        self._numbers: dict[Hashable, int] = {}

    def key(self, state: State) -> tuple[Hashable, int]:
        """The key, and how much went into it."""
        rest, marks = self._marks(state)
        return (rest, *sorted(self._groups(marks).values())), len(marks) + sum(
            2 * len(pods.groups) for pods in state.changed.values()
        )

    def orbits(self, state: State) -> Callable[[int], Hashable]:
        """Gives equal values for nodes that this state lets be swapped."""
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
        found: dict[int, list[int]] = {}
        for node, mark in marks.items():
            found.setdefault(colouring.group_of[node], []).append(mark + colour_tokens[node])
        return {
            group: numbers.setdefault((colouring.group_colours[group], *sorted(nodes)), len(numbers))
            for group, nodes in found.items()
        }

    def _marks(self, state: State) -> tuple[Hashable, dict[int, int]]:
        """What is on no node, and what is on each."""
        tokens, reductions = self._tokens, self._reductions
        marks: defaultdict[int, int] = defaultdict(int)
        rest = 0
        for workload in {**self._colouring.movable, **state.changed}:
            pods = state.pods(workload)
            if self._colouring.is_mere_load(state, workload):
                for (variant, _), nodes in pods.groups.items():
                    token = state.world.load_token(variant)
                    for node, count in nodes.items():
                        marks[node] += token * count
                continue
            desired = pods.desired
            rest += tokens[workload, desired and (id(desired.owner), *desired[1:])]
            for slot, nodes in pods.groups.items():
                if slot[1] == STARTING and reductions and reductions.counts_readiness(pods, slot[0]):
                    rest += tokens[slot] * sum(nodes.values())
                    slot = (slot[0], READY)
                token = tokens[slot]
                for node, count in nodes.items():
                    marks[node] += token * count
            for variant, count in pods.listed.items():
                rest += tokens[variant, "listed"] * count
            rest += sum(tokens[binding.claim, "provisioning"] for binding in pods.provisioning)
            for binding in pods.volumes.values():
                rest += tokens[binding.claim, binding.volume]
                for node in self._nodes_reaching(state, binding):
                    marks[node] += tokens[binding.claim]
        for index, status in _node_statuses(state):
            marks[index] += tokens[status]
        return (rest, marks.pop(NOWHERE, 0), state.position, state.queued, state.choosing), marks

    def _nodes_reaching(self, state: State, binding: ClaimBinding) -> list[int]:
        if binding not in self._reach:
            index = state.world.cluster.node_index
            reach = mask_of(range(len(index.known))) if binding.topology else 0
            for key, value in binding.topology:
                reach &= index.domains(key).with_value(value)
            self._reach[binding] = list(members(reach))
        return self._reach[binding]


def _node_statuses(state: State) -> Iterator[tuple[int, Hashable]]:
    world = state.world
    for index, node in state.nodes.items():
        if node is not world.nodes[index] or index in world.absent:
            yield index, node and ("node", node.spec)
    for actor in ACTORS:
        yield from actor.marks(state)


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
