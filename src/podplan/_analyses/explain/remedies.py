"""The smallest changes that let a pod in: a cheapest-first search, with a new decision at each step."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec.structs import replace

from podplan._analyses.explain.changes import CHANGES_NODE, CONDITION_TAINTS, KEEPS_INTENT, TrialChange, changes_for
from podplan._analyses.explain.current_cluster import CurrentCluster
from podplan._analyses.explain.result import Remedy
from podplan._kube.cluster.masks import members
from podplan._kube.objects.labels import HOSTNAME
from podplan._kube.objects.meta import Object, ObjectMeta
from podplan._kube.objects.node import Node, NodeSpec, Taint
from podplan._kube.objects.pod import Pod
from podplan._kube.scheduling.reasons import Reason, Repelled, Shortage, Skew
from podplan._sources.clusters.pools import NodePool

_MOST_REMEDIES = 3
_MOST_DECISIONS = 120
_MOST_NEW_NODES = 12
_MOST_CHANGES = 12


@dataclass(frozen=True, order=True)
class _Attempt:
    """Changes aimed at one node."""

    rank: tuple[float, int]
    node: str = field(compare=False)
    changes: tuple[TrialChange, ...] = field(compare=False)


class RemedySearch:
    def __init__(self, current: CurrentCluster, pod: Pod) -> None:
        self._current = current
        self._pod = pod
        self._queue: list[_Attempt] = []
        self._seen: set[tuple[str, frozenset[TrialChange]]] = set()

    def run(self, reasons: Mapping[int, Sequence[Reason]], pools: Iterable[NodePool]) -> list[Remedy]:
        for node in self._most_promising(reasons):
            self._extend((), self._pod, node, reasons[node])
        for change in _new_nodes(self._current, reasons, pools):
            self._queue_up(change.node.name if change.node else "", (change,), 0)
        found: dict[frozenset[str], Remedy] = {}
        for _ in range(_MOST_DECISIONS):
            if not self._queue or len(found) == _MOST_REMEDIES:
                break
            attempt = heapq.heappop(self._queue)
            if _is_variant(attempt.changes, found) or not self._works(attempt):
                continue
            changes = self._pruned(attempt.changes)
            if not _is_variant(changes, found):
                with self._after(changes) as pod:
                    nodes = tuple(self._current.names(self._current.feasible(pod)))
                found[_kinds(changes)] = Remedy(changes=tuple(change.text for change in changes), nodes=nodes)
        return list(found.values())

    def _most_promising(self, reasons: Mapping[int, Sequence[Reason]]) -> list[int]:
        """From each set of nodes that fail the same rules, the node that is closest to passing."""
        best: dict[tuple[object, ...], tuple[float, int]] = {}
        for node, objections in reasons.items():
            rules = tuple((reason.message, reason.path) for reason in objections)
            best[rules] = min(best.get(rules, (float("inf"), 0)), (sum(map(_shortfall, objections)), node))
        return sorted(node for _, node in best.values())

    @contextmanager
    def _after(self, changes: Sequence[TrialChange]) -> Iterator[Pod]:
        """Applies the changes within the block, and yields the pod. Each change's spec includes the edits before it."""
        specs = [change.spec for change in changes if change.spec]
        nodes = [change.node for change in changes if change.node]
        added = [obj for change in changes for obj in change.added]
        with self._current.supposing(nodes, added, [gone for change in changes for gone in change.without]):
            yield replace(self._pod, spec=specs[-1]) if specs else self._pod

    def _works(self, attempt: _Attempt) -> bool:
        """Whether the pod fits after the attempt's changes. If it does not, further changes are queued."""
        with self._after(attempt.changes) as pod:
            if self._current.feasible(pod):
                return True
            if len(attempt.changes) < _MOST_CHANGES:
                node = self._current.named.cluster.index_of(attempt.node)
                self._extend(attempt.changes, pod, node, self._current.reasons(pod, node))
            return False

    def _pruned(self, changes: tuple[TrialChange, ...]) -> tuple[TrialChange, ...]:
        """The changes, without those that a later one has made needless."""
        for change in changes[:-1]:
            rest = tuple(other for other in changes if other is not change)
            # Edits of the spec, and of the node, each build on the one before, and cannot be taken apart.
            if change.spec is None and not (change.node and any(other.node for other in rest)):
                with self._after(rest) as pod:
                    changes = rest if self._current.feasible(pod) else changes
        return changes

    def _extend(self, made: tuple[TrialChange, ...], pod: Pod, node: int, objections: Sequence[Reason]) -> None:
        # Every plugin must be satisfied, so the order does not matter, and one is taken at a time.
        first = [reason for reason in objections if reason.plugin == objections[0].plugin]
        others = len({reason.plugin for reason in objections}) - 1
        for reason in first:
            for change in changes_for(reason, pod, node, self._current):
                if change not in made:
                    self._queue_up(self._current.node(node).name, (*made, change), others)

    def _queue_up(self, node: str, changes: tuple[TrialChange, ...], plugins_left: int) -> None:
        if (node, frozenset(changes)) not in self._seen:
            self._seen.add((node, frozenset(changes)))
            cost = sum(change.cost for change in changes) + plugins_left * CHANGES_NODE
            heapq.heappush(self._queue, _Attempt((cost, len(self._seen)), node, changes))


