"""Pod counts by node, and their sums by topology domain.

Adding a pod only appends to a journal. A sum replays the journal when it is read, so unread sums cost nothing.
"""

from typing import Generic, TypeVar

from podplan._kube.cluster.masks import Mask
from podplan._kube.cluster.nodes import Domains

T = TypeVar("T")
_KEPT_ENTRIES = 256


class Journal(Generic[T]):
    """A log of the latest changes. A reader remembers `end`, and later asks for the entries since then."""

    __slots__ = ("_entries", "end")

    def __init__(self) -> None:
        self._entries: list[T] = []
        self.end = 0

    def append(self, entry: T) -> None:
        self._entries.append(entry)
        self.end += 1
        if not self.end % _KEPT_ENTRIES:
            del self._entries[:-_KEPT_ENTRIES]

    def since(self, position: int) -> list[T] | None:
        """The entries after `position`, or None if some have been dropped and the reader must recompute."""
        first = len(self._entries) - (self.end - position)
        return self._entries[first:] if first >= 0 else None


class Counts:
    """The number of pods on each node, for one set of pods, such as those that a selector matches."""

    __slots__ = ("by_node", "journal", "occupied")

    def __init__(self) -> None:
        self.by_node: dict[int, int] = {}
        self.occupied: Mask = 0
        self.journal: Journal[tuple[int, int]] = Journal()

    def change(self, node: int, delta: int) -> None:
        before = self.by_node.get(node, 0)
        if before + delta:
            self.by_node[node] = before + delta
            if not before:
                self.occupied |= 1 << node
        else:
            del self.by_node[node]
            self.occupied ^= 1 << node
        self.journal.append((node, delta))


class Tally:
    """Pod counts summed by topology domain, over the `counted` nodes only. Call `current()` before reading it."""

    __slots__ = ("_counts", "_position", "by_domain", "counted", "domains", "levels", "size", "spanned")

    def __init__(self, counts: Counts, domains: Domains, counted: Mask) -> None:
        self._counts = counts
        self.domains = domains
        self.counted = counted & domains.labelled
        self.spanned, self.size = domains.span(self.counted)
        """All the nodes of the domains that have a counted node, and the number of those domains."""
        self.by_domain: dict[int, int] = {}
        """The count of each domain. A domain that never had a pod is left out."""
        self.levels: dict[int, Mask] = {}
        """The nodes in `spanned`, grouped by the count of their domain."""
        self._position = -2 * _KEPT_ENTRIES

    def current(self) -> "Tally":
        journal = self._counts.journal
        if self._position == journal.end:
            return self
        changes = journal.since(self._position)
        self._position = journal.end
        if changes is None:
            self.by_domain.clear()
            self.levels = {0: self.spanned} if self.spanned else {}
            changes = list(self._counts.by_node.items())
        levels, cells, domain_of, nodes_in = self.levels, self.by_domain, self.domains.of_node, self.domains.masks
        for node, delta in changes:
            if self.counted >> node & 1:
                domain = domain_of[node]
                before = cells.get(domain, 0)
                cells[domain] = after = before + delta
                if rest := levels[before] ^ nodes_in[domain]:
                    levels[before] = rest
                else:
                    del levels[before]
                levels[after] = levels.get(after, 0) | nodes_in[domain]
        return self

    def occupied(self) -> Mask:
        """The nodes whose domain has at least one of the pods."""
        return self.spanned ^ self.current().levels.get(0, 0)

    def at(self, node: int) -> int:
        """The count of the node's domain."""
        return self.current().by_domain.get(self.domains.of_node[node], 0)
