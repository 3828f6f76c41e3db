"""What `check` asks and says about the given steps themselves, whichever rules and workloads were chosen."""

from collections.abc import Collection, Iterator, Sequence

from podplan._analyses.check.premises import resting_on
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.rules import QUESTIONS
from podplan._analyses.check.rules.step_blocked import StepBlocked
from podplan._analyses.check.rules.unschedulable import Unschedulable
from podplan._analyses.check.unchecked import Premise
from podplan._engine.state.workload import Workload
from podplan._engine.workloads.registry import shortfall
from podplan._results import FAILING, NotChecked, Result
from podplan._wording import listed

STEP_RULES = (StepBlocked.rule.name, Unschedulable.rule.name)
"""A step fails if a drain hangs, or if it leaves pods Pending."""
_FINISHES = Premise("Each step finishes.")


class StepResults:
    def __init__(self, proofs: ProofContext, asked: Sequence[Workload]) -> None:
        self._proofs, self._context, self._asked = proofs, proofs.context, set(asked)
        context = proofs.context
        applied = context.setup.modelled(request.workload for request in context.steps.requests)
        self.bystanders = [one for one in dict.fromkeys((*context.displaced, *applied)) if one not in self._asked]
        """The workloads that the steps touch, and that were not asked about."""

    def rules_for(self, workload: Workload, only: Collection[str]) -> Collection[str]:
        """No rule at all stands for every rule, as it does in `only`."""
        context = self._context
        if not context.steps.actions:
            return only
        if workload in self._asked:
            return (*only, *STEP_RULES) if only else ()
        is_judged = context.setup.modelled([workload]) and not shortfall(context.start, workload)
        return STEP_RULES if is_judged else [StepBlocked.rule.name]

    def weighed(self, results: Sequence[Result]) -> Iterator[Result]:
        """The other rules judge the runs in which the steps finish. Of a bystander, only what is not safe is kept."""
        drains = {one.verdict for one in unproved_drains(results)}
        for result in results:
            workload = self._context.world.workloads[result.workload]
            is_about_a_drain = result.rule == StepBlocked.rule.name
            # A drain that hangs can leave a pod Pending, so `unschedulable` needs a proof that none does.
            is_in_doubt = drains if result.rule == Unschedulable.rule.name else drains - {"unguarded"}
            if workload not in self._asked:
                safe = ("never",) if is_about_a_drain else ("never", "unguarded")
                yield from () if result.verdict in safe else [result]
            elif is_in_doubt and not is_about_a_drain:
                yield resting_on([_FINISHES], result, QUESTIONS[result.rule](self._proofs, workload))
            else:
                yield result

    def not_checked(self) -> Iterator[NotChecked]:
        if self._context.steps_seem_to_hang:
            yield NotChecked(object="the cluster that the steps leave", why="a step hangs; step-blocked says why")


def unproved_drains(results: Sequence[Result]) -> list[Result]:
    return [one for one in results if one.rule == StepBlocked.rule.name and one.verdict != "never"]


def assumed_of_steps(results: Sequence[Result]) -> Iterator[str]:
    drains = unproved_drains(results)
    if drains and not any(one.verdict in FAILING for one in drains):
        yield (
            "Only the runs in which each step finishes are judged. No run that was tried hangs, but nothing proves it "
            f"of {listed(one.workload for one in drains)}."
        )
