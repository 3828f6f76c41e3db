"""The cluster as it stands, with its pods by name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from podplan._kube.cluster.masks import Mask, members
from podplan._kube.cluster.pod_class import PodClass, pinned_node
from podplan._kube.objects.kinds import kind_of
from podplan._kube.objects.meta import Object
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.ownership import parent_id
from podplan._kube.scheduling.named import NamedCluster
from podplan._kube.scheduling.reasons import Reason
from podplan._wording import natural_order


class CurrentCluster:
    def __init__(self, named: NamedCluster, objects: Iterable[Object]) -> None:
        self.named = named
        self._pods_on: dict[str, list[Pod]] = defaultdict(list)
        for obj in objects:
            if isinstance(obj, Pod) and not obj.is_finished:
                self._pods_on[obj.spec.node_name].append(obj)
        self._found: dict[tuple[tuple[PodClass, ...], Mask], list[Pod]] = {}

    def node(self, index: int) -> Node:
        return self.named.cluster.node_index.known[index]

    def names(self, nodes: Mask) -> list[str]:
        return sorted((self.node(index).name for index in members(nodes)), key=natural_order)

    def domain(self, key: str, value: str) -> Mask:
        return self.named.cluster.node_index.labelled([(key, value)])

    def pods(self, classes: tuple[PodClass, ...], nodes: Mask) -> list[Pod]:
        """The pods of these classes on these nodes."""
        if (classes, nodes) not in self._found:
            labels = [cls.labels for cls in classes]
            self._found[classes, nodes] = [
                pod
                for name in self.names(nodes & self.named.cluster.node_index.present)
                for pod in self._pods_on[name]
                if pod.metadata.labels in labels and self.named.class_of(pod) in classes
            ]
        return self._found[classes, nodes]

    def daemons(self, node: int) -> list[Pod]:
        """The pods that come with the node: those of DaemonSets, and static ones."""
        return [
            pod
            for pod in self._pods_on[self.node(node).name]
            if (owner := parent_id(pod))
            and (kind_of(owner).per_node or owner.startswith("Node/"))
            and not pod.is_terminating
        ]

    def feasible(self, pod: Pod) -> Mask:
        return self.named.scheduler.feasible(self.named.class_of(pod), self._pin(pod))

    def reasons(self, pod: Pod, node: int) -> list[Reason]:
        return self.named.scheduler.reasons(self.named.class_of(pod), self._pin(pod), nodes=1 << node).get(node, [])

    def _pin(self, pod: Pod) -> int | None:
        name = pinned_node(pod)
        return self.named.cluster.index_of(name) if name else None

    @contextmanager
    def supposing(self, nodes: Iterable[Node], added: Sequence[Object], gone: Sequence[Pod]) -> Iterator[None]:
        """Within the block, these nodes are changed or added, these objects are added, and these pods are gone."""
        index = self.named.cluster.node_index
        changed = {node.name: node for node in nodes}
        originals = [node for name in changed if name in index.indices and (node := index.current[index.indices[name]])]
        self._swap(gone, [*changed.values(), *added])
        try:
            yield
        finally:
            new = [node for node in changed.values() if all(node.name != original.name for original in originals)]
            self._swap([*added, *new], [*originals, *gone])

    def _swap(self, dropped: Iterable[Object], put: Iterable[Object]) -> None:
        for obj in dropped:
            self.named.drop(obj)
        for obj in put:
            self.named.put(obj)
