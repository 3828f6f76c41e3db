"""After deploying, a replica stays Pending or is never created."""

from collections.abc import Sequence
from functools import cached_property

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.proofs.progress import always_runs, keeps_its_pods, never_fits
from podplan._analyses.check.question import Question
from podplan._analyses.narration.causes import Cause, stuck_cause
from podplan._engine.actors.user import Apply, Spec
from podplan._engine.search.exhaustive import End
from podplan._engine.search.model import Choices
from podplan._engine.state.state import State
from podplan._engine.state.workload import Style
from podplan._engine.status import shortfall, wanted_pods
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import CronJob
from podplan._wording import counted


class Unschedulable(Question):
    rule = "unschedulable"
    safe = "Every replica is placed"
    hangs = True

    def applies(self) -> bool:
        owner = self.workload.owner
        return not (isinstance(owner, Pod) and owner.spec.node_name and self.workload.style is Style.BARE)

    def starts_from(self, deployed: End[State]) -> bool:
        return True

    def trials(self, deployed: State) -> Sequence[Trial]:
        return [self._next_job]

    def severity(self, end: End[State]) -> int:
        return shortfall(end.state, self.workload)

    def cause(self, end: End[State]) -> Cause:
        missing, wanted = shortfall(end.state, self.workload), wanted_pods(end.state, self.workload)
        is_next = missing > 1 and self.workload.style is not Style.DAEMON
        cause = stuck_cause(end.state, self.workload, "next pod" if is_next else "pod")
        if self.workload.style is Style.BARE or not missing:
            return cause
        return cause.after(f"{missing:,} of {counted(wanted, 'pod')} never {'runs' if missing == 1 else 'run'}.")

    def is_excluded(self) -> bool:
        workload = self.workload
        if self._next_job:
            return always_runs(self.proofs, self.latest, siblings=max(0, workload.replicas - 1))
        fresh = workload not in self.world.base and self.context.applied[workload] == 1
        return always_runs(self.proofs, self.latest, first_placement=fresh and keeps_its_pods(self.proofs, workload))

    def is_certain(self) -> bool:
        return self.workload not in self.world.base and never_fits(self.proofs, self.latest, self.workload.replicas)

    def guide(self, state: State, choices: Choices) -> Choices:
        """What is deployed later cannot undo it."""
        is_in = state.position >= self._deployed_at and not shortfall(state, self.workload)
        return [] if is_in and self._stays_put else choices

    @cached_property
    def _next_job(self) -> Trial:
        owner = self.workload.owner
        if not isinstance(owner, CronJob):
            return None
        return Apply(f"run {owner.name}", (Spec(owner, self.latest, self.workload.replicas, "run"),))

    @cached_property
    def _deployed_at(self) -> int:
        script = self.context.script
        own = (
            i
            for i, one in enumerate(script, 1)
            if isinstance(one, Apply) and any(s.workload is self.workload for s in one.specs)
        )
        return max(own, default=0)

    @cached_property
    def _stays_put(self) -> bool:
        grows = self.workload.style is Style.DAEMON and bool(self.world.spares)
        return not (grows or self._next_job) and keeps_its_pods(self.proofs, self.workload)
