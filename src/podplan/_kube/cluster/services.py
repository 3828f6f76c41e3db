"""Services' selectors, which give pods without constraints their default spread."""

from collections.abc import Mapping


class Services:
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
