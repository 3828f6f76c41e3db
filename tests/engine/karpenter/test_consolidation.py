"""`simulate --do consolidate` on Karpenter's nodes."""

import json

import pytest

from conformance import builders as b
from tests.support.cli import invoke
from tests.support.karpenter import bought, machine, machines, pool
from tests.support.objects import dump, running, with_metadata

KEEP = {"karpenter.sh/do-not-disrupt": "true"}
WEB = "Deployment/default/web"


def web(*hosts, cpu="500m", **spec):
    return running(b.deployment("web", len(hosts), requests={"cpu": cpu}, **spec), *hosts)


@pytest.fixture
def consolidated(tmp_path):
    def reports(*objects):
        run = invoke("simulate", "--cluster", dump(tmp_path, *objects), "--do", "consolidate", "--all", "-o", "json")
        found = [one["consolidation"] for one in json.loads(run.stdout)["outcomes"]]
        assert run.exit_code == any(one["churns"] for one in found), run.stdout + run.stderr
        return found

    return reports


def test_empty_and_underused_nodes_go(consolidated):
    reports = consolidated(pool(), machines(), *map(bought, "abc"), b.node("static", cpu="100m"), web("a", "b"))
    assert {frozenset(one["removed"]) for one in reports} == {frozenset("ac"), frozenset("bc")}
    assert {(one["saving"], len(one["added"]), len(one["kept"])) for one in reports} == {(0.2, 0, 1)}


def test_a_large_node_is_replaced_by_a_cheaper_one_and_the_text_says_so(consolidated, tmp_path):
    objects = pool(), machines(), bought("a", kind="large", cpu="8"), web("a")
    (report,) = consolidated(*objects)
    assert report["added"] == {"main-1": {"pool": "main", "type": "small", "zone": "zone-a", "price": 0.1}}
    assert report["kept"]["main-1"]["workload"] == WEB
    text = invoke("simulate", "--cluster", dump(tmp_path, *objects), "--do", "consolidate").stdout
    assert "removes 1 node and adds 1, which saves 0.2 an hour" in text
    assert f"main-1 stays: Karpenter finds no other node for a pod of {WEB}" in text


def test_several_nodes_are_replaced_by_one(consolidated):
    names, types = "abcd", [machine("small", 2, 0.1), machine("large", 8, 0.25)]
    objects = (
        pool(disruption={"budgets": [{"nodes": "100%"}]}),
        types,
        *map(bought, names),
        web(*names, cpu="1500m"),
    )
    (report,) = consolidated(*objects)
    assert (list(report["removed"]), report["saving"]) == (list(names), 0.15)
    # The default budget lets only one node go at a time.
    assert not consolidated(pool(), *objects[1:])[0]["removed"]


def protected_pods(value="true"):
    *owners, one, other = web("a", "b")
    return [*owners, *(with_metadata(pod, annotations=dict.fromkeys(KEEP, value)) for pod in (one, other))]


@pytest.mark.parametrize(
    ("disruption", "objects", "workload", "reason"),
    [
        ({}, protected_pods(), WEB, "has the annotation karpenter.sh/do-not-disrupt"),
        ({}, [*web("a", "b"), b.disruption_budget("web", minAvailable=2)], WEB, "PodDisruptionBudget web lets no pod"),
        ({}, web("a", "b", affinity=b.apart_from("web")), WEB, "no cheaper node"),
        ({"consolidationPolicy": "WhenEmpty"}, web("a", "b"), WEB, "only empty nodes"),
        ({"consolidateAfter": "Never"}, web("a", "b"), None, "consolidateAfter: Never"),
        ({"budgets": [{"nodes": "0", "reasons": ["Underutilized"]}]}, web("a", "b"), None, "disruption budgets"),
    ],
)
def test_each_node_that_stays_has_its_reason(consolidated, disruption, objects, workload, reason):
    (report,) = consolidated(pool(disruption=disruption), machines(), bought("a"), bought("b"), objects)
    assert not report["removed"]
    assert [(one["workload"], reason in one["reason"]) for one in report["kept"].values()] == [(workload, True)] * 2


def test_an_annotated_node_stays_and_takes_the_pods(consolidated):
    (report,) = consolidated(pool(), machines(), with_metadata(bought("a"), annotations=KEEP), bought("b"), web("b"))
    assert list(report["removed"]) == ["b"]


def test_a_spot_node_is_not_replaced_by_another(consolidated):
    types = [machine(name, cpus, cpus, capacityTypes=["spot"]) for name, cpus in (("small", 2), ("large", 8))]
    (report,) = consolidated(pool(), types, bought("a", kind="large", cpu="8", capacity_type="spot"), web("a"))
    assert "spot node" in report["kept"]["a"]["reason"]


def test_nodes_churn_where_the_scheduler_keeps_placing_a_pod_otherwise_than_karpenter_planned(consolidated, tmp_path):
    """Karpenter means web for the tiny node. The scheduler gives it the room that a larger pod needs instead."""
    larger = (
        running(b.deployment(name, 1, requests={"cpu": cpu}), host)
        for name, cpu, host in (("api", "1", "a"), ("db", "900m", "b"))
    )
    nodes = bought("a", cpu="1900m"), bought("b", cpu="1900m"), b.node("tiny", "zone-a", cpu="500m")
    objects = pool(), machine("small", 2, 0.1), *nodes, web("a"), *larger
    assert {one["churns"] for one in consolidated(*objects)} == {True, False}
    text = invoke("simulate", "--cluster", dump(tmp_path, *objects), "--do", "consolidate", "--all").stdout
    assert "Consolidation may never end" in text


@pytest.mark.parametrize(("value", "stays"), [("true", True), ("1h30m", True), ("false", False), ("no", False)])
def test_only_true_or_a_duration_protects_a_pod(consolidated, value, stays):
    reports = consolidated(pool(), machines(), bought("a"), bought("b"), protected_pods(value))
    assert {not one["removed"] for one in reports} == {stays}
