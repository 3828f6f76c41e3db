"""Shuts a pod out without a solver: rules close the roomiest nodes, and the largest pods fill the rest."""

from collections.abc import Iterator
from itertools import islice
from math import gcd

from podplan._analyses.check.proofs.layout import Layout
from podplan._analyses.check.proofs.rivals import Contest
from podplan._analyses.check.proofs.room import Floaters, Room
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.workloads.daemon_set import daemon_nodes
from podplan._kube.cluster.masks import Mask, members
from podplan._kube.cluster.pod_class import Spread

_TRIES = 2
"""How many of a constraint's domains, or of a per-node workload's nodes, are tried."""


def pack_greedily(start: Layout, room: Room, floaters: list[Floaters]) -> State | None:
    return next(filter(None, _Greedy(start, room, floaters).attempts()), None)


def finish_greedily(layout: Layout, room: Room, floaters: list[Floaters]) -> State | None:
    return _Greedy(layout, room, floaters).finish()


def with_companions(start: Layout) -> Layout:
    """With the pods that the subject must be beside, as close together as they will go."""
    layout, subject, world = start.copy(), start.subject, start.state.world
    wanted = [term for term in subject.cls.terms if term.hard and not term.anti]
    for workload in start.bounds.floating if wanted else ():
        like = _current(start, workload)
        if workload is not subject.workload and all(world.cluster.selects(term, like.cls) for term in wanted):
            while nodes := layout.nodes_for(like):
                usable = nodes & layout.state.scheduler().eligible(subject.cls) & layout.within
                layout.place(like, next(members(usable or nodes)))
    return layout


def _current(layout: Layout, workload: Workload) -> PodVariant:
    return layout.state.world.variants.examples(workload.latest or workload.revisions[-1])[0]


