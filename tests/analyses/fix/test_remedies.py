"""Which edit is chosen, and what is said about it."""

import pytest

import podplan
from conformance.builders import (
    HOSTNAME,
    ZONE,
    apart_from,
    beside,
    claim_spec,
    claim_volume,
    daemon_set,
    deployment,
    disruption_budget,
    job,
    node,
    nodes,
    on_nodes,
    resource,
    rolling,
    selector,
    spread,
    stateful_set,
    taint,
)
from podplan._analyses.check.check import CheckOptions
from podplan._analyses.fix.draft import Draft, Originals
from podplan._analyses.fix.search import fixes_for
from podplan._analyses.fix.verifier import Finding, Verifier
from podplan._engine.budget import Budget
from podplan._sources.load import load
from podplan._sources.options import InputOptions
from tests.analyses.fix.helpers import WEB, beside_a_cache, fixed, quota, repelling, result_of

PER_REVISION = {"matchLabelKeys": ["pod-template-hash"]}
ONE_TAINTED = [*nodes(2), node("node-3", "zone-c", taints=[taint("dedicated")])]
ONE_LARGE = [node("node-1", "zone-a", cpu="64"), node("node-2", "zone-b", cpu="2"), node("node-3", "zone-c", cpu="2")]

OWN_DISKS = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec("disk")}]}


def spreading(replicas, *constraints, **spec):
    return deployment("web", replicas, topologySpreadConstraints=list(constraints), **spec)


CURES = {
    "old pods count": (beside_a_cache(), "rollout-deadlock", "Add matchLabelKeys: [pod-template-hash] to the spread"),
    "no spare node": ([*nodes(3), repelling()], "rollout-deadlock", "Set maxUnavailable: 1"),
    "a full quota": ([*nodes(3), quota(3), deployment("web", 3)], "rollout-deadlock", "Set maxSurge: 0"),
    "a disk on one node": (
        [
            *nodes(2, zones=1),
            resource("v1", "PersistentVolumeClaim", "data", "default", spec=claim_spec("disk")),
            deployment("web", volumes=[claim_volume("data")]),
        ],
        "rollout-deadlock",
        "Set maxUnavailable: 1",
    ),
    "a host port": (
        [*nodes(2), daemon_set("web", strategy=rolling(1, 0), host_port=80)],
        "rollout-deadlock",
        "Set maxSurge: 0",
    ),
    "a tainted zone": ([*ONE_TAINTED, spreading(4, spread("web"))], "unschedulable", "Set nodeTaintsPolicy: Honor"),
    "a lost zone": ([*nodes(3), spreading(3, spread("web", **PER_REVISION))], "zone-recovery", "Set nodeTaintsPolicy"),
    "an excluded zone": (
        [
            *nodes(3),
            spreading(4, spread("web", nodeAffinityPolicy="Ignore"), affinity=on_nodes(ZONE, "zone-a", "zone-b")),
        ],
        "unschedulable",
        "Set nodeAffinityPolicy: Honor",
    ),
    "too few zones": ([*nodes(2), spreading(3, spread("web", minDomains=3))], "unschedulable", "Lower minDomains to 2"),
    "more replicas than nodes": ([*nodes(3), repelling(4)], "unschedulable", "Turn the anti-affinity into a strict"),
    "nothing to be beside": (
        [*nodes(1), deployment("web", affinity=beside("db"))],
        "unschedulable",
        "Make the pod aff",
    ),
    "a misspelt key": (
        [*nodes(3), spreading(2, spread("web", "topology.kubernetes.io/zones"))],
        "unschedulable",
        "Change",
    ),
    "a misspelt selector": (
        [*ONE_LARGE, spreading(3, spread("wbe"), requests={"cpu": "1"})],
        "zone-outage",
        "Correct the selector",
    ),
    "a selector that is too wide": (
        [
            *nodes(2, zones=1),
            deployment("api", 2, labels={"team": "shop"}, affinity=apart_from("api"), strategy=rolling(0, 1)),
            deployment(
                "web",
                2,
                labels={"team": "shop"},
                strategy=rolling(0, 1),
                affinity={
                    "podAntiAffinity": {
                        "requiredDuringSchedulingIgnoredDuringExecution": [
                            {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"team": "shop"}}}
                        ]
                    }
                },
            ),
        ],
        "unschedulable",
        "Add app: web to the selector",
    ),
    "a budget with nothing to spare": (
        [*nodes(3), deployment("web", 2), disruption_budget("web", minAvailable=2)],
        "drain-blocked",
        "Let the PodDisruptionBudget web allow one eviction",
    ),
}


