"""`podplan scheduler` on a real control plane. It always runs with the shipped account, which proves its RBAC."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from conformance import builders
from conformance.builders import (
    ZONE,
    apart_from,
    claim_spec,
    claim_volume,
    node,
    nodes,
    priority_class,
    resource,
    spread,
)
from conformance.plane.client import wait_for
from tests.servers.scheduler.scheduler_process import READY, SchedulerProcess
from tests.sources.live.helpers import (
    LOCAL_CLASS,
    PODS,
    RBAC,
    ROOT,
    account_token,
    clear,
    cluster_section,
    create,
    local_volume,
    pods_of,
    scheduled_condition,
    storage_class,
    wait_for_pods,
    write_kubeconfig,
)
from tests.sources.live.network import Listener, SocksProxy
from tests.support.cli import invoke
from tests.support.files import write_yaml

pytestmark = pytest.mark.xdist_group("live-scheduler")

LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/scheduler-podplan"
CLAIMS = "/api/v1/namespaces/default/persistentvolumeclaims"


def pod(name, app=None, **spec):
    return builders.pod(name, {"app": app or name}, **{"schedulerName": "podplan"} | spec)


def loner(name, **spec):
    return pod(name, "loner", affinity=apart_from("loner"), **spec)


def claim(name, storage_class):
    return resource("v1", "PersistentVolumeClaim", name, "default", spec=claim_spec(storage_class))


@pytest.fixture(scope="module")
def shared_plane(module_control_plane):
    plane = module_control_plane(scheduler=False, api_server_flags=[RBAC])
    plane.kubectl("apply", "-f", str(ROOT / "deploy/scheduler.yaml"))
    plane.account = account_token(plane, "podplan-scheduler", "kube-system")
    create(plane, priority_class("high", 1000), LOCAL_CLASS, storage_class("made", "disk.example.com"))
    return plane


@pytest.fixture
def plane(shared_plane):
    yield shared_plane
    clear(shared_plane, "default")
    shared_plane.api.delete(LEASE)


@pytest.fixture
def start(plane, proxy, tmp_path):
    """Starts a scheduler that talks through the proxy."""
    started = []

    def start(*flags, machine="here", token=None, cluster=None):
        user = {"token": token or plane.account}
        config = write_kubeconfig(tmp_path / "kubeconfig", cluster or {"server": proxy.url}, user)
        log = tmp_path / f"log-{len(started)}"
        started.append(SchedulerProcess(log, tmp_path / machine, "--kubeconfig", config, *flags))
        return started[-1]

    yield start
    for scheduler in started:
        scheduler.kill()
        print(scheduler.log())
        assert "Traceback" not in scheduler.log()


def node_of(plane, name):
    return plane.api.get(f"{PODS}/{name}")["spec"].get("nodeName")


def bound(plane, name):
    return wait_for(lambda: node_of(plane, name), f"{name} to be bound")


def refusal(plane, name):
    def message():
        condition = scheduled_condition(plane.api.get(f"{PODS}/{name}"))
        return condition.get("reason") == "Unschedulable" and condition["message"]

    return wait_for(message, f"{name} to be refused")


def events(plane, name, reason):
    path = f"/api/v1/namespaces/default/events?fieldSelector=involvedObject.name%3D{name},reason%3D{reason}"
    return wait_for(lambda: plane.api.items(path), f"a {reason} event about {name}")


def placement(plane, app):
    return Counter(pod["spec"].get("nodeName") for pod in pods_of(plane, app))


def is_binding(exchange):
    return exchange.path.endswith("/binding")


def test_binds_the_pods_that_name_it_and_no_others(plane, start):
    create(plane, nodes(3), pod("foreign", schedulerName="another"))
    scheduler = start().ready()
    create(plane, [pod(f"web-{i}", "web", topologySpreadConstraints=[spread("web")]) for i in range(6)])
    wait_for_pods(plane, "web", 6)
    assert placement(plane, "web") == {"node-1": 2, "node-2": 2, "node-3": 2}
    (event,) = events(plane, "web-0", "Scheduled")
    assert event["message"] == f"Successfully assigned default/web-0 to {node_of(plane, 'web-0')}"
    assert (event["type"], event["source"]["component"]) == ("Normal", "podplan")
    assert not scheduled_condition(plane.api.get(f"{PODS}/foreign"))
    assert scheduler.stop() == 0


def test_refuses_in_kube_schedulers_words_and_retries_when_the_cluster_changes(plane, start):
    create(plane, node("tainted", taints=[builders.taint("gpu")]), node("small", cpu="1"))
    create(plane, pod("ours", requests={"cpu": "2"}), builders.pod("theirs", requests={"cpu": "2"}))
    plane.start_scheduler()
    try:
        expected = refusal(plane, "theirs")
    finally:
        plane.stop("kube-scheduler")
    start()
    assert refusal(plane, "ours") == expected
    assert [(each["type"], each["message"]) for each in events(plane, "ours", "FailedScheduling")] == [
        ("Warning", expected)
    ]
    plane.api.patch("/api/v1/nodes/tainted", {"spec": {"taints": None}})
    assert bound(plane, "ours") == "tainted"


def test_priorities_come_first_and_gates_hold_a_pod_back(plane, start):
    create(plane, node("only"), loner("gated", priorityClassName="high", schedulingGates=[{"name": "example.com/a"}]))
    create(plane, loner("low"), loner("urgent", priorityClassName="high"))
    start()
    assert bound(plane, "urgent") == "only"
    assert "anti-affinity" in refusal(plane, "low")
    assert scheduled_condition(plane.api.get(f"{PODS}/gated"))["reason"] == "SchedulingGated"
    create(plane, node("second"))
    assert bound(plane, "low") == "second"
    create(plane, node("third"))
    plane.api.patch(f"{PODS}/gated", {"spec": {"schedulingGates": None}})
    assert bound(plane, "gated") in ("second", "third")


def test_preempts_and_keeps_the_room_while_the_victim_ends(plane, start):
    whole = {"cpu": "4"}
    victim = pod("victim", nodeName="only", requests=whole)
    victim["metadata"]["finalizers"] = ["example.com/wait"]
    create(plane, node("only"), victim)
    start().ready()
    create(plane, pod("urgent", requests=whole, priorityClassName="high"), pod("low", requests=whole))
    (event,) = events(plane, "victim", "Preempted")
    urgent = plane.api.get(f"{PODS}/urgent")
    assert event["message"] == f"Preempted by pod {urgent['metadata']['uid']} on node only"
    assert urgent["status"]["nominatedNodeName"] == "only"
    conditions = plane.api.get(f"{PODS}/victim")["status"]["conditions"]
    assert "PreemptionByScheduler" in [each.get("reason") for each in conditions]
    assert not node_of(plane, "urgent")
    plane.api.patch(f"{PODS}/victim", {"metadata": {"finalizers": None}})
    assert bound(plane, "urgent") == "only"
    assert "Insufficient cpu" in refusal(plane, "low")


def test_binds_a_local_volume_before_its_pod(plane, start):
    create(plane, nodes(3), local_volume("node-2"))
    for name in ("first", "second"):
        create(plane, claim(name, "local"), pod(name, volumes=[claim_volume(name)]))
    start()
    assert bound(plane, "first") == "node-2"
    assert plane.api.get(f"{CLAIMS}/first")["spec"]["volumeName"] == "disk-node-2"
    assert "didn't find available persistent volumes to bind" in refusal(plane, "second")


def test_pods_that_wait_for_disks_keep_their_places_even_through_a_kill(plane, start):
    create(plane, nodes(3))
    names = [f"db-{i}" for i in range(3)]
    for name in names:
        create(plane, claim(name, "made"), loner(name, volumes=[claim_volume(name)]))

    def asked():
        return [
            each["metadata"]["annotations"]["volume.kubernetes.io/selected-node"] for each in plane.api.items(CLAIMS)
        ]

    start().says("waits for its volumes", 3).kill()
    chosen = asked()
    assert sorted(chosen) == ["node-1", "node-2", "node-3"]
    start().says("waits for its volumes", 3)
    assert placement(plane, "loner") == {None: 3}
    for name, node_name in zip(names, chosen, strict=True):
        owner = {"namespace": "default", "name": name, "uid": plane.api.get(f"{CLAIMS}/{name}")["metadata"]["uid"]}
        create(plane, local_volume(node_name, storageClassName="made", claimRef=owner))
    assert [bound(plane, name) for name in names] == chosen


def test_chooses_again_when_a_provisioner_gives_up(plane, start):
    create(plane, node("first", cpu="1"))
    create(plane, claim("data", "made"), pod("db", requests={"cpu": "1"}, volumes=[claim_volume("data")]))
    scheduler = start().says("waits for its volumes on first")
    create(plane, node("second", cpu="64"), pod("scout", requests={"cpu": "1"}))
    assert bound(plane, "scout") == "second"
    plane.api.patch(f"{CLAIMS}/data", {"metadata": {"annotations": {"volume.kubernetes.io/selected-node": None}}})
    scheduler.says("waits for its volumes on second")


def test_says_what_it_does_not_do(plane, start):
    driver = resource("storage.k8s.io/v1", "CSIDriver", "lvm.example.com", spec={"storageCapacity": True})
    create(plane, node("only"), driver, storage_class("lvm", "lvm.example.com"), claim("data", "lvm"))
    create(plane, pod("disk", volumes=[claim_volume("data")]))
    create(plane, pod("gpu", resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}]))
    start()
    for name, need in (("gpu", "resource claims"), ("disk", "storage capacity (lvm.example.com)")):
        assert need in refusal(plane, name)
        assert need in events(plane, name, "FailedScheduling")[0]["message"]
        assert not node_of(plane, name)


def test_follows_a_scheduler_configuration(plane, start, tmp_path):
    packing = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    config = write_yaml(tmp_path / "config.yaml", header | {"profiles": [{"pluginConfig": [packing]}]})
    create(plane, nodes(3), [pod(f"job-{i}", "job", requests={"cpu": "1", "memory": "4Gi"}) for i in range(3)])
    start("--scheduler-config", config)
    wait_for_pods(plane, "job", 3)
    assert len(placement(plane, "job")) == 1


@pytest.mark.parametrize("delivered", [True, False], ids=["reply lost", "request lost"])
def test_a_binding_without_a_reply(plane, proxy, start, delivered):
    dropped = set()

    def drop_each_first_try(exchange):
        if is_binding(exchange) and exchange.path not in dropped:
            dropped.add(exchange.path)
            assert not delivered or exchange.deliver() == 201
            return exchange.hang_up()
        return False

    proxy.interfere = drop_each_first_try
    create(plane, nodes(3), [loner(f"loner-{i}") for i in range(4)])
    start()
    wait_for_pods(plane, "loner", 3, pending=1)
    assert placement(plane, "loner") == {"node-1": 1, "node-2": 1, "node-3": 1, None: 1}


def test_a_binding_that_is_always_refused_holds_up_no_other(plane, proxy, start):
    proxy.interfere = lambda exchange: "/a-cursed/binding" in exchange.path and exchange.answer(500, {"message": "no"})
    create(plane, node("only"), pod("a-cursed"), pod("fine"))
    start()
    assert bound(plane, "fine") == "only"
    assert "status 500: no" in events(plane, "a-cursed", "FailedScheduling")[0]["message"]


def test_a_binding_that_arrives_after_its_sender_was_killed(plane, proxy, start):
    """The successor gives the only place to another pod, so the late binding would break their anti-affinity."""
    caught, release, outcome = threading.Event(), threading.Event(), []

    def delay_the_first(exchange):
        if not is_binding(exchange) or caught.is_set():
            return False
        caught.set()
        release.wait(120)
        outcome.append(exchange.deliver())
        return exchange.hang_up()

    proxy.interfere = delay_the_first
    create(plane, node("only"), loner("early"))
    first = start()
    assert caught.wait(60)
    first.kill()
    create(plane, loner("urgent", priorityClassName="high"))
    # No FailedScheduling condition may be what stops the late binding.
    proxy.interfere = lambda exchange: b"Unschedulable" in exchange.body and exchange.answer(429, {})
    second = start()
    assert bound(plane, "urgent") == "only"
    release.set()
    assert wait_for(lambda: outcome) == [409]
    assert not node_of(plane, "early")
    assert "standing by" not in second.log()


def test_an_expired_watch_hides_nothing(plane, proxy, start):
    """The news that another scheduler's pod took the only place is replaced by the watch's expiry."""
    expired = json.dumps({"type": "ERROR", "object": {"code": 410, "message": "too old resource version"}}).encode()
    proxy.interfere = lambda exchange: (
        "watch=true" in exchange.path
        and exchange.relay(lambda chunk: expired + b"\n" if b"squatter" in chunk else chunk)
    )
    create(plane, node("only"))
    scheduler = start().ready()
    create(plane, loner("squatter", nodeName="only", schedulerName="another"), loner("ours"))
    scheduler.says("too old resource version")
    assert "anti-affinity" in refusal(plane, "ours")
    proxy.interfere = lambda exchange: False
    plane.api.delete(f"{PODS}/squatter")
    assert bound(plane, "ours") == "only"


def test_one_of_two_copies_decides_and_the_other_takes_over(plane, start):
    create(plane, nodes(2))
    first = start().ready()
    second = start(machine="there").says("standing by")
    create(plane, loner("one"))
    bound(plane, "one")
    assert READY not in second.log()
    assert first.stop() == 0
    create(plane, loner("two"))
    assert bound(plane, "two") != node_of(plane, "one")


def test_a_frozen_leader_is_replaced_and_stands_by_when_it_wakes(plane, start):
    create(plane, nodes(2))
    first = start().ready()
    first.process.send_signal(signal.SIGSTOP)
    create(plane, [loner(f"loner-{i}") for i in range(3)])
    start().ready()
    first.process.send_signal(signal.SIGCONT)
    first.says("standing by")
    wait_for_pods(plane, "loner", 2, pending=1)
    assert placement(plane, "loner") == {"node-1": 1, "node-2": 1, None: 1}
    assert "Successfully assigned" not in first.log()


def test_an_account_without_the_role(plane, start):
    create(plane, resource("v1", "ServiceAccount", "nobody"))
    scheduler = start(token=account_token(plane, "nobody"))
    assert scheduler.process.wait(60) == 2
    assert 'cannot list resource "nodes"' in scheduler.log()
    assert "deploy/scheduler.yaml" in scheduler.log()


def test_a_name_that_no_pod_could_have():
    run = invoke("scheduler", "--name", "a,spec.nodeName=b")
    assert run.exit_code == 2
    assert "lower-case" in run.stderr


def test_outlives_a_restart_of_the_api_server_in_the_middle_of_its_work(control_plane, tmp_path):
    plane = control_plane(scheduler=False, controllers=False, kubelets=False, api_server_flags=[RBAC])
    plane.kubectl("apply", "-f", str(ROOT / "deploy/scheduler.yaml"))
    plane.write_kubeconfig(tmp_path / "kubeconfig", account_token(plane, "podplan-scheduler", "kube-system"))
    rules = {"topologySpreadConstraints": [spread("loner", ZONE)]}
    create(plane, nodes(90), [loner(f"loner-{i}", **rules) for i in range(80)])
    scheduler = SchedulerProcess(tmp_path / "log", tmp_path, "--kubeconfig", tmp_path / "kubeconfig")
    try:
        scheduler.says("Successfully assigned")
        plane.restart_api_server()
        create(plane, [loner(f"late-{i}", **rules) for i in range(12)])
        wait_for(lambda: placement(plane, "loner")[None] == 2, "every node to be taken", 120)
    finally:
        scheduler.kill()
    assert sorted(placement(plane, "loner").values()) == [1] * 90 + [2]


def test_the_walkthroughs_pass_with_kube_scheduler_off(control_plane, shared, kubectl, tmp_path):
    plane = control_plane(scheduler=False)
    scheduler = SchedulerProcess(
        tmp_path / "log", tmp_path, "--kubeconfig", plane.kubeconfig, "--name", "default-scheduler"
    )
    path = os.pathsep.join([str(Path(kubectl).parent), os.environ["PATH"]])
    env = os.environ | {"KUBECONFIG": str(plane.kubeconfig), "PATH": path, "KUBECACHEDIR": str(tmp_path / "cache")}
    try:
        scheduler.ready()
        run = subprocess.run([sys.executable, shared / "walkthroughs"], env=env, capture_output=True, text=True)
    finally:
        scheduler.kill()
    assert run.returncode == 0, run.stdout + run.stderr + scheduler.log()


def test_the_scheduler_and_live_go_through_a_socks_proxy(plane, start, tmp_path):
    create(plane, nodes(1))
    server = urlsplit(plane.url)
    with Listener(SocksProxy, upstream=server.port) as socks:
        cluster = cluster_section(plane) | {"proxy-url": f"socks5://127.0.0.1:{socks.port}"}
        scheduler = start(cluster=cluster).ready()
        create(plane, pod("web"))
        assert bound(plane, "web") == "node-1"
        scheduler.stop()
        assert set(socks.seen) == {(server.netloc, "")}
        socks.seen.clear()
        config = write_kubeconfig(tmp_path / "reader", cluster, {"token": plane.token})
        assert invoke("audit", "--live", "--kubeconfig", config).exit_code == 0
        assert set(socks.seen) == {(server.netloc, "")}
