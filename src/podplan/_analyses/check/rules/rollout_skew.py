"""A rollout leaves a DoNotSchedule constraint's skew above its maxSkew."""

from collections.abc import Sequence

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.proofs.evenness import Evenness
from podplan._analyses.check.proofs.gate import accounts_for
from podplan._analyses.check.rules.rollout import RolloutQuestion
from podplan._analyses.check.rules.skew import SkewQuestion
from podplan._analyses.narration.causes import Cause
from podplan._analyses.narration.history import has_scaled_down, unchanged_workloads
from podplan._analyses.rule import Rule
from podplan._engine.actors.actor import TAINTS_AND_AUTOSCALERS
from podplan._engine.search.exhaustive import End
from podplan._engine.state.state import State


class RolloutSkew(SkewQuestion, RolloutQuestion):
    rule = Rule(
        "rollout-skew",
        "warning",
        "A rolling update finishes with a DoNotSchedule constraint's skew above its maxSkew",
        "New pods are placed while old pods still count, and nothing moves a pod once it is bound. When the old "
        "pods have gone, the new ones can be left uneven.",
        "For a Deployment, add matchLabelKeys: [pod-template-hash] to the constraint. An Argo Rollout's label is "
        "rollouts-pod-template-hash.",
    )
    if_safe = "A rollout leaves the skew within maxSkew"
    precedence = 7

    def trials(self, deployed: State) -> Sequence[Trial]:
        # A manifest that has not changed starts no rollout.
        return [one for one in super().trials(deployed) if one or self.workload not in unchanged_workloads(deployed)]

    def applies(self) -> bool:
        return self.life.rolls and self.has_hard_spread()

    def cause(self, end: End[State]) -> Cause:
        why = "New pods are placed while old ones still count, and nothing moves them afterwards."
        if has_scaled_down(end.state, self.workload):
            why = "Scaling down deletes pods without regard to the spread."
        return self.skew_cause(end.state, "The rollout ends with", why)

    @accounts_for(TAINTS_AND_AUTOSCALERS)
    def prove_never(self) -> bool:
        arguments = [Evenness(self.proofs, revision) for _, revision in self.rollouts()]
        return all(one.keeps_its_skew(spread) for one in arguments for spread in one.hard_spread())
