"""A drain in one of the steps of `--do` never finishes, because of this workload's pods."""

from collections.abc import Sequence

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.proofs.disks import disk_reaches
from podplan._analyses.check.rules.drain_blocked import DrainBlocked
from podplan._analyses.narration.causes import Cause
from podplan._analyses.rule import Rule
from podplan._engine.actors.drain import ignores_cordons
from podplan._engine.search.exhaustive import End
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload


class StepBlocked(DrainBlocked):
    rule = Rule(
        "step-blocked",
        "error",
        "A step that --do asks for never finishes",
        "The step drains a node, and a PodDisruptionBudget allows no eviction: as it is written, or because the "
        "replacement of an evicted pod has nowhere to go. The later steps are not taken.",
        "Let the budget allow one eviction, and leave the replacement somewhere to go.",
    )
    if_safe = "Its pods hold up no step"
    disturbs = follows_life = False
    precedence = None

    def __init__(self, proofs: ProofContext, workload: Workload) -> None:
        super().__init__(proofs.throughout, workload)

    def applies(self) -> bool:
        steps, workload = self.context.steps, self.workload
        if not (steps.drains and workload.evictable and workload in self.context.displaced):
            return False
        return super().applies() or not self.is_excluded_whatever_the_steps()

    def _comes_back(self) -> bool:
        return self.workload.kind.replaces_pods and super()._comes_back()

    def _may_be_on_a_dead_node(self) -> bool:
        return self.context.steps.loses_nodes or any(map(self.context.start.is_down, self._hosts_at_start()))

    def needs_a_deploy(self) -> bool:
        return False

    def starts_from(self, deployed: End[State]) -> bool:
        return True

    def trials(self, deployed: State) -> Sequence[Trial]:
        return [None]

    def passes_from(self, deployed: State) -> bool:
        return False

    def cause(self, end: End[State]) -> Cause:
        return super().cause(end).after(f"The step '{end.state.event.stage}' hangs.")

    def is_excluded_whatever_the_steps(self) -> bool:
        """With no budget, only a dead node or a pod that comes back can hold up a drain."""
        may_get_a_budget = self._budgets or self.context.steps.changes_policies
        return not (may_get_a_budget or self._comes_back() or self._may_be_on_a_dead_node())

    def prove_always(self) -> bool:
        return False

    def _replacements_run(self, guarded: list[Workload]) -> bool:
        steps = self.context.steps
        if self._comes_back() or any(request.workload in guarded for request in steps.requests):
            return False
        for workload in guarded:
            variants = self.world.variants.of(workload)
            # With minDomains, it matters that a cordon can take a whole domain away.
            for variant in variants:
                counting = (one for one in variant.cls.spread if one.source.min_domains)
                if ignores_cordons(variant) or not all(steps.keeps_domains(variant.cls, one) for one in counting):
                    return False
            if self._tells_twins_apart(workload):
                return False
        return all(
            self.prover.always_runs(self._wait_of(workload)._replace(disturbance=closed))
            for closed in steps.closed_in_drains
            for workload in guarded
        )

    def _tells_twins_apart(self, workload: Workload) -> bool:
        """Whether a pod can use some node, and not the one that a surge upgrade puts in its place."""
        twins = self.context.steps.twins
        for variant in self.world.variants.of(workload) if twins else ():
            for nodes in (
                self.proofs.after().state.scheduler().eligible(variant.cls),
                *disk_reaches(self.proofs, variant),
            ):
                if any(nodes >> old & 1 != nodes >> new & 1 for old, new in twins):
                    return True
        return False
