from pathlib import Path

import pytest

import podplan
from conformance.builders import deployment, pod
from tests.support.files import write_yaml

VERSION_1 = Path(__file__).parent / "samples" / "node-pools-v1.yaml"
GPU_POD = {
    "requests": {"nvidia.com/gpu": "1"},
    "nodeSelector": {"pool": "gpu"},
    "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
}


def pool(name="web", **spec):
    return {"apiVersion": "podplan.io/v1", "kind": "NodePool", "metadata": {"name": name}, "spec": spec}


def test_a_version_1_file_is_read():
    explanation = podplan.explain(pod("probe", requests={"cpu": "3900m"}), pod="probe", cluster=VERSION_1)
    assert [(node.name, node.zone) for node in explanation.nodes] == [
        ("general-1", "eu-west-1a"),
        ("general-2", "eu-west-1b"),
        ("general-3", "eu-west-1c"),
    ]
    assert len(explanation.feasible) == 3


def test_a_pool_grows_from_zero_up_to_its_maximum():
    (outcome,) = podplan.simulate(deployment("train", 3, **GPU_POD), cluster=VERSION_1).outcomes
    assert outcome.placement == {"Deployment/default/train": {"gpu-1": 1, "gpu-2": 1}}
    assert (outcome.nodes_added, outcome.stuck) == (2, True)


def test_a_pools_taint_keeps_other_pods_out():
    (outcome,) = podplan.simulate(deployment("web", nodeSelector={"pool": "gpu"}), cluster=VERSION_1).outcomes
    assert (outcome.nodes_added, outcome.stuck) == (0, True)


def test_a_pool_may_stand_among_the_manifests_and_needs_only_a_name():
    assert podplan.explain(pool(), pod("probe"), pod="probe").feasible == ("web-1", "web-2", "web-3")


def test_a_newer_format_is_refused():
    with pytest.raises(podplan.InputError, match=r"reads podplan\.io/v1, not podplan\.io/v2; a newer podplan"):
        podplan.explain(pool() | {"apiVersion": "podplan.io/v2"}, pod("probe"), pod="probe")


@pytest.mark.parametrize(
    ("document", "field", "cause"),
    [
        (pool(maxx=3), "spec.maxx", "did you mean max?"),
        (pool(min=4, max=3), "spec.max", "less than min"),
        (pool(min=True), "spec.min", "whole number"),
        (pool(max=10**6), "spec.max", "20,000"),
        (pool(zones="a"), "spec.zones", "must be a list"),
        (pool(zones=[]), "spec.zones", "at least one"),
        (pool(zones=[1]), "spec.zones[0]", "put it in quotes"),
        (pool(size={"memory": "lots"}), "spec.size.memory", "not a quantity"),
        (pool(size={"memory": [1]}), "spec.size.memory", "not a quantity"),
        (pool(size={"mem": "1Gi"}), "spec.size.mem", "did you mean memory?"),
        (pool(labels=["a"]), "spec.labels", "must be a mapping"),
        (pool(labels={"spot": True}), "spec.labels.spot", "put it in quotes"),
        (pool(labels={"topology.kubernetes.io/zone": "a"}), "spec.labels.topology.kubernetes.io/zone", "zones"),
        (pool(taints=[{"key": "a"}]), "spec.taints[0].effect", "NoSchedule"),
        (pool(name=""), "metadata.name", "is required"),
        (pool() | {"kind": "NodePools"}, "kind", "NodePool"),
    ],
)
def test_a_bad_pool_is_refused_with_its_place_and_cause(tmp_path, document, field, cause):
    file = write_yaml(tmp_path / "pools.yaml", document)
    with pytest.raises(podplan.InputError) as refusal:
        podplan.explain(pod("probe"), pod="probe", cluster=file)
    (problem,) = refusal.value.problems
    assert (problem.file, problem.field) == (str(file), field)
    assert cause in problem.cause
    assert problem.line > 1


def test_two_pools_may_not_share_a_name():
    with pytest.raises(podplan.InputError, match="already a pool called web"):
        podplan.explain(pool(), pool(), pod("probe"), pod="probe")
