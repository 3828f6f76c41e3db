"""DefaultPreemption, and the room that is kept for nominated pods."""

from itertools import permutations
from random import Random

import pytest
from msgspec.structs import replace

from conformance import builders as b
from podplan._kube.scheduling.victims import TooManyChoices
from tests.kube.scheduling.tables import THREE, Case, load, on, table, verify, web

CLASSES = [b.priority_class(f"p{value}", value) for value in (1, 2, 5, 9)]
POLITE = b.priority_class("polite", 7, preemptionPolicy="Never")
ONE, TWO = [*CLASSES, THREE[0]], [*CLASSES, *THREE[:2]]
PREEMPTED = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}


def resident(number, name, cpu, priority=1, minute=None, **options):
    status = None if minute is None else {"phase": "Running", "startTime": f"2025-01-01T00:{minute:02}:00Z"}
    return on(
        number,
        name,
        name[0],
        requests={"cpu": str(cpu)},
        priorityClassName=f"p{priority}",
        **{"status": status} | options,
    )


def urgent(cpu=2, **spec):
    return web(requests={"cpu": str(cpu)}, **{"priorityClassName": "p5"} | spec)


def nominated(pod, number):
    return pod | {"status": {"nominatedNodeName": f"node-{number}"}}


def waiting(number, priority_class):
    """It fits no node and does not preempt, so its nomination stands."""
    pod = b.pod("waiting", requests={"cpu": "3"}, priorityClassName=priority_class, nodeSelector={"no": "node"})
    return nominated(pod, number)


def budget(app, allowed):
    status = {"observedGeneration": 1, "disruptionsAllowed": allowed}
    return b.disruption_budget(app, maxUnavailable=allowed) | {"status": status}


@table(
    Case("equals are safe", [*ONE, resident(1, "a", 4, 5)], urgent(), says="1 No preemption victims", evicts=[]),
    Case("the less important goes", [*ONE, resident(1, "a", 2, 2), resident(1, "b", 2)], urgent(), evicts=["node-1 b"]),
    Case(
        "then the younger", [*ONE, resident(1, "a", 2, 1, 9), resident(1, "b", 2, 1, 1)], urgent(), evicts=["node-1 a"]
    ),
    Case("or either", [*ONE, resident(1, "a", 2), resident(1, "b", 2)], urgent(), evicts=["node-1 a", "node-1 b"]),
    Case(
        "a budget outranks priority",
        [*ONE, budget("b", 0), resident(1, "a", 2, 2), resident(1, "b", 2)],
        urgent(),
        evicts=["node-1 a"],
    ),
    Case("but is broken if need be", [*ONE, budget("a", 0), resident(1, "a", 4)], urgent(), evicts=["node-1 a"]),
    Case(
        "the node that breaks no budget",
        [*TWO, budget("a", 0), resident(1, "a", 4), resident(2, "b", 4, 2)],
        urgent(),
        evicts=["node-2 b"],
    ),
    Case(
        "the node with the humblest victims, however many",
        [*TWO, resident(1, "a", 4, 2), resident(2, "b", 2), resident(2, "c", 2)],
        urgent(4),
        evicts=["node-2 b c"],
    ),
    Case(
        "the node whose victim started last",
        [*TWO, resident(1, "a", 4, 1, 30), resident(2, "b", 4, 1, 10)],
        urgent(),
        evicts=["node-1 a"],
    ),
    Case(
        "not enough even then",
        [*ONE, resident(1, "a", 1), resident(1, "b", 3, 9)],
        urgent(),
        says="no new claims to deallocate, preemption: 0/1 nodes are available: 1 Insufficient cpu.",
        evicts=[],
    ),
    Case(
        "anti-affinity is reason enough",
        [*ONE, resident(1, "a", 1), resident(1, "b", 1)],
        urgent(1, affinity=b.apart_from("b")),
        evicts=["node-1 b"],
    ),
    Case(
        "a port is freed by either of its holders",
        [*ONE, resident(1, "a", 1, 9, host_port=80), resident(1, "b", 1, host_port=80)],
        urgent(1, host_port=80),
        evicts=["node-1 b"],
    ),
    Case(
        "a polite pod waits",
        [POLITE, *ONE, resident(1, "a", 4)],
        urgent(priorityClassName="polite"),
        says="preemption: not eligible due to preemptionPolicy=Never.",
        evicts=[],
    ),
    Case(
        "so does one whose victim is still terminating",
        [*ONE, resident(1, "a", 4, terminating=True, status={"phase": "Running", "conditions": [PREEMPTED]})],
        nominated(urgent(), 1),
        says="preemption: not eligible due to a terminating pod on the nominated node.",
        evicts=[],
    ),
    Case(
        "a profile without preemption",
        [*ONE, resident(1, "a", 4)],
        urgent(),
        evicts=[],
        profile={"plugins": {"postFilter": {"disabled": [{"name": "DefaultPreemption"}]}}},
    ),
    Case("room is kept for a nominee", [POLITE, *TWO, waiting(1, "polite")], urgent(), "2"),
    Case("but not from its betters", [POLITE, *TWO, waiting(1, "polite")], urgent(priorityClassName="p9"), "12"),
    Case("a nominee goes to its own node", [*TWO, resident(1, "a", 1)], nominated(urgent(3), 1), "1"),
)
def test_preemption(case):
    verify(case)


