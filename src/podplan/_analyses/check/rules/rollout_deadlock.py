"""A rolling update never finishes."""

from functools import cached_property

from podplan._analyses.check.proofs.gate import accounts_for, holds_in
from podplan._analyses.check.proofs.in_place import (
    restarts_in_place,
    restarts_in_place_unless_a_pod_waits,
    settled_spreads,
)
from podplan._analyses.check.proofs.progress import Wait
from podplan._analyses.check.rules.rollout import RolloutQuestion
from podplan._analyses.narration.causes import Blame, Cause, stuck_cause
from podplan._analyses.narration.history import unchanged_workloads
from podplan._analyses.rule import Rule
from podplan._engine.actors.actor import TAINTS_AND_AUTOSCALERS
from podplan._engine.actors.user import DEPLOY
from podplan._engine.search.exhaustive import End
from podplan._engine.state.pods import ON_NODE
from podplan._engine.state.state import State
from podplan._engine.workloads.registry import shortfall, wanted_pods
from podplan._wording import counted


class RolloutDeadlock(RolloutQuestion):
    rule = Rule(
        "rollout-deadlock",
        "error",
        "A rolling update never finishes",
        "The new pod waits for something that an old pod holds (a place in the spread, a node, a host port, a "
        "ReadWriteOnce volume, quota), and the old pod goes only once the new one is ready. The default "
        "maxUnavailable of 25% rounds down to zero at one to three replicas.",
        "Let an old pod go first, with maxUnavailable: 1. If a spread counts the old pods, add matchLabelKeys: "
        "[pod-template-hash]. An Argo Rollout's label is rollouts-pod-template-hash.",
    )
    if_safe = "A rollout finishes"
    hangs = True
    about_capacity = hung_by_disks = True
    precedence = 2

    def applies(self) -> bool:
        return self.life.rolls

    def needs_a_deploy(self) -> bool:
        return not self.context.is_rolling(self.workload)

    def cause(self, end: End[State]) -> Cause:
        state, workload = end.state, self.workload
        wanted = wanted_pods(state, workload)
        is_next = (
            self.context.is_rolling(workload)
            and state.event.stage != DEPLOY
            and workload not in unchanged_workloads(state)
        )
        updated = f"{wanted - shortfall(state, workload):,} of {counted(wanted, 'pod')} updated"
        progress = f"The rollout {'after this one ' * is_next}hangs with {updated}."
        cause = stuck_cause(state, workload, "new pod").after(progress)
        pods = state.pods(workload)
        assert pods.desired
        why = self.controller.why_old_pods_stay(self.world.inventory.source(workload.owner).raw, wanted)
        if pods.count(ON_NODE) == pods.count(ON_NODE, pods.desired.newest) or not why:
            return cause
        waits = Blame(workload.owner, *why)
        holds_room = cause.lacks or workload in cause.bystanders
        is_said = "old pod" in cause.advice
        return cause._replace(
            sentence=f"{cause.sentence} No old pod makes way, as {waits.note}.",
            blame=(*cause.blame, waits),
            advice=f"{cause.advice} Or let an old pod go first." if holds_room and not is_said else cause.advice,
        )

    def passes_from(self, deployed: State) -> bool:
        return not deployed.active and self._needs_only_its_own_place

    @cached_property
    def _needs_only_its_own_place(self) -> bool:
        return self.context.steps.is_foreseeable and holds_in(self.world, self._prove_in_place)

    @accounts_for(TAINTS_AND_AUTOSCALERS)
    def _prove_in_place(self) -> bool:
        return all(trial and restarts_in_place_unless_a_pod_waits(self.proofs, one) for trial, one in self.rollouts())

    @accounts_for(TAINTS_AND_AUTOSCALERS)
    def prove_never(self) -> bool:
        proofs, workload, sizes = self.proofs, self.workload, self.life.sizes
        # It may run above its autoscaler's maximum, and an earlier version may have had more replicas.
        keeps_old_canaries = workload.kind.rolls_in_steps and self.latest.number > 2
        is_resized = workload.kind.has_replica_sets and not keeps_old_canaries
        most = (
            max(sizes[-1], workload.replicas) if is_resized else max(sizes[-1], proofs.most_pods([workload])[workload])
        )
        siblings = range(
            self.controller.most_beside_a_waiting_pod(sizes[0]), self.controller.most_beside_a_waiting_pod(most) + 1
        )
        one_at_a_time = self.controller.replaces_one_at_a_time(self.world.cluster.version)
        settled = settled_spreads(proofs, workload) if one_at_a_time else ()
        return all(
            (trial and restarts_in_place(proofs, revision))
            or self.prover.always_runs(Wait(revision, siblings, sizes[-1], settled_spreads=settled))
            for trial, revision in self.rollouts()
        )
