"""Every rule's result for one workload, without the noise: one cause is one finding."""

from collections.abc import Collection

from msgspec.structs import replace

from podplan._analyses.check.decide import Answer, decide
from podplan._analyses.check.findings import result_of
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.question import Question
from podplan._analyses.check.rules import QUESTIONS
from podplan._analyses.check.rules.rollout_deadlock import RolloutDeadlock
from podplan._analyses.check.rules.unschedulable import Unschedulable
from podplan._analyses.check.searches import Searches
from podplan._engine.budget import OutOfBudget
from podplan._engine.state.workload import Workload
from podplan._kube.objects.pod import Pod
from podplan._results import FAILING, Result


def questions_for(proofs: ProofContext, workload: Workload, only: Collection[str]) -> list[Question]:
    # Without its controller, how a pod is rolled out, scaled or spread is not known.
    rules = (name for name, one in QUESTIONS.items() if not (one.needs_controller and isinstance(workload.owner, Pod)))
    asked = (QUESTIONS[rule](proofs, workload) for rule in rules if not only or rule in only)
    return [question for question in asked if question.applies()]


def results_for(proofs: ProofContext, workload: Workload, only: Collection[str], work: int) -> list[Result]:
    questions = questions_for(proofs, workload, only)
    if not questions:
        return []
    first = Unschedulable(proofs, workload)
    deploying = decide(first, work) if first.applies() else Answer("never")
    deploys = deploying.likelihood != 1 or (deploying.verdict != "always" and ever_deploys(first, work))
    # An update that hangs is the rollout's finding.
    is_update = any(isinstance(one, RolloutDeadlock) and not one.needs_a_deploy() for one in questions)
    results = []
    for question in questions:
        if isinstance(question, Unschedulable):
            results += [] if is_update and deploying.failure else [result_of(question, deploying)]
        elif deploys or not question.needs_a_deploy():
            results.append(result_of(question, decide(question, work)))
    proofs.context.forget_own_runs()
    return _with_same_causes(results)


def ever_deploys(question: Question, work: int) -> bool:
    """Whether a brief search finds a run in which the workload deploys. Ask it where no sampled run does."""
    try:
        return Searches(question).ever_deploys(question.context.budget(work // 10))
    except OutOfBudget:
        return False


def _with_same_causes(results: list[Result]) -> list[Result]:
    found = {result.rule: result for result in results if result.verdict in FAILING}
    leaders: dict[tuple[object, ...], Result] = {}
    for _, rule in sorted((rank, rule) for rule in found if (rank := QUESTIONS[rule].precedence)):
        result = found[rule]
        root = _root(result)
        leader = leaders.setdefault(root, result)
        if leader is not result and (leader.verdict == "always" or result.verdict == "possible"):
            found[rule] = replace(result, same_cause_as=leader.rule)
    return [found.get(result.rule, result) for result in results]


def _root(result: Result) -> tuple[object, ...]:
    """Equal for findings that the same edit would address."""
    question = QUESTIONS[result.rule]
    if not question.hangs:
        return ("uneven",)
    rules = sorted(
        one.field for one in result.evidence if one.workload == result.workload and ".template." in one.field
    )
    # Spread and volumes block a rollout because of the old pods, and a recovery because of the nodes that are left.
    is_about_nodes = question.disturbs and any("topologySpread" in one or "volumes" in one for one in rules)
    return (*rules, is_about_nodes) if rules else (result.rule,)
