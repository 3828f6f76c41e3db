import pytest

import podplan
from conformance import builders as b
from tests.support.objects import autoscaler, dump, running
from tests.support.services import DISKS, ZONE, cells, even, gist, service, shards, store, with_quorum

ZONES = ("zone-a", "zone-b", "zone-c")
SIX = "zones=3,nodes=6"


def doubt(cell):
    return cell.bound, cell.doubt


@pytest.mark.parametrize(
    ("workload", "zone", "node"),
    [
        (even(), ("fine", 2, 3, 3), ("fine", 2, 3, 3)),
        (even(nodeTaintsPolicy="Ignore"), ("degraded", 2, 2, 3), ("fine", 2, 3, 3)),
        (store(), ("degraded", 2, 2, 3), ("fine", 2, 3, 3)),
        (with_quorum(store(), "majority"), ("degraded", 2, 2, 3), ("fine", 2, 3, 3)),
        (with_quorum(store(), "3"), ("quorum-lost", 2, 2, 3), ("quorum-lost", 2, 3, 3)),
        (b.deployment("web"), ("down", 0, 1, 1), ("down", 0, 1, 1)),
        (b.stateful_set("db", fields=DISKS), ("down", 0, 0, 1), ("down", 0, 1, 1)),
    ],
)
def test_each_impact_is_found_and_proved(workload, zone, node):
    found = cells(podplan.outage(workload, cluster=SIX), workload["metadata"]["name"])
    assert {lost: gist(one) for lost, one in found.items()} == dict.fromkeys(ZONES, zone) | {"node": node}
    assert all(one.proved for one in found.values())


def test_a_majority_is_lost_with_either_of_two_zones():
    report = podplan.outage(with_quorum(store(), "majority"), cluster="zones=2,nodes=4")
    assert [gist(cells(report, "db")[zone]) for zone in ZONES[:2]] == [("quorum-lost", 1, 1, 3)] * 2
    assert report.casualties == ("StatefulSet/default/db",)


@pytest.mark.parametrize(
    "objects",
    [
        [*b.nodes(4), b.deployment("web", 3, requests={"cpu": "1"})],
        [*b.nodes(3), b.deployment("web", 3, topologySpreadConstraints=[b.spread("web")])],
        [*b.nodes(3, zones=2), b.deployment("other", requests={"cpu": "3"}), b.deployment("web", 2)],
    ],
)
def test_no_run_of_a_restart_leaves_fewer(objects):
    found = cells(podplan.outage(*objects), "web")
    simulation = podplan.simulate(*objects, steps=["restart web"], all_outcomes=True, together=True)
    zone_of = {node.name: node.zone for node in simulation.nodes}
    assert simulation.complete
    for outcome in simulation.outcomes:
        placed = outcome.placement["Deployment/default/web"]
        assert found["node"].left <= sum(placed.values()) - max(placed.values())
        for zone in set(zone_of.values()):
            assert found[zone].left <= sum(count for node, count in placed.items() if zone_of[node] != zone)


def test_an_autoscaler_is_judged_at_its_smallest_and_its_largest():
    web = b.deployment("web", 3, requests={"cpu": "1500m"}, affinity=b.apart_from("web"))
    small = cells(podplan.outage(web, autoscaler(1, 3), cluster="zones=3,nodes=3"), "web")
    large = cells(podplan.outage(web | {"spec": web["spec"] | {"replicas": 2}}, autoscaler(2, 3), *b.nodes(3)), "web")
    assert {gist(one) for one in small.values()} == {("down", 0, 1, 1)}
    assert {gist(one) for one in large.values()} == {("degraded", 2, 2, 3)}


def test_a_snapshot_is_judged_as_it_runs_too(tmp_path):
    cluster = dump(tmp_path, *b.nodes(3), *running(even(2), "node-2", "node-2"))
    report = podplan.outage(cluster=cluster)
    assert [(one.lost, one.services[0].impact) for one in report.outages] == [
        ("zone-b", "down"),
        ("node-2", "down"),
        ("zone-a", "fine"),
        ("zone-c", "fine"),
    ]


