import json

import pytest

import podplan
from conformance.builders import (
    apart_from,
    claim_spec,
    claim_volume,
    daemon_set,
    deployment,
    disruption_budget,
    node,
    nodes,
    resource,
    rolling,
    spread,
)
from tests.support.cli import invoke
from tests.support.files import write_yaml
from tests.support.objects import autoscaler

RULES = {
    "deploy": "unschedulable",
    "roll out": "rollout-deadlock",
    "drain": "drain-blocked",
    "lose a zone": "zone-recovery",
}
WEB = "Deployment/default/web"


@pytest.fixture
def size(tmp_path):
    def run(objects, *flags):
        done = invoke("size", write_yaml(tmp_path / "app.yaml", objects), *flags, "-o", "json")
        sizing = json.loads(done.stdout)
        return sizing | {"status": done.exit_code, "goals": {goal["goal"]: goal for goal in sizing["goals"]}}

    return run


def nodes_by_goal(sizing):
    return {name: goal["nodes"] for name, goal in sizing["goals"].items()}


def test_each_goal_has_its_number_and_what_sets_it(size):
    sizing = size([deployment("web", 3, affinity=apart_from("web")), deployment("api")])
    assert nodes_by_goal(sizing) == {"deploy": 3, "roll out": 4, "drain": 3, "lose a zone": 5}
    assert (sizing["nodes"], sizing["status"]) == (5, 0)
    assert [(one["workload"], one["rule"]) for one in sizing["goals"]["roll out"]["setBy"]] == [
        (WEB, "rollout-deadlock")
    ]
    assert "4 cpus and 16Gi" in sizing["assumptions"][0]


@pytest.mark.parametrize(
    ("objects", "zones"),
    [
        ([deployment("web", 6, requests={"cpu": "1500m"})], 3),
        ([daemon_set("agent", requests={"cpu": "1"}), deployment("web", 4, requests={"cpu": "2"})], 2),
        ([deployment("web", 4, requests={"cpu": "3"}), disruption_budget("web", maxUnavailable=1)], 2),
        ([deployment("web", 16, requests={"cpu": "3"}, strategy=rolling(0, 1))], 3),
    ],
)
def test_check_agrees_at_the_size_and_one_below(size, objects, zones):
    def fails(count, rules):
        report = podplan.check(*objects, cluster=f"zones={zones},nodes={count},cpu=4", only={"unschedulable", *rules})
        return any(one.verdict in ("always", "possible") for one in report.results)

    sizing = size(objects, "--cluster", f"zones={zones},cpu=4")
    asked = [
        (sizing["nodes"], RULES.values()),
        *((count, [RULES[name]]) for name, count in nodes_by_goal(sizing).items()),
    ]
    for count, rules in asked:
        assert not fails(count, rules)
        assert count == zones or fails(count - 1, rules)


def test_a_goal_that_no_size_meets_is_named(size):
    sizing = size(
        [
            deployment("web", 2),
            disruption_budget("web", minAvailable=2),
            deployment("api", 4, affinity=apart_from("api")),
        ]
    )
    drain = sizing["goals"]["drain"]
    assert (drain["nodes"], drain["nodesForTheRest"], sizing["status"]) == (None, 4, 1)
    assert "allows no eviction" in drain["unmet"][0]["message"]
    assert sizing["nodes"] == 6


def test_a_finding_that_more_nodes_bring_on_has_no_cure(size):
    disk = resource("v1", "PersistentVolumeClaim", "data", "default", spec=claim_spec("disk"))
    web = deployment("web", 1, volumes=[claim_volume("data")])
    rollout = size([disk, web, deployment("api", 3, affinity=apart_from("api"))])["goals"]["roll out"]
    assert (rollout["nodes"], rollout["nodesForTheRest"]) == (None, 4)
    assert [limit["workload"] for limit in rollout["unmet"]] == [WEB]


def test_the_size_holds_at_the_autoscalers_maximum(size):
    sizing = size([deployment("web", 2, affinity=apart_from("web")), autoscaler(2, 3)])
    assert sizing["goals"]["roll out"]["nodes"] == 4


def test_strict_spread_never_recovers_from_a_zones_loss(size):
    sizing = size(
        [deployment("web", 6, topologySpreadConstraints=[spread("web", matchLabelKeys=["pod-template-hash"])])]
    )
    assert nodes_by_goal(sizing) == {"deploy": 3, "roll out": 3, "drain": 3, "lose a zone": None}


def test_given_nodes_are_patterns_and_each_kind_is_counted(size):
    gpu = node("gpu-1", "zone-a", extended={"example.com/gpu": "1"})
    model = deployment("model", 2, requests={"example.com/gpu": "1"})
    sizing = size([*nodes(5, zones=1), gpu, model])
    assert {group["name"]: group["nodes"] for group in sizing["groups"]} == {"like node-1": 1, "like gpu-1": 3}
    assert "lose a zone" not in sizing["goals"]


def test_the_default_node_is_large_enough_for_the_largest_pod(size):
    sizing = size([deployment("web", requests={"cpu": "6"})])
    assert (sizing["nodes"], sizing["groups"][0]["allocatable"]["cpu"]) == (3, "16")


def test_the_text_leads_with_the_number(tmp_path):
    file = write_yaml(tmp_path / "app.yaml", deployment("web", 3, affinity=apart_from("web")))
    assert invoke("size", file).stdout.startswith("The workloads need 5 nodes.")
    assert invoke("size", file, "--budget", "0").exit_code == 3


def test_a_check_that_fails_only_on_more_nodes_than_are_needed_is_met(size):
    quota = resource("v1", "ResourceQuota", "pods", "ops", spec={"hard": {"pods": "5"}})
    web = deployment("web", 4, strategy=rolling(0, 1), affinity=apart_from("web"))
    assert nodes_by_goal(size([quota, daemon_set("agent", namespace="ops"), web]))["deploy"] == 4
