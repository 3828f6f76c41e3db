import json

import pytest

import podplan
from conformance.builders import (
    claim_spec,
    claim_volume,
    deployment,
    disruption_budget,
    job,
    node,
    nodes,
    pod,
    priority_class,
    resource,
    taint,
)
from tests.support.cli import invoke
from tests.support.files import to_yaml, write_yaml


def stored(obj):
    obj["metadata"]["uid"] = f"uid-{obj['metadata']['name']}"
    return obj


def tainted_node(kubelet):
    built = node("only", taints=[taint("dedicated", "db")])
    built["status"]["nodeInfo"] = {"kubeletVersion": kubelet}
    return built


def names_the_taint(explanation):
    """Kubernetes stopped naming it in 1.34.2."""
    return "{dedicated: db}" in explanation.message


def test_nodes_from_a_file_or_from_standard_input(tmp_path):
    manifest, cluster = write_yaml(tmp_path / "pod.yaml", pod("probe")), write_yaml(tmp_path / "a=b.yaml", nodes(2))
    for flag, stdin in ((cluster, None), ("-", to_yaml(nodes(2)))):
        result = invoke("explain", manifest, "--pod", "probe", "--cluster", flag, "-o", "json", stdin=stdin)
        assert json.loads(result.stdout)["feasible"] == ["node-1", "node-2"]


def test_the_version_is_the_clusters_unless_one_is_given(tmp_path):
    cluster = write_yaml(tmp_path / "nodes.yaml", tainted_node("v1.31.4-eks-2d5f260"))
    assert names_the_taint(podplan.explain(pod("probe"), pod="probe", cluster=cluster))
    assert names_the_taint(podplan.explain(tainted_node("v1.31.4"), pod("probe"), pod="probe"))
    assert not names_the_taint(podplan.explain(pod("probe"), pod="probe", cluster=cluster, kube_version="1.34"))
    assert not names_the_taint(podplan.explain(tainted_node(""), pod("probe"), pod="probe"))


def test_a_cluster_too_old_gets_the_nearest_version_and_says_so():
    explanation = podplan.explain(tainted_node("v1.24.1"), pod("probe"), pod="probe")
    assert explanation.assumptions == (
        "The cluster runs Kubernetes v1.24.1, which podplan does not know; it follows 1.29.0.",
    )


def test_only_a_whole_dump_proves_that_a_class_is_missing(tmp_path):
    manifest = deployment("web", priorityClassName="gold")
    part = [stored(one) for one in nodes(3)]
    rest = [stored(resource("v1", "Namespace", "default")), stored(priority_class("silver", 10))]
    assert not podplan.simulate(manifest, cluster=write_yaml(tmp_path / "part.yaml", part)).outcomes[0].stuck
    assert podplan.simulate(manifest, cluster=write_yaml(tmp_path / "whole.yaml", part, rest)).outcomes[0].stuck


def bound_claim():
    spec = claim_spec("fast") | {"volumeName": "disk"}
    return resource("v1", "PersistentVolumeClaim", "data", "default", spec=spec, status={"phase": "Bound"})


@pytest.mark.parametrize(
    ("needs", "dumped_too"),
    [
        ({"runtimeClassName": "sandboxed"}, []),
        ({"volumes": [claim_volume("data")]}, []),
        ({"volumes": [claim_volume("data")]}, [bound_claim()]),
    ],
    ids=["RuntimeClass", "claim", "volume"],
)
def test_a_dump_that_lacks_what_its_running_pods_use_is_not_whole(tmp_path, needs, dumped_too):
    basics = [*nodes(1), resource("v1", "Namespace", "default"), priority_class("silver", 10)]
    dump = [stored(one) for one in (*basics, pod("running", nodeName="node-1", **needs), *dumped_too)]
    simulation = podplan.simulate(deployment("web", **needs), cluster=write_yaml(tmp_path / "dump.yaml", dump))
    assert not simulation.outcomes[0].stuck


def test_the_kinds_that_a_dump_lacks_are_an_assumption(tmp_path):
    def about_the_dump(*objects):
        simulation = podplan.simulate(deployment("web"), cluster=write_yaml(tmp_path / "dump.yaml", *objects))
        return [each for each in simulation.assumptions if "dump" in each]

    assert about_the_dump(nodes(1)) == []
    assert "holds no Pod, PodDisruptionBudget, " in about_the_dump(stored(node("only")))[0]
    more = (node("only"), pod("tenant", nodeName="only"), disruption_budget("web", minAvailable=1))
    assert about_the_dump(*map(stored, more)) == [
        "The dump holds no ResourceQuota, LimitRange or HorizontalPodAutoscaler, so the cluster is taken to have none."
    ]


@pytest.mark.parametrize(("cpu", "verdict"), [("3", "never"), ("50", "always")])
@pytest.mark.parametrize("build", [job, pod])
def test_a_job_or_pod_that_is_written_again_replaces_the_old_one(tmp_path, build, cpu, verdict):
    old = stored(pod("migrate" if build is pod else "migrate-x", nodeName="only", requests={"cpu": "3"}))
    dump = [stored(node("only")), old]
    if build is job:
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "migrate", "uid": "uid-migrate", "controller": True}
        old["metadata"]["ownerReferences"] = [owner]
        dump.append(stored(job("migrate", requests={"cpu": "3"})))
    cluster = write_yaml(tmp_path / "dump.yaml", dump)
    report = podplan.check(build("migrate", requests={"cpu": cpu}), cluster=cluster, only="unschedulable")
    assert [result.verdict for result in report.results] == [verdict]
    assert any("deleted first" in each for each in report.assumptions)


def test_a_scheduler_configuration_changes_the_scores(tmp_path):
    packing = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [{"pluginConfig": [packing]}],
    }
    load = {"cpu": "2", "memory": "8Gi"}
    objects = [*nodes(2), pod("busy", nodeName="node-1", requests=load), pod("probe")]
    assert podplan.explain(*objects, pod="probe").best == ("node-2",)
    file = write_yaml(tmp_path / "scheduler.yaml", config)
    assert podplan.explain(*objects, pod="probe", scheduler_config=file).best == ("node-1",)


def test_faults_in_the_cluster_and_in_the_manifests_come_together(tmp_path):
    with pytest.raises(podplan.InputError) as refusal:
        podplan.check(tmp_path / "absent.yaml", cluster="nodes=x", scheduler_config=tmp_path / "absent.config")
    files = [problem.file for problem in refusal.value.problems]
    assert files == ["--cluster", str(tmp_path / "absent.yaml"), str(tmp_path / "absent.config")]


def test_a_file_without_nodes_is_no_cluster(tmp_path):
    with pytest.raises(podplan.InputError, match="holds no Node and no NodePool"):
        podplan.check(deployment("web"), cluster=write_yaml(tmp_path / "app.yaml", deployment("other")))
