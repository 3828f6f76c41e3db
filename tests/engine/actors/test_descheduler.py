"""What one cycle of the descheduler evicts."""

import pytest

import podplan
from conformance import builders as b
from conformance.descheduler import is_foreseen, read_cases
from tests.support import descheduler as d
from tests.support.descheduler import WEB, policy, running

NODES = b.nodes(3)
TAINTED = [b.node("node-1", "zone-a", taints=[b.taint("old", "yes")]), *NODES[1:]]
ONE_CPU = {"requests": {"cpu": "1"}}
EVICT = {"descheduler.alpha.kubernetes.io/evict": ""}
SCRATCH = [{"name": "scratch", "emptyDir": {}}]


def cycle(*objects):
    simulation = podplan.simulate(*objects, steps=["deschedule"], all_outcomes=True)
    assert simulation.complete
    return simulation.outcomes


def evictions(*objects):
    """Each way in which one cycle evicts the pods of web, as the numbers of their nodes."""
    found = (one.evicted.get(WEB, {}) for one in cycle(*objects))
    return {"".join(node[-1] * count for node, count in hosts.items()) for hosts in found}


def test_simulate_runs_it_only_on_its_step():
    objects = [*TAINTED, *running("web", 1), policy(d.TAINTS)]
    (untouched,) = podplan.simulate(*objects, all_outcomes=True).outcomes
    assert (untouched.placement, untouched.evicted) == ({WEB: {"node-1": 1}}, None)
    assert {(*one.evicted[WEB], *one.placement[WEB]) for one in cycle(*objects)} == {
        ("node-1", "node-2"),
        ("node-1", "node-3"),
    }


def test_evicted_is_about_the_last_cycle():
    (outcome,) = podplan.simulate(*TAINTED, *running("web", 1), policy(d.TAINTS), steps=["deschedule"] * 2).outcomes
    assert outcome.evicted == {}
    assert "node-1" not in outcome.placement[WEB]


def test_the_step_needs_a_policy():
    with pytest.raises(podplan.InputError, match="--descheduler-policy"):
        cycle(*NODES, *running("web", 1))


@pytest.mark.parametrize(
    ("arguments", "evictor", "fields", "spec", "expected"),
    [
        ({}, {}, {}, {}, "11"),
        ({"excludedTaints": ["old=yes"]}, {}, {}, {}, ""),
        ({"includedTaints": ["other"]}, {}, {}, {}, ""),
        ({"namespaces": {"exclude": ["default"]}}, {}, {}, {}, ""),
        ({"labelSelector": b.selector("api")}, {}, {}, {}, ""),
        ({}, {}, {}, {"tolerations": [{"key": "old", "operator": "Exists"}]}, ""),
        ({}, {}, {}, {"volumes": SCRATCH}, ""),
        ({}, {}, {}, {"volumes": SCRATCH, "annotations": EVICT}, "1"),
        ({}, {"evictLocalStoragePods": True}, {}, {"volumes": SCRATCH}, "11"),
        ({}, {"podProtections": {"defaultDisabled": ["PodsWithLocalStorage"]}}, {}, {"volumes": SCRATCH}, "11"),
        ({}, {"podProtections": {"extraEnabled": ["PodsWithoutPDB"]}}, {}, {}, ""),
        ({}, {"priorityThreshold": {"value": 0}}, {}, {}, ""),
        ({}, {}, {}, {"priorityClassName": "system-cluster-critical", "priority": 2_000_000_000}, ""),
        ({}, {"minReplicas": 3}, {}, {}, ""),
        ({}, {}, {}, {"nodeSelector": {b.ZONE: "zone-a"}}, "11"),
        ({}, {"nodeFit": True}, {}, {"nodeSelector": {b.ZONE: "zone-a"}}, ""),
        ({}, {}, {"maxNoOfPodsToEvictPerNode": 1}, {}, "1"),
        ({}, {}, {"maxNoOfPodsToEvictPerNamespace": 1}, {}, "1"),
        ({}, {}, {"maxNoOfPodsToEvictTotal": 0}, {}, ""),
        ({}, {}, {"nodeSelector": f"{b.ZONE}!=zone-a"}, {}, ""),
    ],
)
def test_which_pods_leave_a_tainted_node(arguments, evictor, fields, spec, expected):
    written = policy(d.TAINTS, arguments, evictor=evictor, **fields)
    assert evictions(*TAINTED, *running("web", 1, 1, **spec), written) == {expected}


