"""An actor that no proof has heard of, written as a contributor would write it: in one file."""

import pytest

import podplan
from conformance import builders as b
from podplan._engine.actors.actor import Actor, Effect
from podplan._engine.actors.registry import ACTORS
from podplan._engine.state.pods import READY, TERMINATING
from podplan._engine.state.step import Step
from podplan._kube.controllers.node_lifecycle import cordoned
from tests.support.objects import pod_of, stored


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


class Mislabelled(Sweeper):
    """Declares the effect of the taint eviction controller, whose victims the proofs know."""

    def effects(self, world):
        return Effect.EVICTS_BY_TAINT


class Secretive(Sweeper):
    """Does not name its victims beforehand."""

    def victims(self, state, scope):
        return ()

    def steps_at_rest(self, state, scope):
        return [Sweep(victim) for victim in super().victims(state, scope)]


class Cordoner(Actor):
    """Cordons any one of some nodes, once."""

    def __init__(self, *nodes):
        self.nodes = nodes

    def effects(self, world):
        return Effect.CHANGES_NODES

    def steps_at_rest(self, state, scope):
        return [] if Cordoner in state.notes else [Cordon(node) for node in self.nodes]


class Cordon(Step):
    action = "cordon"

    def __init__(self, node):
        self.node = node

    def take(self, state, option):
        state.begin(self.action, None, "a node is cordoned")
        state.note(Cordoner, True)
        state.set_node(self.node, cordoned(state.node(self.node)))


class Waker(Actor):
    """Evicts the pods of `old`, which had settled, once `web` is ready."""

    def effects(self, world):
        return Effect.EVICTS

    def steps(self, state, workload):
        web = state.world.workloads["Deployment/default/web"]
        is_due = workload.name == "old" and state.pods(web).count((READY,))
        return [Sweep(victim) for victim in state.pods(workload).each((READY,))] if is_due else []


class LateWaker(Actor):
    def effects(self, world):
        return Effect.EVICTS

    def steps_at_rest(self, state, scope):
        return Waker().steps(state, state.world.workloads["ReplicaSet/default/old"])


PINNED = [*b.nodes(2), b.deployment("web", nodeSelector={b.HOSTNAME: "node-1"})]
OLD = b.workload("ReplicaSet", "old", {"replicas": 1}, nodeSelector={"label": "gone"})
STRANDED = [*b.nodes(1), stored(OLD), pod_of(OLD, "old-a", "node-1"), b.deployment("web")]


@pytest.mark.parametrize(
    ("actor", "objects", "name"),
    [
        (Mislabelled(), [SWEPT, PLAIN, APART], "web"),
        (Secretive(), [SWEPT, PLAIN, APART], "web"),
        (Cordoner(0, 1), PINNED, "web"),
        (Cordoner(1, 0), PINNED, "web"),
        (Waker(), STRANDED, "old"),
        (LateWaker(), STRANDED, "old"),
    ],
    ids=["mislabelled", "secretive", "bad step first", "bad step second", "wakes a workload", "wakes it at rest"],
)
def test_no_way_of_writing_an_actor_gets_a_false_never(actor, objects, name):
    def verdict():
        (result,) = podplan.check(*objects, only=["unschedulable"], workloads=[name]).results
        return result.verdict

    assert verdict() == "never"
    ACTORS.append(actor)
    try:
        assert verdict() != "never"
    finally:
        ACTORS.remove(actor)
