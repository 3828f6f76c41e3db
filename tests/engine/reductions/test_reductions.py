"""Every shortcut of the search and every proof, against a search that does without it.

A search that runs out of work judges nothing, so each test also asserts how much it did judge. Every YAML file in
regressions/ must be judged in full. PODPLAN_SEEDS=FIRST-LAST generates other cases, and `-rP` shows the tallies.
"""

import os
from collections import Counter
from pathlib import Path

import pytest

import podplan
from tests.engine.reductions import reference
from tests.engine.reductions.case import Case
from tests.engine.reductions.small_cases import life_case, small_case, spread_case, steps_for, storage_case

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
REGRESSIONS = sorted((Path(__file__).parent / "regressions").glob("*.y*ml"))

SCARCE_RULES = ("rollout-skew", "scale-down-skew", "scale-up-blocked", "zone-outage", "node-outage")
"""The rules that few of the SMALL cases pass or are asked at all, and most of the SPREAD cases do."""

# How much must be judged: about three quarters of what the usual seeds give. A new rule needs its own rows.
LEAST_VERDICTS = {
    "unschedulable": {"never": 54, "always": 6, "possible": 1},
    "rollout-deadlock": {"never": 42, "always": 5, "possible": 3},
    "rollout-skew": {"never": 30, "possible": 3},
    "scale-up-blocked": {"never": 17, "always": 3},
    "scale-down-skew": {"never": 23, "possible": 2},
    "zone-outage": {"never": 14, "always": 11, "possible": 9, "unguarded": 9},
    "node-outage": {"never": 23, "always": 4, "possible": 5, "unguarded": 11},
    "zone-recovery": {"never": 31, "always": 13, "possible": 1},
    "drain-blocked": {"never": 37, "always": 9},
    "drain-returns": {},
    "rollout-preempts": {},
    "replicas-reset": {},
}
LEAST_PROOFS = {
    "unschedulable": {"excluded": 50, "certain": 2},
    "rollout-deadlock": {"excluded": 31},
    "rollout-skew": {"excluded": 19},
    "scale-up-blocked": {"excluded": 15, "certain": 2},
    "scale-down-skew": {"excluded": 14},
    "zone-outage": {"excluded": 9, "certain": 12, "prevented": 3},
    "node-outage": {"excluded": 23, "certain": 3, "prevented": 8},
    "zone-recovery": {"excluded": 23, "certain": 4},
    "drain-blocked": {"excluded": 36, "certain": 7},
    "drain-returns": {},
    "rollout-preempts": {},
    "replicas-reset": {},
}
LEAST_OUTCOMES = {"cases": 43, "outcomes": 90}
LEAST_TRACES = {"traces": 61, "steps": 580}
LEAST_WITH_STORAGE = {"never": 52, "always": 38, "possible": 21, "excluded": 34, "outcomes": 83, "traces": 66}

UNJUDGED = "unjudged"
IMPRECISE = "imprecise"
"""The verdict is `unknown`, or is `unguarded` although the hard rules exclude it or a run that was not sampled fails."""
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


def test_no_shortcut_goes_wrong_with_storage():
    def judge(case):
        yield from judge_verdicts(case, reference.RULES, WORK)
        yield from judge_proofs(case, reference.RULES, WORK)
        yield from judge_outcomes(case, 4 * WORK)
        yield from judge_traces(case)

    assert_at_least(LEAST_WITH_STORAGE, tally(STORAGE, judge))


def test_every_trace_replays_to_the_state_that_it_claims():
    assert_at_least(LEAST_TRACES, tally(SMALL, judge_traces))


@pytest.mark.parametrize("path", REGRESSIONS, ids=lambda path: path.stem)
def test_a_regression_is_judged_in_full(path):
    case, work = Case.read(path), 40 * WORK
    rules = case.only or reference.RULES
    verdicts = list(judge_verdicts(case, rules, work))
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
        assert judged[IMPRECISE] <= MOST_IMPRECISE_SHARE * (judged.total() - judged[UNJUDGED])


def judge_verdicts(case, rules, work):
    questions = reference.questions(case, rules)
    for result in reference.check_results(case):
        if result.rule in rules:
            left = reference.unrefuted_verdicts(questions[result.workload, result.rule], work)
            if result.verdict in left:
                yield result.verdict if len(left) == 1 else UNJUDGED
            elif result.verdict == "unknown":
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
