"""Replicas stay Pending on the way to the HPA's maximum."""

from collections.abc import Sequence
from functools import cached_property

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.proofs.gate import accounts_for
from podplan._analyses.check.proofs.progress import always_runs, never_fits
from podplan._analyses.check.question import Question
from podplan._analyses.narration.causes import Blame, Cause, stuck_cause
from podplan._analyses.rule import Rule
from podplan._engine.actors.actor import TAINTS_AND_NEW_NODES
from podplan._engine.search.exhaustive import End
from podplan._engine.state.state import State
from podplan._engine.workloads.registry import shortfall
from podplan._wording import counted


class ScaleUpBlocked(Question):
    rule = Rule(
        "scale-up-blocked",
        "warning",
        "Replicas stay Pending on the way to the HPA's maximum",
        "The workload fits at its present size, but its hard rules, its quota or the nodes' capacity stop it "
        "short of the size that its HorizontalPodAutoscaler may ask for.",
        "Turn required anti-affinity into spread, raise the quota, or let the node pool grow.",
    )
    safe = "The autoscaler's maximum fits"
    hangs = True
    about_capacity = True
    reads = ("HorizontalPodAutoscaler",)
    precedence = 4

    def applies(self) -> bool:
        workload = self.workload
        return workload.scalable and workload.id in self.context.setup.autoscalers and workload.replicas > 0

    def trials(self, deployed: State) -> Sequence[Trial]:
        return [self._scaling]

    def severity(self, end: End[State]) -> int:
        return shortfall(end.state, self.workload)

    def cause(self, end: End[State]) -> Cause:
        reached = self._maximum - shortfall(end.state, self.workload)
        cause = stuck_cause(end.state, self.workload, "next pod")
        autoscaler = self.context.setup.autoscalers[self.workload.id]
        blame = Blame(autoscaler, ("spec", "maxReplicas"), f"only {reached:,} can run")
        opening = f"Scaling up stops at {counted(reached, 'replica')}, short of the autoscaler's {self._maximum:,}."
        return cause.after(opening)._replace(blame=(*cause.blame, blame))

    def most_replicas(self) -> int:
        return self.context.setup.autoscalers[self.workload.id].spec.max_replicas

    def extra_pods(self) -> int:
        return self._maximum

    @accounts_for(TAINTS_AND_NEW_NODES)
    def prove_never(self) -> bool:
        return always_runs(self.proofs, self.latest, siblings=self._maximum - 1, replicas=self._maximum)

    @accounts_for(TAINTS_AND_NEW_NODES)
    def prove_always(self) -> bool:
        return self.workload not in self.world.base and never_fits(self.proofs, self.latest, self._maximum)

    @cached_property
    def _maximum(self) -> int:
        return max(self.workload.replicas, self.context.setup.autoscalers[self.workload.id].spec.max_replicas)

    @cached_property
    def _scaling(self) -> Trial:
        return self.context.scaling(self.workload, self._maximum)
