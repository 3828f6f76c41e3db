"""The proofs that are kept beside a descheduler, against a search in which any pod may be evicted at any moment."""

from collections import Counter
from contextlib import suppress

from podplan._analyses.check.descheduling.exposure import exposures
from podplan._analyses.check.descheduling.proving import holds_among_evictions
from podplan._analyses.check.searches import Searches
from podplan._engine.actors import registry
from podplan._engine.actors.actor import Actor, Effect
from podplan._engine.actors.eviction import refusal
from podplan._engine.budget import Budget, OutOfBudget
from podplan._engine.state.pods import READY, RUNNING, TERMINATING
from podplan._engine.state.step import Step
from tests.engine.reductions import reference
from tests.engine.reductions.case import Case
from tests.engine.reductions.small_cases import small_case, spread_case
from tests.engine.reductions.test_reductions import SEEDS
from tests.support import descheduler as d

EVICTS_ANYTHING = d.policy("PodLifeTime")
WORK = 1_500


class Anytime(Actor):
    """Evicts one pod of the exposed workloads, at any moment."""

    def __init__(self, exposed):
        self.exposed = exposed

    def effects(self, world):
        return Effect.EVICTS

    def steps(self, state, workload):
        return [EvictOne(workload)] if workload in self.exposed and Anytime not in state.notes else []


class EvictOne(Step):
    action = "evict"

    def __init__(self, workload):
        self.workload = workload

    def options(self, state):
        pods = state.pods(self.workload).each(RUNNING)
        return [(node, (one, phase)) for one, phase, node, _ in pods if not refusal(state, one, ready=phase == READY)]

    def take(self, state, option):
        node, (variant, phase) = option
        state.begin(self.action, self.workload)
        state.note(Anytime, True)
        state.move(variant, phase, TERMINATING, node)


def test_no_kept_proof_is_contradicted():
    inputs = [*(small_case(seed) for seed in SEEDS[::2]), *((spread_case(seed), None) for seed in SEEDS[::4])]
    judged = Counter()
    for number, (objects, cluster) in enumerate(inputs):
        case = Case(f"descheduled-{number}", [*objects, EVICTS_ANYTHING], cluster)
        for (workload, rule), question in reference.questions(case).items():
            exposed = exposures(question.proofs)
            if exposed and not question.about_descheduler and holds_among_evictions(question.proofs, rule, workload):
                registry.ACTORS.append(Anytime(exposed))
                try:
                    with suppress(OutOfBudget):
                        searches = Searches(question, reduced=False)
                        assert not searches.failure(searches.loose, Budget(WORK)), (case.name, workload, rule)
                        judged[rule] += 1
                finally:
                    registry.ACTORS.pop()
    assert judged.total() >= 20
