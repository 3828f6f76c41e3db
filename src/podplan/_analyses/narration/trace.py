"""A run as the reports show it: pictures, and the steps between them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from podplan._engine.state.claims import REGROUP
from podplan._engine.state.events import Event, Move, NodeChange
from podplan._engine.state.pods import (
    BOUND,
    CRASHING,
    DOOMED,
    LOST,
    NOMINATED,
    PENDING,
    READY,
    STARTING,
    TERMINATING,
    Phase,
)
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.state.world import World
from podplan._kube.controllers.node_lifecycle import node_status
from podplan._kube.objects.node import Node
from podplan._results import NodeView, Picture, PodGroup, PodPhase, TraceStep
from podplan._wording import listed

MOST_EMPTY_NODES = 40
"""In a larger cluster, a trace shows only the nodes that its pods are on."""
_SHOWN_AS: dict[Phase, PodPhase] = {
    PENDING: "pending",
    NOMINATED: "pending",
    STARTING: "bound",
    READY: "ready",
    CRASHING: "bound",
    DOOMED: "ready",
    LOST: "bound",
    TERMINATING: "terminating",
}
# For one pod, and for several.
_WORDS = {
    "create": ("is created", "are created"),
    "bind": ("is placed", "are placed"),
    "ready": ("becomes ready", "become ready"),
    "choose": ("is chosen for deletion", "are chosen for deletion"),
    "terminate": ("starts to terminate", "start to terminate"),
    "delete": ("is deleted", "are deleted"),
    "finish": ("finishes", "finish"),
    "gone": ("is gone", "are gone"),
    "force-delete": ("is force-deleted", "are force-deleted"),
    "evict": ("is evicted", "are evicted"),
    "expire": ("is evicted by a taint", "are evicted by a taint"),
    "preempt": ("is preempted", "are preempted"),
    "unnominate": ("loses its nomination", "lose their nominations"),
}


def node_view(world: World, index: int, node: Node | None) -> NodeView:
    return NodeView(name=world.nodes[index].name, zone=(node or world.nodes[index]).zone, status=node_status(node))


def picture(state: State, workloads: Iterable[Workload], nodes: Iterable[int] | None = None) -> Picture:
    world = state.world
    counts = [
        (variant, phase, node, count)
        for workload in workloads
        for variant, phase, node, count in state.pods(workload).each(_SHOWN_AS)
    ]
    shown = state.present_nodes() if nodes is None else nodes
    return Picture(nodes=tuple(node_view(world, i, state.node(i)) for i in shown), pods=_groups(world, counts))


def replay(start: State, end: State, workloads: Collection[Workload]) -> tuple[Picture, tuple[TraceStep, ...], Picture]:
    """The pictures before and after, and the steps that lead from one to the other, for these workloads."""
    events = end.event.history(since=start.event)
    nodes = {*start.present_nodes(), *end.nodes}
    if len(nodes) > MOST_EMPTY_NODES:
        nodes &= {move[4] for event in events for move in event.moves if move[0].workload in workloads} | {
            node for workload in workloads for node in start.pods(workload).by_node(BOUND)
        }
    steps = tuple(_steps(start, events, workloads, nodes))
    return picture(start, workloads, sorted(nodes)), steps, picture(end, workloads, sorted(nodes))


def _steps(start: State, events: list[Event], workloads: Collection[Workload], shown: set[int]) -> Iterator[TraceStep]:
    world = start.world
    revisions = {one: {variant.revision.number for variant, _ in start.pods(one).groups} for one in workloads}
    for event in (event for event in events if event.action != REGROUP):
        moves = [move for move in event.moves if move[0].workload in workloads]
        nodes = [change for change in event.changes if isinstance(change, NodeChange) and change.node in shown]
        if not (moves or nodes or (event.text and event.workload in (None, *workloads))):
            continue
        if event.action == "age" and event.workload:
            revisions[event.workload].clear()
        if event.revision:
            revisions[event.revision.workload].add(event.revision.number)
        for variant, *_ in moves:
            revisions[variant.workload].add(variant.revision.number)
        changes = [
            part
            for variant, before, old_node, after, new_node, count in moves
            for part in ((variant, before, old_node, -count), (variant, after, new_node, count))
        ]
        places = {move[4] for move in moves if (move[3] or move[1]) not in (PENDING, NOMINATED)} | {
            c.node for c in nodes
        }
        yield TraceStep(
            stage=event.stage,
            action=event.action,
            text=event.text or _describe(world, event, moves, revisions),
            workload=event.workload.id if event.workload else None,
            node=world.nodes[places.pop()].name if len(places) == 1 else None,
            pods=_groups(world, changes),
            nodes=tuple(node_view(world, change.node, change.after) for change in nodes),
        )


def _describe(world: World, event: Event, moves: list[Move], revisions: dict[Workload, set[int]]) -> str:
    def pods(variant: PodVariant, count: int) -> str:
        workload, seen = variant.workload, revisions[variant.workload]
        age = (
            ""
            if len(seen) == 1 or not workload.kind.rolls
            else "new "
            if variant.revision.number == max(seen)
            else "old "
        )
        if workload.kind.has_ordinals or not workload.kind.replaces_pods:
            return f"{age}{variant.pod.name}"
        if count == 1:
            return f"{'an' if age == 'old ' else 'a' if age else 'one'} {age}{workload.name} pod"
        return f"{count:,} {age}{workload.name} pods"

    if event.action == "preempt":
        variant, *_, node, _ = event.moves[-1]
        victims = [move for move in moves if move[1] not in (PENDING, NOMINATED)]
        taken = listed(pods(move[0], move[5]) for move in victims) or "pods of lower priority"
        return f"{variant.workload.name} preempts {taken} on {world.nodes[node].name}"
    counts: Counter[PodVariant] = Counter()
    for variant, *_, count in moves:
        counts[variant] += count
    bound = dict.fromkeys(
        world.nodes[move[4]].name for move in moves if (move[3] or move[1]) not in (PENDING, NOMINATED)
    )
    verb = _WORDS[event.action][counts.total() > 1]
    subject = listed(pods(variant, count) for variant, count in counts.items())
    if not bound:
        return f"{subject} {verb}"
    return f"{subject} {verb} on {listed(bound)}" if event.action == "bind" else f"{subject} on {listed(bound)} {verb}"


def _groups(world: World, counts: Iterable[tuple[PodVariant, Phase | None, int, int]]) -> tuple[PodGroup, ...]:
    sums: Counter[tuple[str, int, str | None, PodPhase]] = Counter()
    for variant, phase, node, count in counts:
        if shown := phase and _SHOWN_AS.get(phase):
            name = None if shown == "pending" else world.nodes[node].name
            sums[variant.workload.id, variant.revision.number, name, shown] += count
    return tuple(
        PodGroup(workload=workload, revision=revision, node=node, phase=phase, count=count)
        for (workload, revision, node, phase), count in sums.items()
        if count
    )
