"""Verdicts that depend on what is new in Kubernetes 1.35 to 1.37."""

import pytest

import podplan
from conformance import builders as b
from tests.support.cli import invoke
from tests.support.equipment import (
    DRIVER,
    FEATURE,
    GPU,
    RESTARTING_ALL,
    csi_nodes,
    device_class,
    disk,
    reporting,
)
from tests.support.files import write_yaml
from tests.support.objects import CRASHING, READY, WEB, autoscaler, dump, failing, judged, pod_of, stored

THREE = b.nodes(3)
BY_CLASS_NAME = "deviceclass.resource.kubernetes.io/gpus"
ONE_GPU_EACH = b.nodes(3, extended={GPU: "1"})


def wanting(resource, replicas=2):
    return b.deployment("web", replicas, requests={resource: "1"})


@pytest.mark.parametrize(
    ("objects", "version", "verdict"),
    [
        ([*THREE, device_class(), wanting(GPU)], "1.36", "unguarded"),
        ([*THREE, device_class(), wanting(GPU)], "1.35", "always"),
        ([*THREE, device_class("example.com/other"), wanting(GPU)], "1.36", "always"),
        ([*THREE, wanting(BY_CLASS_NAME)], "1.37", "unguarded"),
        ([device_class(), wanting(GPU)], "1.36", "unguarded"),
        ([*ONE_GPU_EACH, device_class(), wanting(GPU, 3)], "1.36", "never"),
        ([*ONE_GPU_EACH, device_class(), wanting(GPU, 4)], "1.36", "always"),
        ([*ONE_GPU_EACH[:2], THREE[2], device_class(), wanting(GPU, 4)], "1.36", "unguarded"),
        ([*THREE, device_class(), b.deployment("web", requests={GPU: "1", "cpu": "5"})], "1.36", "always"),
        ([*THREE, device_class(), b.deployment("web")], "1.36", "never"),
    ],
)
def test_a_resource_that_a_device_class_supplies_is_a_premise(objects, version, verdict):
    result = judged("unschedulable", *objects, kube_version=version)
    assert result.verdict == verdict
    assert any("DeviceClass gpus" in one for one in result.premises) == (verdict == "unguarded")


def test_a_class_that_the_version_does_not_use_is_named():
    (gap,) = podplan.check(*THREE, device_class(), wanting(GPU), only=["unschedulable"]).not_checked
    assert (gap.object, "--kube-version" in gap.why) == ("DeviceClass/gpus", True)


IN_A_ZONE = {"matchLabels": {"app": "web"}, "matchExpressions": [{"key": b.ZONE, "operator": "Exists"}]}
APART = {"podAntiAffinity": {b.REQUIRED: [{"topologyKey": b.HOSTNAME, "labelSelector": IN_A_ZONE}]}}
ZONAL_BUDGET = b.disruption_budget("web", maxUnavailable=0, selector=IN_A_ZONE)


@pytest.mark.parametrize(
    ("rule", "objects", "verdict"),
    [
        ("unschedulable", [b.deployment("web", 4, affinity=APART)], "unguarded"),
        ("drain-blocked", [b.deployment("web", 2), ZONAL_BUDGET], "unguarded"),
        (
            "drain-blocked",
            [b.deployment("web", 2), ZONAL_BUDGET | {"metadata": {"name": "x", "namespace": "x"}}],
            "never",
        ),
    ],
)
def test_a_selector_that_reads_the_zone_of_a_bound_pod_is_a_premise(rule, objects, verdict):
    verdicts = [judged(rule, *THREE, *objects, kube_version=version).verdict for version in ("1.34", "1.35")]
    assert verdicts == ["never", verdict]


def test_simulate_and_explain_place_such_a_pod_and_say_what_they_left_out(tmp_path):
    file = write_yaml(tmp_path / "app.yaml", device_class(), wanting(GPU))
    for command in (["simulate"], ["explain", "--pod", "deployment/web"]):
        run = invoke(*command, file, "--cluster", "zones=3,nodes=3", "--kube-version", "1.36", "-o", "json")
        assert run.exit_code == 0, run.output
        assert f"a node that lists no {GPU} is taken to have enough" in run.stdout
        assert "Insufficient" not in run.stdout


