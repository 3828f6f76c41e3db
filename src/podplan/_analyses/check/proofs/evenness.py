"""Shows how many of a workload's pods the hard rules let one domain have."""

from collections import Counter
from collections.abc import Sequence

from podplan._analyses.check.proofs.bounds import ProofContext, counts_only, fullest_domain
from podplan._analyses.check.proofs.disks import stays_in_its_zones
from podplan._analyses.check.proofs.filters import enforces
from podplan._analyses.check.proofs.steady import keeps_its_pods
from podplan._engine.reductions import relations as ways
from podplan._engine.state.pods import ACTIVE, BOUND
from podplan._engine.state.workload import Revision, Workload
from podplan._engine.status import own_spread
from podplan._engine.workloads.registry import controller_of
from podplan._kube.cluster.masks import mask_of
from podplan._kube.cluster.pod_class import PodClass, Spread
from podplan._kube.objects.labels import HOSTNAME, ZONE


class Evenness:
    """About the pods of one revision, once they have all been placed and any older ones have gone."""

    def __init__(self, proofs: ProofContext, revision: Revision) -> None:
        self._proofs, self._context, self._revision = proofs, proofs.context, revision
        self._world = world = proofs.context.world
        self._workload = revision.workload
        self._controller = controller_of(revision.workload)
        self._examples = world.variants.examples(revision)
        self._variant = self._examples[0]
        self._older = [
            variant for variant in world.variants.of(self._workload) if variant.revision.number < revision.number
        ]
        self._older += (
            variant
            for old in self._workload.revisions[: revision.number - 1]
            for variant in world.variants.examples(old)
        )

    def hard_spread(self) -> list[Spread]:
        return [spread for spread in self._variant.cls.spread if spread.hard and spread.counts(self._variant.cls)]

    def keeps_its_skew(self, spread: Spread) -> bool:
        """Placing keeps the skew, so it holds if the constraint starts from nothing and no counted pod is deleted."""
        if not self._is_undisturbed(spread):
            return False
        return not self._old_pods_counted(spread) or self._replaces_in_step(spread)

    def keeps_its_skew_when_shrunk(self, spread: Spread, replicas: int) -> bool:
        """A few pods cannot be uneven, and an ordered StatefulSet goes back through the states that it grew by."""
        if not counts_only(self._world, spread, self._workload):
            return False
        if replicas <= spread.max_skew:
            return True
        if self._workload in self._context.descheduled:
            return False
        in_order = self._controller.shrinks_in_order() and not self._older and self._is_undisturbed(spread)
        return in_order and (not self._proofs.life(self._workload).restart or self._restarts_in_its_domain(spread))

    def _restarts_in_its_domain(self, spread: Spread) -> bool:
        """Whether a restart gives each ordinal the domain that it had."""
        if spread.topology_key == ZONE and stays_in_its_zones(self._proofs, self._revision):
            return True
        restart = self._context.restarts[self._workload].request.revision
        is_level = self._workload.replicas % max(1, self._domains(spread)) == 0
        return (
            is_level
            and Evenness(self._proofs, restart)._replaces_in_step(spread)
            and spread.counts(self._world.variants.examples(restart)[0].cls)
        )

    def is_one_per_domain(self, key: str | None, peers: Sequence[Workload] = ()) -> bool:
        """Whether no two pods of the workload and its peers, of any revision, share a domain of the key, or a node."""
        world, workloads = self._world, (self._workload, *peers)
        variants = [variant for one in workloads for variant in world.variants.of(one)]
        has_identity = world.rules_read_identity and any(one.kind.has_ordinals for one in workloads)
        if has_identity or any(one.node_name for one in variants):
            return False
        hosts = (node for one in workloads for node in self._context.start.pods(one).by_node(BOUND).elements())
        domains = [node if key is None else world.nodes[node].metadata.labels.get(key) for node in hosts]
        return len(domains) == len(set(domains)) and all(
            self._excludes(one.cls, other.cls, key) for one in variants for other in variants
        )

    def _excludes(self, one: PodClass, other: PodClass, key: str | None) -> bool:
        cluster = self._world.cluster
        eligible = self._proofs.after().state.scheduler().eligible(one)
        if key is None and self._context.relations.bearing(other, one) & ways.SHARES_PORT:
            return self._obey("NodePorts", one, other)
        return self._obey("InterPodAffinity", one, other) and any(
            term.hard
            and term.anti
            and key in (None, term.topology_key)
            and (not self._world.fleet or term.topology_key in (HOSTNAME, ZONE))
            and cluster.selects(term, other)
            and not eligible & ~cluster.node_index.domains(term.topology_key).labelled
            for term in one.terms
        )

    def _obey(self, plugin: str, *classes: PodClass) -> bool:
        return all(enforces(self._world, cls, plugin) for cls in classes)

    def most_in_a_domain(self, key: str | None) -> int:
        """The most of the revision's pods in one domain of the topology key, or with None on one node."""
        workload, cls = self._workload, self._variant.cls
        bounds = [self._proofs.life(workload).sizes[-1]]
        if self._variant.node_name or not self._is_wholly_new():
            return bounds[0]
        if not self._world.rules_read_identity and self._excludes(cls, cls, key):
            return 1
        for spread in self.hard_spread():
            if key in (None, spread.topology_key) and self._is_undisturbed(spread):
                old = 0 if self.keeps_its_skew(spread) else self._old_pods(at_the_last=key is None)
                most = fullest_domain(workload.replicas + old, self._domains(spread), spread.max_skew)
                # The count of old pods at the last placement only rules out that all share a domain.
                bounds.append(workload.replicas - 1 if key is None and old and most < workload.replicas else most)
        return min(bounds)

    def _is_wholly_new(self) -> bool:
        context = self._context
        if self._older and not self._controller.replaces_every_pod():
            return False
        started = any(variant.revision is self._revision for variant, _ in context.start.pods(self._workload).groups)
        again = sum(spec.revision is self._revision for spec in context.setup.specs) > 1
        return not started and not again

    def _is_undisturbed(self, spread: Spread) -> bool:
        """Whether the constraint counts only this workload's pods, no autoscaler deletes any, and its domains stay."""
        world, workload = self._world, self._workload
        if not self._obey("PodTopologySpread", *(variant.cls for variant in (self._variant, *self._older))):
            return False
        if not self._is_wholly_new() or self._variant.node_name:
            return False
        # Under maxSkew 1, no domain ever gets more than an even spread of all the pods gives it, whichever are evicted.
        if not keeps_its_pods(self._proofs, workload, descheduler_aside=spread.max_skew == 1):
            return False
        if self._older and not self._controller.keeps_new_pods(workload.replicas):
            return False
        if self._proofs.life(workload).rescales or not counts_only(world, spread, workload):
            return False
        if not self._context.steps.keeps_domains(self._variant.cls, spread):
            return False
        if world.fleet:
            # Under minDomains, a domain that has no node yet counts as an empty one.
            every, there = self._domains(spread, with_spares=True), self._domains(spread, with_bought=False)
            return spread.topology_key != HOSTNAME and every <= max(there, spread.source.min_domains or 0)
        return not world.spares or self._domains(spread) == self._domains(spread, with_spares=True)

    def _domains(self, spread: Spread, *, with_spares: bool = False, with_bought: bool = True) -> int:
        counted = self._proofs.after().state.scheduler().counted_nodes(self._variant.cls, spread)
        counted &= -1 if with_spares else ~mask_of(self._world.uncertain_nodes)
        domains = self._world.cluster.node_index.domains(spread.topology_key)
        if not (self._world.fleet and with_bought):
            return domains.span(counted)[1]
        from podplan._analyses.check.proofs.bought import new_domains

        return len(
            {*domains.values_of(counted & domains.labelled), *new_domains(self._world, self._variant.cls, spread)}
        )

    def _old_pods_counted(self, spread: Spread) -> bool:
        return self._controller.overlaps_revisions() and any(spread.counts(variant.cls) for variant in self._older)

    def _replaces_in_step(self, spread: Spread) -> bool:
        """With maxSkew 1, taking one pod from an even spread and adding one leaves it even."""
        context, workload = self._context, self._workload
        if spread.max_skew > 1 or context.is_rolling(workload):
            return False
        if not self._controller.replaces_one_at_a_time(self._world.cluster.version):
            return False
        if not all(spread.counts(variant.cls) for variant in self._older) or context.applied[workload] > 1:
            return False
        if not context.start.pods(workload).count(BOUND):
            return True
        counted = context.start.scheduler().counted_nodes(self._variant.cls, spread)
        if workload in context.movers or mask_of(context.start.pods(workload).by_node(BOUND)) & ~counted:
            return False
        return all(one.skew <= 1 for one in own_spread(context.start, self._variant) if one.rule is spread)

    def _old_pods(self, *, at_the_last: bool) -> int:
        """The most old pods that are counted when a new pod is placed, or when the last one is."""
        most = self._proofs.most_pods([self._workload])[self._workload]
        if not at_the_last or self._context.is_rolling(self._workload):
            return most
        return self._controller.most_old_pods_at_last_placement(most)


