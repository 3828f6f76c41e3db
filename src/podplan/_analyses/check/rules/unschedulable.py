"""After deploying, a replica stays Pending or is never created."""

from collections.abc import Sequence
from functools import cached_property

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.proofs.gate import accounts_for
from podplan._analyses.check.proofs.progress import always_runs, keeps_its_pods, never_fits
from podplan._analyses.check.question import Question
from podplan._analyses.narration.causes import Cause, stuck_cause
from podplan._analyses.rule import Rule
from podplan._engine.actors.actor import TAINTS_AND_NEW_NODES
from podplan._engine.actors.user import Apply, Request
from podplan._engine.search.exhaustive import End
from podplan._engine.state.state import State
from podplan._engine.state.step import Choices
from podplan._engine.workloads.registry import shortfall, wanted_pods
from podplan._kube.objects.pod import Pod
from podplan._wording import counted


class Unschedulable(Question):
    rule = Rule(
        "unschedulable",
        "error",
        "After deploying, a replica stays Pending or is never created",
        "No node passes the pod's hard rules, or a quota or another admission rule refuses the pod. A spread "
        "constraint counts tainted and cordoned nodes by default, so a zone that the pod cannot use holds the "
        "minimum at zero and blocks the others.",
        "Loosen the rule that the finding points at, set nodeTaintsPolicy: Honor, or add nodes that fit.",
    )
    safe = "Every replica is placed"
    hangs = True
    about_capacity = hung_by_disks = True
    needs_controller = False
    precedence = 1

    def applies(self) -> bool:
        owner = self.workload.owner
        return not (isinstance(owner, Pod) and owner.spec.node_name and not self.workload.kind.replaces_pods)

    def needs_a_deploy(self) -> bool:
        return False

    def trials(self, deployed: State) -> Sequence[Trial]:
        return [self._next_job]

    def severity(self, end: End[State]) -> int:
        return shortfall(end.state, self.workload)

    def cause(self, end: End[State]) -> Cause:
        missing, wanted = shortfall(end.state, self.workload), wanted_pods(end.state, self.workload)
        is_next = missing > 1 and not self.workload.kind.per_node
        cause = stuck_cause(end.state, self.workload, "next pod" if is_next else "pod")
        if not self.workload.kind.replaces_pods or not missing:
            return cause
        return cause.after(f"{missing:,} of {counted(wanted, 'pod')} never {'runs' if missing == 1 else 'run'}.")

    @accounts_for(TAINTS_AND_NEW_NODES)
    def prove_never(self) -> bool:
        workload = self.workload
        if self._next_job:
            return always_runs(self.proofs, self.latest, siblings=max(0, workload.replicas - 1))
        fresh = workload not in self.world.base and self.context.applied[workload] == 1
        return always_runs(self.proofs, self.latest, first_placement=fresh and keeps_its_pods(self.proofs, workload))

    @accounts_for(TAINTS_AND_NEW_NODES)
    def prove_always(self) -> bool:
        return self.workload not in self.world.base and never_fits(self.proofs, self.latest, self.workload.replicas)

    def guide(self, state: State, choices: Choices) -> Choices:
        """What is deployed later cannot undo it."""
        is_in = state.position >= self._deployed_at and not shortfall(state, self.workload)
        return [] if is_in and self._stays_put else choices

    @cached_property
    def _next_job(self) -> Trial:
        owner = self.workload.owner
        if not owner.recurs:
            return None
        return Apply(f"run {owner.name}", (Request(owner, self.latest, self.workload.replicas, "run"),))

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
        grows = self.workload.kind.per_node and bool(self.world.spares)
        return not (grows or self._next_job) and keeps_its_pods(self.proofs, self.workload)
