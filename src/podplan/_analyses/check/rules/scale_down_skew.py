"""Scaling down leaves a DoNotSchedule constraint's skew above its maxSkew."""

from collections.abc import Sequence

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.life import Life
from podplan._analyses.check.proofs.bounds import ProofContext, counts_only
from podplan._analyses.check.proofs.evenness import Evenness, never_exceeds
from podplan._analyses.check.proofs.gate import accounts_for
from podplan._analyses.check.rules.skew import SkewQuestion
from podplan._analyses.narration.causes import Cause
from podplan._analyses.rule import Rule
from podplan._engine.actors.actor import TAINTS_AND_AUTOSCALERS
from podplan._engine.search.exhaustive import End
from podplan._engine.state.pods import CRASHING
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._engine.workloads.registry import wanted_pods
from podplan._kube.cluster.pod_class import Spread
from podplan._kube.objects.labels import ZONE
from podplan._wording import counted


class ScaleDownSkew(SkewQuestion):
    rule = Rule(
        "scale-down-skew",
        "warning",
        "Scaling down leaves a DoNotSchedule constraint's skew above its maxSkew",
        "A ReplicaSet ranks the pods to delete by node, readiness and age, and knows nothing of zones. Spread "
        "constraints apply only when a pod is placed.",
        "Restart the workload after scaling in, or run the descheduler. No field of the workload prevents it.",
    )
    if_safe = "Scaling down leaves the skew within maxSkew"
    shrinks = True
    reads = ("HorizontalPodAutoscaler",)
    advice = "A descheduler can even the pods out afterwards."

    def __init__(self, proofs: ProofContext, workload: Workload) -> None:
        super().__init__(proofs, workload)
        self._most = self.life.sizes[-1]
        """The largest size at which it stays."""
        if self.life.overshoot:
            self.life = Life(self.context, workload, overshooting=True)

    def applies(self) -> bool:
        return self.workload.scalable and self.has_hard_spread() and self._least < self.life.sizes[-1]

    def trials(self, deployed: State) -> Sequence[Trial]:
        replicas = wanted_pods(deployed, self.workload)
        # About half comes first, where the skew can be largest.
        sizes = range(self._least, min(replicas, self._most + 1) if self.life.overshoot else replicas)
        return [self.life.scaling(n) for n in sorted(sizes, key=lambda n: abs(2 * n - replicas))]

    @property
    def _least(self) -> int:
        return self.life.sizes[0] if self.life.autoscaler else 1

    def fails(self, end: End[State]) -> bool:
        """A run in which the autoscaler has gone back to the largest size is no scale-down."""
        return wanted_pods(end.state, self.workload) < self.life.sizes[-1] and super().fails(end)

    def cause(self, end: End[State]) -> Cause:
        opening = f"Scaling down to {counted(wanted_pods(end.state, self.workload), 'replica')} leaves"
        chooser = (
            "the highest ordinals go"
            if self.workload.kind.has_ordinals
            else "the choice of pods to delete knows no zones"
        )
        return self.skew_cause(end.state, opening, f"Spread applies only when a pod is placed, and {chooser}.")

    @accounts_for(TAINTS_AND_AUTOSCALERS)
    def prove_never(self) -> bool:
        if self.controller.waits_for_crashing_pods() and self.context.start.pods(self.workload).count((CRASHING,)):
            return False  # It may then keep the pods that it should delete.
        argument, most = Evenness(self.proofs, self.latest), self.life.sizes[-1] - 1
        is_one_group = self.workload.kind.rolls or len(self.workload.revisions) == 1
        return is_one_group and all(
            argument.keeps_its_skew_when_shrunk(spread, most) or self._is_thin(spread)
            for spread in argument.hard_spread()
        )

    def _is_thin(self, spread: Spread) -> bool:
        """Whether no zone ever has more than maxSkew of the pods that the constraint counts."""
        is_own = spread.topology_key == ZONE and counts_only(self.world, spread, self.workload)
        return is_own and not self.life.overshoot and never_exceeds(self.proofs, self.workload, ZONE, spread.max_skew)