def test_a_crashing_pod_is_not_left(tmp_path):
    cluster = dump(tmp_path, *b.nodes(3), *running(even(2), "node-1", "node-2", crashing=1))
    assert cells(podplan.outage(cluster=cluster), "web")["zone-b"].impact == "down"


def test_a_workload_that_never_deploys_is_down():
    found = cells(podplan.outage(b.deployment("web", 2, requests={"cpu": "99"}), cluster=SIX), "web")
    assert {gist(one) for one in found.values()} == {("down", 0, 0, 2)}


def test_a_service_that_replacements_preempt_is_down_where_it_has_no_pod():
    batch = b.deployment("batch", 2, requests={"cpu": "1500m"}, nodeSelector={ZONE: "zone-b"})
    preferred = [{"weight": 100, "preference": b.node_terms(ZONE, "zone-a")["nodeSelectorTerms"][0]}]
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    api = b.stateful_set("api", requests={"cpu": "3"}, priorityClassName="high", affinity=affinity)
    found = cells(podplan.outage(*b.nodes(2, zones=2), b.priority_class("high", 9), batch, api), "batch")
    assert gist(found["zone-a"]) == ("down", 2, 0, 2)


def test_a_service_whose_replacement_can_lose_the_last_room_is_degraded():
    apps = [
        b.deployment(name, 3, requests={"cpu": "1500m"}, topologySpreadConstraints=[b.spread(name, hard=False)])
        for name in ("one", "two")
    ]
    report = podplan.outage(*b.nodes(3, cpu="3"), b.node("node-4", "zone-a", cpu="2"), *apps)
    assert [cells(report, name)["zone-c"].impact for name in ("one", "two")] == ["degraded", "degraded"]


def test_what_only_scores_prevent_is_not_proved():
    found = cells(podplan.outage(b.deployment("web", 12), cluster="zones=3,nodes=30"), "web")
    assert {(one.impact, one.proved, *doubt(one)) for one in found.values()} == {("fine", False, "down", "crowding")}


def test_each_service_has_its_own_worst_node():
    pinned = [b.deployment(f"on-{zone[-1]}", 2, nodeSelector={ZONE: zone}) for zone in ZONES[:2]]
    report = podplan.outage(*b.nodes(3), *pinned, b.daemon_set("agent"), b.job("once"), b.deployment("off", 0))
    (outage,) = (one for one in report.outages if one.kind == "node")
    assert [(one.name, one.impact, one.node) for one in outage.services] == [
        ("Deployment/default/on-a", "down", "node-1"),
        ("Deployment/default/on-b", "down", "node-2"),
    ]


def test_workloads_behind_one_service_are_one_row():
    *sets, service = shards("a", "a", "b")
    report = podplan.outage(*sets, with_quorum(service, "majority"), cluster=SIX)
    found = cells(report, "db")
    assert found["zone-a"].workloads == tuple(f"StatefulSet/default/db-{number}" for number in range(3))
    assert [gist(found[zone]) for zone in ZONES] == [("quorum-lost", 1, 1, 3), ("degraded", 2, 2, 3), ("fine", 3, 3, 3)]
    assert report.casualties == ("Service/default/db",)


def test_workloads_that_nothing_keeps_apart_can_all_be_in_any_zone():
    found = cells(podplan.outage(*shards(None, None, None), cluster="zones=3,nodes=9"), "db")
    assert {gist(found[zone]) for zone in ZONES} == {("down", 0, 3, 3)}


def test_one_replica_being_down_proves_nothing_about_two():
    web = b.deployment("web", affinity=b.apart_from("web"))
    found = cells(podplan.outage(web, autoscaler(1, 3), cluster="zones=3,nodes=30"), "web")
    assert (gist(found["zone-a"]), *doubt(found["zone-a"])) == (("down", 0, 1, 1), "down", "crowding")
    assert (gist(found["node"]), found["node"].proved) == (("down", 0, 1, 1), True)


