"""On seeded small cases, the proofs and reductions under Karpenter agree with the search that has none."""

from collections import Counter
from random import Random

import podplan
from benchmarks.releases import disk_class, with_disks
from conformance import builders as b
from conformance.builders import HOSTNAME, ZONE
from tests.engine.reductions import reference
from tests.engine.reductions.case import Case
from tests.support.karpenter import bought, machine, pool, requires
from tests.support.objects import autoscaler

ZONES = ("zone-a", "zone-b", "zone-c")


def small_case(seed, most_replicas=2):
    dice = Random(seed)
    zones = ZONES[: dice.choice((1, 2, 2, 3))]
    objects = [
        machine("small", 2, 0.1, zones),
        machine("large", 4, 0.19, zones[: dice.randint(1, 3)]),
        pool(limits=dice.choice(({}, {}, {"cpu": 4}, {"cpu": 8}, {"cpu": 60}, {"nodes": 30}))),
    ]
    extras = (
        pool(requires(ZONE, "zone-c"), name="other", taints=[b.taint("other")]),
        b.node("static", dice.choice(ZONES), cpu="2"),
        bought("old"),
        b.daemon_set("agent", requests={"cpu": "300m"}),
        autoscaler(1, most_replicas, "web"),
    )
    objects += (one for one in extras if dice.random() < 0.2)
    names = ("web", "api")[: dice.randint(1, 2)]
    for name in names:
        other = dice.choice(names)
        rules = (
            {},
            {"host_port": 80},
            {"nodeSelector": {ZONE: dice.choice(zones)}},
            {"affinity": b.apart_from(other, dice.choice((HOSTNAME, ZONE)))},
            {"affinity": b.beside(other, dice.choice((HOSTNAME, ZONE)))},
            {"topologySpreadConstraints": [b.spread(other, HOSTNAME, hard=dice.random() < 0.7)]},
            {"topologySpreadConstraints": [b.spread(other, nodeTaintsPolicy=dice.choice(("Honor", "Ignore")))]},
            {"topologySpreadConstraints": [b.spread(name, minDomains=2, matchLabelKeys=["pod-template-hash"])]},
        )
        spec = {"requests": {"cpu": dice.choice(("400m", "1", "1700m", "3"))}, **dice.choice(rules)}
        if dice.random() < 0.2:
            spec["priorityClassName"] = "system-cluster-critical"
        replicas = dice.randint(1, most_replicas)
        if dice.random() < 0.2:
            objects += (b.stateful_set(name, replicas, fields=with_disks(), **spec), disk_class())
        else:
            objects.append(b.deployment(name, replicas, **spec))
        objects += [b.disruption_budget(name, maxUnavailable=1)] * (dice.random() < 0.4)
    return Case(f"karpenter-{seed}", objects, steps=dice.choice((["restart web"], ["drain main-1"], [])))


def test_no_proof_is_refuted():
    judged = Counter()
    for case in map(small_case, range(24)):
        with case.saved_on_failure():
            for (_, rule), question in reference.questions(case).items():
                if question.is_excluded():
                    left = reference.unrefuted_verdicts(question, 1_500)
                    assert "never" in left, rule
                    judged[rule] += len(left) == 1
    assert min(judged[rule] for rule in ("unschedulable", "rollout-deadlock", "drain-blocked")) >= 2
    assert judged["zone-recovery"]


def test_the_reductions_lose_no_outcome():
    def shape(placement, pending):
        nodes = {node for counts in placement.values() for node in counts}
        loads = (sorted((one, counts[node]) for one, counts in placement.items() if node in counts) for node in nodes)
        return str((sorted(loads), pending))

    judged = 0
    for case in map(small_case, range(20)):
        if (every := reference.unreduced_outcomes(case, 6_000)) is not None:
            outcomes = podplan.simulate(*case.objects, steps=case.steps, all_outcomes=True).outcomes
            with case.saved_on_failure():
                assert {shape(one.placement, sum(pods.count for pods in one.pending)) for one in outcomes} == {
                    shape(placement, sum(pending.values())) for placement, pending in every
                }
            judged += 1
    assert judged >= 15
