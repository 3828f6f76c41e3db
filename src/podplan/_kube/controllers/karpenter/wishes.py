"""What Karpenter asks for a pod. It takes every preference for a requirement, and drops one after each failure."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from podplan._kube.cluster.pod_class import PodClass, Spread, Term
from podplan._kube.cluster.state import Cluster
from podplan._kube.objects.labels import ZONE
from podplan._kube.objects.meta import Requirement
from podplan._kube.scheduling.volumes import Claim, resolve_claims, volume_terms

Requirements = frozenset[Requirement]


class Wish(NamedTuple):
    strict: Requirements
    """Those of the node selector, and of one term of the required node affinity."""
    preferred: Requirements
    rules: tuple[Spread | Term, ...]
    minds_soft_taints: bool = True


def one_of(key: str, *values: str) -> Requirement:
    return Requirement(key=key, operator="In", values=values)


def rules_of(cls: PodClass) -> tuple[Spread | Term, ...]:
    return (*cls.spread, *cls.terms)


@lru_cache(maxsize=4096)
def wishes(cls: PodClass) -> tuple[Wish, ...]:
    """From the strictest to the loosest. A pod that Karpenter ignores has none."""
    affinity = cls.spec.affinity.node_affinity
    terms = affinity.required.node_selector_terms if affinity.required else ()
    if cls.spec.scheduling_gates or cls.spec.resource_claims or any(term.match_fields for term in terms):
        return ()
    selector = frozenset(one_of(*label) for label in cls.spec.node_selector.items())
    choices = [selector | frozenset(term.match_expressions) for term in terms] or [selector]
    by_weight = sorted(affinity.preferred, key=lambda one: -one.weight)
    preferred = [*(frozenset(one.preference.match_expressions) for one in by_weight), frozenset()]
    found = [Wish(strict, preferred[0], rules_of(cls)) for strict in choices]

    def drop(rule: Spread | Term) -> None:
        found.append(found[-1]._replace(rules=tuple(one for one in found[-1].rules if one is not rule)))

    for term in sorted((one for one in cls.terms if not one.hard), key=lambda one: (one.anti, -(one.weight or 0))):
        drop(term)
    found += [found[-1]._replace(preferred=lighter) for lighter in preferred[1:]]
    for spread in (one for one in cls.spread if not one.hard):
        drop(spread)
    return (*found, found[-1]._replace(minds_soft_taints=False))


def volume_choices(cluster: Cluster, cls: PodClass) -> list[Requirements]:
    """Each way in which a node's labels can suit all the pod's volumes. There is none if a claim is unusable."""
    ways = [list(_ways_to_reach(cluster, claim)) for claim in resolve_claims(cluster, cls)]
    return list(dict.fromkeys(frozenset[Requirement]().union(*parts) for parts in product(*ways)))


def _ways_to_reach(cluster: Cluster, claim: Claim) -> Iterator[Requirements]:
    if claim.topology is not None:
        yield frozenset(one_of(*label) for label in claim.topology)
    elif volume := cluster.storage.volumes.get(claim.volume_name or ""):
        zones = volume.metadata.labels.get(ZONE)
        in_zone = frozenset([one_of(ZONE, *zones.split("__"))] if zones else [])
        yield from [in_zone | frozenset(term.match_expressions) for term in volume_terms(volume)] or [in_zone]
    elif claim.waits_for:
        terms = claim.waits_for.allowed_topologies
        allowed = [frozenset(one_of(one.key, *one.values) for one in term.match_label_expressions) for term in terms]
        yield from allowed or [frozenset()]
