"""Each apply sets the replicas below the autoscaler's minimum."""

from collections.abc import Sequence

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.proofs.gate import accounts_for
from podplan._analyses.check.question import Question
from podplan._analyses.narration.causes import Blame, Cause
from podplan._analyses.rule import Rule
from podplan._engine.actors.actor import Effect
from podplan._engine.search.exhaustive import End
from podplan._engine.state.state import State
from podplan._engine.workloads.registry import wanted_pods
from podplan._kube.controllers.pod_autoscaler import within_bounds
from podplan._wording import counted


class ReplicasReset(Question):
    rule = Rule(
        "replicas-reset",
        "warning",
        "spec.replicas is below the autoscaler's minimum, so each apply scales down",
        "kubectl apply and Helm write spec.replicas whenever the manifest has it. The workload then drops to that "
        "number until its HorizontalPodAutoscaler or ScaledObject scales it up again.",
        "Leave spec.replicas out of the manifest.",
    )
    if_safe = "An apply leaves the replicas within the autoscaler's range"
    follows_life = False
    reads = ("HorizontalPodAutoscaler",)

    def applies(self) -> bool:
        return self.life.autoscaler is not None and self.latest.written and not self.workload.owner.metadata.uid

    def trials(self, deployed: State) -> Sequence[Trial]:
        return [] if self._written is None else [self.life.scaling(self._written)]

    def fails(self, end: End[State]) -> bool:
        return wanted_pods(end.state, self.workload) < self._minimum

    def cause(self, end: End[State]) -> Cause:
        assert self.life.autoscaler
        written = counted(wanted_pods(end.state, self.workload), "replica")
        apply, note = "Each apply", "is written again by each apply"
        if self._is_omitted:
            apply, note = "The one apply that removes spec.replicas", "no longer has replicas, whose default is 1"
        blame = (
            Blame(self.workload.owner, ("spec", "replicas"), note),
            Blame(self.life.autoscaler, self.life.autoscaler.range_fields[0], "is restored only afterwards"),
        )
        return Cause(f"{apply} scales it down to {written}, below its autoscaler's {self._minimum:,}.", blame=blame)

    @accounts_for(~Effect.NONE)
    def prove_never(self) -> bool:
        return not self.prove_always()

    @accounts_for(~Effect.NONE)
    def prove_always(self) -> bool:
        return self._written is not None and self._written < self._minimum

    @property
    def _written(self) -> int | None:
        """None too for a zero that the autoscaler leaves as it is."""
        assert self.life.autoscaler
        written = 1 if self._is_omitted else self.workload.owner.replicas
        return written if written is None or within_bounds(self.life.autoscaler, written) else None

    @property
    def _is_omitted(self) -> bool:
        return self.workload in self.context.setup.reset_by_omission

    @property
    def _minimum(self) -> int:
        assert self.life.autoscaler
        return self.life.autoscaler.least
