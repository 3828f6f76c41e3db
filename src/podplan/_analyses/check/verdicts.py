"""Bare verdicts, one at a time, for those who ask about many variants of an input."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, partial

from podplan._analyses.check.check import CheckOptions, work_for_each
from podplan._analyses.check.check_context import CheckContext
from podplan._analyses.check.decide import decide, is_certain
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.question import Question
from podplan._analyses.check.rules.unschedulable import Unschedulable
from podplan._analyses.check.sampled_runs import FEW, SampledRuns
from podplan._analyses.check.workload import ever_deploys, questions_for
from podplan._analyses.growth import grown
from podplan._engine.budget import Budget, OutOfBudget
from podplan._engine.setup import Setup
from podplan._results import FAILING, Result, Verdict
from podplan._sources.loaded import Loaded

_WORK_FOR_AN_OBJECT = 3


def as_checked(loaded: Loaded, options: CheckOptions) -> Loaded:
    """With the nodes that `check` would judge it on."""
    return grown(loaded, partial(Setup, together=options.together, for_check=True))


class Verdicts:
    """The cluster is taken as it is. Each method raises OutOfBudget once `allowance` is spent."""

    def __init__(self, loaded: Loaded, options: CheckOptions, allowance: Budget, named: Iterable[str] = ()) -> None:
        """`named` are workloads to ask about besides those that the input names."""
        self.loaded = loaded
        self._options = options
        self._allowance = allowance
        self._named = tuple(named)
        self._questions: dict[tuple[str, str], Question | None] = {}
        self._verdicts: dict[tuple[str, str], Verdict] = {}
        self._excluded: dict[tuple[str, str], bool] = {}
        self._always: dict[tuple[str, str], bool] = {}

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
            # What RBAC hides makes a verdict unknown that is decided here.
            if result.verdict != "unknown" or not self.loaded.unreadable_kinds:
                self._verdicts[result.workload, result.rule] = result.verdict
                self._always[result.workload, result.rule] = result.verdict == "always"

    def knows(self, workload: str, rule: str) -> bool:
        return (workload, rule) in self._verdicts

    def verdict(self, workload: str, rule: str) -> Verdict | None:
        """None where `check` leaves the rule out. `possible` may stand for `always`."""
        if not self.knows(workload, rule):
            question = self._question(workload, rule)
            if question is None:
                return None
            self._verdicts[workload, rule] = "never" if self._is_excluded(question) else self._decide(question)
        return self._verdicts[workload, rule]

    def fails(self, workload: str, rule: str) -> bool:
        return self.verdict(workload, rule) in FAILING

    def is_safe(self, workload: str, rule: str) -> bool:
        """Whether it is `never` or `unguarded`, which can be much cheaper to tell than which."""
        question = None if self.knows(workload, rule) else self._question(workload, rule)
        if question and (self._is_excluded(question) or self._is_prevented(question)):
            return True
        return self.verdict(workload, rule) in ("never", "unguarded")

    def is_ruled_out(self, workload: str, rule: str) -> bool:
        """Whether it is left out or `never`, and that is plain without a search."""
        question = self._question(workload, rule)
        return question is None or self._is_excluded(question)

    def always_fails(self, workload: str, rule: str) -> bool:
        if (workload, rule) not in self._always:
            question = self._question(workload, rule)
            always = (
                question is not None
                and not (rule == Unschedulable.rule.name and not self.fails(workload, rule))
                and self._failing_share(question) == 1
                and is_certain(question, self._work)
            )
            self._allowance.spend(0)
            self._always[workload, rule] = always
        return self._always[workload, rule]

    def is_seen_to_fail(self, workload: str, rule: str) -> bool:
        """Whether one of a few sampled runs fails, which is far cheaper to ask than the verdict."""
        if self.knows(workload, rule):
            return self.fails(workload, rule)
        question = self._question(workload, rule)
        return question is not None and not self._is_excluded(question) and self._failing_share(question) > 0

    @cached_property
    def _proofs(self) -> ProofContext:
        return ProofContext(self.context)

    def _question(self, workload: str, rule: str) -> Question | None:
        if (workload, rule) not in self._questions:
            asked = questions_for(self._proofs, self.context.world.workloads[workload], [rule])
            kept = (one for one in asked if not one.needs_a_deploy() or self._deploys(one))
            self._questions[workload, rule] = next(kept, None)
        return self._questions[workload, rule]

    def _deploys(self, question: Question) -> bool:
        name, first = question.workload.id, self._question(question.workload.id, Unschedulable.rule.name)
        if first is None or self._is_excluded(first) or self._failing_share(first) < 1:
            return True
        return not self.always_fails(name, first.rule.name) and ever_deploys(first, self._work)

    def _is_excluded(self, question: Question) -> bool:
        key = question.workload.id, question.rule.name
        if key not in self._excluded:
            self._allowance.spend(len(self.context.world.nodes))
            self._excluded[key] = question.is_excluded()
        return self._excluded[key]

    def _is_prevented(self, question: Question) -> bool:
        with suppress(OutOfBudget):
            return not self._failing_share(question) and question.is_prevented(self.context.budget(self._work))
        return False

    @property
    def _work(self) -> int:
        return work_for_each(len(self.context.setup.named))

    def _failing_share(self, question: Question) -> float:
        samples = SampledRuns(question)
        with suppress(OutOfBudget):
            samples.extend(FEW)
        self._allowance.spend(0)
        return len(samples.failures) / max(1, samples.deployed)

    def _decide(self, question: Question) -> Verdict:
        verdict = decide(question, self._work, briefly=True).verdict
        self._allowance.spend(0)  # A verdict that the allowance cut short must not be kept.
        return verdict
