"""An actor that no proof has heard of, written as a contributor would write it: in one file."""

import pytest

import podplan
from conformance import builders as b
from podplan._engine.actors.actor import Actor, Effect
from podplan._engine.actors.registry import ACTORS
from podplan._engine.state.pods import READY, TERMINATING
from podplan._engine.state.step import Step


class Sweeper(Actor):
    """Evicts the ready pods of every node that is labelled `swept`."""

    loop = "The sweeper evicts pods from {node} for ever."

    def effects(self, world):
        return Effect.EVICTS if any("swept" in node.metadata.labels for node in world.nodes) else Effect.NONE

    def victims(self, state, scope):
        for workload in state.world.workloads.values() if scope is None else scope:
            for variant, phase, node, count in state.pods(workload).each((READY,)):
                if "swept" in state.world.nodes[node].metadata.labels:
                    yield variant, phase, node, count

    def steps_at_rest(self, state, scope):
        return [Sweep(victim) for victim in self.victims(state, scope)]


class Sweep(Step):
    action = "evict"
    may_loop = True

    def __init__(self, victim):
        self.victim = victim

    def take(self, state, option):
        variant, phase, node, _ = self.victim
        state.begin(self.action, variant.workload)
        state.move(variant, phase, TERMINATING, node)


@pytest.fixture
def sweeper():
    ACTORS.append(Sweeper())
    yield
    ACTORS.pop()


def unschedulable(*objects):
    (result,) = podplan.check(*objects, only=["unschedulable"]).results
    return result


SWEPT = b.node("swept", "zone-a", labels={"swept": "true"})
PLAIN = b.node("plain", "zone-a")
APART = b.deployment("web", 2, affinity=b.apart_from("web"))


def test_without_the_actor_a_proof_says_never():
    assert unschedulable(SWEPT, PLAIN, APART).verdict == "never"


def test_the_proof_steps_aside_and_the_search_finds_the_loop(sweeper):
    result = unschedulable(SWEPT, PLAIN, APART)
    assert result.verdict == "always"
    assert "The sweeper evicts pods from swept for ever." in result.message


def test_nodes_that_only_the_actor_tells_apart_are_not_taken_for_alike(sweeper):
    outcomes = podplan.simulate(SWEPT, PLAIN, b.deployment("web", 1), all_outcomes=True).outcomes
    assert [(one.placement, one.endless) for one in outcomes] == [({"Deployment/default/web": {"plain": 1}}, False)]


def test_a_seeded_run_notices_the_loop(sweeper):
    (outcome,) = podplan.simulate(SWEPT, PLAIN, APART).outcomes
    assert outcome.endless
    assert outcome.stuck


def test_an_actor_with_nothing_to_do_leaves_the_proofs_alone(sweeper):
    # No search could decide this many pods within the budget.
    assert unschedulable(*b.nodes(60), b.deployment("web", 50, affinity=b.apart_from("web"))).verdict == "never"