@pytest.mark.parametrize(("objects", "rule", "summary"), CURES.values(), ids=CURES)
def test_the_least_edit_is_written_and_the_finding_is_gone(tmp_path, objects, rule, summary):
    plan, after = fixed(tmp_path, objects, "--only", rule)
    assert plan["fixed"][0]["fixes"][0]["summary"].startswith(summary)
    assert {one.verdict for one in podplan.check(*after, only=rule).results} <= {"never", "unguarded"}
    assert [one.get("spec", {}).get("replicas") for one in after] == [
        one.get("spec", {}).get("replicas") for one in objects
    ]


def test_check_shows_the_best_fix_with_its_cost():
    (fix,) = result_of(podplan.check(*nodes(3), repelling()), "rollout-deadlock").fixes
    assert (fix.cost, fix.trade_offs, fix.manual_step) == ("One replica is down during a rollout.", (), None)
    assert "+      maxUnavailable: 1\n" in fix.diff


def test_a_workload_with_no_spread_gets_it_strict_over_zones_and_soft_over_nodes(tmp_path):
    cluster = [
        node("node-1", "zone-a", cpu="64"),
        node("node-2", "zone-a", cpu="64"),
        node("node-3", "zone-b", cpu="4"),
    ]
    _, after = fixed(tmp_path, [*cluster, deployment("web", 2, requests={"cpu": "1"})], "--only", "zone-outage")
    constraints = after[-1]["spec"]["template"]["spec"]["topologySpreadConstraints"]
    assert [(one["topologyKey"], one["whenUnsatisfiable"], one["labelSelector"]) for one in constraints] == [
        (ZONE, "DoNotSchedule", selector("web")),
        (HOSTNAME, "ScheduleAnyway", selector("web")),
    ]


def test_a_fix_that_causes_the_next_outage_is_not_written(tmp_path):
    """Strict spread would need a pod in zone-b, which has no room."""
    objects = [
        node("node-1", "zone-a", cpu="8"),
        node("node-2", "zone-b", cpu="1"),
        deployment("web", 4, requests={"cpu": "1"}),
    ]
    plan, after = fixed(tmp_path, objects, "--only", "zone-outage")
    assert (plan["fixed"], after) == ([], objects)
    assert "replicas would stay Pending" in plan["remaining"][0]["advice"]


def test_spread_is_not_written_where_the_disks_that_exist_would_forbid_it(tmp_path):
    objects = [
        *(node(f"node-{number}", "zone-a", cpu="64") for number in (1, 2)),
        node("node-3", "zone-b", cpu="2"),
        stateful_set("db", 2, fields=OWN_DISKS, requests={"cpu": "1"}),
    ]
    plan, after = fixed(tmp_path, objects, "--only", "zone-outage")
    assert after == objects
    assert "data moved to a new disk" in plan["remaining"][0]["fixes"][0]["manualStep"]


def test_a_fix_that_takes_another_workloads_room_says_so(tmp_path):
    objects = [
        node("node-1", "zone-a", cpu="64"),
        node("node-2", "zone-b", cpu="2"),
        deployment(
            "web",
            2,
            requests={"cpu": "1"},
            strategy={"type": "Recreate"},
            affinity={
                "nodeAffinity": {
                    "preferredDuringSchedulingIgnoredDuringExecution": [
                        {
                            "weight": 100,
                            "preference": {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["zone-a"]}]},
                        }
                    ]
                }
            },
        ),
        deployment("db", requests={"cpu": "2"}, nodeSelector={ZONE: "zone-b"}, strategy={"type": "Recreate"}),
    ]
    plan, after = fixed(tmp_path, objects, "--only", "zone-outage")
    (left,) = plan["remaining"]
    assert after == objects
    assert any("unschedulable of Deployment/default/db" in text for text in left["fixes"][0]["tradeOffs"])


