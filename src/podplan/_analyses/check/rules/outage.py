"""What the rules share that ask whether one zone or one node holds too many of the replicas."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.proofs.crowding import Crowding
from podplan._analyses.check.proofs.disks import first_disk_reaches, stays_in_its_zones
from podplan._analyses.check.proofs.evenness import Evenness
from podplan._analyses.check.proofs.gate import accounts_for
from podplan._analyses.check.proofs.progress import keeps_its_pods
from podplan._analyses.check.rules.rollout import RolloutQuestion
from podplan._analyses.narration.causes import Blame, blame_spec
from podplan._engine.actors.actor import TAINTS_AND_NEW_NODES
from podplan._engine.actors.scheduler import Bind
from podplan._engine.budget import Budget
from podplan._engine.search.exhaustive import End
from podplan._engine.state.pods import NOWHERE, RUNNING
from podplan._engine.state.state import State
from podplan._engine.state.step import Choices, Option
from podplan._engine.state.workload import Revision
from podplan._engine.status import is_stuck
from podplan._kube.cluster.masks import EVERY_NODE


class OutageQuestion(RolloutQuestion):
    about_crowding = True
    topology_key: ClassVar[str | None]

    def domain_of(self, node: int) -> str | None:
        raise NotImplementedError

    def allowed(self) -> int:
        """The most replicas that one domain may hold."""
        raise NotImplementedError

    def is_spared(self, crowding: Crowding, budget: Budget) -> bool:
        raise NotImplementedError

    def applies(self) -> bool:
        workload = self.workload
        return workload.scalable and workload.kind.replaces_pods and workload.replicas >= 2

    def trials(self, deployed: State) -> Sequence[Trial]:
        return list(dict.fromkeys([None, *super().trials(deployed)]))

    def fails(self, end: End[State]) -> bool:
        return not is_stuck(end, self.workload) and self.fullest(end.state)[1] > self.allowed()

    def severity(self, end: End[State]) -> int:
        return self.fullest(end.state)[1]

    @accounts_for(TAINTS_AND_NEW_NODES)
    def prove_never(self) -> bool:
        allowed = self.allowed()
        if self._is_held_by_disks() and self.stands_safely():
            zones = Counter(
                self.world.nodes[node].zone
                for node in self.context.start.pods(self.workload).by_node(RUNNING).elements()
            )
            if max(zones.values(), default=0) <= allowed:
                return True
        return all(
            Evenness(self.proofs, one).most_in_a_domain(self.topology_key) <= allowed for one in self._in_doubt()
        )

    @accounts_for(TAINTS_AND_NEW_NODES)
    def prove_unguarded(self, budget: Budget) -> bool:
        if self.workload in self.world.base and not self.stands_safely():
            return False
        if self.context.applied[self.workload] > 1 or not keeps_its_pods(self.proofs, self.workload):
            return False
        if self.variant.cls.claims:
            ordinals = self.latest.owner.ordinals(self.workload.replicas)
            pods = (self.world.variants.new(self.latest, ordinal) for ordinal in ordinals)
            if any(first_disk_reaches(self.proofs, pod) != [EVERY_NODE] for pod in pods):
                return False  # The disks choose the zones, and the scores do not.
            is_fresh = self.workload not in self.world.base and self._is_held_by_disks()
            return is_fresh and Crowding(self.proofs, self.latest).spares_every_zone(self.allowed(), budget)
        return all(self.is_spared(Crowding(self.proofs, one), budget) for one in self._in_doubt())

    def _is_held_by_disks(self) -> bool:
        """If so, a rollout leaves each zone with the pods that it had."""
        return not self.context.is_rolling(self.workload) and stays_in_its_zones(self.proofs, self.latest)

    def _in_doubt(self) -> list[Revision]:
        """The revisions whose pods are still to be placed, or are placed badly."""
        revisions = [revision for _, revision in self.rollouts()]
        return revisions if self.stands_safely() else list(dict.fromkeys([*revisions, self.latest]))

    def stands_safely(self) -> bool:
        """Whether the workload runs already, stays as it is while deploying, and passes."""
        context, workload = self.context, self.workload
        settled = workload not in context.movers and keeps_its_pods(self.proofs, workload)
        return settled and not self.world.spares and not self.fails(End(context.start))

    @accounts_for(TAINTS_AND_NEW_NODES)
    def prove_always(self) -> bool:
        context, workload = self.context, self.workload
        return (
            workload not in context.movers and keeps_its_pods(self.proofs, workload) and self.fails(End(context.start))
        )

    def guide(self, state: State, choices: Choices) -> Choices:
        """Tries the fullest domain first. In the last rollout, drops what cannot overfill one any more."""
        desired = state.pods(self.workload).desired
        if desired is None:
            return choices
        counts = self._counts(state, desired.newest)
        to_come = desired.replicas - state.pods(self.workload).count(RUNNING, desired.newest)
        is_final = desired.newest is self._final_revision
        short_by = self.allowed() + 1 - to_come
        if is_final and max(counts.values(), default=0) < short_by:
            return []

        def behind(option: Option) -> int:
            return most - (0 if option[0] == NOWHERE else counts[self.domain_of(option[0])])

        most = max(counts.values(), default=0)
        joining: Choices = []
        others: Choices = []
        straying: Choices = []
        for step, options in choices:
            ranked = sorted(options, key=behind)
            if not (isinstance(step, Bind) and step.variant.revision is desired.newest):
                others.append((step, ranked))
            elif not behind(ranked[0]):
                must_join = is_final and most == short_by
                joining.append((step, [option for option in ranked if not (must_join and behind(option))]))
            elif not (is_final and most == short_by):
                straying.append((step, ranked))
        # A pod that cannot join the fullest domain yet may be able to once more old pods have left it.
        return [*joining, *others, *straying]

    def blame(self, otherwise: str) -> tuple[Blame, ...]:
        spread = [one for one in self.variant.cls.spread if self.topology_key in (None, one.topology_key)]
        if not spread:
            return (Blame(self.workload.owner, ("spec", "replicas"), otherwise),)
        rule = spread[0]
        note = "is only a preference"
        if not rule.counts(self.variant.cls):
            note = "does not count the workload's own pods"
        elif rule.hard:
            note = f"allows a skew of {rule.max_skew}, and holds only at the moment when a pod is placed"
        return (blame_spec(self.variant, rule.path, note),)

    def when(self, end: End[State]) -> str:
        if end.state.event.stage != "deploy" or self.context.is_rolling(self.workload):
            return "After a rollout"
        return "After deploying" if self.workload in self.context.movers else "As it runs now"

    def fullest(self, state: State) -> tuple[str, int]:
        ranked = self._counts(state, None).most_common(1)
        return (ranked[0][0] or "", ranked[0][1]) if ranked else ("", 0)

    def _counts(self, state: State, revision: Revision | None) -> Counter[str | None]:
        counts: Counter[str | None] = Counter()
        for variant, _, node, count in state.pods(self.workload).each(RUNNING):
            if revision in (None, variant.revision) and (domain := self.domain_of(node)):
                counts[domain] += count
        return counts

    @cached_property
    def _final_revision(self) -> Revision | None:
        """The one whose pods, once placed, are all that the last trial leaves."""
        restarted = [revision for trial, revision in self.rollouts() if trial]
        return (
            restarted[0]
            if restarted and self.controller.replaces_every_pod() and keeps_its_pods(self.proofs, self.workload)
            else None
        )
