"""Whether the floating pods can be packed so that a pod has no node: a proof that they cannot, or such a state."""

from typing import NamedTuple

from podplan._analyses.check.proofs.bounds import Bounds
from podplan._analyses.check.proofs.greedy import finish_greedily, pack_greedily, with_companions
from podplan._analyses.check.proofs.layout import Layout
from podplan._analyses.check.proofs.realise import realise
from podplan._analyses.check.proofs.room import Floaters, Room
from podplan._analyses.check.proofs.shut_out import ShutOut
from podplan._analyses.check.proofs.solver import solve
from podplan._engine.reductions.relations import Relations
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant
from podplan._kube.cluster.masks import EVERY_NODE, Mask
from podplan._kube.cluster.pod_class import Spread


class Squeeze(NamedTuple):
    """The question: can this pod be left without a node?"""

    relations: Relations
    bounds: Bounds
    variant: PodVariant
    siblings: range
    """How many other pods of its own workload are bound. A proof need only mind the most."""
    within: Mask = EVERY_NODE
    """The nodes that its disks, and any drain, leave to it."""
    ignoring: tuple[Spread, ...] = ()
    at_rest: bool = True

    def room(self) -> Room:
        return Room(self.relations, self.bounds, self.variant, self.ignoring)

    def is_refuted_by_counting(self) -> bool:
        return self.room().always_has_a_node(self.siblings[-1], at_rest=self.at_rest, within=self.within)


class Packing(NamedTuple):
    is_impossible: bool = False
    state: State | None = None
    """A state that the hard rules allow, in which the scheduler finds no node for the pod, which is Pending."""


def pack(squeeze: Squeeze, *, solver_first: bool = False) -> Packing:
    """For a question that counting leaves open. It may stay open, and then the answer has neither part.

    `solver_first` saves the greedy try where a proof is likely.
    """
    bounds = squeeze.bounds
    start = with_companions(Layout(bounds, squeeze.variant, squeeze.siblings, squeeze.within, at_rest=squeeze.at_rest))
    room = (
        squeeze if start.is_empty() else squeeze._replace(bounds=Bounds(start.state, bounds.floating, bounds.is_cap))
    ).room()
    floaters = room.floaters(squeeze.siblings[-1], at_rest=squeeze.at_rest, within=squeeze.within)
    solved = _solved(start, room, floaters) if solver_first else None
    if solved and solved.is_impossible:
        return solved
    if state := pack_greedily(start, room, floaters):
        return Packing(state=state)
    return solved or _solved(start, room, floaters)


def _solved(start: Layout, room: Room, floaters: list[Floaters]) -> Packing:
    shut_out = ShutOut(start, room, floaters)
    if (program := shut_out.program()) is None:
        return Packing()
    answer = solve(program)
    if answer.values is None:
        return Packing(is_impossible=answer.is_infeasible and shut_out.is_a_proof())
    values = answer.values
    if shut_out.narrow(program, values):
        values = solve(program).values or values
    layout = start.pinned_to(shut_out.pinned_node(values))
    realise(layout, shut_out.counts, values)
    return Packing(state=layout.confirmed() or finish_greedily(layout, room, floaters))
