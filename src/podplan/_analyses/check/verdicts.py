"""Bare verdicts, one at a time, for those who ask about many variants of an input."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial

from podplan._analyses.check.check import CheckOptions, work_for_each
from podplan._analyses.check.check_context import IN_ORDER_RUNS, CheckContext
from podplan._analyses.check.decide import Judgement, sample_together
from podplan._analyses.check.findings import result_of
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.rules.unschedulable import Unschedulable
from podplan._analyses.check.sampled_runs import FIRST_HISTORIES
from podplan._analyses.check.workload import ever_deploys, questions_for
from podplan._analyses.growth import grown
from podplan._engine.budget import Budget
from podplan._engine.setup import Setup
from podplan._results import FAILING, Result, Verdict
from podplan._sources.loaded import Loaded

_WORK_FOR_AN_OBJECT = 3


def as_checked(loaded: Loaded, options: CheckOptions, deadline: float | None = None) -> Loaded:
    """With the nodes that `check` would judge it on."""
    return grown(loaded, partial(Setup, together=options.together, for_check=True), deadline)


class Verdicts:
    """The cluster is taken as it is. Each method raises OutOfBudget once `allowance` is spent."""

    def __init__(self, loaded: Loaded, options: CheckOptions, allowance: Budget, named: Iterable[str] = ()) -> None:
        """`named` are workloads to ask about besides those that the input names."""
        self.loaded = loaded
        self._options = options
        self._allowance = allowance
        self._named = tuple(named)
        self._decisions: dict[tuple[str, str], Judgement | None] = {}
        self._verdicts: dict[tuple[str, str], Verdict] = {}
        self._always: dict[tuple[str, str], bool] = {}
        self.lacks: dict[tuple[str, str], tuple[str, ...]] = {}
        """For each finding that it has learnt, the resources that the nodes lack."""

    @cached_property
    def context(self) -> CheckContext:
        loaded = self.loaded
        self._allowance.spend(_WORK_FOR_AN_OBJECT * (len(loaded.cluster.objects) + len(loaded.manifests.objects)))
        setup = Setup(loaded, together=self._options.together, for_check=True)
        setup.named |= dict.fromkeys(setup.world.workloads[name] for name in self._named)
        return CheckContext(setup, self._options.seed, self._allowance.deadline, self._allowance)

    @cached_property
    def workloads(self) -> list[str]:
        """Those that `check` asks about."""
        setup = self.context.setup
        return [one.id for one in setup.modelled(setup.named)]

    def learn(self, results: Iterable[Result]) -> None:
        """Takes over what `check` found for this input."""
        for result in results:
            self.lacks[result.workload, result.rule] = result.lacks
            # What RBAC hides makes a verdict unknown that is decided here.
            if result.verdict != "unknown" or not self.loaded.hidden_kinds:
                self._verdicts[result.workload, result.rule] = result.verdict
                self._always[result.workload, result.rule] = result.verdict == "always"

    def knows(self, workload: str, rule: str) -> bool:
        return (workload, rule) in self._verdicts

    def verdict(self, workload: str, rule: str) -> Verdict | None:
        """None where `check` leaves the rule out. `possible` may stand for `always`."""
        if not self.knows(workload, rule):
            decision = self._decision(workload, rule)
            if decision is None:
                return None
            verdict = decision.answer().verdict
            self._allowance.spend(0)  # A verdict that the allowance cut short must not be kept.
            self._verdicts[workload, rule] = verdict
        return self._verdicts[workload, rule]

    def decide_together(self, checks: Iterable[tuple[str, str]]) -> None:
        """Takes the sampled runs of these workloads and rules together, until one of them fails."""
        undecided = [one for check in checks if not self.knows(*check) and (one := self._decision(*check))]
        sample_together(undecided, until_one_fails=True)

    def some_failing(self, checks: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
        """Those of the workloads and rules that are first found to fail. It is empty only if none fails."""
        self.decide_together(checks)
        seen = [check for check in checks if self.is_seen_to_fail(*check)]
        return seen or [check for check in checks if self.fails(*check)]

    def fails(self, workload: str, rule: str) -> bool:
        return self.verdict(workload, rule) in FAILING

    def is_safe(self, workload: str, rule: str) -> bool:
        return self.verdict(workload, rule) in ("never", "unguarded")

    def is_ruled_out(self, workload: str, rule: str) -> bool:
        """Whether the rule is left out, or is proved by counting."""
        decision = self._decision(workload, rule)
        return decision is None or decision.is_excluded

    def always_fails(self, workload: str, rule: str) -> bool:
        if (workload, rule) not in self._always:
            decision = self._sampled(workload, rule)
            always = bool(decision and decision.samples.failures and decision.always_fails)
            self._allowance.spend(0)
            self._always[workload, rule] = always
        return self._always[workload, rule]

    def is_seen_to_fail(self, workload: str, rule: str, *, at_extremes: bool = False) -> bool:
        """Whether one of a few sampled runs fails, which is far cheaper to ask than the verdict.

        With `at_extremes`, they include the autoscaler's minimum and maximum.
        """
        if self.knows(workload, rule):
            return self.fails(workload, rule)
        decision = self._decision(workload, rule)
        if decision is None or decision.is_excluded:
            return False
        samples = decision.samples
        runs = FIRST_HISTORIES if at_extremes and decision.question.life.rescales else IN_ORDER_RUNS
        while samples.taken < runs and not samples.failures:
            samples.extend(samples.taken + 1)
        return bool(samples.failures)

    def fails_among_evictions(self, workload: str, rule: str) -> bool:
        """Whether one of a few sampled runs fails in which the descheduler has evicted a pod."""
        from podplan._analyses.check.descheduling.weighing import failures_after_evictions

        decision = self._decision(workload, rule)
        if decision is None or decision.question.about_descheduler:
            return self.is_seen_to_fail(workload, rule)
        failures, _ = failures_after_evictions(decision.question)
        self._allowance.spend(0)
        return bool(failures)

    def message(self, workload: str, rule: str) -> str:
        return self.result(workload, rule).message

    def result(self, workload: str, rule: str) -> Result:
        """The finding, for a rule that fails."""
        decision = self._decision(workload, rule)
        assert decision
        return result_of(decision.question, decision.answer())

    @cached_property
    def proofs(self) -> ProofContext:
        return ProofContext(self.context)

    def _decision(self, workload: str, rule: str) -> Judgement | None:
        if (workload, rule) not in self._decisions:
            self._allowance.spend(self.context.world.size)
            asked = questions_for(self.proofs, self.context.world.workloads[workload], [rule])
            kept = (one for one in asked if not one.needs_a_deploy() or self._deploys(workload))
            self._decisions[workload, rule] = next((Judgement(one, self._work, briefly=True) for one in kept), None)
        return self._decisions[workload, rule]

    def _deploys(self, workload: str) -> bool:
        first = self._sampled(workload, Unschedulable.rule.name)
        if first is None or len(first.samples.failures) < first.samples.tried:
            return True
        return not self.always_fails(workload, Unschedulable.rule.name) and ever_deploys(first.question, self._work)

    def _sampled(self, workload: str, rule: str) -> Judgement | None:
        """The decision, once its first few runs are taken. It is None if the rule is left out or proved."""
        decision = self._decision(workload, rule)
        if decision is None or decision.is_excluded:
            return None
        decision.samples.extend(IN_ORDER_RUNS)
        return decision

    @property
    def _work(self) -> int:
        return work_for_each(len(self.context.setup.named))