def test_a_strict_spread_stays_up_even_if_one_zone_may_be_full():
    db = b.stateful_set("db", 3, requests={"cpu": "1"}, fields=DISKS, topologySpreadConstraints=[b.spread("db")])
    others = [b.deployment(f"other-{number}", requests={"cpu": "900m"}) for number in range(17)]
    found = cells(podplan.outage(*b.nodes(9), db, *others, workloads=["db"]), "db")
    assert (found["zone-a"].impact, found["zone-a"].proved, found["node"].bound) == ("degraded", True, "degraded")


def test_what_may_be_preempted_is_not_sure_to_stay_up():
    def bound(**priority):
        db = b.stateful_set("db", 2, requests={"cpu": "1"}, fields=DISKS, affinity=b.apart_from("db", ZONE))
        api = b.deployment("api", 2, requests={"cpu": "2"}, **priority)
        found = podplan.outage(*b.nodes(4, zones=2, cpu="4"), b.priority_class("high", 9), db, api, workloads=["db"])
        return doubt(cells(found, "db")["zone-a"])

    assert bound() == ("degraded", None)
    assert bound(priorityClassName="high") == ("down", "preemption")


def test_a_webhook_that_may_move_the_pods_leaves_no_proof():
    rule = {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    hook = {"name": "pods.example.com", "rules": [rule]}
    webhook = b.resource("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "edits", webhooks=[hook])
    report = podplan.outage(store(), webhook, cluster=SIX)
    assert doubt(cells(report, "db")["zone-a"]) == ("down", "premises")
    assert any("admits the pods of db" in one for one in report.assumptions)


def test_an_autoscaled_deployment_for_each_zone_is_proved_to_stay_up():
    pinned = [b.deployment(zone, labels={"group": "web"}, nodeSelector={ZONE: zone}) for zone in ZONES]
    scalers = [autoscaler(1, 3, zone) for zone in ZONES]
    found = cells(podplan.outage(*pinned, *scalers, service("web", group="web"), *b.nodes(3)), "web")
    assert {(found[zone].impact, found[zone].proved) for zone in ZONES} == {("degraded", True)}


def test_bare_pods_are_lost_for_good():
    pods = [b.pod(f"pod-{n}", {"app": "db"}, nodeSelector={ZONE: ZONES[n // 2]}) for n in range(3)]
    report = podplan.outage(*pods, b.pod("once", restartPolicy="Never"), service("db", app="db"), cluster=SIX)
    found = cells(report, "db")
    assert len(report.outages[0].services) == 1
    assert [gist(found[zone]) for zone in ZONES] == [("degraded", 1, 1, 3), ("degraded", 2, 2, 3), ("fine", 3, 3, 3)]


def test_a_lost_quorum_does_not_hide_an_outage_at_the_autoscalers_largest_size():
    one_cpu = {"cpu": "1"}
    spread = [b.spread("api", matchLabelKeys=["pod-template-hash"], nodeTaintsPolicy="Honor")]
    api = b.deployment("api", 3, requests={"cpu": "500m"}, priorityClassName="high", topologySpreadConstraints=spread)
    db = b.stateful_set("db", requests=one_cpu, fields=DISKS, topologySpreadConstraints=[b.spread("db", hard=False)])
    cache = b.stateful_set("cache", requests={"cpu": "1500m"}, fields=DISKS, nodeSelector={ZONE: "zone-b"})
    spec = {"zones": list(ZONES[:2]), "min": 2, "max": 4, "size": {"cpu": "2", "memory": "16Gi"}}
    objects = [b.resource("podplan.io/v1", "NodePool", "main", spec=spec), b.priority_class("high", 9), api, db, cache]
    scaler = autoscaler(1, 2, "db", "StatefulSet")
    report = podplan.outage(*objects, scaler, workloads=["db"], quorums={"*/db": "majority"})
    found = cells(report, "db")["zone-b"]
    assert (found.impact, found.replicas) == ("down", 2)
