"""One round of Karpenter's scheduling simulation. It is first fit, without scores, and it binds no pod."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from podplan._kube.cluster.holdings import port_rivals
from podplan._kube.cluster.masks import Mask, members, union
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.cluster.state import Cluster
from podplan._kube.controllers.karpenter.places import Choose, Claim, Host, empty_claim, needs, shares_port
from podplan._kube.controllers.karpenter.pools import Market, Pool, counted_by_limits, tolerates_all
from podplan._kube.controllers.karpenter.topology import Group, Topology
from podplan._kube.controllers.karpenter.wishes import Requirements, Wish, volume_choices, wishes
from podplan._kube.controllers.node_lifecycle import CORDON_TAINT
from podplan._kube.objects.karpenter import POOL_LABEL
from podplan._kube.objects.labels import ZONE
from podplan._kube.objects.selectors import is_readable


class Outlook(NamedTuple):
    """What Karpenter sees besides the cluster's nodes and pods."""

    market: Market
    daemons: Sequence[PodClass]
    joining: Mask
    """The nodes that are not ready yet. Karpenter minds only their pools' taints."""
    expected: Mapping[int, Sequence[PodClass]]
    """By node, the DaemonSets' pods that are still to come."""
    attachable: Callable[[PodClass], Mask]
    """The nodes that can attach the pod's volumes."""
    lost_zones: frozenset[str]


class Plan(NamedTuple):
    claims: list[Claim]
    left_over: list[PodClass]


def remaining_limits(cluster: Cluster, pool: Pool) -> dict[str, int]:
    remaining = dict(pool.limits)
    for index in members(cluster.node_index.labelled([(POOL_LABEL, pool.name)])) if remaining else ():
        used = counted_by_limits(cluster.node_index.known[index])
        for name in remaining:
            remaining[name] -= used.get(name, 0)
    return remaining


class Round:
    def __init__(self, cluster: Cluster, outlook: Outlook, waiting: Mapping[PodClass, int], choose: Choose) -> None:
        self._cluster, self._outlook, self._waiting, self._choose = cluster, outlook, waiting, choose
        self._topology = Topology(outlook.market, cluster, waiting, outlook.joining)
        self._volumes = {cls: volume_choices(cluster, cls) for cls in waiting}
        self._remaining = {pool: remaining_limits(cluster, pool) for pool in outlook.market.pools}
        self._claims: list[Claim] = []
        self._added: defaultdict[int, list[PodClass]] = defaultdict(list)
        self._load: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._open: dict[tuple[PodClass, Wish], Mask] = {}
        for node, daemons in outlook.expected.items():
            for cls in daemons:
                self._charge(node, cls)

    def plan(self) -> Plan:
        queue = list(self._largest_first())
        while True:
            failed: list[PodClass] = []
            for cls in queue:
                if (failed and failed[-1] is cls) or not any(self._place(cls, wish) for wish in wishes(cls)):
                    failed.append(cls)
            # A pod that failed may fit beside one that came after it.
            if len(failed) in (0, len(queue)):
                return Plan(self._claims, failed)
            queue = failed

    def _largest_first(self) -> Iterator[PodClass]:
        """Pods of one size go by age, which is open."""

        def size(cls: PodClass) -> tuple[int, int]:
            return -cls.requests.get("cpu", 0), -cls.requests.get("memory", 0)

        for _, alike in groupby(sorted(self._waiting, key=size), size):
            classes = list(alike)
            while classes:
                classes.remove(cls := self._choose(classes))
                yield from [cls] * self._waiting[cls]

    def _place(self, cls: PodClass, wish: Wish) -> bool:
        groups = self._topology.groups(cls, wish)
        return self._on_a_node(cls, wish, groups) or self._on_a_claim(cls, wish, groups)

    def _on_a_node(self, cls: PodClass, wish: Wish, groups: Sequence[Group]) -> bool:
        cluster, key = self._cluster, (cls, wish)
        if key not in self._open:
            self._open[key] = self._suitable(cls, wish)
        room = [
            (name, n, cluster.node_index.allocatable(name), cluster.load.column(name)) for name, n in needs(cls).items()
        ]
        nodes, joining = self._open[key], self._outlook.joining
        for node in (*members(nodes & ~joining), *members(nodes & joining)):
            added, host = self._load[node], Host(cluster.node_index.known[node])
            is_full = any(size[node] - used[node] - added[name] < need for name, need, size, used in room)
            if is_full or shares_port(cls, self._added[node]):
                self._open[key] &= ~(1 << node)
            elif all(group.allowed(wish.strict, host.domains(group.key)) for group in groups):
                self._charge(node, cls)
                self._topology.record(cls, host)
                return True
        return False

    def _charge(self, node: int, cls: PodClass) -> None:
        self._added[node].append(cls)
        self._load[node].update(needs(cls))

    def _suitable(self, cls: PodClass, wish: Wish) -> Mask:
        """The nodes whose labels, taints and host ports allow the pod."""
        cluster, outlook = self._cluster, self._outlook
        index = cluster.node_index
        nodes = self._meeting(wish.strict | wish.preferred) & union(map(self._meeting, self._volumes[cls]))
        barred = 0 if tolerates_all(cls, [CORDON_TAINT]) else index.cordoned
        for taint, tainted in index.tainted.items():
            if not tolerates_all(cls, [taint], soft_too=wish.minds_soft_taints):
                lasting = (pool.name for pool in outlook.market.pools if taint in pool.taints)
                passing = outlook.joining & ~union(map(index.domains(POOL_LABEL).with_value, lasting))
                barred |= tainted & ~passing
        for port in cls.host_ports:
            barred |= cluster.pod_index.nodes_holding(port_rivals(port))()
        return nodes & ~barred & outlook.attachable(cls)

    def _meeting(self, requirements: Requirements) -> Mask:
        index = self._cluster.node_index
        nodes = index.present
        for one in requirements:
            nodes &= index.domains(one.key).satisfying(one) if is_readable(one) else 0
        return nodes

    def _on_a_claim(self, cls: PodClass, wish: Wish, groups: Sequence[Group]) -> bool:
        claims = self._claims
        claims.sort(key=lambda claim: len(claim.pods))
        for position, claim in enumerate(claims):
            if grown := self._with_pod(claim, cls, wish, groups):
                claims[position] = grown
                return True
        for pool, remaining in self._remaining.items():
            lost = union(pool.values(ZONE).get(zone, 0) for zone in self._outlook.lost_zones)
            empty = empty_claim(f"claim {len(claims)}", pool, pool.within(remaining) & ~lost, self._outlook.daemons)
            if grown := self._with_pod(empty, cls, wish, groups):
                claims.append(grown)
                # Until it is launched, a claim counts against the limits as the largest type that it may get.
                for name in remaining:
                    remaining[name] -= max(
                        one.capacity.get(name, 0) for one, mask in pool.types if mask & grown.offerings
                    )
                return True
        return False

    def _with_pod(self, claim: Claim, cls: PodClass, wish: Wish, groups: Sequence[Group]) -> Claim | None:
        for volumes in self._volumes[cls]:
            if grown := claim.with_pod(cls, wish, volumes, groups, self._choose):
                self._topology.record(cls, grown)
                return grown
        return None