@pytest.mark.parametrize("name", ["cpu", 7, ["example.com/gpu"]])
def test_a_device_class_must_name_an_extended_resource(name):
    with pytest.raises(podplan.InputError, match=r"spec\.extendedResourceName"):
        podplan.check(device_class(name), wanting(GPU), kube_version="1.36")


def test_a_plan_that_removes_the_device_class_strands_its_pods(tmp_path):
    base = write_yaml(tmp_path / "base.yaml", device_class(), wanting(GPU))
    head = write_yaml(tmp_path / "head.yaml", wanting(GPU))
    run = invoke("plan", head, "--base", base, "--cluster", "zones=3,nodes=3", "--kube-version", "1.36")
    assert run.exit_code == 1, run.output
    assert GPU in run.stdout


RESTARTS = b.deployment("web", **RESTARTING_ALL)
MOUNTS = [*disk(True), b.deployment("web", volumes=[b.claim_volume("data")])]


@pytest.mark.parametrize(
    ("objects", "verdict", "named"),
    [
        ([*THREE, RESTARTS], "unguarded", FEATURE),
        ([*(reporting(node, "v1.37.0", FEATURE) for node in THREE), RESTARTS], "never", ""),
        ([*(reporting(node, "v1.35.4") for node in THREE), RESTARTS], "always", FEATURE),
        ([*THREE, b.deployment("web", hostNetwork=True, hostUsers=False)], "unguarded", "UserNamespacesHostNetwork"),
        ([*THREE, *MOUNTS], "unguarded", DRIVER),
        ([*THREE, *csi_nodes([], [DRIVER], []), *MOUNTS], "never", ""),
        ([*THREE, *csi_nodes([], [], []), *MOUNTS], "always", DRIVER),
    ],
)
def test_what_a_node_must_have_is_checked_or_else_a_premise(objects, verdict, named):
    result = judged("unschedulable", *objects, kube_version="1.37")
    assert result.verdict == verdict
    assert named in " ".join((result.message, *result.premises))


@pytest.mark.parametrize(
    ("version", "partition", "hangs"), [("1.35.3", 0, True), ("1.37", 0, False), ("1.37", 1, True)]
)
def test_a_parallel_set_replaces_its_broken_old_pods(tmp_path, version, partition, hangs):
    fields = {"podManagementPolicy": "Parallel", "updateStrategy": {"rollingUpdate": {"partition": partition}}}
    old, update = (b.stateful_set("db", 3, fields=fields, requests={"cpu": cpu}) for cpu in "12")
    pods = (pod_of(old, f"db-{n}", f"node-{n + 1}", status) for n, status in enumerate((CRASHING, READY, READY)))
    cluster = dump(tmp_path, *THREE, stored(old), *pods)
    result = judged(
        "rollout-deadlock", update, workload="StatefulSet/default/db", cluster=cluster, kube_version=version
    )
    assert result.verdict == ("always" if hangs else "never")


def test_an_old_pod_that_is_starting_may_or_may_not_go_out_of_turn(tmp_path):
    fields = {"podManagementPolicy": "Parallel"}
    old = b.stateful_set("db", 2, fields=fields, labels={"controller-revision-hash": "old"})
    new = b.stateful_set("db", 2, fields=fields, nodeSelector={"no": "node"})
    rolling = stored(new) | {"status": {"currentRevision": "old", "updateRevision": "new"}}
    pods = pod_of(old, "db-0", "node-1", {"phase": "Pending"}), pod_of(old, "db-1", "node-2")
    cluster = dump(tmp_path, *THREE, rolling, *pods)
    simulation = podplan.simulate(cluster=cluster, kube_version="1.37", all_outcomes=True)
    left = [one.placement.get("StatefulSet/default/db", {}) for one in simulation.outcomes]
    assert sorted(map(sorted, left)) == [["node-1"], ["node-2"]]


