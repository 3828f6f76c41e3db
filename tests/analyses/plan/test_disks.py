"""Disks stay where the base made them, whatever the change does to the nodes."""

import pytest

from conformance import builders as b
from tests.analyses.plan.helpers import planned
from tests.support.karpenter import machines, pool, requires

STRANDED = {("db", "unschedulable"): ("never", "possible")}
DISKS = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": b.claim_spec("disk")}]}
LOCAL = b.resource(
    "storage.k8s.io/v1",
    "StorageClass",
    "disk",
    provisioner="rancher.io/local-path",
    volumeBindingMode="WaitForFirstConsumer",
)


def db(replicas=3):
    return b.stateful_set("db", replicas, fields=DISKS, requests={"cpu": "1"})


def plan_of(before, after, *objects):
    files = {"cluster.yaml": before, "app/all.yaml": list(objects)}
    return planned(files, {"cluster.yaml": after}, "app", "--cluster=cluster.yaml", rules=["--only=unschedulable"])


@pytest.mark.parametrize("replicas", [1, 3])
def test_a_dropped_zone_strands_a_disk(replicas):
    plan = plan_of(b.nodes(3), b.nodes(3, zones=2), db(replicas), b.deployment("web", 3))
    assert (plan.status, plan.having("new")) == (1, STRANDED)
    assert "a disk in zone-c" in plan.text


def test_the_nodes_that_stay_in_a_zone_may_be_too_small():
    after = [*b.nodes(2), b.node("node-3", "zone-c", cpu="500m")]
    assert plan_of(b.nodes(3), after, db()).having("new") == STRANDED


def test_a_zonal_disk_outlives_its_node_and_a_local_one_does_not():
    assert plan_of(b.nodes(4), b.nodes(3), db(4)).status == 0
    assert plan_of(b.nodes(4), b.nodes(3), db(4), LOCAL).having("new") == STRANDED


def test_other_pods_do_not_take_the_room_beside_a_disk():
    web = b.deployment("web", 3, requests={"cpu": "1"})
    assert plan_of(b.nodes(3, cpu="3"), b.nodes(3, cpu="2"), web, db()).status == 0


def test_a_zone_that_only_scores_avoid_is_a_premise():
    nodes = [b.node("node-1", "zone-a", cpu="64"), b.node("node-2", "zone-b", cpu="2")]
    plan = plan_of(nodes, nodes[:1], db(1))
    (result,) = plan.json["results"]
    assert (plan.status, result["verdict"], result["premises"]) == (0, "unguarded", ["db has no disk in zone-b."])


def test_a_zone_that_karpenter_no_longer_buys_in():
    def market(*zones):
        return [pool(requires(b.ZONE, *zones)), *machines("zone-a", "zone-b")]

    assert plan_of(market("zone-a", "zone-b"), market("zone-a"), db(1)).having("new") == STRANDED
