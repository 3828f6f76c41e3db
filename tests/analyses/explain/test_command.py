import json

import pytest

import podplan
from conformance.builders import (
    HOSTNAME,
    claim_spec,
    daemon_set,
    deployment,
    node,
    nodes,
    pod,
    priority_class,
    resource,
    spread,
    stateful_set,
    taint,
)
from tests.support.cli import EXAMPLES, invoke
from tests.support.files import to_yaml


def explain(*objects, target="default/new", flags=()):
    return invoke("explain", "-", "--pod", target, *flags, stdin=to_yaml(*objects))


def owned(obj, kind, owner):
    reference = {"apiVersion": "apps/v1", "kind": kind, "name": owner, "uid": owner, "controller": True}
    obj["metadata"] |= {"uid": obj["metadata"]["name"], "ownerReferences": [reference]}
    return obj


def running_deployment():
    """One replica runs on node-1, and its constraint counts the revision `abc`."""
    web = deployment(
        "web", 2, topologySpreadConstraints=[spread("web", HOSTNAME, matchLabelKeys=["pod-template-hash"])]
    )
    web["metadata"]["uid"] = "web"
    labels = {"app": "web", "pod-template-hash": "abc"}
    replica_set = deployment("web", 2, labels=labels, **web["spec"]["template"]["spec"]) | {"kind": "ReplicaSet"}
    replica_set["metadata"] |= {"name": "web-abc", "labels": labels}
    first = pod("web-abc-1", labels, nodeName="node-1")
    return [*nodes(2), web, owned(replica_set, "Deployment", "web"), owned(first, "ReplicaSet", "web-abc")]


def test_a_pending_pod_gets_a_row_for_each_node_and_ends_with_a_change():
    result = invoke("explain", EXAMPLES / "pending-pod.yaml", "--pod", "default/api-3")
    lines = result.stdout.splitlines()
    assert result.exit_code == 1
    assert lines[0] == "Pending: default/api-3 fits on 0 of 3 nodes."
    assert [line.split()[0] for line in lines[3:6]] == ["node-a", "node-b", "node-c"]
    assert "0/3 nodes are available: 1 node(s) had untolerated taint(s), 2 node(s) didn't match" in result.stdout
    assert lines[-3].startswith("Smallest change: set nodeTaintsPolicy: Honor")


def test_feasible_nodes_are_ranked_with_the_scores_that_differ():
    objects = [*nodes(2), pod("busy", nodeName="node-1", requests={"cpu": "2"}), pod("new")]
    result = explain(objects)
    answer = json.loads(explain(objects, flags=["-o", "json"]).stdout)
    assert result.exit_code == 0
    assert result.stdout.startswith("Fits: default/new fits on 2 of 2 nodes, and goes to node-2.")
    best_row = [
        "node-2",
        "zone-b",
        str(answer["totals"]["node-2"]),
        str(answer["scores"]["NodeResourcesFit"]["node-2"]),
        "best",
    ]
    assert best_row in [line.split() for line in result.stdout.splitlines()]
    assert list(answer)[:9] == [
        "schemaVersion",
        "pod",
        "feasible",
        "scores",
        "totals",
        "best",
        "message",
        "nominated",
        "victims",
    ]


def test_many_nodes_are_grouped():
    cluster = nodes(300, taints=[taint("team")])
    load = [pod(f"load-{i}", nodeName=f"node-{i}", requests={"cpu": f"{3000 + i}m"}) for i in range(1, 201)]
    result = explain(cluster, load, pod("new", requests={"cpu": "2"}))
    assert len(result.stdout.splitlines()) < 30
    assert result.stdout.count("the pod does not tolerate the taint team:NoSchedule") == 1
    assert "node-1 and 66 more" in result.stdout
    assert "e.g. node-1: the pod requests 2 cpu, and the node has 999m of 4 free" in result.stdout


def test_preemption_names_its_victims():
    low = pod("low", nodeName="node-1", requests={"cpu": "4"})
    result = explain(
        nodes(1), priority_class("high", 100), low, pod("new", requests={"cpu": "1"}, priorityClassName="high")
    )
    assert result.exit_code == 1
    assert "Preemption: the scheduler will evict default/low, then place the pod on node-1." in result.stdout


def test_a_running_workloads_next_pod_has_its_revision():
    assert podplan.explain(*running_deployment(), pod="Deployment/default/web").feasible == ("node-2",)