def test_ties_that_always_go_one_way_are_among_the_seeded_runs():
    """Nothing spreads a Job's pods, and with large nodes it takes several of them to move a score."""
    objects = [*b.nodes(4, cpu="64", memory="256Gi"), b.job("batch", 6, requests={"cpu": "10m", "memory": "10Mi"})]

    def piles(version):
        runs = (podplan.simulate(*objects, seed=seed, kube_version=version) for seed in range(12))
        return sum(len(run.outcomes[0].placement["Job/default/batch"]) == 1 for run in runs)

    assert piles("1.34") == 0 < piles("1.35") < 12


def test_the_likelihood_counts_runs_with_both_ways_of_breaking_ties_and_the_failure_replays():
    unspread = [b.spread("other", b.HOSTNAME, hard=False)]
    web = b.deployment("web", 4, requests={"cpu": "10m", "memory": "10Mi"}, topologySpreadConstraints=unspread)
    objects = [*b.nodes(4, cpu="64", memory="256Gi"), web]
    before, after = (failing("node-outage", *objects, kube_version=version) for version in ("1.34", "1.35"))
    assert (before.verdict, after.verdict) == ("possible", "possible")
    assert before.likelihood + 0.15 < after.likelihood < 0.9


def test_new_fields_are_known_from_their_version_on(tmp_path):
    batch = b.job("batch")
    batch["spec"]["scheduling"] = {"schedulingPolicy": {"gang": {"minCount": 1}}}
    web = b.deployment("web", evictionResponders=[{"name": "example.com/migrate", "priority": 1000}])
    file = write_yaml(tmp_path / "app.yaml", batch, web)
    for version, is_known in (("1.36", False), ("1.37", True)):
        run = invoke("check", file, "--only", "unschedulable", "--kube-version", version, "-o", "json")
        assert run.stderr.count("unknown field") == (0 if is_known else 2)
        assert ("gang scheduling is not modelled" in run.stdout) == is_known


def test_new_extension_points_and_plugins_are_known(tmp_path):
    plugins = {
        "multiPoint": {"enabled": [{"name": "NodeDeclaredFeatures"}, {"name": "GangScheduling"}]},
        "placementGenerate": {"enabled": [{"name": "TopologyPlacementGenerator"}]},
        "placementScore": {"enabled": [{"name": "PodGroupPodsCount", "weight": 1}]},
        "podGroupPostFilter": {},
    }
    header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    config = write_yaml(tmp_path / "config.yaml", header | {"profiles": [{"plugins": plugins}]})
    assert not podplan.simulate(b.deployment("web"), scheduler_config=config, kube_version="1.37").not_checked
    with pytest.raises(podplan.InputError, match=r"placementScore: is no extension point before Kubernetes 1\.36"):
        podplan.simulate(b.deployment("web"), scheduler_config=config, kube_version="1.34")


def test_an_autoscaler_may_go_to_zero_only_with_a_metric_that_needs_no_pods():
    web, idle = b.deployment("web"), autoscaler(0, 3)
    with pytest.raises(podplan.InputError, match="at least one Object or External metric"):
        podplan.check(web, idle, kube_version="1.37")
    idle["spec"]["metrics"] = [{"type": "External"}]
    assert judged("scale-up-blocked", web, idle, workload=WEB, kube_version="1.37").verdict == "never"


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([reporting(THREE[0], "v1.35.4"), RESTARTS], "node-features"),
        ([THREE[0], *csi_nodes([]), *MOUNTS], "missing-driver"),
    ],
)
def test_explain_says_what_the_node_lacks(tmp_path, objects, cause):
    file = write_yaml(tmp_path / "app.yaml", *objects)
    said = invoke("explain", file, "--pod", "deployment/web", "--kube-version", "1.37", "-o", "json").stdout
    assert f'"{cause}"' in said
    assert "the node lacks the " in said
