"""Shows how many of a workload's pods the hard rules let one domain have."""

from podplan._analyses.check.proofs.bounds import ProofContext, counts_only, fullest_domain
from podplan._analyses.check.proofs.progress import keeps_its_pods
from podplan._engine.reductions import relations as ways
from podplan._engine.state.pods import BOUND
from podplan._engine.state.workload import Revision
from podplan._engine.status import own_spread
from podplan._engine.workloads.registry import controller_of
from podplan._kube.cluster.masks import mask_of
from podplan._kube.cluster.pod_class import Spread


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
        in_order = self._controller.shrinks_in_order()
        return replicas <= spread.max_skew or (in_order and not self._older and self._is_undisturbed(spread))

    def most_in_a_domain(self, key: str | None) -> int:
        """Of the topology key; None for a node."""
        workload, cls = self._workload, self._variant.cls
        bounds = [workload.replicas]
        if self._variant.node_name or not self._is_wholly_new():
            return workload.replicas
        index = self._world.cluster.node_index
        eligible = self._proofs.after().state.scheduler().eligible(cls)
        for term in cls.terms:
            repels_all = (
                term.hard and term.anti and all(self._world.cluster.selects(term, one.cls) for one in self._examples)
            )
            if (
                repels_all
                and key in (None, term.topology_key)
                and not eligible & ~index.domains(term.topology_key).labelled
            ):
                bounds.append(workload.replicas if self._world.variants.identity_matters else 1)
        if key is None and self._context.relations.bearing(cls, cls) & ways.SHARES_PORT:
            bounds.append(1)
        for spread in self.hard_spread():
            if key in (None, spread.topology_key) and self._is_undisturbed(spread):
                old = 0 if self.keeps_its_skew(spread) else self._old_pods(at_the_last=key is None)
                most = fullest_domain(workload.replicas + old, self._domains(spread), spread.max_skew)
                # The count of old pods at the last placement only rules out that all share a domain.
                bounds.append(workload.replicas - 1 if key is None and most < workload.replicas else most)
        return min(bounds)

    def _is_wholly_new(self) -> bool:
        context = self._context
        if self._older and not self._controller.replaces_every_pod():
            return False
        started = any(variant.revision is self._revision for variant, _ in context.start.pods(self._workload).groups)
        again = sum(spec.revision is self._revision for spec in context.setup.specs) > 1
        return not started and not again

    def _is_undisturbed(self, spread: Spread) -> bool:
        """Whether the constraint counts only this workload's pods, over domains that stay the same."""
        world, workload = self._world, self._workload
        if not self._is_wholly_new() or self._variant.node_name or not keeps_its_pods(self._proofs, workload):
            return False
        if not counts_only(world, spread, workload):
            return False
        return not world.spares or self._domains(spread) == self._domains(spread, with_spares=True)

    def _domains(self, spread: Spread, *, with_spares: bool = False) -> int:
        counted = self._proofs.after().state.scheduler().counted_nodes(self._variant.cls, spread)
        counted &= -1 if with_spares else ~mask_of(self._world.absent)
        return self._world.cluster.node_index.domains(spread.topology_key).span(counted)[1]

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
