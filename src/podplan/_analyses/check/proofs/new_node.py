"""Shows that Karpenter always has a node to buy for a pod that waits.

At rest, Karpenter plans no new node. If the pod would fit one, Karpenter must therefore expect it on a node that
exists. The conditions here make the scheduler agree with that expectation, so the pod does not wait.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property

from podplan._analyses.check.proofs.bounds import ProofContext, counts_only
from podplan._engine.state.workload import PodVariant
from podplan._kube.cluster.holdings import ANY_DISK, holdings
from podplan._kube.cluster.masks import Mask, members, union
from podplan._kube.cluster.pod_class import PodClass, Spread, Term
from podplan._kube.controllers.karpenter.places import empty_claim, needs, shares_port
from podplan._kube.controllers.karpenter.pools import Pool, admits, tolerates_all
from podplan._kube.controllers.karpenter.topology import counted_nodes
from podplan._kube.controllers.karpenter.wishes import Requirements, one_of, volume_choices, wishes
from podplan._kube.controllers.volume_binder import binds_at_once
from podplan._kube.objects.labels import HOSTNAME, ZONE
from podplan._kube.scheduling.volumes import new_disk_topology, resolve_claims

Offers = Mapping[Pool, Mask]


def daemon_classes(proofs: ProofContext) -> list[PodClass]:
    """A pod of each DaemonSet, for each template that it has during the deploy."""
    context = proofs.context
    applied = (spec.revision for spec in context.setup.specs if spec.workload.kind.per_node)
    running = (desired.newest for one in context.world.daemon_sets if (desired := context.start.pods(one).desired))
    return [context.world.variants.new(revision).cls for revision in dict.fromkeys((*running, *applied))]


class NewNode:
    def __init__(self, proofs: ProofContext, variant: PodVariant, siblings: int, *, is_first: bool) -> None:
        """At most `siblings` other pods of its workload are bound. With `is_first`, it has not been placed before."""
        self._proofs, self._variant, self._siblings, self._is_first = proofs, variant, siblings, is_first
        self._world, self._cls = proofs.context.world, variant.cls
        assert self._world.fleet
        self._fleet = self._world.fleet

    def can_be_bought(self, pools: list[Pool], lost_zone: str | None) -> bool:
        cls = self._cls
        if not wishes(cls) or self._proofs.context.setup.loaded.scheduler_config or self._has_inline_disks():
            return False
        if any(term.hard and not term.anti for one in self._own for term in one.terms) or self._meets_daemons():
            return False
        offers = {pool: self._offers(pool, lost_zone) for pool in pools}
        wide: list[Spread | Term] = [
            *self._repelling(),
            *(one for one in cls.spread if one.hard and one.topology_key != HOSTNAME),
        ]
        pins = self._disk_pins()
        if pins is None or len({rule.topology_key for rule in wide}) > 1:
            return False
        volumes = volume_choices(self._proofs.after().state.scheduler().cluster, cls)
        if len(volumes) != 1 and wide:
            return False
        return all(any(self._suffices(_narrowed(offers, pin | choice), wide) for choice in volumes) for pin in pins)

    def _suffices(self, offers: Offers, wide: list[Spread | Term]) -> bool:
        """Whether the offers reach a domain that the rules allow, wherever the other pods are."""
        offers = {pool: mask for pool, mask in offers.items() if mask and pool.is_varied_enough(mask)}
        if not wide:
            return bool(offers)
        key = wide[0].topology_key
        sold = {
            value
            for pool, mask in offers.items()
            for value, having in pool.values(key).items()
            if value and mask & having and pool.is_varied_enough(mask & having)
        }
        if all(isinstance(rule, Term) for rule in wide):
            return self._only_its_own_pods_repel() and len(sold) > self._siblings
        return len(wide) == 1 and isinstance(wide[0], Spread) and self._has_every_domain(wide[0], sold)

    def _has_every_domain(self, spread: Spread, sold: set[str]) -> bool:
        """If so, the emptiest domain is always on sale."""
        cls, policy, key = self._cls, spread.source, spread.topology_key
        cluster, strict = self._proofs.after().state.scheduler().cluster, wishes(cls)[-1].strict
        if wishes(cls)[0].strict != strict or policy.node_affinity_policy == "Ignore":
            return False
        pools, minds_taints = self._fleet.market.domains(key), policy.node_taints_policy == "Honor"
        taints = (*cluster.node_index.tainted, *(taint for pool, _ in pools for taint in pool.taints))
        if minds_taints and any(taint.effect == "PreferNoSchedule" for taint in taints):
            return False  # Karpenter leaves out such nodes, and the scheduler does not.
        domains = cluster.node_index.domains(key)
        known = {*domains.values_of(counted_nodes(cluster, cls, spread, 0) & domains.labelled)}
        known.update(*(values for pool, values in pools if not minds_taints or tolerates_all(cls, pool.taints)))
        return (
            counts_only(self._world, spread, self._variant.workload)
            and {one for one in known if admits(strict, key, one)} <= sold
            and len(sold) >= (policy.min_domains or 1)
        )

    def _offers(self, pool: Pool, lost_zone: str | None) -> Mask:
        cls, claim = self._cls, empty_claim("", pool, pool.every, daemon_classes(self._proofs))
        soft_too = wishes(cls)[-1].minds_soft_taints
        if not tolerates_all(cls, pool.taints, soft_too=soft_too) or shares_port(cls, claim.daemons):
            return 0
        offers = pool.meeting(wishes(cls)[-1].strict) & pool.holding(needs(cls) + claim.load)
        return offers & ~pool.values(ZONE).get(lost_zone, 0) if lost_zone else offers

    @cached_property
    def _own(self) -> list[PodClass]:
        return [one.cls for one in self._world.variants.of(self._variant.workload)]

    @cached_property
    def _others(self) -> list[PodVariant]:
        workloads = (one for one in self._world.workloads.values() if one is not self._variant.workload)
        return [variant for one in workloads for variant in self._world.variants.of(one)]

    def _terms_between(self, other: PodClass) -> Iterator[Term]:
        """The required anti-affinity that keeps the pod and the other apart."""
        for owner, selected in ((self._cls, other), (other, self._cls)):
            for term in owner.terms:
                if term.hard and term.anti and self._world.cluster.selects(term, selected):
                    yield term

    def _repelling(self) -> list[Term]:
        """The terms that keep it from more than one node for each other pod."""
        classes = (*self._own, *(one.cls for one in self._others))
        terms = (
            *(term for term in self._cls.terms if term.hard),
            *(t for one in classes for t in self._terms_between(one)),
        )
        return [term for term in dict.fromkeys(terms) if term.topology_key != HOSTNAME]

    def _only_its_own_pods_repel(self) -> bool:
        terms = (term for other in self._others for term in self._terms_between(other.cls))
        return not self._world.rules_read_identity and all(term.topology_key == HOSTNAME for term in terms)

    def _meets_daemons(self) -> bool:
        """Whether a hard rule is about a DaemonSet's pods, which even a new node has."""
        return any(
            any(self._terms_between(one.cls)) or any(rule.hard and rule.selects(one.cls) for rule in self._cls.spread)
            for one in self._others
            if one.workload.kind.per_node
        )

    def _has_inline_disks(self) -> bool:
        held = holdings(self._cls, self._world.cluster.version)
        return any(one != ANY_DISK and one[0] not in ("priority", "port", "claim") for one in held)

    def _disk_pins(self) -> set[Requirements] | None:
        """Each place to which a disk that is yet to be made may tie the pod. None if that is not known."""
        scheduler = self._proofs.after().state.scheduler()
        cluster = scheduler.cluster
        unbound = [claim for claim in resolve_claims(cluster, self._cls) if claim.waits_for]
        if not all(one.declared and one.waits_for and one.waits_for.provisions for one in unbound):
            return None
        if any(binds_at_once(cluster.storage, claim) for claim in unbound):
            return None
        if self._is_first or not unbound:
            return {frozenset()}
        if len(unbound) < len(self._cls.claims):
            return None
        reached = {
            (pool.name, zone)
            for pool in self._fleet.market.pools
            for zone, offerings in pool.values(ZONE).items()
            if any(tolerates_all(one, pool.taints) and offerings & pool.selected_by(one) for one in self._own)
        }
        slots = {place: index for index, place in self._fleet.slots.items() if place in reached}
        return {frozenset()} | {
            frozenset(
                one_of(*label)
                for one in unbound
                if one.declared and one.waits_for
                for label in new_disk_topology(cluster, one.declared, one.waits_for, node)
            )
            | (frozenset([one_of(ZONE, self._fleet.slots[node][1])]) if node in self._fleet.slots else frozenset())
            for node in (*members(union(map(scheduler.eligible, self._own))), *slots.values())
        }


def _narrowed(offers: Offers, requirements: Requirements) -> Offers:
    return {pool: mask & pool.meeting(requirements) for pool, mask in offers.items()}