def never_exceeds(proofs: ProofContext, workload: Workload, key: str | None, allowed: int) -> bool:
    """Whether, at rest in every history, no domain of the key, or no node, holds more than `allowed` of the pods."""
    context, life, latest = proofs.context, proofs.life(workload), workload.latest
    assert latest
    if life.sizes[-1] <= allowed or Evenness(proofs, latest).is_one_per_domain(key):
        return True
    if context.world.fleet and key is None and not context.setup.loaded.scheduler_config:
        from podplan._analyses.check.proofs.bought import most_on_one_node

        if most_on_one_node(proofs, workload) <= allowed:
            return True
    placed = [life.restart.request.revision] if life.restart else []
    is_settled = workload not in context.movers and not context.world.can_grow
    if is_settled or any(one.may_be_unchanged for one in context.setup.specs if one.workload is workload):
        running = context.start.pods(workload).by_node(ACTIVE)
        nodes = context.world.nodes
        domains = Counter(node if key is None else nodes[node].zone for node in running.elements())
        stays = running.total() == workload.replicas and workload not in context.start.active
        if (
            life.rescales
            or not (stays and keeps_its_pods(proofs, workload))
            or max(domains.values(), default=0) > allowed
        ):
            return False
        if is_settled and key == ZONE and stays_in_its_zones(proofs, latest):
            return True
    elif key == ZONE and workload not in context.world.base and stays_in_its_zones(proofs, latest):
        placed = [] if context.applied[workload] == 1 else placed
    placed += [] if is_settled else [latest]
    return all(Evenness(proofs, revision).most_in_a_domain(key) <= allowed for revision in placed)
