"""Shows that a pod always finds a node: the pods that can move are too few to shut it out of them all."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from math import comb
from typing import NamedTuple

from podplan._analyses.check.proofs.bounds import Bounds
from podplan._analyses.check.proofs.disks import mounts_beside_any_pod
from podplan._analyses.check.proofs.rivals import Contest, Rival
from podplan._engine.actors.scheduler import may_preempt
from podplan._engine.reductions import relations as ways
from podplan._engine.reductions.headroom import free_room
from podplan._engine.reductions.relations import Relations
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.workloads.daemon_set import daemon_nodes
from podplan._kube.cluster.masks import EVERY_NODE, Mask, mask_of, union
from podplan._kube.cluster.nodes import Domains
from podplan._kube.cluster.pod_class import PodClass, Spread

_MOST_CHOICES = 10
"""At most this many choices of closed domains are counted one by one."""


class Floaters(NamedTuple):
    """The floating pods of one workload, as they bear on the pod."""

    workload: Workload
    rival: Rival
    classes: list[PodClass]
    wide_keys: set[str]
    """The topology keys, wider than a node, over which they and the pod repel each other."""


class Room:
    def __init__(
        self, relations: Relations, bounds: Bounds, variant: PodVariant, ignoring: Collection[Spread] = ()
    ) -> None:
        """`ignoring` has the spread constraints that are known not to stand in the pod's way."""
        self._relations, self._bounds, self._variant = relations, bounds, variant
        self._world = bounds.state.world
        self.cls = variant.cls
        scheduler = bounds.state.scheduler()
        self.hard_spread = [spread for spread in scheduler.spread_of(self.cls) if spread.hard]
        self.nodes: Mask = scheduler.passing(self.cls, without={"PodTopologySpread"})
        """Those that the fixed pods leave open, whatever the spread."""
        for spread in self.hard_spread:
            self.nodes &= self.domains(spread.topology_key).labelled
        self.hard_spread = [spread for spread in self.hard_spread if spread not in ignoring]
        self.requests = {name: amount for name, amount in self.cls.requests.items() if amount} | {"pods": 1}
        self.spare = {
            name: [free - amount for free in free_room(bounds.state, name)] for name, amount in self.requests.items()
        }
        self._mounts_beside_any_pod = mounts_beside_any_pod(self._world, self.cls)
        self._counted = {spread: scheduler.counted_nodes(self.cls, spread) for spread in self.hard_spread}
        self._fixed = {one.rule.path: one.counts for one in scheduler.spread_counts(self.cls)}

    def domains(self, key: str) -> Domains:
        return self._world.cluster.node_index.domains(key)

    def bearing(self, other: PodClass) -> int:
        """The ways in which such pods affect where the pod goes."""
        bearing = self._relations.bearing(other, self.cls)
        return bearing & ~ways.SHARES_STORAGE if self._mounts_beside_any_pod else bearing

    def fixed_counts(self, spread: Spread) -> dict[Mask, int]:
        """For each domain that the constraint counts, its nodes and the fixed pods in it."""
        domains = self.domains(spread.topology_key)
        return {domains.with_value(value): count for value, count in self._fixed[spread.path].items()}

    def floaters(self, siblings: int, *, at_rest: bool = True, within: Mask = EVERY_NODE) -> list[Floaters]:
        """The floating pods that can stand in the pod's way, with `siblings` of its own workload among them.

        At rest, Jobs have finished and the pod has preempted what it can. At any other moment, each floating pod may
        also have a predecessor that is still terminating.
        """
        bounds, nodes, own = self._bounds, self.nodes & within, self._variant.workload
        preempts = at_rest and may_preempt(bounds.state, self._variant) and self._world.scheduler.preempts(self.cls)
        found = []
        others = ((workload, pods) for workload, pods in bounds.floating.items() if workload is not own)
        for workload, pods in (*others, (own, siblings)):
            if at_rest and bounds.is_transient(workload):
                continue
            one = self._floaters(workload, pods * (1 if at_rest or workload is own else 2))
            is_near = bounds.reach(workload) & nodes
            gives_way = preempts and all(other.priority < self.cls.priority for other in one.classes)
            if (is_near and not gives_way) or one.wide_keys or self.is_counted_by_spread(one):
                found.append(one)
        return found

    def always_has_a_node(self, siblings: int, *, at_rest: bool = True, within: Mask = EVERY_NODE) -> bool:
        """Whether counting shows that the floating pods leave the pod a node, however they are placed."""
        cluster, cls = self._world.cluster, self.cls
        if any(term.hard and not term.anti and cluster.selects(term, cls) for term in cls.terms):
            return False  # The first pod decides where the others must go.
        if any(not spread.path for spread in self.hard_spread):
            return False
        floaters, spare, nodes = [], dict(self.spare), self.nodes & within
        for one in self.floaters(siblings, at_rest=at_rest, within=within):
            workload, pods = one.workload, one.rival.pods
            if not workload.kind.per_node:
                floaters.append(one)
            elif (pods and one.rival.closes) or one.wide_keys or self.is_counted_by_spread(one):
                return False
            else:
                spare = {
                    name: [left - pods * one.rival.requests.get(name, 0) for left in lefts]
                    for name, lefts in spare.items()
                }
        if spare != self.spare:
            nodes &= ~mask_of(node for lefts in spare.values() for node, left in enumerate(lefts) if left < 0)
        contest = Contest(spare)
        if self._variant.workload.kind.per_node:
            wanted = mask_of(daemon_nodes(self._bounds.state, self._variant)[0])
            if self.hard_spread or wanted & ~nodes or any(one.wide_keys for one in floaters):
                return False
            return not contest.could_fill_any(wanted, [one.rival for one in floaters])
        return any(self._holds(contest, nodes, floaters, one, at_rest=at_rest) for one in (None, *self.hard_spread))

    def _holds(
        self, contest: Contest, nodes: Mask, floaters: list[Floaters], levelled: Spread | None, *, at_rest: bool
    ) -> bool:
        """The emptiest domain of `levelled` always passes that constraint. Any other only closes domains."""
        closers: Counter[str] = Counter()
        rivals = [one.rival for one in floaters]
        for one in floaters:
            closers.update(dict.fromkeys(one.wide_keys, one.rival.pods))
        for spread in self.hard_spread:
            if spread is levelled:
                continue
            for domain, count in self.fixed_counts(spread).items():
                nodes &= ~domain if count else -1
            counted = [any(map(spread.counts, one.classes)) for one in floaters]
            if self._is_per_node(spread.topology_key):
                rivals = [
                    rival._replace(closes=min(1, rival.closes + is_counted / spread.max_skew))
                    for rival, is_counted in zip(rivals, counted, strict=True)
                ]
            else:
                pods = sum(rival.pods for rival, is_counted in zip(rivals, counted, strict=True) if is_counted)
                closers[spread.topology_key] += pods // spread.max_skew
        closers = +closers

        def keeps_room(among: Mask, rivals: list[Rival]) -> bool:
            return not contest.could_fill(among, rivals) or not contest.could_fill(
                among, [self._capped(one, rival, among) for one, rival in zip(floaters, rivals, strict=True)]
            )

        if levelled:
            return not closers and all(
                keeps_room(nodes & domain, limited)
                for domain, limited in self._emptiest(levelled, floaters, rivals, at_rest=at_rest)
            )
        if len(closers) != 1:
            return not closers and keeps_room(nodes, rivals)
        ((key, closed),) = closers.items()
        domains = self.domains(key).masks
        if sum(keeps_room(nodes & domain, rivals) for domain in domains) > closed:
            return True
        # The rivals may be enough to fill any one of the domains that stay open, and too few to fill them all.
        return 0 < comb(len(domains), closed) <= _MOST_CHOICES and all(
            keeps_room(nodes & ~union(shut), rivals) for shut in combinations(domains, closed)
        )

    def _capped(self, floaters: Floaters, rival: Rival, among: Mask) -> Rival:
        """With only as many pods as the rival's own hard spread allows on those nodes."""
        workload, most = floaters.workload, rival.pods
        if workload is self._variant.workload or floaters.rival.pods != self._bounds.floating.get(workload):
            return rival
        for spread in floaters.classes[0].spread:
            domains = self.domains(spread.topology_key)
            cap = self._bounds.most_in_a_domain(workload, spread.topology_key)
            if cap is not None and not among & ~domains.labelled:
                most = min(most, cap * domains.span(among)[1])
        return rival._replace(pods=most)

    def _emptiest(
        self, spread: Spread, floaters: list[Floaters], rivals: list[Rival], *, at_rest: bool
    ) -> Iterator[tuple[Mask, list[Rival]]]:
        """Each domain that can be the emptiest, with the rivals that it can then hold."""
        counts = self.fixed_counts(spread)
        at_start = self._counted[spread] & ~mask_of(self._world.uncertain_nodes)
        certain = sorted(count for domain, count in counts.items() if domain & at_start)
        if len(certain) < (spread.source.min_domains or 1):
            yield 0, rivals
            return
        pods = sum(one.rival.pods for one in floaters if any(map(spread.counts, one.classes)))
        level = _level(certain, pods)
        # A pod that is terminating takes room and is not counted, so the emptiest domain can hold any number of those.
        wholly = [at_rest and all(map(spread.counts, one.classes)) for one in floaters]
        for domain, count in counts.items():
            if count <= level:
                limits = (
                    level - count if is_counted else rival.pods
                    for rival, is_counted in zip(rivals, wholly, strict=True)
                )
                yield (
                    domain,
                    [rival._replace(pods=min(rival.pods, most)) for rival, most in zip(rivals, limits, strict=True)],
                )

    def _floaters(self, workload: Workload, pods: int) -> Floaters:
        cluster, cls = self._world.cluster, self.cls
        classes = [variant.cls for variant in self._world.variants.of(workload)]
        requests = self._world.variants.largest_requests(workload)
        keys: set[str] = set()
        closes = False
        for other in classes:
            bearing = self.bearing(other)
            closes |= bool(bearing & (ways.SHARES_PORT | ways.SHARES_STORAGE))
            if bearing & ways.REPELS:
                for holder, target in ((cls, other), (other, cls)):
                    keys.update(
                        t.topology_key for t in holder.terms if t.hard and t.anti and cluster.selects(t, target)
                    )
        wide = {key for key in keys if not self._is_per_node(key)}
        return Floaters(workload, Rival(pods, requests, float(closes or keys != wide)), classes, wide)

    def is_counted_by_spread(self, floaters: Floaters) -> bool:
        return any(spread.counts(cls) for spread in self.hard_spread for cls in floaters.classes)

    def _is_per_node(self, key: str) -> bool:
        domains = self.domains(key)
        return len(domains.masks) == domains.labelled.bit_count()


def _level(counts: Sequence[int], pods: int) -> int:
    """The highest that the lowest of the sorted counts can be once the pods are added."""
    return min((sum(counts[:size]) + pods) // size for size in _prefixes(counts))


def _prefixes(counts: Sequence[int]) -> Iterator[int]:
    return (size for size in range(1, len(counts) + 1) if size == len(counts) or counts[size] != counts[size - 1])
