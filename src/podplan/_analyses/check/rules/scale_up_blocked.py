"""Replicas stay Pending on the way to the HPA's maximum."""

from collections.abc import Sequence

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.proofs.gate import accounts_for
from podplan._analyses.check.proofs.progress import Wait
from podplan._analyses.check.proofs.shortage import never_fits
from podplan._analyses.check.question import Question
from podplan._analyses.narration.causes import Blame, Cause, stuck_cause
from podplan._analyses.rule import Rule
from podplan._engine.actors.actor import TAINTS_AND_AUTOSCALERS
from podplan._engine.search.exhaustive import End
from podplan._engine.state.state import State
from podplan._engine.workloads.registry import shortfall, wanted_pods
from podplan._wording import counted


class ScaleUpBlocked(Question):
    rule = Rule(
        "scale-up-blocked",
        "warning",
        "Replicas stay Pending on the way to the HPA's maximum",
        "The workload fits at its present size, but its hard rules, its quota or the nodes' capacity stop it "
        "short of the size that its HorizontalPodAutoscaler or ScaledObject may ask for.",
        "Lower the autoscaler's maximum, or lift the limit that the finding names: a hard rule, a quota or the nodes' "
        "room.",
    )
    if_safe = "The autoscaler's maximum fits"
    hangs = True
    about_capacity = True
    reads = ("HorizontalPodAutoscaler",)
    precedence = 4

    def applies(self) -> bool:
        return self.life.autoscaler is not None

    def trials(self, deployed: State) -> Sequence[Trial]:
        return [self.life.scaling(self.life.sizes[-1])]

    def severity(self, end: End[State]) -> int:
        return shortfall(end.state, self.workload)

    def cause(self, end: End[State]) -> Cause:
        reached = wanted_pods(end.state, self.workload) - shortfall(end.state, self.workload)
        cause = stuck_cause(end.state, self.workload, "next pod")
        autoscaler = self.context.setup.autoscalers[self.workload.id]
        blame = Blame(autoscaler, autoscaler.range_fields[1], f"only {reached:,} can run")
        opening = (
            f"Scaling up stops at {counted(reached, 'replica')}, short of the autoscaler's {self.life.sizes[-1]:,}."
        )
        return cause.after(opening)._replace(blame=(*cause.blame, blame))

    @accounts_for(TAINTS_AND_AUTOSCALERS)
    def prove_never(self) -> bool:
        return self.prover.always_runs(Wait(self.latest, range(self.life.sizes[-1]), self.life.sizes[-1]))

    @accounts_for(TAINTS_AND_AUTOSCALERS)
    def prove_always(self) -> bool:
        return self.workload not in self.world.base and never_fits(self.proofs, self.latest, self.life.sizes[-1])
