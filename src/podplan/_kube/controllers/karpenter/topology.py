"""Karpenter's own view of spread and affinity, which counts the domains that its pools could have too."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Protocol

from podplan._kube.cluster.masks import Mask, members
from podplan._kube.cluster.pod_class import PodClass, Spread, Term
from podplan._kube.cluster.state import Cluster
from podplan._kube.controllers.karpenter.pools import Market, admits, tolerates_all
from podplan._kube.controllers.karpenter.wishes import Requirements, Wish, rules_of
from podplan._kube.objects.labels import HOSTNAME


class Place(Protocol):
    """A node, or one that is only planned."""

    def domains(self, key: str) -> Sequence[str]:
        """The values that it is known to have, or to choose from."""

    def is_counted(self, cls: PodClass, spread: Spread) -> bool:
        """Whether the constraint of that pod counts what is here."""


class Group:
    """The pods that one rule is about, by domain."""

    def __init__(self, owner: PodClass, rule: Spread | Term, counts: Counter[str]) -> None:
        self.owner, self.rule, self.counts = owner, rule, counts
        self.key = rule.topology_key
        self.repels = isinstance(rule, Term) and rule.anti
        self.selects_owner = False

    def allowed(self, strict: Requirements, among: Iterable[str]) -> list[str]:
        """Of those domains, the ones that the pod may go to. A spread takes only the emptiest."""
        counts, rule = self.counts, self.rule
        known = [one for one in among if self.key == HOSTNAME or one in counts]
        if self.repels:
            return [one for one in known if not counts[one]]
        if isinstance(rule, Term):
            is_first = not any(count and admits(strict, self.key, one) for one, count in counts.items())
            return [one for one in known if counts[one] or (is_first and self.selects_owner)]
        fewest = min((counts[one] for one in known), default=0)
        if fewest + self.selects_owner - self._floor(rule, strict) > rule.max_skew:
            return []
        return [one for one in known if counts[one] == fewest]

    def _floor(self, spread: Spread, strict: Requirements) -> int:
        if self.key == HOSTNAME:
            return 0  # A new node is always an empty domain.
        usable = [count for domain, count in self.counts.items() if admits(strict, self.key, domain)]
        return min(usable) if len(usable) >= (spread.source.min_domains or 1) else 0

    def record(self, place: Place) -> None:
        domains = place.domains(self.key)
        if isinstance(self.rule, Spread) and not place.is_counted(self.owner, self.rule):
            return
        # A pod whose domain is still open keeps others out of every domain that it may get.
        if self.repels or len(domains) == 1:
            self.counts.update(domains)


def counted_nodes(cluster: Cluster, cls: PodClass, spread: Spread, joining: Mask) -> Mask:
    index = cluster.node_index
    nodes = index.present
    if spread.source.node_affinity_policy != "Ignore":
        nodes = index.labelled(cls.spec.node_selector.items()) & index.matching(
            cls.spec.affinity.node_affinity.required
        )
    if spread.source.node_taints_policy == "Honor":
        for taint, tainted in index.tainted.items():
            nodes &= ~tainted | joining if not tolerates_all(cls, [taint], soft_too=True) else -1
    return nodes


class Topology:
    def __init__(self, market: Market, cluster: Cluster, waiting: Iterable[PodClass], joining: Mask) -> None:
        self._market, self._cluster, self._joining = market, cluster, joining
        classes = dict.fromkeys(waiting)
        self._placed = [cls for cls, record in cluster.pod_index.records.items() if record.placed]
        self._own = {rule: self._group(cls, rule) for cls in classes for rule in rules_of(cls)}
        self._against: dict[PodClass, list[Group]] = {cls: [] for cls in classes}
        self._counting = {
            cls: [group for group in self._own.values() if cluster.selects(group.rule, cls)] for cls in classes
        }
        for owner in dict.fromkeys((*classes, *self._placed)):
            for term in (one for one in owner.terms if one.hard and one.anti):
                if selected := [cls for cls in classes if cluster.selects(term, cls)]:
                    group = self._group(owner, term, inverse=True)
                    self._counting.get(owner, []).append(group)
                    for cls in selected:
                        self._against[cls].append(group)

    def groups(self, cls: PodClass, wish: Wish) -> list[Group]:
        return [*(self._own[rule] for rule in wish.rules), *self._against[cls]]

    def record(self, cls: PodClass, place: Place) -> None:
        for group in self._counting[cls]:
            group.record(place)

    def _group(self, owner: PodClass, rule: Spread | Term, *, inverse: bool = False) -> Group:
        """An `inverse` group counts the owners of a required anti-affinity term, for the pods that it selects."""
        cluster, key = self._cluster, rule.topology_key
        nodes, minds_taints = cluster.node_index.present, False
        if isinstance(rule, Spread):
            nodes = counted_nodes(cluster, owner, rule, self._joining)
            minds_taints = rule.source.node_taints_policy == "Honor"
        counts: Counter[str] = Counter()
        domains = cluster.node_index.domains(key)
        nodes &= domains.labelled
        if key != HOSTNAME:
            for pool, values in self._market.domains(key):
                if not minds_taints or tolerates_all(owner, pool.taints, soft_too=True):
                    counts.update(dict.fromkeys(values, 0))
            counts.update(dict.fromkeys(map(domains.value_of, members(nodes)), 0))
        records = cluster.pod_index.records
        for cls in self._placed:
            if cls is owner if inverse else cluster.selects(rule, cls):
                for (node, terminating), count in records[cls].placed.items():
                    if nodes >> node & 1 and not terminating:
                        counts[domains.value_of(node)] += count
        group = Group(owner, rule, counts)
        group.selects_owner = cluster.selects(rule, owner)
        return group
