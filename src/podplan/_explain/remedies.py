"""The smallest changes that let a pod in: a cheapest-first search, with a new decision at each step."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec.structs import replace

from podplan._cluster.masks import members
from podplan._explain.changes import CHANGES_NODE, CONDITION_TAINTS, KEEPS_INTENT, Change, changes_for, new_node
from podplan._explain.result import Remedy
from podplan._explain.scene import Scene
from podplan._inputs.pools import NodePool
from podplan._objects.labels import HOSTNAME
from podplan._objects.meta import Object, ObjectMeta
from podplan._objects.node import Node, NodeSpec, Taint
from podplan._objects.pod import Pod
from podplan._scheduling.reasons import Reason, Repelled, Shortage, Skew

_MOST_REMEDIES = 3
_MOST_DECISIONS = 120
_MOST_NEW_NODES = 12
_MOST_CHANGES = 12


@dataclass(frozen=True, order=True)
class _Attempt:
    """Changes aimed at one node."""

    rank: tuple[float, int]
    node: str = field(compare=False)
    changes: tuple[Change, ...] = field(compare=False)


def find_remedies(
    scene: Scene, pod: Pod, reasons: Mapping[int, Sequence[Reason]], pools: Iterable[NodePool]
) -> list[Remedy]:
    return _Search(scene, pod).run(reasons, pools)


class _Search:
    def __init__(self, scene: Scene, pod: Pod) -> None:
        self._scene = scene
        self._pod = pod
        self._queue: list[_Attempt] = []
        self._seen: set[tuple[str, frozenset[Change]]] = set()

    def run(self, reasons: Mapping[int, Sequence[Reason]], pools: Iterable[NodePool]) -> list[Remedy]:
        for node in self._most_promising(reasons):
            self._extend((), self._pod, node, reasons[node])
        for change in _new_nodes(self._scene, reasons, pools):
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
                    nodes = tuple(self._scene.names(self._scene.feasible(pod)))
                found[_kinds(changes)] = Remedy(changes=tuple(change.text for change in changes), nodes=nodes)
        return list(found.values())

    def _most_promising(self, reasons: Mapping[int, Sequence[Reason]]) -> list[int]:
        """Of the nodes that fail the same rules, the one that misses by least."""
        best: dict[tuple[object, ...], tuple[float, int]] = {}
        for node, objections in reasons.items():
            rules = tuple((reason.message, reason.path) for reason in objections)
            best[rules] = min(best.get(rules, (float("inf"), 0)), (sum(map(_shortfall, objections)), node))
        return sorted(node for _, node in best.values())

    @contextmanager
    def _after(self, changes: Sequence[Change]) -> Iterator[Pod]:
        """Makes the changes for a while, and gives the pod. Each change's spec includes the edits before it."""
        specs = [change.spec for change in changes if change.spec]
        nodes = [change.node for change in changes if change.node]
        added = [obj for change in changes for obj in change.added]
        with self._scene.supposing(nodes, added, [gone for change in changes for gone in change.without]):
            yield replace(self._pod, spec=specs[-1]) if specs else self._pod

    def _works(self, attempt: _Attempt) -> bool:
        """If it doesn't, queues what else could be changed."""
        with self._after(attempt.changes) as pod:
            if self._scene.feasible(pod):
                return True
            if len(attempt.changes) < _MOST_CHANGES:
                node = self._scene.named.cluster.index_of(attempt.node)
                self._extend(attempt.changes, pod, node, self._scene.reasons(pod, node))
            return False

    def _pruned(self, changes: tuple[Change, ...]) -> tuple[Change, ...]:
        """A later change may have made an earlier one needless."""
        for change in changes[:-1]:
            rest = tuple(other for other in changes if other is not change)
            # Edits of the spec, and of the node, each build on the one before, and cannot be taken apart.
            if change.spec is None and not (change.node and any(other.node for other in rest)):
                with self._after(rest) as pod:
                    changes = rest if self._scene.feasible(pod) else changes
        return changes

    def _extend(self, made: tuple[Change, ...], pod: Pod, node: int, objections: Sequence[Reason]) -> None:
        # Every plugin must be satisfied, so the order does not matter, and one is taken at a time.
        first = [reason for reason in objections if reason.plugin == objections[0].plugin]
        others = len({reason.plugin for reason in objections}) - 1
        for reason in first:
            for change in changes_for(reason, pod, node, self._scene):
                if change not in made:
                    self._queue_up(self._scene.node(node).name, (*made, change), others)

    def _queue_up(self, node: str, changes: tuple[Change, ...], plugins_left: int) -> None:
        if (node, frozenset(changes)) not in self._seen:
            self._seen.add((node, frozenset(changes)))
            cost = sum(change.cost for change in changes) + plugins_left * CHANGES_NODE
            heapq.heappush(self._queue, _Attempt((cost, len(self._seen)), node, changes))


def _kinds(changes: Iterable[Change]) -> frozenset[str]:
    return frozenset(change.kind for change in changes)


def _is_variant(changes: Sequence[Change], found: Iterable[frozenset[str]]) -> bool:
    """Whether it is a remedy already found, on another node or with something added."""
    return any(known <= _kinds(changes) for known in found)


def _shortfall(reason: Reason) -> float:
    match facts := reason.facts:
        case Shortage():
            return (facts.requested + facts.used - facts.allocatable) / facts.requested
        case Skew() | Repelled():
            return facts.count
    return 0


def _new_nodes(scene: Scene, reasons: Mapping[int, Sequence[Reason]], pools: Iterable[NodePool]) -> Iterator[Change]:
    for pool in pools:
        sibling = next(members(scene.named.cluster.node_index.named([node.name for node in pool.nodes()])), None)
        for node in pool.spare_nodes()[: len(pool.zones)]:
            text = f"wait for the autoscaler to add a node to the pool {pool.name}, in {node.zone}"
            yield new_node(node, () if sibling is None else _equipment(scene, sibling, node), text, KEEPS_INTENT / 2)
    models: dict[tuple[object, ...], int] = {}
    for index in sorted(reasons, key=lambda index: len(reasons[index])):
        node = scene.node(index)
        models.setdefault((node.zone, _lasting_taints(node), *sorted(node.status.allocatable.items())), index)
    for index in list(models.values())[:_MOST_NEW_NODES]:
        model = scene.node(index)
        node, where = _fresh_copy(model), f", in {model.zone}" if model.zone else ""
        yield new_node(node, _equipment(scene, index, node), f"add a node like {model.name}{where}")


def _equipment(scene: Scene, model: int, node: Node) -> tuple[Object, ...]:
    """A new node is not empty: it gets the daemons and the attach limits that its model has."""
    daemons = tuple(
        replace(
            pod,
            metadata=replace(pod.metadata, name=f"{pod.name} on {node.name}"),
            spec=replace(pod.spec, node_name=node.name),
        )
        for pod in scene.daemons(model)
    )
    drivers = scene.named.cluster.storage.csi_nodes.get(scene.node(model).name)
    return (*daemons, replace(drivers, metadata=ObjectMeta(name=node.name))) if drivers else daemons


def _lasting_taints(node: Node) -> tuple[Taint, ...]:
    return tuple(taint for taint in node.spec.taints if not taint.key.startswith(CONDITION_TAINTS))


def _fresh_copy(node: Node) -> Node:
    # No real node has a space in its name.
    name = "the new node"
    labels = node.metadata.labels | ({HOSTNAME: name} if HOSTNAME in node.metadata.labels else {})
    metadata = replace(node.metadata, name=name, labels=labels)
    return replace(node, metadata=metadata, spec=NodeSpec(taints=_lasting_taints(node)))
