"""Shows how many of a workload's pods the hard rules let one domain have."""

from podplan._cluster.masks import mask_of
from podplan._cluster.pod_class import Spread
from podplan._controllers.deployment import pace
from podplan._controllers.stateful_set import max_unavailable
from podplan._objects.workloads import Deployment, StatefulSet
from podplan._rules.arguments.progress import keeps_its_pods
from podplan._rules.arguments.scene import Scenes, counts_only, fullest_domain
from podplan._simulation import relations as ways
from podplan._simulation.pods import BOUND
from podplan._simulation.status import own_spread
from podplan._simulation.workloads import Revision


class Evenness:
    """About the pods of one revision, once they have all been placed and any older ones have gone."""

    def __init__(self, scenes: Scenes, revision: Revision) -> None:
        self._scenes, self._inquiry, self._revision = scenes, scenes.inquiry, revision
        self._world = world = scenes.inquiry.world
        self._workload = revision.workload
        self._examples = world.kinds.examples(revision)
        self._kind = self._examples[0]
        self._older = [kind for kind in world.kinds.of(self._workload) if kind.revision.number < revision.number]
        self._older += (
            kind for old in self._workload.revisions[: revision.number - 1] for kind in world.kinds.examples(old)
        )

    def hard_spread(self) -> list[Spread]:
        return [spread for spread in self._kind.cls.spread if spread.hard and spread.counts(self._kind.cls)]

    def keeps_its_skew(self, spread: Spread) -> bool:
        """Placing keeps the skew, so it holds if the constraint starts from nothing and no counted pod is deleted."""
        if not self._is_undisturbed(spread):
            return False
        return not self._old_pods_counted(spread) or self._replaces_in_step(spread)

    def keeps_its_skew_when_shrunk(self, spread: Spread, replicas: int) -> bool:
        """A few pods cannot be uneven, and an ordered StatefulSet goes back through the states that it grew by."""
        owner = self._workload.owner
        if not counts_only(self._world, spread, self._workload):
            return False
        in_order = isinstance(owner, StatefulSet) and owner.spec.pod_management_policy != "Parallel"
        return replicas <= spread.max_skew or (in_order and not self._older and self._is_undisturbed(spread))

    def most_in_a_domain(self, key: str | None) -> int:
        """Of the topology key; None for a node."""
        workload, cls = self._workload, self._kind.cls
        bounds = [workload.replicas]
        if self._kind.node_name or not self._is_wholly_new():
            return workload.replicas
        index = self._world.cluster.node_index
        eligible = self._scenes.after().state.scheduler().eligible(cls)
        for term in cls.terms:
            repels_all = (
                term.hard and term.anti and all(self._world.cluster.selects(term, one.cls) for one in self._examples)
            )
            if (
                repels_all
                and key in (None, term.topology_key)
                and not eligible & ~index.domains(term.topology_key).labelled
            ):
                bounds.append(workload.replicas if self._world.kinds.identity_matters else 1)
        if key is None and self._inquiry.relations.bearing(cls, cls) & ways.SHARES_PORT:
            bounds.append(1)
        for spread in self.hard_spread():
            if key in (None, spread.topology_key) and self._is_undisturbed(spread):
                old = 0 if self.keeps_its_skew(spread) else self._old_pods(at_the_last=key is None)
                most = fullest_domain(workload.replicas + old, self._domains(spread), spread.max_skew)
                # The count of old pods at the last placement only rules out that all share a domain.
                bounds.append(workload.replicas - 1 if key is None and most < workload.replicas else most)
        return min(bounds)

    def _is_wholly_new(self) -> bool:
        owner, inquiry = self._workload.owner, self._inquiry
        if self._older and not isinstance(owner, Deployment):
            strategy = owner.spec.update_strategy if isinstance(owner, StatefulSet) else None
            if strategy is None or strategy.type == "OnDelete" or strategy.rolling_update.partition:
                return False
        started = any(kind.revision is self._revision for kind, _ in inquiry.start.pods(self._workload).groups)
        again = sum(spec.revision is self._revision for spec in inquiry.setup.specs) > 1
        return not started and not again

    def _is_undisturbed(self, spread: Spread) -> bool:
        """Whether the constraint counts only this workload's pods, over domains that stay the same."""
        world, workload = self._world, self._workload
        if not self._is_wholly_new() or self._kind.node_name or not keeps_its_pods(self._scenes, workload):
            return False
        if not counts_only(world, spread, workload):
            return False
        return not world.spares or self._domains(spread) == self._domains(spread, with_spares=True)

    def _domains(self, spread: Spread, *, with_spares: bool = False) -> int:
        counted = self._scenes.after().state.scheduler().counted_nodes(self._kind.cls, spread)
        counted &= -1 if with_spares else ~mask_of(self._world.absent)
        return self._world.cluster.node_index.domains(spread.topology_key).span(counted)[1]

    def _old_pods_counted(self, spread: Spread) -> bool:
        owner = self._workload.owner
        if isinstance(owner, Deployment) and owner.spec.strategy.type == "Recreate":
            return False
        return any(spread.counts(kind.cls) for kind in self._older)

    def _replaces_in_step(self, spread: Spread) -> bool:
        """With maxSkew 1, taking one pod from an even spread and adding one leaves it even."""
        inquiry, workload, owner = self._inquiry, self._workload, self._workload.owner
        if not isinstance(owner, StatefulSet) or spread.max_skew > 1 or inquiry.is_rolling(workload):
            return False
        if max_unavailable(owner.spec, workload.replicas, self._world.cluster.version) > 1:
            return False
        if not all(spread.counts(kind.cls) for kind in self._older) or inquiry.applied[workload] > 1:
            return False
        if not inquiry.start.pods(workload).count(BOUND):
            return True
        counted = inquiry.start.scheduler().counted_nodes(self._kind.cls, spread)
        if workload in inquiry.movers or mask_of(inquiry.start.pods(workload).by_node(BOUND)) & ~counted:
            return False
        return all(one.skew <= 1 for one in own_spread(inquiry.start, self._kind) if one.rule is spread)

    def _old_pods(self, *, at_the_last: bool) -> int:
        """At most how many are counted when a new pod is placed, or when the last one is."""
        workload, owner = self._workload, self._workload.owner
        most = self._scenes.most_pods([workload])[workload]
        if not at_the_last or self._inquiry.is_rolling(workload) or not isinstance(owner, Deployment):
            return most
        allowed = pace(owner.spec.strategy, workload.replicas)
        # The surge, and one batch whose deletion the scheduler has not seen yet.
        return min(most, 2 * allowed.surge + allowed.unavailable)
