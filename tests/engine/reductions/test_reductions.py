"""Every shortcut of the search and every proof, against a search that does without it.

A search that runs out of work judges nothing, so each test also asserts how much it did judge. Every YAML file in
regressions/ must be judged in full. PODPLAN_SEEDS=FIRST-LAST generates other cases, and `-rP` shows the tallies.
"""

import os
from collections import Counter
from math import ceil
from pathlib import Path

import pytest

import podplan
from podplan._analyses.check.check import work_for_each
from tests.engine.reductions import reference
from tests.engine.reductions.case import Case
from tests.engine.reductions.small_cases import (
    idling,
    life_case,
    rollout_case,
    small_case,
    spread_case,
    steps_for,
    storage_case,
    with_given_steps,
)

OTHER_SEEDS = os.environ.get("PODPLAN_SEEDS")
FIRST, LAST = map(int, (OTHER_SEEDS or "0-29").split("-"))
SEEDS = range(FIRST, LAST + 1)
WORK = 1_500

SMALL = [
    Case(f"small-{seed}", objects, cluster, together=seed % 7 == 0, steps=steps_for(objects, seed))
    for seed in SEEDS
    for objects, cluster in [small_case(seed)]
]
LARGER = [Case(f"larger-{seed}", *small_case(seed, size=2)) for seed in SEEDS]
SPREAD = [Case(f"spread-{seed}", spread_case(seed)) for seed in SEEDS if seed % 2 == 0]
LIFE = [Case(f"life-{seed}", life_case(seed)) for seed in SEEDS]
STORAGE = [
    Case(f"storage-{seed}", objects, together=seed % 7 == 0, steps=steps_for(objects, seed))
    for seed in SEEDS[len(SEEDS) // 2 :]
    for objects in [storage_case(seed)]
]
ROLLOUTS = [
    Case(f"rollout-{seed}", objects, together=seed % 7 == 0, steps=steps_for(objects, seed))
    for seed in (SEEDS if OTHER_SEEDS else SEEDS[:10])
    for objects in [rollout_case(seed)]
]
IDLING = [
    Case(f"idling-{case.name}", objects)
    for case in (LIFE + SPREAD if OTHER_SEEDS else LIFE[:15])
    if (objects := idling(case.objects)) != case.objects
]
AFTER_STEPS = [
    Case(f"after-steps-{kind}-{seed}", rest, shape, given=steps)
    for seed in (SEEDS if OTHER_SEEDS else SEEDS[:8])
    for kind, objects in enumerate((small_case(seed)[0], spread_case(seed), storage_case(seed)))
    if any(obj["kind"] == "Node" for obj in objects)
    for rest, shape, steps in [with_given_steps(objects, f"{kind} {seed}")]
]
REGRESSIONS = sorted((Path(__file__).parent / "regressions").glob("*.y*ml"))

SCARCE_RULES = ("rollout-skew", "scale-down-skew", "scale-up-blocked", "zone-outage", "node-outage")
"""The rules that few of the SMALL cases pass or are asked at all, and most of the SPREAD cases do."""

# How much must be judged: about three quarters of what the usual seeds give. A new rule needs its own rows.
# drain-returns has no proof. No case has a descheduler; test_descheduler_proofs.py judges those.
LEAST_VERDICTS = {
    "unschedulable": {"always": 2, "never": 44},
    "rollout-deadlock": {"always": 6, "never": 25, "possible": 2},
    "rollout-skew": {"never": 7, "possible": 3},
    "scale-up-blocked": {"always": 2, "never": 3},
    "scale-down-skew": {"never": 3, "possible": 2},
    "zone-outage": {"always": 12, "never": 5, "possible": 5, "unguarded": 3},
    "node-outage": {"always": 6, "never": 6, "possible": 3, "unguarded": 4},
    "zone-recovery": {"always": 20, "never": 6, "possible": 2},
    "drain-blocked": {"always": 8, "never": 19, "possible": 1},
    "drain-returns": {"always": 1, "possible": 2},
    "rollout-preempts": {"always": 1, "never": 2},
    "replicas-reset": {"never": 2},
    "descheduler-loop": {},
}
LEAST_PROOFS = {
    "unschedulable": {"certain": 2, "excluded": 57},
    "rollout-deadlock": {"excluded": 32},
    "rollout-skew": {"excluded": 7},
    "scale-up-blocked": {"certain": 2, "excluded": 3},
    "scale-down-skew": {"excluded": 3},
    "zone-outage": {"certain": 9, "excluded": 3},
    "node-outage": {"certain": 4, "excluded": 9},
    "zone-recovery": {"certain": 5, "excluded": 15},
    "drain-blocked": {"certain": 3, "excluded": 33},
    "drain-returns": {},
    "rollout-preempts": {"excluded": 1},
    "replicas-reset": {"certain": 1, "excluded": 6},
    "descheduler-loop": {},
}
LEAST_OUTCOMES = {"cases": 21, "outcomes": 42}
LEAST_TRACES = {"traces": 45, "steps": 630}
LEAST_WITH_STORAGE = {"never": 27, "always": 14, "possible": 4, "excluded": 30, "outcomes": 32, "traces": 18}
LEAST_WITH_ROLLOUTS = {"never": 16, "always": 6, "unguarded": 6, "excluded": 21, "outcomes": 8, "traces": 9}
LEAST_AFTER_STEPS = {"excluded": 45, "certain": 3}

UNJUDGED = "unjudged"
IMPRECISE = "imprecise"
"""The verdict is `unknown`, `unguarded` or `possible`, where the unreduced search can say more."""
MOST_IMPRECISE_SHARE = 0.05


@pytest.mark.parametrize("rule", reference.RULES)
def test_verdicts_are_those_of_the_unreduced_search(rule):
    cases = SMALL + LIFE[::2] + (SPREAD if rule in SCARCE_RULES else [])
    assert_at_least(LEAST_VERDICTS[rule], tally(cases, judge_verdicts, [rule], WORK))


@pytest.mark.parametrize("rule", reference.RULES)
def test_no_proof_contradicts_the_search(rule):
    """The reduced search is the judge here, which allows larger cases."""
    cases = LARGER + LIFE + (SPREAD if rule in SCARCE_RULES else [])
    assert_at_least(LEAST_PROOFS[rule], tally(cases, judge_proofs, [rule], WORK))


def test_outcomes_are_those_of_the_unreduced_search():
    assert_at_least(LEAST_OUTCOMES, tally(SMALL, judge_outcomes, 8 * WORK))


@pytest.mark.parametrize(
    ("cases", "least"), [(STORAGE, LEAST_WITH_STORAGE), (ROLLOUTS, LEAST_WITH_ROLLOUTS)], ids=["storage", "rollouts"]
)
def test_no_shortcut_goes_wrong_with(cases, least):
    def judge(case):
        yield from judge_verdicts(case, reference.RULES, WORK)
        yield from judge_proofs(case, reference.RULES, WORK)
        yield from judge_outcomes(case, 4 * WORK)
        yield from judge_traces(case)

    assert_at_least(least, tally(cases, judge))


def test_no_proof_goes_wrong_with_an_autoscaler_that_scales_to_zero():
    assert_at_least({"excluded": 10, "certain": 2}, tally(IDLING, judge_proofs, reference.RULES, WORK))


def test_no_proof_contradicts_the_search_after_given_steps():
    assert_at_least(LEAST_AFTER_STEPS, tally(AFTER_STEPS, judge_proofs, reference.EVERY_RULE, WORK // 2))


def test_every_trace_replays_to_the_state_that_it_claims():
    assert_at_least(LEAST_TRACES, tally(SMALL, judge_traces))


@pytest.mark.parametrize("path", REGRESSIONS, ids=lambda path: path.stem)
def test_a_regression_is_judged_in_full(path):
    case, work = Case.read(path), 40 * WORK
    rules = case.only or reference.RULES
    verdicts = list(judge_verdicts(case, rules, work, allowance=work_for_each(3)))
    others = [*judge_proofs(case, rules, work), *judge_outcomes(case, work), *judge_traces(case)]
    assert verdicts, "no rule applies to the file"
    assert not {UNJUDGED, IMPRECISE} & {*verdicts, *others}, (
        "too large to judge: shrink the file, or give it the option `only`"
    )


def tally(cases, judge, *arguments):
    """A judge asserts that podplan is right about a case, and yields a word for each thing that it has compared."""
    judged = Counter()
    for case in cases:
        with case.saved_on_failure():
            judged.update(judge(case, *arguments))
    print(dict(sorted(judged.items())))
    return judged


def assert_at_least(least, judged):
    """Other seeds may be as few as one, so they have no least numbers."""
    if not OTHER_SEEDS:
        assert judged >= Counter(least), "too little was judged"
        assert judged[IMPRECISE] <= ceil(MOST_IMPRECISE_SHARE * (judged.total() - judged[UNJUDGED]))


def judge_verdicts(case, rules, work, allowance=reference.SMALL_ALLOWANCE):
    questions = reference.questions(case, rules)
    for result in reference.check_results(case, allowance):
        if result.rule in rules:
            left = reference.unrefuted_verdicts(questions[result.workload, result.rule], work)
            if result.verdict in left:
                yield result.verdict if len(left) == 1 else UNJUDGED
            elif result.verdict == "unknown" or (result.verdict, left) == ("possible", {"always"}):
                yield IMPRECISE if len(left) == 1 else UNJUDGED
            else:
                excuse = "never" in left or ("possible" in left and not result.exhaustive)
                assert result.verdict == "unguarded" and excuse, (result.workload, result.rule, result.verdict, left)
                yield IMPRECISE


def judge_proofs(case, rules, work):
    for asked, question in reference.questions(case, rules).items():
        for kind, holds in reference.judged_proofs(question, work).items():
            assert holds is not False, f"the search refutes the proof that {asked} is {kind}"
            yield kind if holds else UNJUDGED


def judge_outcomes(case, work):
    expected = reference.unreduced_outcomes(case, work)
    if expected is None:
        yield UNJUDGED
        return
    options = {"cluster": case.cluster, "steps": case.steps, "together": case.together}
    simulation = podplan.simulate(*case.objects, **options, all_outcomes=True)
    assert simulation.complete
    workloads = list(simulation.outcomes[0].placement)
    # Which of a pool's nodes, or of the surge nodes, get the pods is only a matter of names.
    name = (lambda node: "") if reference.may_add_nodes(case) else (lambda node: node)

    def ending(placement, pending):
        nodes = (sorted((name(node), count) for node, count in placement[one].items()) for one in workloads)
        return tuple(map(tuple, nodes)), pending

    at_rest = [outcome for outcome in simulation.outcomes if not outcome.endless]
    found = {ending(outcome.placement, sum(pods.count for pods in outcome.pending)) for outcome in at_rest}
    assert found == {ending(placement, sum(pending[one] for one in workloads)) for placement, pending in expected}
    yield "cases"
    yield from ["outcomes"] * len(found)


def judge_traces(case):
    results = reference.check_results(case)
    assert all(
        (result.end is not None) == (result.verdict in ("always", "possible", "unguarded")) for result in results
    )
    for result in (result for result in results if result.verdict in ("always", "possible")):
        pods, nodes = counts(result.start.pods), {node.name: node for node in result.start.nodes}
        for step in result.trace:
            pods.update(counts(step.pods))
            nodes |= {node.name: node for node in step.nodes}
            assert min(pods.values(), default=0) >= 0, step
        assert +pods == counts(result.end.pods)
        assert tuple(nodes.values()) == result.end.nodes
        yield "traces"
        yield from ["steps"] * len(result.trace)


def counts(groups):
    return Counter({(one.workload, one.revision, one.node, one.phase): one.count for one in groups})
