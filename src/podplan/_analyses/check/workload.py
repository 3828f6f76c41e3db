"""Every rule's result for one workload, with the findings that seem to have one cause marked as related."""

from collections.abc import Collection, Mapping
from functools import cached_property

from msgspec.structs import replace

from podplan._analyses.check.decide import Answer, Judgement
from podplan._analyses.check.findings import result_of
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.question import Question
from podplan._analyses.check.rules import QUESTIONS
from podplan._analyses.check.rules.drain_blocked import DrainBlocked
from podplan._analyses.check.rules.drain_returns import DrainReturns
from podplan._analyses.check.rules.rollout_deadlock import RolloutDeadlock
from podplan._analyses.check.rules.scale_down_skew import ScaleDownSkew
from podplan._analyses.check.rules.scale_up_blocked import ScaleUpBlocked
from podplan._analyses.check.rules.step_blocked import StepBlocked
from podplan._analyses.check.rules.unschedulable import Unschedulable
from podplan._analyses.check.searches import Searches
from podplan._analyses.narration.history import has_scaled_down, steps_taken
from podplan._analyses.outage.impacts import with_impacts
from podplan._engine.actors.drain import blocks_drain
from podplan._engine.budget import OutOfBudget
from podplan._engine.state.workload import Workload
from podplan._engine.workloads.registry import shortfall, wanted_pods
from podplan._kube.objects.pod import Pod
from podplan._results import FAILING, Result


def questions_for(proofs: ProofContext, workload: Workload, only: Collection[str]) -> list[Question]:
    # Without its controller, how a pod is rolled out, scaled or spread is not known.
    rules = (name for name, one in QUESTIONS.items() if not (one.needs_controller and isinstance(workload.owner, Pod)))
    if proofs.context.steps_seem_to_hang:
        rules = (name for name in rules if QUESTIONS[name] is StepBlocked)
    asked = (QUESTIONS[rule](proofs, workload) for rule in rules if not only or rule in only)
    return [question for question in asked if question.applies()]


class WorkloadCheck:
    """The decisions for one workload."""

    def __init__(self, proofs: ProofContext, workload: Workload, only: Collection[str], work: int) -> None:
        self._work = work
        self._asked = {type(one): Judgement(one, work) for one in questions_for(proofs, workload, only)}
        first = Unschedulable(proofs, workload)
        is_needed = self._asked and first.applies() and not proofs.context.steps_seem_to_hang
        self.deploying = (self._asked.get(Unschedulable) or Judgement(first, work)) if is_needed else None

    @cached_property
    def decisions(self) -> list[Judgement]:
        """Those that are made, once it is known whether the workload ever deploys."""
        deploying = self._deploying
        deploys = deploying.likelihood != 1 or bool(
            self.deploying and deploying.verdict != "always" and ever_deploys(self.deploying.question, self._work)
        )
        return [one for one in self._asked.values() if deploys or not one.question.needs_a_deploy()]

    @property
    def has_failed_a_run(self) -> bool:
        return any(one.samples.failures for one in self._asked.values())

    def results(self) -> list[Result]:
        answers = {one.question: self._deploying if one is self.deploying else one.answer() for one in self.decisions}
        # An update that hangs is the rollout's finding.
        if any(isinstance(one, RolloutDeadlock) and not one.needs_a_deploy() for one in answers):
            answers = {
                q: answer for q, answer in answers.items() if not (isinstance(q, Unschedulable) and answer.failure)
            }
        results = [_with_its_origin(question, answers) for question in answers]
        return _with_relations(
            with_impacts(results, {one: answers[one.question] for one in self.decisions if one.question in answers})
        )

    @cached_property
    def _deploying(self) -> Answer:
        return self.deploying.answer() if self.deploying else Answer("never")


def _with_its_origin(question: Question, answers: Mapping[Question, Answer]) -> Result:
    """A finding that only follows from one about scaling, or from a blocked drain, is related to that one."""
    result, failure = result_of(question, answers[question]), answers[question].failure
    workload = question.workload
    for other, answer in answers.items() if failure else ():
        if other is question or not (answer.failure and failure):
            continue
        if isinstance(other, ScaleUpBlocked) and question.hangs and steps_taken(failure.end.state):
            reached = wanted_pods(answer.failure.end.state, workload) - shortfall(answer.failure.end.state, workload)
            if wanted_pods(failure.end.state, workload) > max(reached, workload.replicas):
                return replace(result, level="warning", related_to=other.rule.name)
        is_return = isinstance(question, DrainReturns)
        if isinstance(other, DrainBlocked) and is_return and blocks_drain(failure.end.state, workload):
            return replace(result, related_to=other.rule.name)
        is_uneven = question.about_skew or question.about_crowding
        if isinstance(other, ScaleDownSkew) and is_uneven and has_scaled_down(failure.end.state, workload):
            return replace(result, related_to=other.rule.name)
    return result


def ever_deploys(question: Question, work: int) -> bool:
    """Whether a brief search finds a run in which the workload deploys. Ask it where no sampled run does."""
    try:
        return Searches(question).ever_deploys(question.context.budget(work // 10))
    except OutOfBudget:
        return False


def _with_relations(results: list[Result]) -> list[Result]:
    found = {result.rule: result for result in results if result.verdict in FAILING and not result.related_to}
    leaders: dict[tuple[object, ...], Result] = {}
    for _, rule in sorted((rank, rule) for rule in found if (rank := QUESTIONS[rule].precedence)):
        result = found[rule]
        root = _root(result)
        leader = leaders.setdefault(root, result)
        if leader is not result and (leader.verdict == "always" or result.verdict == "possible"):
            found[rule] = replace(result, related_to=leader.rule)
    return [found.get(result.rule, result) for result in results]


def _root(result: Result) -> tuple[object, ...]:
    """Equal for findings that the same edit may address."""
    question = QUESTIONS[result.rule]
    if not question.hangs:
        return ("uneven",)
    rules = sorted(
        one.field for one in result.evidence if one.workload == result.workload and ".template." in one.field
    )
    # Spread and volumes block a rollout because of the old pods, and a recovery because of the nodes that are left.
    is_about_nodes = question.disturbs and any("topologySpread" in one or "volumes" in one for one in rules)
    return (*rules, is_about_nodes) if rules else (result.rule,)
