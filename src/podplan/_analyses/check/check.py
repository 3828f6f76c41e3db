"""`check`: every rule, for every workload."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from podplan._analyses.check.assumed_growth import AssumedGrowth
from podplan._analyses.check.blind_spots import without_blind_spots
from podplan._analyses.check.check_context import CheckContext
from podplan._analyses.check.decide import Answer, sample_together
from podplan._analyses.check.findings import result_of
from podplan._analyses.check.larger_clusters import LargerClusters
from podplan._analyses.check.premises import with_premises
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.rules import QUESTIONS
from podplan._analyses.check.step_results import StepResults, assumed_of_steps
from podplan._analyses.check.workers import each_result
from podplan._analyses.check.workload import WorkloadCheck, questions_for
from podplan._analyses.environments import Deadline
from podplan._analyses.growth import grown
from podplan._analyses.names import chosen_workloads
from podplan._analyses.narration import caveats
from podplan._analyses.narration.trace import picture
from podplan._engine.budget import OutOfBudget, has_passed
from podplan._engine.setup import Setup
from podplan._engine.state.workload import Workload
from podplan._results import FAILING, LARGEST_MAP, NotChecked, Picture, Report, Result
from podplan._sources.loaded import Loaded

_WORK_IN_ALL = 120_000
"""Shared out among the workloads, as each question's allowance."""
_LEAST_WORK, _MOST_WORK = 4_000, 40_000
_HOPELESS_WORK = 10**8
_NO_TIME = "The time ran out. A larger --budget may settle it"
_PARALLEL_FROM = 600
"""Workloads times nodes."""
_BATCH_WITH_DEPLOYS, _BATCH_WITHOUT = 100, 10
"""The workloads of a batch share the sampled deploys. Where nothing is deployed, small batches give results sooner."""


@dataclass(frozen=True, kw_only=True)
class CheckOptions:
    only: Collection[str] = ()
    workloads: Collection[str] = ()
    seed: int = 0
    together: bool = False
    budget_seconds: float | None = None
    progress: Callable[[int, int, str], None] | None = None


def run_check(loaded: Loaded, options: CheckOptions) -> Report:
    return _Check(loaded, options).report()