def test_a_workload_with_a_pending_pod_stands_for_that_pod():
    waiting = owned(pod("web-abc-2", {"app": "web", "pod-template-hash": "abc"}), "ReplicaSet", "web-abc")
    assert podplan.explain(*running_deployment(), waiting, pod="Deployment/default/web").pod == "default/web-abc-2"


def test_a_stateful_sets_next_pod_is_the_first_that_is_missing():
    first = owned(pod("db-0", {"app": "db"}, nodeName="node-1"), "StatefulSet", "db")
    assert podplan.explain(*nodes(1), stateful_set("db", 3), first, pod="StatefulSet/default/db").pod == "default/db-1"


def with_disks(*others):
    """A Deployment whose pods each get a disk, which only node-2 can have."""
    disks = resource("storage.k8s.io/v1", "StorageClass", "disks", provisioner="d.example")
    disks["volumeBindingMode"] = "WaitForFirstConsumer"
    disks["allowedTopologies"] = [{"matchLabelExpressions": [{"key": HOSTNAME, "values": ["node-2"]}]}]
    scratch = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec("disks")}}}
    return [*nodes(2), disks, deployment("web", volumes=[scratch]), *others]


def test_a_workloads_next_pod_gets_the_claims_of_its_ephemeral_volumes():
    assert podplan.explain(*with_disks(), pod="Deployment/default/web").feasible == ("node-2",)


@pytest.mark.parametrize("kind", ["CSIStorageCapacity", "VolumeAttachment"])
def test_storage_that_is_not_modelled_is_named_for_a_pod_with_claims(kind):
    objects = with_disks(resource("storage.k8s.io/v1", kind, "x"), pod("plain"))
    [entry] = podplan.explain(*objects, pod="Deployment/default/web").not_checked
    assert entry.object.startswith(kind)
    assert podplan.explain(*objects, pod="default/plain").not_checked == ()


def test_a_daemon_set_stands_for_the_pod_that_does_not_fit_its_node():
    cluster = [node("big"), node("other", taints=[taint("x")], cpu="1"), node("small", cpu="1"), node("tiny", cpu="1")]
    explanation = podplan.explain(*cluster, daemon_set("agent", requests={"cpu": "2"}), pod="DaemonSet/default/agent")
    assert explanation.feasible == ()
    assert "1 Insufficient cpu, 3 node(s) didn't satisfy plugin(s) [NodeAffinity]" in explanation.message
    assert explanation.assumptions[-1].endswith("the one for small; those for tiny do not fit either.")
    assert explanation.remedies[0].nodes == ("small",)


def test_a_daemon_sets_next_pod_is_for_a_node_that_lacks_one():
    running = [daemon_set("agent"), owned(pod("agent-1", nodeName="node-1"), "DaemonSet", "agent")]
    assert podplan.explain(*nodes(3), *running, pod="DaemonSet/default/agent").feasible == ("node-2",)
    with pytest.raises(podplan.InputError, match="already has a pod on every node"):
        podplan.explain(*nodes(1), *running, pod="DaemonSet/default/agent")


def test_a_daemon_set_that_suits_no_node_says_why():
    explanation = podplan.explain(
        *nodes(1), daemon_set("agent", nodeSelector={"a": "b"}), pod="DaemonSet/default/agent"
    )
    assert "makes no pod at all" in explanation.assumptions[-1]
    assert explanation.nodes[0].objections[0].plugin == "NodeAffinity"


def test_another_scheduler_is_not_passed_off_as_checked():
    result = explain(nodes(1), pod("new", schedulerName="volcano"))
    assert "Not checked:" in result.stdout
    assert result.stdout.startswith("Other scheduler: default/new is left to the scheduler volcano")


@pytest.mark.parametrize(
    ("objects", "target", "error"),
    [
        (
            running_deployment(),
            "default/web-abc-1",
            "already on node-1; for where its next replica would go, give --pod Deployment/default/web",
        ),
        (running_deployment(), "Deployment/default/wbe", "did you mean Deployment/default/web?"),
        ([pod("new")], "x", "no pod or workload 'x'; there are default/new"),
        ([pod("new", priorityClassName="gold")], "new", "explain assumes no missing object"),
        (
            [resource("v1", "Namespace", "kube-system"), pod("new", namespace="shop")],
            "shop/new",
            "explain assumes no missing object",
        ),
    ],
)
def test_what_cannot_be_explained_is_refused(objects, target, error):
    result = explain(objects, target=target)
    assert (result.exit_code, result.stdout) == (2, "")
    assert error in result.stderr
