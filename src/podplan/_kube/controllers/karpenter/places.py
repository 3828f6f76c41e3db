"""Where Karpenter can put a pod on paper: on a node that exists, or on a claim for a new one."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from podplan._kube.cluster.holdings import port_holdings, port_rivals
from podplan._kube.cluster.masks import Mask, union
from podplan._kube.cluster.pod_class import PodClass, Spread
from podplan._kube.controllers.karpenter.pools import Pool, admits, named_values, tolerates_all
from podplan._kube.controllers.karpenter.topology import Group
from podplan._kube.controllers.karpenter.wishes import Requirements, Wish, one_of
from podplan._kube.objects.labels import HOSTNAME
from podplan._kube.objects.node import Node
from podplan._kube.objects.selectors import allows_node

Choose = Callable[[Sequence[Any]], Any]
"""Picks one of several things between which Karpenter decides by chance."""


@lru_cache(maxsize=4096)
def needs(cls: PodClass) -> Counter[str]:
    """What the pod takes of a node. Callers share the result, and must not change it."""
    return +Counter({**cls.requests, "pods": 1})


def shares_port(cls: PodClass, others: Iterable[PodClass]) -> bool:
    rivals = {rival for port in cls.host_ports for rival in port_rivals(port)}
    return bool(rivals) and any(
        not rivals.isdisjoint(port_holdings(port)) for other in others for port in other.host_ports
    )


class Host(NamedTuple):
    """A node that exists."""

    node: Node

    def domains(self, key: str) -> Sequence[str]:
        value = self.node.metadata.labels.get(key, self.node.name if key == HOSTNAME else None)
        return () if value is None else (value,)

    def is_counted(self, cls: PodClass, spread: Spread) -> bool:
        return spread.source.node_affinity_policy == "Ignore" or allows_node(cls.spec, self.node)


class Claim(NamedTuple):
    """A node that is planned. Each pod that is added narrows what it may turn out to be."""

    name: str
    pool: Pool
    offerings: Mask
    requirements: Requirements
    load: Counter[str]
    pods: tuple[PodClass, ...]
    daemons: tuple[PodClass, ...]
    """The DaemonSets' pods, which are part of its load from the start."""

    def domains(self, key: str) -> Sequence[str]:
        return (self.name,) if key == HOSTNAME else named_values(self.requirements, key) or ()

    def is_counted(self, cls: PodClass, spread: Spread) -> bool:
        policy = spread.source
        if policy.node_taints_policy == "Honor" and not tolerates_all(cls, self.pool.taints, soft_too=True):
            return False
        return policy.node_affinity_policy == "Ignore" or bool(self.offerings & self.pool.selected_by(cls))

    def with_pod(
        self, cls: PodClass, wish: Wish, volumes: Requirements, groups: Sequence[Group], choose: Choose
    ) -> "Claim | None":
        pool, asked = self.pool, wish.strict | wish.preferred | volumes
        if not tolerates_all(cls, pool.taints, soft_too=wish.minds_soft_taints) or shares_port(
            cls, (*self.daemons, *self.pods)
        ):
            return None
        load = self.load + needs(cls)
        offerings = self.offerings & pool.meeting(asked) & pool.holding(load)
        before = requirements = self.requirements | asked
        for group in groups if offerings else ():
            key = group.key
            if key == HOSTNAME:
                if not group.allowed(wish.strict, [self.name]):
                    return None
                continue
            allowed = group.allowed(wish.strict, (one for one in group.counts if admits(before, key, one)))
            # Karpenter may try a domain in which nothing fits, but a later round tries another.
            sold = [one for one in allowed if pool.values(key).get(one, 0) & offerings]
            if not sold:
                return None
            # Spread pins the claim to one domain, and so does affinity for the first pod of its kind.
            if isinstance(group.rule, Spread) or not (group.repels or group.counts[sold[0]]):
                allowed = [choose(sold)]
            offerings &= union(pool.values(key).get(one, 0) for one in allowed)
            requirements |= {one_of(key, *allowed)}
        if not offerings or not pool.is_varied_enough(offerings):
            return None
        return Claim(self.name, pool, offerings, requirements, load, (*self.pods, cls), self.daemons)


def empty_claim(name: str, pool: Pool, offerings: Mask, daemons: Iterable[PodClass]) -> Claim:
    """It is charged for each DaemonSet that could run on any of the pool's nodes."""
    charged = tuple(one for one in daemons if tolerates_all(one, pool.taints) and pool.selected_by(one))
    return Claim(name, pool, offerings, pool.requirements, sum(map(needs, charged), Counter[str]()), (), charged)