def work_for_each(workloads: int) -> int:
    """One question's allowance, where that many workloads are asked about."""
    return max(_LEAST_WORK, min(_MOST_WORK, _WORK_IN_ALL // max(1, workloads)))


class _Check:
    def __init__(self, loaded: Loaded, options: CheckOptions) -> None:
        self._options = options
        self._deadline = Deadline(options.budget_seconds).end
        self._build = partial(Setup, together=options.together, for_check=True)
        self._loaded = grown(loaded, self._build, self._deadline)
        self._proofs = self._open(self._loaded)
        self._context = self._proofs.context
        # The allowance does not depend on --workload, so that a verdict does not either.
        self._work = work_for_each(len(self._context.setup.named))
        may_be_larger = loaded.assumed_cluster and not self._context.steps.disturbs
        self._larger = LargerClusters(self._proofs, self._open, self._work // 4) if may_be_larger else None
        self._growth = AssumedGrowth(self._loaded, self._open)
        self._steps = StepResults(self._proofs, self._asked_about())
        self._workloads = [*self._asked_about(), *self._steps.bystanders]

    def report(self) -> Report:
        setup = self._context.setup
        found: dict[int, list[Result]] = {}
        deployed = self._deployed()
        assumptions, not_checked = caveats.assumptions(setup), caveats.not_checked(setup)
        interrupted = False
        try:
            self._decide_all(found)
        except KeyboardInterrupt:
            interrupted = True
        why = "The check was interrupted" if interrupted else _NO_TIME
        results = (found[at] if at in found else self._undecided(one, why) for at, one in enumerate(self._workloads))
        weighed = list(self._steps.weighed([one for some in results for one in some]))
        return Report(
            assumptions=(*assumptions, *assumed_of_steps(weighed)),
            not_checked=(*not_checked, *self._steps.not_checked(), *self._never_deployed(found)),
            results=tuple(_once_for_each_service(weighed)),
            deployed=deployed,
            interrupted=interrupted,
        )

    def _open(self, loaded: Loaded) -> ProofContext:
        setup = self._build(loaded)
        if self._options.workloads:
            setup.named |= dict.fromkeys(_chosen(setup, self._options.workloads))
        return ProofContext(CheckContext(setup, self._options.seed, self._deadline))

    def _asked_about(self) -> list[Workload]:
        setup = self._context.setup
        return setup.modelled(_chosen(setup, self._options.workloads) if self._options.workloads else setup.named)

    def _decide_all(self, found: dict[int, list[Result]]) -> None:
        """With a time limit, every question is first given little work, and what is undecided gets ever more."""
        numbers = list(range(len(self._workloads)))
        in_parallel = len(numbers) * self._context.world.size >= _PARALLEL_FROM
        work = self._work if self._deadline is None else min(self._work, _LEAST_WORK)
        batch = _BATCH_WITH_DEPLOYS if self._context.script else _BATCH_WITHOUT
        while numbers:
            decide = partial(self._decide, work)
            for number, results in each_result(decide, numbers, largest_batch=batch, in_parallel=in_parallel):
                if self._is_out_of_time() and number in found:
                    continue
                had_less = work < self._work
                found[number] = [
                    replace(one, out_of_time=True) if had_less and one.verdict == "unknown" else one for one in results
                ]
                if self._options.progress:
                    self._options.progress(len(found), len(self._workloads), self._workloads[number].id)
            if self._deadline is None or self._is_out_of_time() or work > _HOPELESS_WORK:
                return
            if work < self._work:
                work = self._work
            else:
                numbers = [number for number in numbers if any(one.verdict == "unknown" for one in found[number])]
                work *= 4

    def _is_out_of_time(self) -> bool:
        return has_passed(self._deadline)

    def _decide(self, work: int, numbers: Sequence[int]) -> Iterator[tuple[int, list[Result]]]:
        """The workloads of one batch take their sampled runs together. Past the deadline, only findings are kept."""
        if self._is_out_of_time():
            return
        workloads = (self._workloads[one] for one in numbers)
        checks = [WorkloadCheck(self._proofs, one, self._rules_for(one), work) for one in workloads]
        sample_together([one.deploying for one in checks if one.deploying])
        sample_together([decision for one in checks for decision in one.decisions if decision is not one.deploying])
        for number, check in zip(numbers, checks, strict=True):
            workload = self._workloads[number]
            if self._is_out_of_time() and not check.has_failed_a_run:
                continue
            results = self._growth.weighed(check.results(), workload, partial(self._decide_again, work))
            results = [self._weighed(result, workload) for result in results]
            if self._is_out_of_time():
                # What would have weakened a safe verdict may have been cut short.
                findings = {one.rule: one for one in results if one.verdict in FAILING}
                results = [findings.get(one.rule, one) for one in self._undecided(workload, _NO_TIME)]
            yield number, list(results)

    def _decide_again(self, work: int, proofs: ProofContext, workload: Workload) -> list[Result]:
        return WorkloadCheck(proofs, workload, self._rules_for(workload), work).results()

    def _rules_for(self, workload: Workload) -> Collection[str]:
        return self._steps.rules_for(self._context.world.workloads[workload.id], self._options.only)

    def _weighed(self, result: Result, workload: Workload) -> Result:
        """The result, weakened where it rests on something that podplan assumed or could not see."""
        result = self._larger.weighed(result) if self._larger else result
        result = with_premises(result, QUESTIONS[result.rule](self._proofs, workload))
        return without_blind_spots(result, self._context.world.variants.of(workload), self._loaded.hidden_kinds)

    def _never_deployed(self, found: dict[int, list[Result]]) -> Iterator[NotChecked]:
        """With `--only`, nothing else would say why these workloads have no result."""
        for number, workload in enumerate(self._workloads):
            if found.get(number) == [] and questions_for(self._proofs, workload, self._rules_for(workload)):
                yield NotChecked(object=workload.id, why="it never deploys; the rule unschedulable says why")

    def _undecided(self, workload: Workload, why: str) -> list[Result]:
        questions = questions_for(self._proofs, workload, self._rules_for(workload))
        return [replace(result_of(one, Answer("unknown", covered=why)), out_of_time=True) for one in questions]

    def _deployed(self) -> Picture | None:
        context = self._context
        try:
            return picture(context.deploy(0).state, self._workloads) if context.world.size <= LARGEST_MAP else None
        except OutOfBudget:
            return None


def _chosen(setup: Setup, names: Collection[str]) -> list[Workload]:
    return chosen_workloads(names, setup.world.workloads, setup.loaded.ownership)


def _once_for_each_service(results: list[Result]) -> Iterator[Result]:
    """A finding about several workloads together stands under the first that has the strongest verdict."""
    shown: dict[tuple[str, str], Result] = {}
    for result in sorted(results, key=lambda one: one.verdict != "always"):
        if result.service and result.verdict in FAILING:
            shown.setdefault((result.service, result.rule), result)
    return (one for one in results if shown.get((one.service or "", one.rule), one) is one)
