"""Starting from part of a running cluster, as `kubectl get -o json` saves it."""

import pytest

from conformance import builders as make
from conformance.plane.sandbox import Sandbox
from tests.servers.sandbox.control.looking import PODS, create, patch, placement, pods, read, restart, until
from tests.support.files import write_yaml

pytestmark = pytest.mark.xdist_group("sandbox-dumps")
STUCK = make.deployment("stuck", 2, strategy=make.rolling(1, 0))
WORKLOADS = make.deployment("web", 3), make.stateful_set("db", 2), make.daemon_set("agent")
KINDS = {"Node": "/api/v1/nodes", "Pod": PODS} | {
    kind: f"/apis/apps/v1/{kind.lower()}s" for kind in ("ReplicaSet", "Deployment", "StatefulSet", "DaemonSet")
}


@pytest.fixture(scope="module")
def dump():
    """By kind. The Deployment `stuck` is half-way through a rollout."""
    with Sandbox() as sandbox:
        create(sandbox, STUCK, *WORKLOADS)
        until(lambda: phases(sandbox), ["Running"] * 10)
        patch(sandbox, STUCK, spec={"template": {"spec": {"nodeSelector": {"disk": "ssd"}}}})
        until(lambda: read(sandbox, STUCK)["status"].get("updatedReplicas"), 1)
        return {kind: sandbox.api.items(path) for kind, path in KINDS.items()}


def phases(sandbox):
    return [pod["status"]["phase"] for pod in sandbox.api.items(PODS)]


def identities(listed):
    return {(pod["metadata"]["uid"], "deletionTimestamp" in pod["metadata"]) for pod in listed}


def let_controllers_run(sandbox):
    """Once a later pod runs, every controller has had several turns."""
    create(sandbox, make.pod("late"))
    until(lambda: sum(placement(sandbox, "late").values()) - placement(sandbox, "late")["Pending"], 1)
    sandbox.api.delete("/api/v1/namespaces/default/pods/late")
    until(lambda: pods(sandbox, "late"), [])


@pytest.mark.parametrize(
    ("kinds", "manifests"),
    [
        ("Node Deployment StatefulSet DaemonSet Pod", ()),
        ("Node Pod", WORKLOADS),
        ("Node Pod ReplicaSet", WORKLOADS),
        ("Node Pod Deployment ReplicaSet StatefulSet DaemonSet Deployment ReplicaSet", ()),
    ],
    ids=["no ReplicaSets", "pods and manifests", "ReplicaSets and manifests", "objects twice"],
)
def test_running_pods_stay_with_their_workloads(dump, start, tmp_path, kinds, manifests):
    objects = [obj for kind in kinds.split() for obj in dump[kind]]
    sandbox = start(write_yaml(tmp_path / "input.yaml", *objects, *manifests))
    let_controllers_run(sandbox)
    assert identities(sandbox.api.items(PODS)) == identities(dump["Pod"])
    for workload in WORKLOADS:
        restart(sandbox, workload)
    old = identities(pod for pod in dump["Pod"] if pod["metadata"]["labels"]["app"] != "stuck")
    until(lambda: (len(phases(sandbox)), identities(sandbox.api.items(PODS)) & old), (11, set()))


def test_a_rollout_goes_on_without_its_replica_sets(dump, start, tmp_path):
    sandbox = start(write_yaml(tmp_path / "input.yaml", *dump["Node"], *dump["Deployment"], *dump["Pod"]))
    (waiting,) = (pod["metadata"]["name"] for pod in pods(sandbox, "stuck") if "nodeName" not in pod["spec"])
    patch(sandbox, make.node("node-2"), metadata={"labels": {"disk": "ssd"}})
    until(lambda: placement(sandbox, "stuck"), {"node-2": 2})
    assert waiting in [pod["metadata"]["name"] for pod in pods(sandbox, "stuck")]
    assert read(sandbox, STUCK)["metadata"]["annotations"]["deployment.kubernetes.io/revision"] == "2"


def test_a_manifest_updates_a_deployment_whose_replica_sets_are_missing(dump, start, tmp_path):
    cluster = write_yaml(tmp_path / "cluster.yaml", *dump["Node"], *dump["Deployment"], *dump["Pod"])
    update = make.deployment("web", 3, nodeSelector={make.ZONE: "zone-c"})
    sandbox = start("--cluster", cluster, write_yaml(tmp_path / "web.yaml", update))
    until(lambda: placement(sandbox, "web"), {"node-3": 3})


def test_an_owners_kind_and_name_are_enough(start, tmp_path):
    pod = make.pod("web-abc-x", {"app": "web", "pod-template-hash": "abc"}, nodeName="node-1")
    pod["metadata"] |= {"uid": "1", "ownerReferences": [{"kind": "ReplicaSet", "name": "web-abc", "controller": True}]}
    sandbox = start(write_yaml(tmp_path / "input.yaml", make.node("node-1"), pod, make.deployment("web")))
    let_controllers_run(sandbox)
    assert identities(pods(sandbox, "web")) == {("1", False)}