def test_a_hard_rule_is_relaxed_for_a_warning_only_on_request(tmp_path):
    objects = [*nodes(3), repelling(strategy=rolling(0, 1))]
    plan, after = fixed(tmp_path, objects)
    assert after == objects
    assert "--only zone-recovery" in plan["remaining"][0]["advice"]
    _, after = fixed(tmp_path, objects, "--only", "zone-recovery")
    assert "affinity" not in after[-1]["spec"]["template"]["spec"]


@pytest.mark.parametrize(("version", "is_offered"), [("1.30", False), ("1.31", True)])
def test_a_field_that_the_version_lacks_is_no_fix(version, is_offered):
    loaded = load(InputOptions(paths=(*nodes(2, zones=1), repelling(2)), kube_version=version))
    bench = Verifier(Draft(Originals(loaded)), CheckOptions(), Budget(float("inf")), [WEB])
    offers = [one for one in fixes_for(bench, Finding(WEB, "rollout-deadlock")) if len(one.edits) == 1]
    keyed = [one for one in offers if "matchLabelKeys" in one.edits[0].summary]
    assert bool(keyed) == is_offered
    # The old pods lack the key, and so still repel the new ones.
    assert all("Apply it first with maxSurge: 0" in one.manual_step for one in keyed)


@pytest.mark.parametrize(
    ("workload", "step"),
    [
        (repelling(4), "Apply it first with"),
        (stateful_set("web", 4, affinity=apart_from("web")), "kubectl delete pod -n default -l app=web"),
        (job("web", affinity=beside("nothing")), "kubectl delete job web"),
    ],
)
def test_a_fix_that_cannot_roll_out_by_itself_states_the_manual_step(tmp_path, workload, step):
    plan, _ = fixed(tmp_path, [*nodes(3), workload], "--only", "unschedulable")
    assert step in plan["fixed"][0]["fixes"][0]["manualStep"]


@pytest.mark.parametrize(
    ("objects", "advice"),
    [
        ([*nodes(2), deployment("web", 5, requests={"cpu": "3"})], "Only more capacity helps"),
        ([*nodes(2), quota(2), deployment("web", 3)], "Only more quota helps"),
        ([*nodes(2), quota(2), deployment("web", 3, requests={"cpu": "3"})], "Only more capacity and quota helps"),
        ([*nodes(2), deployment("web", nodeSelector={"disk": "ssd"})], "not shown to help"),
        ([*nodes(3), stateful_set("db", 3, fields=OWN_DISKS)], "storage that spans zones"),
    ],
)
def test_where_no_edit_helps_it_says_what_does(tmp_path, objects, advice):
    plan, after = fixed(tmp_path, objects)
    assert after == objects
    assert advice in plan["remaining"][0]["advice"]


def test_an_update_in_the_input_is_the_one_that_is_edited(tmp_path):
    old, new = repelling(), repelling(requests={"cpu": "1"})
    _, after = fixed(tmp_path, [*nodes(3), old, new], "--only", "rollout-deadlock")
    assert after[-2] == old
    assert after[-1]["spec"]["strategy"] == {"rollingUpdate": {"maxUnavailable": 1}}


def test_on_the_assumed_cluster_no_rule_is_relaxed_that_more_nodes_would_satisfy():
    report = podplan.check(repelling())
    assert "maxUnavailable" in result_of(report, "rollout-deadlock").fixes[0].summary
    assert result_of(report, "zone-recovery").fixes == ()


def test_a_waived_finding_is_left_alone(tmp_path):
    workload = repelling()
    workload["metadata"]["annotations"] = {"podplan.io/waive-rollout-deadlock": "a node is added first"}
    plan, _ = fixed(tmp_path, [*nodes(3), workload], "--only", "rollout-deadlock")
    assert (plan["fixed"], plan["remaining"]) == ([], [])


def test_no_worse_fix_is_listed_after_one_with_no_side_effect(tmp_path):
    plan, _ = fixed(tmp_path, [*nodes(3), repelling(strategy={"type": "Recreate"})])
    (left,) = plan["remaining"]
    assert [fix["summary"] for fix in left["fixes"]] == ["Turn the anti-affinity into a strict spread over nodes."]
