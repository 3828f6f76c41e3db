"""Label selectors over pods: those of spread constraints and affinity terms, and those of Services."""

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


class Services:
    """The selectors of Services, which give pods without constraints their default spread."""

    def __init__(self) -> None:
        self._selectors: dict[tuple[str, str], Mapping[str, str]] = {}
        self._by_keys: dict[str, dict[tuple[str, ...], dict[tuple[str, ...], int]]] = {}
        """For each namespace and each set of label keys, how many selectors ask for each tuple of values."""

    def set(self, namespace: str, name: str, selector: Mapping[str, str]) -> bool:
        """Sets a Service's selector, and returns whether it changed. An empty selector removes the Service."""
        before = self._selectors.pop((namespace, name), {})
        if selector:
            self._selectors[namespace, name] = selector
        if selector == before:
            return False
        self._count(namespace, before, -1)
        self._count(namespace, selector, 1)
        return True

    def _count(self, namespace: str, selector: Mapping[str, str], delta: int) -> None:
        if selector:
            keys, values = zip(*sorted(selector.items()), strict=True)
            selectors = self._by_keys.setdefault(namespace, {}).setdefault(keys, {})
            selectors[values] = selectors.get(values, 0) + delta
            if not selectors[values]:
                del selectors[values]

    def selected_labels(self, namespace: str, labels: Mapping[str, str]) -> dict[str, str]:
        """The merged selectors of all the Services that select a pod with these labels."""
        return {
            key: labels[key]
            for keys, selectors in self._by_keys.get(namespace, {}).items()
            if tuple(map(labels.get, keys)) in selectors
            for key in keys
        }