class _Greedy:
    def __init__(self, start: Layout, room: Room, floaters: list[Floaters]) -> None:
        self._start, self._room, self._layout = start, room, start
        subject = start.subject
        self._own, self._siblings = subject.workload, [subject]
        if self._own.kind.rolls and subject.revision.number > 1:
            older = start.state.world.variants.examples(self._own.revisions[subject.revision.number - 2])[0]
            self._siblings = [older] if self._own.kind.per_node else [subject, older]
        others = {_current(start, one.workload): one for one in floaters if one.workload is not self._own}
        own = {like: one for one in floaters if one.workload is self._own for like in self._siblings}
        self._floaters = own | others
        self._counted = {like for like, one in self._floaters.items() if room.is_counted_by_spread(one)}

    def attempts(self) -> Iterator[State | None]:
        start = self._start
        if self._own.kind.per_node:
            wanted = [node for node in daemon_nodes(start.state, start.subject)[0] if start.within >> node & 1]
            wanted.sort(key=lambda node: (self._room.nodes >> node & 1, self._roominess(node)))
            for node in islice(filter(self._may_close, wanted), _TRIES):
                self._layout = start.pinned_to(node)
                yield self.finish()
            return
        for spread in self._room.hard_spread:
            for emptiest in islice(self._cheapest_domains(spread), _TRIES):
                self._layout = start.copy()
                self._skew(spread, emptiest)
                yield self.finish()
        self._layout = start.copy()
        yield self.finish()

    def _may_close(self, node: int) -> bool:
        """False for a node that too few of the floaters can reach, such as one of a small tainted pool."""
        room, floaters = self._room, self._floaters.values()
        if not room.nodes >> node & 1 or room.hard_spread or any(one.wide_keys for one in floaters):
            return True
        near = [one.rival for one in floaters if self._start.bounds.reach(one.workload) >> node & 1]
        return Contest(room.spare).could_fill_any(1 << node, near)

    def _roominess(self, node: int) -> float:
        """How many more pods like the subject the node has room for."""
        return min(self._room.spare[name][node] / amount for name, amount in self._room.requests.items()) + 1

    def _cheapest_domains(self, spread: Spread) -> list[Mask]:
        counts, nodes = self._room.fixed_counts(spread) if spread.path else {}, self._room.nodes & self._start.within
        return sorted(counts, key=lambda domain: (sum(map(self._roominess, members(domain & nodes))), counts[domain]))

    def _skew(self, spread: Spread, emptiest: Mask) -> None:
        """Closes the other domains with pods that the constraint counts."""
        layout, domains = self._layout, self._room.domains(spread.topology_key)
        counted = [like for like in self._floaters if spread.counts(like.cls)]
        while counted and (nodes := layout.open_nodes() & ~emptiest):
            if allowed := layout.nodes_for(counted[0]) & domains.span(nodes)[0]:
                layout.place(counted[0], max(members(allowed & nodes or allowed), key=self._roominess))
            else:
                del counted[0]

    def finish(self) -> State | None:
        for like, one in sorted(self._floaters.items(), key=lambda item: not item[1].wide_keys):
            if one.wide_keys or one.rival.closes or like.workload.kind.per_node or like in self._counted:
                while self._add(like, self._layout.open_nodes()):
                    pass
        self._add_needed_siblings()
        self._fill()
        return self._layout.confirmed()

    def _add(self, like: PodVariant, nodes: Mask, *, may_open: bool = False) -> bool:
        """Places the pod on the roomiest of the nodes on which it opens no other."""
        nodes = nodes and nodes & self._layout.nodes_for(like)
        while nodes:
            node = max(members(nodes), key=self._roominess)
            if may_open or like not in self._counted:
                self._layout.place(like, node)
                return True
            trial, before = self._layout.copy(), self._layout.open_nodes()
            trial.place(like, node)
            if not trial.open_nodes() & ~before:
                self._layout = trial
                return True
            around = (self._room.domains(spread.topology_key).around(node) for spread in self._room.hard_spread)
            nodes &= ~(1 << node | min(around, key=int.bit_count))
        return False

    def _add_needed_siblings(self) -> None:
        pinned = self._layout.pinned
        anywhere = -1 if pinned is None else 1 << pinned
        while self._layout.lacks_siblings():
            ways = ((self._layout.open_nodes(), False), (anywhere, False), (anywhere, True))
            if not any(self._add(like, nodes, may_open=opens) for nodes, opens in ways for like in self._siblings):
                return

    def _fill(self) -> None:
        """Fills one node after another, in the resource that the floaters can use up soonest."""
        layout, room = self._layout, self._room
        fillers = [like for like in self._floaters if like not in self._counted and not like.workload.kind.per_node]
        loads = [one.rival for one in self._floaters.values()]
        supply = {name: sum(one.pods * one.requests.get(name, 0) for one in loads) for name in room.requests}
        queues: dict[str, dict[int, list[PodVariant]]] = {}
        for node in members(layout.open_nodes()):
            name = max((supply[name] / (max(0, room.spare[name][node]) + 1), name) for name in supply)[1]
            if name not in queues:
                queues[name] = _by_size([like for like in fillers if layout.left(like.workload)], name)
            if not self._fill_node(node, name, queues[name]):
                return

    def _fill_node(self, node: int, resource: str, queues: dict[int, list[PodVariant]]) -> bool:
        layout, cluster = self._layout, self._layout.state.world.cluster
        untried = {size: queue[::-1] for size, queue in queues.items()}
        is_open = layout.open_nodes() >> node & 1
        while is_open:
            free = cluster.node_index.allocatable(resource)[node] - cluster.load.column(resource)[node]
            sizes = [size for size, queue in untried.items() if queue and size <= free]
            if not sizes:
                return False
            unit, smallest = gcd(*sizes), min(sizes)
            lacking = (int(free - self._room.requests[resource]) // unit + 1) * unit
            size = min(sizes, key=lambda one: (_waste(one, lacking, smallest), _goes_anywhere(untried[one][-1]), -one))
            like = untried[size][-1]
            if fits := layout.nodes_for(like, skewed=_spreads(like)) >> node & 1:
                layout.place(like, node)
                is_open = layout.open_nodes() >> node & 1
            if not layout.left(like.workload):
                queues[size].remove(untried[size].pop())
            elif not fits:
                untried[size].pop()
        return True


def _by_size(fillers: list[PodVariant], resource: str) -> dict[int, list[PodVariant]]:
    """Pods with anti-affinity or a hard spread come first, as they need many nodes."""
    queues: dict[int, list[PodVariant]] = {}
    for like in sorted(fillers, key=_goes_anywhere):
        if size := 1 if resource == "pods" else like.cls.requests.get(resource, 0):
            queues.setdefault(size, []).append(like)
    return queues


def _waste(size: int, lacking: int, smallest: int) -> int:
    """How much more load than it lacks the node gets, if it takes a pod of that size next."""
    return size - lacking if size >= lacking else max(0, size + smallest - lacking)


def _goes_anywhere(like: PodVariant) -> bool:
    return not (like.cls.terms or like.cls.host_ports or _spreads(like))


def _spreads(like: PodVariant) -> bool:
    return any(spread.hard for spread in like.cls.spread)
