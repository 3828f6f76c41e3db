"""The searches that judge podplan's shortcuts. No other module of the soundness tests uses podplan's private names."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

from podplan._analyses.check.check_context import CheckContext
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.rules import QUESTIONS
from podplan._analyses.check.searches import Searches
from podplan._analyses.check.workload import WorkloadCheck, questions_for
from podplan._analyses.simulate.script import Script
from podplan._analyses.simulate.simulate import script_model
from podplan._engine.budget import Budget, OutOfBudget
from podplan._engine.search.exhaustive import ends
from podplan._engine.setup import Setup
from podplan._engine.state.pods import BOUND, FINISHED, UNBOUND
from podplan._sources.load import load
from podplan._sources.options import InputOptions

EVERY_RULE = tuple(QUESTIONS)
RULES = tuple(rule for rule in QUESTIONS if rule != "step-blocked")
"""Those that a case without given steps can be asked."""
SMALL_ALLOWANCE = 2_000


@cache
def check_results(case, allowance=SMALL_ALLOWANCE):
    """The results of `podplan.check` with that allowance, before any premise weakens them, and without fixes."""
    proofs = _proof_context(case)
    checks = (WorkloadCheck(proofs, workload, (), allowance) for workload in proofs.context.setup.named)
    return [result for check in checks for result in check.results()]


def questions(case, rules=()):
    """The questions that apply to the case, by workload id and rule."""
    proofs = _proof_context(case)
    asked = (one for workload in proofs.context.setup.named for one in questions_for(proofs, workload, rules))
    return {(question.workload.id, question.rule.name): question for question in asked}


def unrefuted_verdicts(question, work):
    """The verdicts that the unreduced search leaves open. If it can finish, that is exactly one."""
    searches = Searches(question, reduced=False)
    left = {"always", "possible", "unguarded", "never"}
    with suppress(OutOfBudget):
        if searches.failure(searches.exact, Budget(work)):
            left = {"always", "possible"}
            return {"always" if searches.always_fails(searches.exact, Budget(work)) else "possible"}
        left = {"unguarded", "never"}
        return {"unguarded" if searches.failure(searches.loose, Budget(work)) else "never"}
    return left


def judged_proofs(question, work):
    """For each kind of proof that makes a claim, whether the reduced search agrees, or None if it cannot finish.

    A claim about a workload that never deploys is empty, and is left out. For `always`, that is in input order.
    """
    searches = Searches(question)
    is_excluded = question.is_excluded()

    def never_fails():
        return not searches.failure(searches.loose, Budget(work))

    def is_asked(kind):
        if not question.needs_a_deploy():
            return True
        if kind != "certain":
            return searches.ever_deploys(Budget(work))
        return any(searches._deployed(searches._model(searches.exact, Budget(work), question.context.script)))

    claims = {
        "excluded": (is_excluded, never_fails),
        "solved": (not is_excluded and question.solve().is_impossible, never_fails),
        "certain": (question.is_certain(), lambda: searches.always_fails(searches.exact, Budget(work))),
    }
    judged = {}
    for kind, (is_claimed, holds) in claims.items():
        try:
            if is_claimed and is_asked(kind):
                judged[kind] = holds()
        except OutOfBudget:
            judged[kind] = None
    return judged


def unreduced_outcomes(case, work):
    """Where each run rests: by workload id, its pods by node and how many are Pending. None if it cannot finish."""
    setup = Setup(_loaded(case), together=case.together)
    try:
        model = script_model(setup, Script(setup, case.steps, {}), Budget(work), reduced=False)
        states = [end.state for end in ends(model, model.start, model.budget) if not end.endless]
    except OutOfBudget:
        return None
    workloads, names = setup.world.workloads.values(), [node.name for node in setup.world.nodes]
    placed = (*BOUND, FINISHED)
    return [
        (
            {one.id: {names[node]: n for node, n in state.pods(one).by_node(placed).items()} for one in workloads},
            {one.id: state.pods(one).count(UNBOUND) for one in workloads},
        )
        for state in states
    ]


def may_add_nodes(case):
    setup = Setup(_loaded(case), together=case.together)
    Script(setup, case.steps, {})  # A surge upgrade brings nodes of its own.
    return bool(setup.world.absent)


def _proof_context(case):
    return ProofContext(CheckContext(Setup(_loaded(case), together=case.together, for_check=True), 0, None))


@cache
def _loaded(case):
    return replace(load(InputOptions(paths=tuple(case.objects), cluster=case.cluster)), steps=tuple(case.given))
