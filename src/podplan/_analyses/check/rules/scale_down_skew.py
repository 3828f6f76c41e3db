"""Scaling down leaves a DoNotSchedule constraint's skew above its maxSkew."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.proofs.evenness import Evenness
from podplan._analyses.check.proofs.gate import accounts_for
from podplan._analyses.check.rules.skew import SkewQuestion
from podplan._analyses.narration.causes import Cause
from podplan._analyses.rule import Rule
from podplan._engine.actors.actor import TAINTS_AND_NEW_NODES
from podplan._engine.search.exhaustive import End
from podplan._engine.state.state import State
from podplan._engine.workloads.registry import wanted_pods
from podplan._wording import counted

_MOST_GROWTH = 1_000
"""An autoscaler's maximum is sometimes a number that only means "no limit"."""


class ScaleDownSkew(SkewQuestion):
    rule = Rule(
        "scale-down-skew",
        "warning",
        "Scaling down leaves a DoNotSchedule constraint's skew above its maxSkew",
        "A ReplicaSet ranks the pods to delete by node, readiness and age, and knows nothing of zones. Spread "
        "constraints apply only when a pod is placed.",
        "Restart the workload after scaling in, or run the descheduler. No field of the workload prevents it.",
    )
    safe = "Scaling down leaves the skew within maxSkew"
    reads = ("HorizontalPodAutoscaler",)
    advice = "A descheduler can even the pods out afterwards."

    def applies(self) -> bool:
        return self.workload.scalable and self.has_hard_spread() and bool(self._smaller)

    def trials(self, deployed: State) -> Sequence[Trial]:
        return list(self._smaller.values())

    def cause(self, end: End[State]) -> Cause:
        opening = f"Scaling down to {counted(wanted_pods(end.state, self.workload), 'replica')} leaves"
        chooser = (
            "the highest ordinals go"
            if self.workload.kind.has_ordinals
            else "the choice of pods to delete knows no zones"
        )
        return self.skew_cause(end.state, opening, f"Spread applies only when a pod is placed, and {chooser}.")

    def extra_pods(self) -> int:
        return self._peak

    @accounts_for(TAINTS_AND_NEW_NODES)
    def prove_never(self) -> bool:
        argument, most = Evenness(self.proofs, self.latest), max(self._smaller)
        return all(argument.keeps_its_skew_when_shrunk(spread, most) for spread in argument.hard_spread())

    @cached_property
    def _peak(self) -> int:
        """A workload that starts at its autoscaler's minimum shrinks only after it has grown."""
        autoscaler, replicas = self.context.setup.autoscalers.get(self.workload.id), self.workload.replicas
        if not autoscaler or not 0 < replicas <= autoscaler.spec.min_replicas:
            return replicas
        return min(autoscaler.spec.max_replicas, replicas + _MOST_GROWTH)

    @cached_property
    def _smaller(self) -> dict[int, Trial]:
        """By replicas; about half first, where the skew can be largest."""
        workload, context = self.workload, self.context
        autoscaler = context.setup.autoscalers.get(workload.id)
        counts = [autoscaler.spec.min_replicas] if autoscaler else list(range(1, workload.replicas))
        counts.sort(key=lambda count: abs(2 * count - workload.replicas))
        downs = {count: context.scaling(workload, count) for count in counts if count < self._peak}
        if self._peak == workload.replicas:
            return {**downs}
        return {count: replace(context.scaling(workload, self._peak), then=down) for count, down in downs.items()}