@pytest.mark.parametrize("seed", range(40))
def test_the_choices_among_tied_pods_are_those_of_every_starting_order(seed):
    rng = Random(seed)
    pods = [(f"{rng.choice('abc')}{n}", rng.choice((1, 2, 3))) for n in range(4)]
    budgets = [budget(app, rng.randrange(3)) for app in "ab" if rng.random() < 0.6]
    base = [*CLASSES, b.node("node-1", cpu=str(sum(cpu for _, cpu in pods))), *budgets]
    named, incoming = load([*base, *(resident(1, name, cpu) for name, cpu in pods)], urgent(rng.randint(1, 4)))
    typed = load(base, resident(1, "x", 1, minute=0))[1].status

    def choices():
        return {frozenset(choice.victims) for choice in named.decide(incoming).preemptions}

    tied, by_order = choices(), set()
    residents = [load(CLASSES, resident(1, name, cpu))[1] for name, cpu in pods]
    for order in permutations(residents):
        for minute, pod in enumerate(order):
            named.put(replace(pod, status=replace(typed, start_time=typed.start_time.replace(minute=minute))))
        by_order |= choices()
    assert tied == by_order != set()


def test_too_many_choices_are_admitted_and_one_is_still_made():
    crowd = [on(1, f"p{n}", f"p{n}", requests={"cpu": "200m"}) for n in range(20)]
    named, pod = load([*ONE, *crowd], urgent())
    with pytest.raises(TooManyChoices):
        named.scheduler.preemptions(named.class_of(pod))
    assert len(named.schedule(pod, Random(0)).victims) == 10


def test_scheduling_by_name_nominates_displaces_and_then_binds():
    humble = nominated(b.pod("humble", requests={"cpu": "1"}, priorityClassName="p2"), 1)
    named, pod = load([*ONE, resident(1, "a", 4), humble], urgent())

    first = named.schedule(pod, Random(0))
    assert (first.node, first.nominated, first.message) == (
        None,
        "node-1",
        "0/1 nodes are available: 1 Insufficient cpu.",
    )
    assert [other.name for other in (*first.victims, *first.displaced)] == ["a", "humble"]

    pod = replace(pod, status=replace(pod.status, nominated_node_name="node-1"))
    named.put(pod)
    named.put(load(ONE, resident(1, "a", 4, terminating=True, status={"conditions": [PREEMPTED]}))[1])
    second = named.schedule(pod, Random(0))
    assert (second.node, second.nominated, second.victims) == (None, "node-1", ())

    named.drop(first.victims[0])
    assert named.schedule(pod, Random(0)).node == "node-1"
