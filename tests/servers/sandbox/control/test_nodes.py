"""Nodes that come, go, fail and return while the sandbox runs."""

from conformance import builders as make
from tests.servers.sandbox.control.looking import (
    condition,
    create,
    messages,
    names,
    patch,
    placement,
    pods,
    read,
    set_down,
    until,
)
from tests.support.files import write_yaml

THREE = ("--cluster", "zones=3,nodes=3")
ONE_EACH = {"node-1": 1, "node-2": 1, "node-3": 1}


def test_a_node_that_is_down_loses_its_pods_and_gets_them_back(start):
    sandbox = start(*THREE)
    web = make.deployment("web", 3, topologySpreadConstraints=[make.spread("web")])
    db = make.stateful_set("db", 3, affinity=make.apart_from("db"))
    create(sandbox, web, db, make.daemon_set("agent"))
    until(lambda: [placement(sandbox, app) for app in ("web", "db", "agent")], [ONE_EACH] * 3)

    set_down(sandbox, "node-3", True)
    until(lambda: placement(sandbox, "db"), {"node-1": 1, "node-2": 1, "Pending": 1})
    # The empty zone still counts, so the replacement would make the skew 2.
    until(lambda: placement(sandbox, "web"), {"node-1": 1, "node-2": 1, "Pending": 1})
    assert placement(sandbox, "agent") == {"node-1": 1, "node-2": 1, "Running": 1}
    node = read(sandbox, make.node("node-3"))
    assert condition(node, "Ready")["status"] == "Unknown"
    assert {(taint["key"], taint["effect"]) for taint in node["spec"]["taints"]} == {
        ("node.kubernetes.io/unreachable", effect) for effect in ("NoSchedule", "NoExecute")
    }

    set_down(sandbox, "node-3", False)
    until(lambda: [placement(sandbox, app) for app in ("web", "db", "agent")], [ONE_EACH] * 3)
    assert "taints" not in read(sandbox, make.node("node-3"))["spec"]


def test_a_node_with_only_a_name_takes_pods_and_its_deletion_frees_them(start):
    sandbox = start("--empty")
    create(sandbox, make.deployment("web", 2, requests={"cpu": "1"}), make.daemon_set("agent"))
    until(lambda: messages(sandbox, "FailedScheduling"), {"no nodes available to schedule pods"})
    create(sandbox, make.resource("v1", "Node", "first"))
    until(lambda: (placement(sandbox, "web"), placement(sandbox, "agent")), ({"first": 2}, {"first": 1}))
    create(sandbox, make.node("second"))
    sandbox.api.delete("/api/v1/nodes/first")
    until(lambda: (placement(sandbox, "web"), placement(sandbox, "agent")), ({"second": 2}, {"second": 1}))


def test_a_no_execute_taint_evicts_after_the_tolerated_time(start):
    sandbox = start("--cluster", "zones=1,nodes=1")
    limits = {"brief": {"tolerationSeconds": 1}, "long": {"tolerationSeconds": 3600}, "endless": {}}
    for name, limit in limits.items():
        create(
            sandbox,
            make.pod(
                name,
                {"app": "x"},
                tolerations=[{"key": "repair", "operator": "Exists"} | limit | {"effect": "NoExecute"}],
            ),
        )
    create(sandbox, make.pod("intolerant", {"app": "x"}))
    until(lambda: placement(sandbox, "x"), {"node-1": 4})
    patch(sandbox, make.node("node-1"), spec={"taints": [make.taint("repair", effect="NoExecute")]})
    until(lambda: [pod["metadata"]["name"] for pod in pods(sandbox, "x")], ["endless", "long"])


def test_a_pool_grows_only_for_pods_that_a_new_node_would_take(start):
    sandbox = start("--cluster", "zones=2,nodes=2..6,cpu=2")
    create(sandbox, make.pod("huge", requests={"cpu": "3"}))
    create(sandbox, make.deployment("web", 3, requests={"cpu": "1500m"}, nodeSelector={make.ZONE: "zone-b"}))
    until(lambda: placement(sandbox, "web"), {"node-2": 1, "node-4": 1, "node-6": 1})
    assert names(sandbox, "/api/v1/nodes") == ["node-1", "node-2", "node-4", "node-6"]
    assert placement(sandbox, "huge") == {"Pending": 1}


def test_a_pool_leaves_room_for_daemons_and_grows_for_no_expendable_pod(start):
    sandbox = start("--cluster", "zones=1,nodes=1..5,cpu=2")
    create(sandbox, make.priority_class("spare", -11), make.priority_class("high", 1))
    create(sandbox, make.daemon_set("agent", requests={"cpu": "1"}, priorityClassName="high"))
    create(sandbox, make.daemon_set("elsewhere", requests={"cpu": "1"}, nodeSelector={"disk": "ssd"}))
    create(sandbox, make.pod("first", requests={"cpu": "1"}))
    until(lambda: (placement(sandbox, "agent"), placement(sandbox, "first")), ({"node-1": 1}, {"node-1": 1}))
    create(sandbox, make.pod("wide", requests={"cpu": "1500m"}))
    create(sandbox, make.pod("expendable", requests={"cpu": "1"}, priorityClassName="spare"))
    create(sandbox, make.pod("second", requests={"cpu": "1"}))
    until(lambda: placement(sandbox, "second"), {"node-2": 1})
    events = sandbox.api.items("/api/v1/events?fieldSelector=reason%3DTriggeredScaleUp")
    assert [event["involvedObject"]["name"] for event in events] == ["second"]


def test_a_kubelet_refuses_pods_that_name_its_node_and_do_not_fit(start, tmp_path):
    standing = make.pod("standing", nodeName="node-2", requests={"cpu": "3"})
    sandbox = start("--cluster", "zones=1,nodes=2,cpu=2", write_yaml(tmp_path / "pod.yaml", standing))
    create(sandbox, make.deployment("web", 15, nodeName="node-1", requests={"cpu": "1"}))
    create(sandbox, make.pod("picky", nodeName="node-1", nodeSelector={"disk": "ssd"}))
    until(lambda: placement(sandbox, "web"), {"node-1": 2, "Failed": 10})
    cause = "Node didn't have enough resource: cpu, requested: 1000, used: 2000, capacity: 2000"
    assert messages(sandbox, "OutOfcpu") == {cause}
    failed = {(pod["status"].get("reason"), pod["status"].get("message")) for pod in pods(sandbox, "web")}
    assert failed == {(None, None), ("OutOfcpu", f"Pod was rejected: {cause}")}
    until(lambda: read(sandbox, make.pod("picky"))["status"].get("reason"), "NodeAffinity")
    until(lambda: placement(sandbox, "standing"), {"node-2": 1})

    room = {"cpu": "15"}
    sandbox.api.patch("/api/v1/nodes/node-1/status", {"status": {"capacity": room, "allocatable": room}})
    until(lambda: placement(sandbox, "web"), {"node-1": 15, "Failed": 10})
