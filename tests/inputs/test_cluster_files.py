import json

import pytest

import podplan
from conformance.builders import deployment, node, nodes, pod, priority_class, resource, taint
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