def test_a_budget_does_not_recover_within_a_cycle():
    budget = b.disruption_budget("web", maxUnavailable=1)
    assert evictions(*TAINTED, *running("web", 1, 1, 1), budget, policy(d.TAINTS)) == {"1"}


def test_a_cycle_can_evict_the_replacement_that_it_has_caused():
    shy = b.nodes(2, taints=[b.taint("shy", effect="PreferNoSchedule")])
    objects = [*shy, *running("web", 1, **ONE_CPU)]
    arguments = {"includePreferNoSchedule": True}
    assert evictions(*objects, policy(d.TAINTS, arguments)) == {"1", "12"}
    assert evictions(*objects, policy(d.TAINTS, arguments, evictor={"minPodAge": "5m"})) == {"1"}


def test_duplicates_beyond_a_nodes_share_go():
    assert evictions(*NODES, *running("web", 1, 1, 1, 1), policy(d.DUPLICATES)) == {"11"}
    excluding = policy(d.DUPLICATES, {"excludeOwnerKinds": ["ReplicaSet"]})
    assert evictions(*NODES, *running("web", 1, 1, 1, 1), excluding) == {""}


def test_spread_takes_from_either_of_two_full_domains():
    hard, soft = ({"topologySpreadConstraints": [b.spread("web", hard=one)]} for one in (True, False))
    assert evictions(*NODES, *running("web", 1, 1, 2, 2, **hard), policy(d.SPREAD)) == {"1", "2"}
    assert evictions(*NODES, *running("web", 1, 1, 2, 2, **soft), policy(d.SPREAD)) == {""}


def test_spread_spares_a_pod_that_fits_in_no_emptier_domain():
    nodes = [NODES[0], b.node("node-2", "zone-b", cpu="500m")]
    web = running("web", 1, 1, topologySpreadConstraints=[b.spread("web")], **ONE_CPU)
    assert evictions(*nodes, *web, policy(d.SPREAD)) == {""}
    (outcome,) = cycle(*nodes, *web, policy(d.SPREAD, {"topologyBalanceNodeFit": False}))
    assert [one.count for one in outcome.pending] == [1]


def test_one_of_a_pair_that_should_be_apart_goes():
    web = running("web", 1, 3, affinity=b.apart_from("web", b.ZONE))
    assert evictions(*b.nodes(3, zones=2), *web, policy(d.ANTI_AFFINITY)) == {"1", "3"}


def test_required_node_affinity_needs_a_node_that_fits():
    written = policy(d.NODE_AFFINITY, {"nodeAffinityType": [b.REQUIRED]})
    assert evictions(*NODES, *running("web", 1, 2, affinity=b.on_nodes(b.ZONE, "zone-b")), written) == {"1"}
    assert evictions(*NODES, *running("web", 1, 2, affinity=b.on_nodes(b.ZONE, "zone-z")), written) == {""}


@pytest.mark.parametrize(
    ("plugin", "arguments", "expected"),
    [
        (d.LOW, {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}}, "11"),
        (d.LOW, {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}, "numberOfNodes": 1}, ""),
        (d.LOW, {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}, "evictionLimits": {"node": 1}}, "1"),
        (d.LOW, {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 25}}, "1"),
        (d.LOW, {"thresholds": {"cpu": 30}, "targetThresholds": {"cpu": 40}, "useDeviationThresholds": True}, "1"),
    ],
)
def test_a_full_node_gives_pods_to_an_empty_one(plugin, arguments, expected):
    assert evictions(*NODES, *running("web", 1, 1, 1, 1, 2, **ONE_CPU), policy(plugin, arguments)) == {expected}


def test_a_nearly_empty_node_is_emptied():
    written = policy(d.HIGH, {"thresholds": {"cpu": 30}})
    assert evictions(*NODES, *running("web", 1, 1, 2, **ONE_CPU), written) == {"2"}


def test_short_recorded_cycles_are_among_the_outcomes(shared):
    """`python -m conformance.descheduler` tries them all."""
    cases = read_cases(shared / "truth/descheduler.jsonl.gz")
    short = [one for one in cases if sum(sum(n.values()) for n in one["cycles"][0]["evicted"].values()) <= 3]
    assert len(short) > 40
    assert [one["name"] for one in short if not is_foreseen(one["objects"], one["cycles"][0])[0]] == []