def _kinds(changes: Iterable[TrialChange]) -> frozenset[str]:
    return frozenset(change.kind for change in changes)


def _is_variant(changes: Sequence[TrialChange], found: Iterable[frozenset[str]]) -> bool:
    """Whether the changes repeat a remedy already found, on another node or with something added."""
    return any(known <= _kinds(changes) for known in found)


def _shortfall(reason: Reason) -> float:
    match facts := reason.facts:
        case Shortage():
            return (facts.requested + facts.used - facts.allocatable) / facts.requested
        case Skew() | Repelled():
            return facts.count
    return 0


def _new_nodes(
    current: CurrentCluster, reasons: Mapping[int, Sequence[Reason]], pools: Iterable[NodePool]
) -> Iterator[TrialChange]:
    for pool in pools:
        sibling = next(members(current.named.cluster.node_index.named([node.name for node in pool.nodes()])), None)
        for node in pool.spare_nodes()[: len(pool.zones)]:
            text = f"wait for the autoscaler to add a node to the pool {pool.name}, in {node.zone}"
            added = () if sibling is None else _equipment(current, sibling, node)
            yield TrialChange("new node", text, KEEPS_INTENT / 2, node=node, added=added)
    models: dict[tuple[object, ...], int] = {}
    for index in sorted(reasons, key=lambda index: len(reasons[index])):
        node = current.node(index)
        models.setdefault((node.zone, _lasting_taints(node), *sorted(node.status.allocatable.items())), index)
    for index in list(models.values())[:_MOST_NEW_NODES]:
        model = current.node(index)
        node, where = _fresh_copy(model), f", in {model.zone}" if model.zone else ""
        text = f"add a node like {model.name}{where}"
        yield TrialChange("new node", text, CHANGES_NODE, node=node, added=_equipment(current, index, node))


def _equipment(current: CurrentCluster, model: int, node: Node) -> tuple[Object, ...]:
    """A new node is not empty: it gets the daemons and the attach limits that its model has."""
    daemons = tuple(
        replace(
            pod,
            metadata=replace(pod.metadata, name=f"{pod.name} on {node.name}"),
            spec=replace(pod.spec, node_name=node.name),
        )
        for pod in current.daemons(model)
    )
    drivers = current.named.cluster.storage.csi_nodes.get(current.node(model).name)
    return (*daemons, replace(drivers, metadata=ObjectMeta(name=node.name))) if drivers else daemons


def _lasting_taints(node: Node) -> tuple[Taint, ...]:
    return tuple(taint for taint in node.spec.taints if not taint.key.startswith(CONDITION_TAINTS))


def _fresh_copy(node: Node) -> Node:
    # No real node has a space in its name.
    name = "the new node"
    labels = node.metadata.labels | ({HOSTNAME: name} if HOSTNAME in node.metadata.labels else {})
    metadata = replace(node.metadata, name=name, labels=labels)
    return replace(node, metadata=metadata, spec=NodeSpec(taints=_lasting_taints(node)))
