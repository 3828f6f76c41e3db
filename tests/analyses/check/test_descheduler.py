"""The rule descheduler-loop, and what a policy does to the other verdicts."""

import pytest

import podplan
from conformance import builders as b
from tests.support import descheduler as d
from tests.support.descheduler import policy, result, running
from tests.support.files import write_yaml

LOOP = "descheduler-loop"
SOFT_TOO = {"constraints": ["DoNotSchedule", "ScheduleAnyway"]}
BALANCING = policy(d.LOW, {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}})
FULL_SPOT = [b.node("node-1", cpu="500m", labels={"lifecycle": "spot"}), b.node("node-2"), b.node("node-3")]
WANTS_SPOT = {"affinity": d.prefers(spot=1), "requests": {"cpu": "1"}}


def to_preferred_nodes(**evictor):
    return policy(d.NODE_AFFINITY, {"nodeAffinityType": [b.PREFERRED]}, evictor=evictor)


def test_kivi_c5_loops_and_replays():
    objects = [*d.kivi_c5(), policy(d.DUPLICATES)]
    found = result(LOOP, *objects)
    assert (found.verdict, found.level) == ("always", "warning")
    assert "RemoveDuplicates evicts 1 pod from node-3, and the scheduler puts the replacement back" in found.message
    assert found.replay == ("--all", "--do", "deschedule")
    (outcome,) = podplan.simulate(*objects, steps=["deschedule"], all_outcomes=True).outcomes
    assert outcome.placement[d.WEB] == {group.node: group.count for group in found.end.pods}
    assert "nodeFit: true" in found.fixes[0].summary


def test_kivi_c5_settles_where_the_other_nodes_have_room():
    found = result(LOOP, *d.kivi_c5(has_room=True), policy(d.DUPLICATES))
    assert (found.verdict, found.runs) == ("unguarded", 30)


def test_kivi_c8_loops():
    found = result(LOOP, *d.kivi_c8(), policy(d.SPREAD, SOFT_TOO))
    assert found.verdict in ("always", "possible")
    assert "only on DoNotSchedule" in found.fixes[0].summary


def test_kivi_c8_is_safe_with_hard_constraints_only():
    assert result(LOOP, *d.kivi_c8(), policy(d.SPREAD)).verdict == "never"


def test_a_full_preferred_node_loops_even_with_node_fit():
    found = result(LOOP, *FULL_SPOT, b.deployment("web", **WANTS_SPOT), to_preferred_nodes())
    assert found.verdict == "always"
    assert "only on required affinity" in found.fixes[0].summary


@pytest.mark.parametrize(("evicts_local_storage", "expected"), [(False, "never"), (True, "always")])
def test_a_sidecar_is_local_storage(evicts_local_storage, expected):
    web = b.deployment("web", labels={"sidecar.istio.io/inject": "true"}, **WANTS_SPOT)
    written = to_preferred_nodes(evictLocalStoragePods=evicts_local_storage)
    assert result(LOOP, *FULL_SPOT, web, written).verdict == expected


def test_a_policy_may_select_one_pod_of_a_stateful_set():
    written = to_preferred_nodes(labelSelector={"matchLabels": {"apps.kubernetes.io/pod-index": "1"}})
    assert result(LOOP, *FULL_SPOT, b.stateful_set("web", 2, **WANTS_SPOT), written).verdict == "always"


@pytest.mark.parametrize(
    ("left_out", "written", "rules"),
    [
        ("InterPodAffinity", policy(d.ANTI_AFFINITY), {"affinity": b.apart_from("web")}),
        ("TaintToleration", policy(d.TAINTS), {"tolerations": []}),
    ],
)
def test_a_rule_that_the_scheduler_does_not_enforce_loops(tmp_path, left_out, written, rules):
    config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    config["profiles"] = [{"plugins": {"multiPoint": {"disabled": [{"name": left_out}]}}}]
    file = write_yaml(tmp_path / "scheduler.yaml", config)
    nodes = [b.node(f"node-{number}", taints=[b.taint("old")]) for number in (1, 2)]
    web = b.deployment("web", 3, **{"tolerations": [{"key": "old", "operator": "Exists"}]} | rules)
    assert result(LOOP, *nodes, web, written, scheduler_config=file).verdict in ("always", "possible")


def test_a_negative_limit_is_refused():
    arguments = {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}, "evictionLimits": {"node": -1}}
    with pytest.raises(podplan.InputError, match=r"evictionLimits\.node: must not be negative"):
        podplan.check(b.deployment("web"), policy(d.LOW, arguments))


def test_many_evictions_under_a_limit_are_no_loop():
    nodes = [b.node("node-1", labels={"lifecycle": "demand"}), b.node("node-2", labels={"lifecycle": "spot"})]
    written = policy(d.NODE_AFFINITY, {"nodeAffinityType": [b.REQUIRED, b.PREFERRED]}, maxNoOfPodsToEvictTotal=1)
    required = b.on_nodes("lifecycle", "spot")
    assert result(LOOP, *nodes, *running("web", *[1] * 20, affinity=required), written).verdict == "never"
    both = {"nodeAffinity": required["nodeAffinity"] | d.prefers(spot=1)["nodeAffinity"]}
    assert result(LOOP, *nodes, *running("web", *[1] * 20, affinity=both), written).verdict == "unguarded"


