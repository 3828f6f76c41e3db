"""The pods that a topology spread constraint or a pod affinity term selects."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import json

from podplan._kube.objects.meta import LabelSelector
from podplan._kube.objects.selectors import matches

Label = tuple[str, str]


class PodQuery:
    """A label selector, in the listed namespaces and in those that `namespace_selector` matches."""

    __slots__ = ("key", "namespace_selector", "namespaces", "selector")

    def __init__(
        self, selector: LabelSelector | None, namespaces: Iterable[str], namespace_selector: LabelSelector | None = None
    ) -> None:
        self.selector = selector
        self.namespaces = frozenset(namespaces)
        self.namespace_selector = namespace_selector
        self.key = json.encode((selector, sorted(self.namespaces), namespace_selector), order="deterministic")
        """Equal queries have equal keys."""

    def matches(self, namespace: str, labels: Mapping[str, str], namespace_labels: Mapping[str, str]) -> bool:
        in_scope = namespace in self.namespaces or matches(self.namespace_selector, namespace_labels)
        return in_scope and matches(self.selector, labels)

    def anchors(self) -> Iterator[tuple[Label, ...]]:
        """Groups of labels to look up in an index. A matching pod has one label from each group."""
        if self.selector is None:
            yield ()
            return
        for label in self.selector.match_labels.items():
            yield (label,)
        for requirement in self.selector.match_expressions:
            if requirement.operator == "In":
                yield tuple((requirement.key, value) for value in dict.fromkeys(requirement.values))
        if self.namespace_selector is None:
            yield tuple(namespace_label(namespace) for namespace in sorted(self.namespaces))


def namespace_label(namespace: str) -> Label:
    """A pod's namespace as a pseudo-label. Its key is empty, so it cannot clash with a real label."""
    return ("", namespace)
