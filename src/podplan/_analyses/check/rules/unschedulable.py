"""After deploying, a replica stays Pending or is never created."""

from collections.abc import Sequence
from functools import cached_property

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.proofs.gate import accounts_for
from podplan._analyses.check.proofs.progress import Wait
from podplan._analyses.check.proofs.shortage import never_fits
from podplan._analyses.check.proofs.steady import keeps_its_pods
from podplan._analyses.check.question import Question
from podplan._analyses.narration.causes import Cause, stuck_cause
from podplan._analyses.rule import Rule
from podplan._engine.actors.actor import TAINTS_AND_AUTOSCALERS
from podplan._engine.search.exhaustive import End
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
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
        "Loosen the rule that the finding points at. If the nodes are full, add some, request less or raise the "
        "priority. If a quota refuses the pod, raise it.",
    )
    if_safe = "Every replica is placed"
    hangs = True
    about_capacity = hung_by_disks = True
    needs_controller = False
    follows_life = False
    precedence = 1

    def __init__(self, proofs: ProofContext, workload: Workload) -> None:
        super().__init__(proofs, workload)
        if workload in self.context.setup.release.first_hooks:
            self.context = self.context.waiting_for_hooks

    def applies(self) -> bool:
        owner = self.workload.owner
        return not (isinstance(owner, Pod) and owner.spec.node_name and not self.workload.kind.replaces_pods)

    def needs_a_deploy(self) -> bool:
        return False

    def trials(self, deployed: State) -> Sequence[Trial]:
        next_run = self.context.job_runs.get(self.workload)
        return [None, next_run] if next_run else [None]

    def severity(self, end: End[State]) -> int:
        return shortfall(end.state, self.workload)

    def cause(self, end: End[State]) -> Cause:
        missing, wanted = shortfall(end.state, self.workload), wanted_pods(end.state, self.workload)
        is_next = missing > 1 and not self.workload.kind.per_node
        cause = stuck_cause(end.state, self.workload, "next pod" if is_next else "pod")
        if not self.workload.kind.replaces_pods or not missing:
            return cause
        return cause.after(f"{missing:,} of {counted(wanted, 'pod')} never {'runs' if missing == 1 else 'run'}.")

    @accounts_for(TAINTS_AND_AUTOSCALERS)
    def prove_never(self) -> bool:
        workload, context = self.workload, self.context
        is_new = workload not in self.world.base and context.applied[workload] == 1 and not workload.kind.finishes
        return self.prover.always_runs(
            Wait(self.latest, first_placement=is_new and keeps_its_pods(self.proofs, workload))
        )

    @accounts_for(TAINTS_AND_AUTOSCALERS)
    def prove_always(self) -> bool:
        at_once = min(1, self.workload.replicas) if self.workload.kind.finishes else self.workload.replicas
        return self.workload not in self.world.base and never_fits(self.proofs, self.latest, at_once)

    def is_hopeless(self, state: State) -> bool:
        is_applied = state.position == len(self.context.any_order)
        return is_applied and self._stays_put and not shortfall(state, self.workload)

    @cached_property
    def _stays_put(self) -> bool:
        """Whether it can never lack a pod again once it has them all."""
        grows = self.workload.kind.per_node and self.world.can_grow
        return not (grows or self.workload.kind.finishes) and keeps_its_pods(self.proofs, self.workload)