def test_the_rule_is_not_asked_without_a_policy():
    assert podplan.check(*d.kivi_c5(), only=[LOOP]).results == ()


def test_a_plugin_that_is_not_modelled_is_a_premise():
    report = podplan.check(*d.kivi_c5(), policy("PodLifeTime", {"maxPodLifeTimeSeconds": 60}), only=[LOOP])
    assert report.results[0].verdict == "unguarded"
    assert "PodLifeTime" in report.results[0].premises[-1]
    assert "PodLifeTime" in report.not_checked[0].why


def test_an_eviction_can_leave_a_pod_pending():
    nodes = [b.node("node-1", taints=[b.taint("old")]), b.node("node-2", cpu="500m")]
    objects = [*nodes, *running("web", 1, requests={"cpu": "1"})]
    assert result("unschedulable", *objects).verdict == "never"
    found = result("unschedulable", *objects, policy(d.TAINTS))
    assert found.verdict == "possible"
    assert "after 1 cycle of the descheduler" in found.message
    assert found.replay == ("--all", "--do", "deschedule")
    guarded = result("unschedulable", *objects, policy(d.TAINTS, evictor={"nodeFit": True}))
    assert guarded.verdict == "unguarded"
    assert "descheduler" in guarded.premises[0]


def test_an_eviction_can_bring_the_pods_into_one_zone():
    nodes = [b.node("node-1", "zone-a", taints=[b.taint("old")]), b.node("node-2", "zone-b")]
    objects = [*nodes, *running("web", 1, 2)]
    assert result("zone-outage", *objects).verdict == "never"
    found = result("zone-outage", *objects, policy(d.TAINTS))
    assert found.verdict == "possible"
    assert found.message.startswith("After the descheduler's evictions, losing zone-b takes 2")


@pytest.mark.parametrize("rule", ["unschedulable", "rollout-deadlock", "rollout-skew", "zone-outage", "drain-blocked"])
def test_proofs_hold_wherever_evicted_pods_float(rule):
    spread = b.spread("web", matchLabelKeys=["pod-template-hash"], nodeTaintsPolicy="Honor")
    web = b.deployment("web", 6, topologySpreadConstraints=[spread], requests={"cpu": "100m"})
    budget = b.disruption_budget("web", maxUnavailable=1)
    assert result(rule, *b.nodes(6), web, budget, BALANCING).verdict == "never"


def test_a_wider_skew_is_not_proved_among_evictions():
    """From 3, 1, 1, 1, an evicted pod of the last zone may go to the second."""
    spread = b.spread("web", max_skew=2, matchLabelKeys=["pod-template-hash"])
    objects = [*b.nodes(4, zones=4), b.deployment("web", 6, topologySpreadConstraints=[spread])]
    assert result("rollout-skew", *objects).verdict == "never"
    assert result("rollout-skew", *objects, BALANCING).verdict == "unguarded"


def test_a_policy_that_cannot_touch_any_pod_changes_no_verdict():
    objects = [*b.nodes(3), b.stateful_set("web", 3, affinity=b.apart_from("web"))]
    plain, beside = (podplan.check(*objects, *more).results for more in ([], [policy(d.DUPLICATES)]))
    assert [(one.rule, one.verdict) for one in beside] == [*((one.rule, one.verdict) for one in plain), (LOOP, "never")]


SHRINKING = [*b.nodes(6), b.deployment("web", 6, topologySpreadConstraints=[b.spread("web")])]


def test_a_skew_says_whether_the_descheduler_repairs_it():
    repaired = result("scale-down-skew", *SHRINKING, policy(d.SPREAD))
    assert "The descheduler repairs it afterwards, in each" in repaired.message
    assert repaired.fixes == ()
    left = result("scale-down-skew", *SHRINKING, policy(d.TAINTS))
    assert "The descheduler does not repair it." in left.message
    assert "Add a profile" in left.fixes[0].summary


def test_the_offered_policy_repairs_a_scale_down_skew(tmp_path):
    (fix,) = result("scale-down-skew", *SHRINKING).fixes
    file = tmp_path / "policy.yaml"
    file.write_text("".join(line[1:] for line in fix.diff.splitlines(keepends=True)[3:]))
    assert "repairs it afterwards, in each" in result("scale-down-skew", *SHRINKING, descheduler_policy=file).message


def test_no_policy_is_offered_where_a_budget_allows_no_eviction():
    found = result("scale-down-skew", *SHRINKING, b.disruption_budget("web", maxUnavailable=0))
    assert (found.verdict, found.fixes) == ("possible", ())
