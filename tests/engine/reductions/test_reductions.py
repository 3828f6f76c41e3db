"""Every shortcut of the search, against the search that takes none. PODPLAN_SEEDS=FIRST-LAST runs other cases."""

import os
from collections import Counter
from contextlib import suppress

import pytest

import podplan
from podplan._analyses.check.check import CheckOptions, run_check
from podplan._analyses.check.check_context import CheckContext
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.rules import QUESTIONS
from podplan._analyses.check.searches import Searches
from podplan._analyses.check.workload import questions_for
from podplan._analyses.simulate.script import Script
from podplan._analyses.simulate.simulate import script_model
from podplan._engine.budget import Budget, OutOfBudget
from podplan._engine.search.exhaustive import ends
from podplan._engine.setup import Setup
from podplan._engine.state.pods import BOUND, UNBOUND
from podplan._sources.load import load
from podplan._sources.options import InputOptions
from tests.engine.reductions.small_cases import small_case, steps_for, uneven_case

FIRST, LAST = map(int, os.environ.get("PODPLAN_SEEDS", "0-59").split("-"))
WORK = 12_000

RARE = (3563, 3721)
"""A pod that returns to a drained node; new pods that share a node and leave the other in their zone empty."""

pytestmark = pytest.mark.parametrize("seed", sorted({*range(FIRST, LAST + 1), *RARE}))


def loaded(objects, shape):
    return load(InputOptions(paths=tuple(objects), cluster=shape))


def by_definition(question):
    searches = Searches(question, reduced=False)
    if searches.failure(searches.exact, Budget(WORK)):
        return "always" if searches.always_fails(searches.exact, Budget(WORK)) else "possible"
    return "unguarded" if searches.failure(searches.loose, Budget(WORK)) else "never"


def test_verdicts_are_those_of_the_unreduced_search(seed):
    objects, shape = small_case(seed)
    together = seed % 7 == 0
    proofs = ProofContext(CheckContext(Setup(loaded(objects, shape), together=together, for_check=True), 0, None))
    found, expected = {}, {}
    for result in run_check(loaded(objects, shape), CheckOptions(together=together)).results:
        question = QUESTIONS[result.rule](proofs, proofs.context.world.workloads[result.workload])
        try:
            expected[result.workload, result.rule] = by_definition(question)
        except OutOfBudget:
            continue
        found[result.workload, result.rule] = result.verdict
    if not expected:
        pytest.skip("too large for the unreduced search")
    assert found == expected


def test_outcomes_are_those_of_the_unreduced_search(seed):
    objects, shape = small_case(seed)
    steps = steps_for(objects, seed)
    setup = Setup(loaded(objects, shape))
    model = script_model(setup, Script(setup, steps, {}), Budget(2 * WORK), reduced=False)
    try:
        states = [end.state for end in ends(model, model.start, model.budget) if not end.endless]
    except OutOfBudget:
        pytest.skip("too large for the unreduced search")
    simulation = podplan.simulate(*objects, cluster=shape, steps=steps, all_outcomes=True)
    assert simulation.complete
    workloads = [setup.world.workloads[name] for name in simulation.outcomes[0].placement]
    # Which of a pool's nodes, or of the surge nodes, get the pods is only a matter of names.
    name = (lambda node: "") if setup.world.absent else (lambda node: node)

    def ending(placement, pending):
        return tuple(tuple(sorted((name(node), n) for node, n in nodes.items())) for nodes in placement), pending

    expected = {
        ending(
            [{setup.world.nodes[i].name: n for i, n in state.pods(one).by_node(BOUND).items()} for one in workloads],
            sum(state.pods(one).count(UNBOUND) for one in workloads),
        )
        for state in states
    }
    at_rest = [outcome for outcome in simulation.outcomes if not outcome.endless]
    assert {ending(one.placement.values(), sum(p.count for p in one.pending)) for one in at_rest} == expected


def test_no_argument_from_the_hard_rules_contradicts_the_search(seed):
    """The reduced search is the judge here, which allows larger cases."""
    proofs = ProofContext(CheckContext(Setup(loaded(*small_case(seed, size=2)), for_check=True), 0, None))
    for workload in proofs.context.setup.named:
        for question in questions_for(proofs, workload, ()):
            searches = Searches(question)
            with suppress(OutOfBudget):
                if question.is_excluded():
                    assert not searches.failure(searches.loose, Budget(WORK // 10)), (workload, question.rule)
                if question.is_certain():
                    assert searches.always_fails(searches.exact, Budget(WORK // 10)), (workload, question.rule)


@pytest.mark.parametrize("rule", ["node-outage", "zone-outage"])
def test_what_the_argument_from_scores_rules_out_happens_in_no_run(seed, rule):
    proofs = ProofContext(CheckContext(Setup(loaded(uneven_case(seed), None), for_check=True), 0, None))
    (web,) = (workload for workload in proofs.context.setup.named if workload.name == "web")
    question = QUESTIONS[rule](proofs, web)
    searches = Searches(question)
    assert not (question.is_prevented(Budget(WORK)) and searches.failure(searches.exact, Budget(100 * WORK)))


def test_every_trace_replays_to_the_state_that_it_claims(seed):
    objects, shape = small_case(seed)
    results = run_check(loaded(objects, shape), CheckOptions()).results
    assert all((result.end is not None) == (result.verdict in ("always", "possible")) for result in results)
    for result in (result for result in results if result.end):
        pods, nodes = counts(result.start.pods), {node.name: node for node in result.start.nodes}
        for step in result.trace:
            pods.update(counts(step.pods))
            nodes |= {node.name: node for node in step.nodes}
            assert min(pods.values(), default=0) >= 0, step
        assert +pods == counts(result.end.pods)
        assert tuple(nodes.values()) == result.end.nodes


def counts(groups):
    return Counter({(one.workload, one.revision, one.node, one.phase): one.count for one in groups})
