"""A rolling update never finishes."""

from podplan._analyses.check.proofs.in_place import restarts_in_place
from podplan._analyses.check.proofs.progress import always_runs
from podplan._analyses.check.rules.rollout import RolloutQuestion
from podplan._analyses.narration.causes import Blame, Cause, stuck_cause
from podplan._engine.search.exhaustive import End
from podplan._engine.state.pods import ON_NODE
from podplan._engine.state.state import State
from podplan._engine.status import shortfall, wanted_pods
from podplan._kube.controllers import daemon_set
from podplan._kube.controllers.deployment import pace
from podplan._kube.objects.workloads import DaemonSet, Deployment
from podplan._wording import counted


class RolloutDeadlock(RolloutQuestion):
    rule = "rollout-deadlock"
    safe = "A rollout finishes"
    hangs = True

    def applies(self) -> bool:
        return self.rolls()

    def starts_from(self, deployed: End[State]) -> bool:
        return self.context.is_rolling(self.workload) or super().starts_from(deployed)

    def cause(self, end: End[State]) -> Cause:
        state, workload = end.state, self.workload
        wanted = wanted_pods(state, workload)
        progress = (
            f"The rollout hangs with {wanted - shortfall(state, workload):,} of {counted(wanted, 'pod')} updated."
        )
        cause = stuck_cause(state, workload, "new pod").after(progress)
        pods = state.pods(workload)
        assert pods.desired
        if pods.count(ON_NODE) == pods.count(ON_NODE, pods.desired.newest) or not (waits := self._why_old_pods_stay()):
            return cause
        return cause._replace(
            sentence=f"{cause.sentence} No old pod makes way, as {waits.note}.", blame=(*cause.blame, waits)
        )

    def is_excluded(self) -> bool:
        return all(
            always_runs(self.proofs, revision, siblings=self._siblings())
            or (trial and restarts_in_place(self.proofs, revision))
            for trial, revision in self.rollouts()
        )

    def _siblings(self) -> int:
        """At most how many pods are bound while the rollout waits for a new one. For a DaemonSet, on its node."""
        owner, replicas = self.workload.owner, self.workload.replicas
        if isinstance(owner, DaemonSet):
            return int(daemon_set.surge(owner.spec.update_strategy, len(self.world.nodes)) > 0)
        if isinstance(owner, Deployment):
            return replicas - min(1, pace(owner.spec.strategy, replicas).unavailable)
        return self.proofs.most_pods([self.workload])[self.workload] - 1

    def _why_old_pods_stay(self) -> Blame | None:
        owner, replicas = self.workload.owner, self.workload.replicas
        if isinstance(owner, DaemonSet) and daemon_set.surge(owner.spec.update_strategy, len(self.world.nodes)):
            return Blame(owner, ("spec", "updateStrategy"), "with maxSurge the new pod must be ready first")
        if not isinstance(owner, Deployment):
            return None
        written, allowed = (
            owner.spec.strategy.rolling_update.max_unavailable,
            pace(owner.spec.strategy, replicas).unavailable,
        )
        raw = self.world.inventory.source(owner).raw["spec"]
        path = ("spec", "strategy") if raw.get("strategy") else ("spec", "replicas")
        if allowed:
            return Blame(owner, path, f"maxUnavailable allows only {counted(allowed, 'pod')} to be missing")
        if written in (0, "0%"):
            return Blame(owner, path, "maxUnavailable is 0")
        return Blame(owner, path, f"maxUnavailable, {written} of {counted(replicas, 'replica')}, rounds down to 0")
