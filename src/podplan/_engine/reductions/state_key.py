"""What tells two states apart. A field of the state that is left out here would make the search skip runs."""

from collections import defaultdict
from collections.abc import Hashable

from podplan._engine.actors.meanwhile import is_interruptible
from podplan._engine.actors.registry import ACTORS
from podplan._engine.reductions.colours import Colouring
from podplan._engine.reductions.partial_order import Reductions
from podplan._engine.state.pods import FINISHED, NOWHERE, READY, STARTING
from podplan._engine.state.state import State
from podplan._engine.state.world import World
from podplan._kube.cluster.masks import mask_of, members
from podplan._kube.cluster.storage import ClaimBinding

Marks = tuple[Hashable, dict[int, int]]
"""A key for the parts of a state that belong to no node, and for each node a hash of what is on it."""


class StateMarker:
    """Hashes a state node by node. Each fact has a random 128-bit token, and a node's hash is the sum of its tokens."""

    def __init__(self, colouring: Colouring | None = None, reductions: Reductions | None = None) -> None:
        """With `colouring` or `reductions`, the hashes leave out what those show to make no difference."""
        self._colouring = colouring
        self._reductions = reductions
        self._reach: dict[ClaimBinding, list[int]] = {}

    def marks(self, state: State) -> Marks:
        world, colouring = state.world, self._colouring
        reductions = None if is_interruptible(state) else self._reductions
        tokens, rest = world.tokens, 0
        marks: defaultdict[int, int] = defaultdict(int)
        for workload in {**colouring.movable, **state.changed} if colouring else state.changed:
            pods = state.pods(workload)
            if colouring and colouring.is_mere_load(state, workload):
                for (variant, phase), nodes in pods.groups.items():
                    token = world.load_token(variant)
                    for node, count in nodes.items() if phase != FINISHED else ():
                        marks[node] += token * count
                continue
            desired = pods.desired
            rest += tokens[workload, desired and (id(desired.owner), *desired[1:]), pods.has_preempted]
            for slot, nodes in pods.groups.items():
                if slot[1] == FINISHED and colouring and colouring.has_one_subject:
                    rest += tokens[slot] * sum(nodes.values())
                    continue
                if slot[1] == STARTING and reductions and reductions.counts_readiness(pods, slot[0]):
                    rest += tokens[slot] * sum(nodes.values())
                    slot = (slot[0], READY)
                token = tokens[slot]
                for _, binding in slot[0].ephemeral:
                    for node in self._nodes_reaching(world, binding):
                        marks[node] += tokens[binding]
                for node, count in nodes.items():
                    marks[node] += token * count
            for variant, count in pods.listed.items():
                rest += tokens[variant, "listed"] * count
            for claim in pods.claims:
                rest += tokens[claim, "created"]
            for binding in pods.provisioning:
                rest += tokens[binding.claim, "provisioning"]
            for binding in pods.volumes.values():
                rest += tokens[binding if world.fleet else (binding.claim, binding.volume)]
                for node in self._nodes_reaching(world, binding):
                    marks[node] += tokens[binding.claim]
        for index, changed in state.nodes.items():
            if changed is not world.nodes[index] or index in world.absent:
                marks[index] += tokens[changed and ("node", changed.spec)]
        for actor in ACTORS:
            for index, fact in actor.marks(state):
                marks[index] += tokens[fact]
        return (rest, marks.pop(NOWHERE, 0), state.position, state.choosing), marks

    def _nodes_reaching(self, world: World, binding: ClaimBinding) -> list[int]:
        if binding not in self._reach:
            index = world.cluster.node_index
            reach = mask_of(range(len(index.known))) if binding.topology else 0
            for key, value in binding.topology:
                reach &= index.domains(key).with_value(value)
            self._reach[binding] = list(members(reach))
        return self._reach[binding]
