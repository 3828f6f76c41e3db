"""The cluster as it stands, with its pods by name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from podplan._cluster.masks import Mask, members
from podplan._cluster.pod_class import PodClass
from podplan._objects.meta import Object
from podplan._objects.node import Node
from podplan._objects.pod import Pod
from podplan._scheduling.named import NamedCluster
from podplan._wording import natural_order


class Scene:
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

    @contextmanager
    def supposing(self, nodes: Iterable[Node], without: Iterable[Pod]) -> Iterator[None]:
        """The scene with these nodes changed or added and these pods gone, for a while."""
        index = self.named.cluster.node_index
        before = [
            (node, index.current[index.indices[node.name]] if node.name in index.indices else None) for node in nodes
        ]
        gone = list(without)
        for node, _ in before:
            self.named.put(node)
        for pod in gone:
            self.named.drop(pod)
        try:
            yield
        finally:
            for pod in gone:
                self.named.put(pod)
            for node, original in before:
                if original is None:
                    self.named.drop(node)
                else:
                    self.named.put(original)
