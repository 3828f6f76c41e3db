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
    stateful_set,
)
from podplan._analyses.size.candidate import Candidate
from tests.support.cli import invoke
from tests.support.files import write_yaml
from tests.support.objects import autoscaler, dump, with_metadata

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
    assert nodes_by_goal(sizing) == {"deploy": 3, "roll out": 4, "drain": 3, "lose a zone": 5, "stay up": 3}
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
        *((count, [RULES[name]]) for name, count in nodes_by_goal(sizing).items() if name in RULES),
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
    assert nodes_by_goal(sizing) == {"deploy": 3, "roll out": 3, "drain": 3, "lose a zone": None, "stay up": 3}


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


def test_a_check_that_fails_only_on_more_nodes_than_are_needed_is_met(size):
    quota = resource("v1", "ResourceQuota", "pods", "ops", spec={"hard": {"pods": "5"}})
    web = deployment("web", 4, strategy=rolling(0, 1), affinity=apart_from("web"))
    assert nodes_by_goal(size([quota, daemon_set("agent", namespace="ops"), web]))["deploy"] == 4


def database(replicas):
    disks = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec("disk")}]}
    db = stateful_set("db", replicas, fields=disks, requests={"cpu": "3"}, topologySpreadConstraints=[spread("db")])
    return with_metadata(db, annotations={"podplan.io/quorum": "majority"})


def test_zonal_disks_do_not_keep_a_service_from_staying_up(size, tmp_path):
    sizing = size([database(5)], "--cluster", "zones=3,cpu=4")
    assert (sizing["goals"]["stay up"]["nodes"], sizing["nodes"], sizing["status"]) == (5, 5, 0)
    assert not podplan.outage(database(5), cluster="zones=3,nodes=5,cpu=4").casualties
    recovery = sizing["goals"]["lose a zone"]
    assert (recovery["nodes"], recovery["unmet"][0]["zonalDisk"]) == (None, True)
    assert "'stay up'" in recovery["unmet"][0]["message"]
    text = invoke("size", tmp_path / "app.yaml", "--cluster", "zones=3,cpu=4").stdout
    assert text.startswith("The workloads need 5 nodes.")
    assert "No size meets" not in text


def test_a_replacement_that_gets_a_new_disk_does_not_wait_for_the_old_one(size):
    disks = resource("storage.k8s.io/v1", "StorageClass", "disk", provisioner="disk.example")
    scratch = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec("disk")}}}
    sizing = size([disks, deployment("web", 2, host_port=80, volumes=[scratch])], "--cluster", "zones=2")
    (limit,) = sizing["goals"]["lose a zone"]["unmet"]
    assert (limit["zonalDisk"], sizing["status"]) == (False, 1)


def test_no_size_keeps_a_majority_in_two_zones(size):
    sizing = size([database(3)], "--cluster", "zones=2,cpu=4")
    (limit,) = sizing["goals"]["stay up"]["unmet"]
    assert "can leave 1 of 3 replicas, and its quorum is 2" in limit["message"]
    assert (sizing["goals"]["stay up"]["nodes"], sizing["status"]) == (None, 1)


def test_a_service_that_stays_up_only_on_fewer_nodes_than_are_needed_misses_the_goal(size):
    web = deployment("web", 2, affinity=apart_from("web"))
    api = deployment("api", 3, host_port=80)
    sizing = size([web, api, autoscaler(2, 3)], "--cluster", "zones=3")
    (limit,) = sizing["goals"]["stay up"]["unmet"]
    assert (limit["workload"], sizing["status"]) == (WEB, 1)
    assert "can leave 0 of 2 replicas. This is on the 5 nodes that all the goals need." in limit["message"]


def test_the_clusters_own_daemons_come_up_first(size, tmp_path):
    cluster = dump(tmp_path, *nodes(1), daemon_set("agent", requests={"cpu": "1"}))
    sizing = size([deployment("web", 4, requests={"cpu": "1"})], "--cluster", cluster)
    assert (sizing["goals"]["deploy"]["nodes"], sizing["goals"]["deploy"]["unmet"]) == (2, [])


def test_with_no_time_it_gives_a_lower_bound(size):
    sizing = size([deployment("web", 4, affinity=apart_from("web"))], "--budget", "0")
    assert (sizing["status"], sizing["complete"], sizing["nodes"], sizing["goals"]) == (3, False, 3, {})
    assert sizing["unfinished"] == [*RULES, "stay up"]


def test_on_ctrl_c_it_gives_the_goals_that_it_has(size, monkeypatch, tmp_path):
    subjects = Candidate.subjects

    def until_the_drain(self, rule):
        if rule == "drain-blocked":
            raise KeyboardInterrupt
        return subjects(self, rule)

    monkeypatch.setattr(Candidate, "subjects", until_the_drain)
    sizing = size([deployment("web", 4, affinity=apart_from("web"))])
    assert (sizing["status"], sizing["interrupted"], sizing["nodes"]) == (130, True, 4)
    assert (nodes_by_goal(sizing), sizing["unfinished"][0]) == ({"deploy": 4, "roll out": 4}, "drain")
    assert "The workloads need at least 4 nodes." in invoke("size", tmp_path / "app.yaml").stdout
