"""What `plan` says a change breaks and mends."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import podplan
from conformance import builders as b
from tests.analyses.plan.helpers import ERRORS, SMALL_NODES, Planned, planned, refusal
from tests.support.cli import invoke
from tests.support.git import change, commit
from tests.support.objects import with_metadata
from tests.support.repository import one_per_node

HANGS = ("web", "rollout-deadlock")


def web(cpu="500m", replicas=3, **spec):
    return b.deployment("web", replicas, requests={"cpu": cpu}, **spec)


def with_image(workload, image):
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = image
    return workload


def test_a_larger_request_breaks_the_rollout_and_gets_a_fix():
    plan = planned({"web.yaml": web()}, {"web.yaml": web("2500m")}, SMALL_NODES)
    assert plan.status == 1
    details = ["requests.cpu 500m → 2500m"]
    assert plan.json["changes"] == [
        {"workload": "Deployment/default/web", "action": "change", "environment": None, "details": details}
    ]
    assert plan.having("new") == {HANGS: ("never", "always")}
    (finding,) = (one for one in plan.json["results"] if one["status"] == "new")
    assert "+      maxUnavailable: 1" in finding["fixes"][0]["diff"]
    assert finding["location"]["file"] == "web.yaml"


def test_old_pods_block_a_version_that_is_fine_alone():
    plan = planned({"web.yaml": one_per_node("web", 3, strategy=b.rolling(0, 1))}, {"web.yaml": web()}, SMALL_NODES)
    assert invoke("check", ".", SMALL_NODES, *ERRORS).exit_code == 0
    assert (plan.status, plan.having("new")) == (1, {HANGS: ("never", "always")})


def test_two_workloads_that_roll_at_once_can_block_each_other():
    def pair(image):
        keyed = [b.spread("web", b.HOSTNAME, matchLabelKeys=["pod-template-hash"])]
        front = b.deployment("web", 2, affinity=b.beside("db"), topologySpreadConstraints=keyed)
        back = b.deployment("db", 2, topologySpreadConstraints=[b.spread("db", b.HOSTNAME)])
        return [with_image(back, image), with_image(front, "web:2" if image == "db:2" else "web:1")]

    assert planned({"all.yaml": pair("db:1")}, {"all.yaml": pair("db:2")}, SMALL_NODES).having("new") == {
        HANGS: ("never", "possible")
    }


def test_a_disk_that_always_hung_a_rollout_is_no_new_finding():
    def files(version):
        claim = b.resource("v1", "PersistentVolumeClaim", "data", spec=b.claim_spec("standard"))
        return {"web.yaml": [claim, web(replicas=1, labels={"chart": version}, volumes=[b.claim_volume("data")])]}

    plan = planned(files("v1"), files("v2"))
    assert (plan.having("new"), plan.having("same")[HANGS][1]) == ({}, "possible")


def test_a_cure_that_cannot_roll_out_has_mended_nothing():
    plan = planned({"web.yaml": one_per_node("web", 3)}, {"web.yaml": web()}, SMALL_NODES)
    assert plan.having("same")[HANGS] == ("always", "always")
    change({"web.yaml": one_per_node("web", 3, strategy=b.rolling(0, 1))})
    assert Planned(SMALL_NODES).having("fixed") == {HANGS: ("always", "never")}


def test_what_failed_before_fails_no_format():
    plan = planned({"web.yaml": web("2500m")}, {"web.yaml": with_image(web("2500m"), "web:2")}, SMALL_NODES)
    assert (plan.status, plan.having("same")[HANGS]) == (0, ("always", "always"))
    runs = {one: invoke("plan", "--base=HEAD", SMALL_NODES, *ERRORS, "-o", one) for one in ("sarif", "junit", "html")}
    assert {run.exit_code for run in runs.values()} == {0}
    assert [one["level"] for one in json.loads(runs["sarif"].stdout)["runs"][0]["results"]] == ["note"]
    assert ElementTree.fromstring(runs["junit"].stdout).get("failures") == "0"
    assert "image registry.example/app:1 → web:2" in runs["html"].stdout


def test_a_workload_that_no_longer_deploys_has_mended_nothing():
    budget = b.disruption_budget("web", maxUnavailable=0)
    plan = planned({"web.yaml": [web(), budget]}, {"web.yaml": [web("9"), budget]}, SMALL_NODES)
    assert plan.having("new").keys() == {HANGS, ("web", "unschedulable")}
    assert not plan.having("fixed")


def test_a_workload_that_never_deployed_has_no_new_fault():
    plan = planned({"web.yaml": web("8")}, {"web.yaml": web("9")}, SMALL_NODES)
    assert (plan.status, plan.having("new")) == (0, {})


@pytest.mark.parametrize("bystanders", [0, 9])
def test_a_change_takes_a_neighbours_room(bystanders):
    others = [b.deployment(f"idle-{number}") for number in range(bystanders)]
    agents = [b.daemon_set("agent", requests={"cpu": cpu}) for cpu in ("100m", "1")]
    plan = planned({"a.yaml": agents[0], "web.yaml": [web("1600m"), *others]}, {"a.yaml": agents[1]}, SMALL_NODES)
    assert (plan.changes, plan.having("new")) == ({"agent": "change"}, {HANGS: ("never", "always")})


def test_a_removed_workload_takes_its_findings_along_and_strands_its_neighbour():
    others = [b.deployment(f"idle-{number}") for number in range(9)]
    cache = [b.deployment("cache"), b.disruption_budget("cache", maxUnavailable=0)]
    plan = planned({"cache.yaml": cache, "web.yaml": [web(affinity=b.beside("cache")), *others]}, {"cache.yaml": None})
    assert plan.changes == {"cache": "remove"}
    assert plan.having("new")["web", "unschedulable"][1] == "always"
    assert plan.having("fixed")["cache", "drain-blocked"] == ("always", "never")
    assert "idle" not in json.dumps(plan.json["results"])
    assert "the other 9 workloads" in plan.assumed


def test_an_added_workload_comes_after_those_that_run():
    large = [b.deployment(name, 3, requests={"cpu": "3"}, strategy=b.rolling(0, 1)) for name in ("api", "web")]
    new = planned({"web.yaml": large[1]}, {"api.yaml": large[0]}, SMALL_NODES).having("new")
    assert (new["api", "unschedulable"][1], new["web", "unschedulable"][1]) == ("always", "possible")


CLAIM = b.resource("v1", "PersistentVolumeClaim", "data", spec=b.claim_spec("standard"))
PRIORITY = b.resource("scheduling.k8s.io/v1", "PriorityClass", "high", value=1000)


@pytest.mark.parametrize(
    ("needed", "spec"),
    [
        (PRIORITY, {"priorityClassName": "high"}),
        (b.resource("node.k8s.io/v1", "RuntimeClass", "kata", handler="kata"), {"runtimeClassName": "kata"}),
        (b.resource("v1", "Namespace", "shop"), {"namespace": "shop"}),
        (CLAIM, {"volumes": [b.claim_volume("data")]}),
    ],
)
def test_what_the_change_deletes_is_not_assumed_to_exist(needed, spec):
    plan = planned({"needed.yaml": needed, "web.yaml": web(replicas=1, **spec)}, {"needed.yaml": None})
    assert (plan.status, plan.having("new")) == (1, {("web", "unschedulable"): ("never", "always")})
    assert "is not in the input" not in plan.text.replace("StorageClass standard is not in the input", "")


def test_a_class_may_leave_the_cluster_file_or_move_into_the_manifests():
    files = {"k8s/web.yaml": web(priorityClassName="high"), "nodes.yaml": [*b.nodes(3), PRIORITY]}
    assert planned(files, {"nodes.yaml": b.nodes(3)}, "k8s", "--cluster=nodes.yaml").status == 1
    change({"k8s/class.yaml": PRIORITY})
    assert Planned("k8s", "--cluster=nodes.yaml").status == 0


def test_a_claim_that_helm_keeps_is_not_deleted():
    kept = with_metadata(CLAIM, annotations={"helm.sh/resource-policy": "keep"})
    files = {"claim.yaml": kept, "web.yaml": web(replicas=1, volumes=[b.claim_volume("data")])}
    assert not planned(files, {"claim.yaml": None}).having("new")


@pytest.mark.parametrize(("cpu", "new"), [("500m", {HANGS: ("never", "possible")}), ("3500m", {})])
def test_old_pods_count_against_a_lower_quota(cpu, new):
    stuck = b.deployment("api", namespace="other", requests={"cpu": "9"})
    files = {"a.yaml": stuck, "web.yaml": [quota("4"), web("1")]}
    assert planned(files, {"web.yaml": [quota(cpu), web("100m")]}, SMALL_NODES).having("new") == new


def quota(cpu):
    return b.resource("v1", "ResourceQuota", "limit", "default", spec={"hard": {"requests.cpu": cpu}})


def autoscaler(most):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": most}
    return b.resource("autoscaling/v2", "HorizontalPodAutoscaler", "limit", "default", spec=spec)


def budget(unavailable):
    return b.disruption_budget("web", maxUnavailable=unavailable) | {"metadata": {"name": "limit"}}


@pytest.mark.parametrize(
    ("before", "after", "detail", "rule"),
    [
        (quota("4"), quota("1500m"), "hard.requests.cpu 4 → 1500m", "rollout-deadlock"),
        (autoscaler(4), autoscaler(30), "maxReplicas 4 → 30", "scale-up-blocked"),
        (budget(1), budget(0), "maxUnavailable 1 → 0", "drain-blocked"),
    ],
)
def test_a_policy_changes_for_a_workload_that_does_not(before, after, detail, rule):
    files = {"web.yaml": [web(), *(b.deployment(f"idle-{n}", namespace="other") for n in range(9))], "p.yaml": before}
    plan = planned(files, {"p.yaml": after}, SMALL_NODES, rules=[f"--only={rule}"])
    assert (plan.changes, plan.details) == ({}, {"limit": [detail]})
    assert plan.having("new").keys() == {("web", rule)}


@pytest.mark.parametrize(
    ("before", "after", "details"),
    [
        ({"nodes.yml": b.nodes(4)}, {"nodes.yml": b.nodes(3)}, {"node-4": []}),
        (
            {".podplan.yaml": "version: 1\npaths: [k8s]\ncluster: zones=3,nodes=4\n"},
            {".podplan.yaml": "version: 1\npaths: [k8s]\ncluster: zones=3,nodes=3\n"},
            {"node": ["nodes 4 → 3"]},
        ),
    ],
)
def test_the_cluster_is_that_of_the_revision(before, after, details):
    files = {"k8s/web.yaml": one_per_node("web", 3), ".podplan.yaml": "version: 1\npaths: [k8s]\ncluster: nodes.yml\n"}
    plan = planned(files | before, after)
    assert (plan.details, plan.having("new")) == (details, {HANGS: ("never", "always")})


def test_the_assumed_clusters_growth_mends_nothing():
    plan = planned({"web.yaml": one_per_node("web", 3)}, {"db.yaml": one_per_node("db", 5, strategy=b.rolling(0, 1))})
    assert (plan.changes, plan.having("fixed"), plan.having("new")) == ({"db": "add"}, {}, {})


def test_another_spelling_is_no_change():
    commit({"web.yaml": web("500m")})
    change({"web.yaml": None, "k8s/moved.json": json.dumps(web("0.5", nodeSelector={}))})
    run = invoke("plan", "--base=HEAD")
    assert run.stdout == "Passed: nothing that bears on placement changes; no new findings.\n"


def test_a_changed_variable_is_a_rollout_and_its_value_is_not_shown():
    after = web()
    after["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "TOKEN", "value": "hunter2"}]
    plan = planned({"web.yaml": web()}, {"web.yaml": after})
    assert plan.details == {"web": ["pod template: env changed"]}
    assert "hunter2" not in plan.text


def test_waivers_and_the_baseline_accept_what_is_new():
    commit({"web.yaml": web(), "old.yaml": b.deployment("old")})
    change({"web.yaml": web("2500m")})
    entry = {"workload": "Deployment/default/old", "rule": "unschedulable", "level": "error", "verdict": "always"}
    Path("../known.json").write_text(json.dumps({"podplanBaseline": 1, "findings": [entry]}))
    assert Planned(SMALL_NODES, "--baseline=../known.json", "--update-baseline").status == 0
    assert entry in json.loads(Path("../known.json").read_text())["findings"]
    assert Planned(SMALL_NODES, "--baseline=../known.json").status == 0
    waiver = "{workload: '*', rule: rollout-deadlock, reason: Known.}"
    change({".podplan.yaml": f"version: 1\nwaivers: [{waiver}]\n"})
    plan = Planned(SMALL_NODES)
    assert (plan.status, plan.having("new")) == (0, {HANGS: ("never", "always")})


def test_a_plan_that_runs_out_of_time_has_not_passed():
    commit({"db.yaml": b.deployment("db")})
    change({"web.yaml": web("2500m")})
    plan = Planned(SMALL_NODES, "--budget=0")
    assert (plan.status, plan.having("same")[HANGS]) == (3, (None, "unknown"))
    assert plan.having("same")["db", "rollout-deadlock"] == ("unknown", "unknown")


def test_one_workload_can_be_asked_about():
    plan = planned({"web.yaml": web()}, {"web.yaml": web("2500m"), "db.yaml": b.deployment("db")}, "--workload=db")
    assert {one["workload"] for one in plan.json["results"]} == {"Deployment/default/db"}
    assert "no workload 'nope'" in refusal("--base=HEAD", "--workload=nope")


def test_without_a_base_the_base_is_what_runs():
    running = web(replicas=1) | {"status": {"observedGeneration": 1}}
    running["metadata"]["uid"] = "1"
    pod = b.pod("web-abc-x", {"app": "web", "pod-template-hash": "abc"}, requests={"cpu": "500m"}, nodeName="node-1")
    pod["metadata"]["ownerReferences"] = [
        {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-abc", "uid": "2", "controller": True}
    ]
    change({"dump.yaml": [*b.nodes(1), running, pod], "web.yaml": web("3800m", 1)})
    plan = Planned("web.yaml", "--cluster=dump.yaml", base=None)
    assert (plan.details, plan.having("new")) == ({"web": ["requests.cpu 500m → 3800m"]}, {HANGS: ("never", "always")})
    assert "give --base" in refusal("web.yaml", SMALL_NODES)


def test_the_python_api_takes_a_revision_or_a_path(repository):
    commit({"web.yaml": web(), "old/web.yaml": web()})
    change({"web.yaml": web("2500m")})
    flags = {"cluster": "zones=3,nodes=3,cpu=4", "only": "rollout-deadlock"}
    for manifest, base in (("web.yaml", "HEAD"), (web("2500m"), Path("old"))):
        plan = podplan.plan(manifest, base=base, **flags)
        assert isinstance(plan, podplan.Plan)
        assert [(one.before, one.verdict, one.status) for one in plan.results] == [("never", "always", "new")]
    assert Path.cwd() == repository
    assert [one.action for one in podplan.plan(base="HEAD", exclude=["old"], **flags).changes] == ["change"]


def test_a_workload_that_is_left_out_is_no_missing_target():
    others = [b.deployment(f"app-{number}") for number in range(9)]
    plan = planned({"app.yaml": [web(), autoscaler(4), *others]}, {"app.yaml": [web(), autoscaler(4), *others[1:]]})
    assert ("the other 9 workloads" in plan.assumed, "its target" in plan.assumed) == (True, False)
