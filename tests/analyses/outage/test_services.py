import pytest

import podplan
from conformance import builders as b
from tests.support.objects import SAFE, with_metadata
from tests.support.services import ZONE, cells, even, gist, service, shards, store, with_quorum

SIX = "zones=3,nodes=6"
ANTI_AFFINITY = {
    "podAntiAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {"topologyKey": ZONE, "labelSelector": {"matchLabels": {"group": "db"}}}
        ]
    }
}
SHARED_SPREAD = [b.spread("db") | {"labelSelector": {"matchLabels": {"group": "db"}}}]


def part(name, labels=None, **container):
    main = {"name": "main", "image": "shop:1"} | container
    return b.deployment(name, labels={"group": "shop"} | (labels or {}), containers=[main])


def outage_results(*objects, rule="zone-outage", **options):
    return podplan.check(*objects, only=[rule], cluster=SIX, **options).results


@pytest.mark.parametrize(
    ("others", "is_shared"),
    [
        ([part("two", image="registry.example/shop:2")], True),
        ([part("two"), service("own", app="two")], True),
        ([part("two", {"app.kubernetes.io/component": "worker"})], False),
        ([part("two", {"cnpg.io/instanceRole": "primary"})], False),
        ([part("two", {"tier": "standby"})], False),
        ([part("one-replicas")], False),
        ([part("two", ports=[{"containerPort": 9090}])], False),
        ([part("two", image="mq"), service("own", app="two")], False),
        ([with_metadata(part("two"), namespace="other")], False),
        ([with_quorum(part("two"), "1")], False),
    ],
)
def test_only_workloads_that_do_one_job_share_a_service(others, is_shared):
    report = podplan.outage(part("one"), *others, service("shop", group="shop"), cluster="zones=1,nodes=1")
    assert [len(one.workloads) for one in report.outages[0].services] == ([2] if is_shared else [1, 1])


@pytest.mark.parametrize(
    ("fields", "rows"), [({"clusterIP": "None"}, 1), ({"type": "ExternalName", "externalName": "db.example.com"}, 2)]
)
def test_a_headless_service_has_backends_and_an_external_name_has_none(fields, rows):
    *sets, shared = shards("a", "b")
    report = podplan.outage(*sets, shared | {"spec": shared["spec"] | fields}, cluster=SIX)
    assert len(report.outages[0].services) == rows


def test_a_peer_that_scales_to_zero_is_no_cover():
    pinned = [b.deployment(f"web-{z}", 2, labels={"group": "web"}, nodeSelector={ZONE: f"zone-{z}"}) for z in "ab"]
    spec = {"scaleTargetRef": {"name": "web-b"}, "maxReplicaCount": 2, "triggers": [{"type": "cron"}]}
    scaler = b.resource("keda.sh/v1alpha1", "ScaledObject", "web-b", "default", spec=spec)
    objects = [*b.nodes(4, zones=2), *pinned, scaler, service("web", group="web")]
    assert gist(cells(podplan.outage(*objects), "web")["zone-a"]) == ("down", 0, 0, 2)
    assert "possible" in [one.verdict for one in podplan.check(*objects, only=["zone-outage"]).results]


def test_the_fix_spreads_all_the_workloads_together():
    (result,) = outage_results(*shards(None, None, None))
    assert result.fixes[0].diff.count("+            group: db") == 3


def test_two_of_three_stateful_sets_in_one_zone_get_one_finding():
    (result,) = outage_results(*(with_quorum(one, "majority") for one in shards("a", "a", "b")))
    assert (result.verdict, result.service, result.impact) == ("always", "Service/default/db", "quorum-lost")
    assert "losing zone-a takes 2 of 3 replicas of Service/default/db (db-0, db-1 and db-2)" in result.message


def test_any_of_the_workloads_can_be_asked_about():
    (result,) = outage_results(*shards("a", "a", "b"), workloads=["db-2"])
    assert (result.workload, result.verdict) == ("StatefulSet/default/db-2", "always")


def test_all_on_one_node_is_a_finding():
    (result,) = outage_results(*shards("a", "a"), rule="node-outage")
    assert (result.verdict, result.impact) == ("possible", "down")


@pytest.mark.parametrize("rule", ["zone-outage", "node-outage"])
@pytest.mark.parametrize("objects", [shards("a", "b", "c"), shards(None, None, None, affinity=ANTI_AFFINITY)])
def test_workloads_that_hard_rules_keep_apart_are_proved_safe(objects, rule):
    assert [one.verdict for one in outage_results(*objects, rule=rule)] == ["never"] * 3


def test_a_shared_spread_is_safe():
    results = outage_results(*shards(None, None, None, topologySpreadConstraints=SHARED_SPREAD))
    assert [one.verdict in SAFE for one in results] == [True] * 3


def test_a_deployment_for_each_zone_is_a_way_to_spread():
    pinned = [b.deployment(f"web-{z}", 2, labels={"group": "web"}, nodeSelector={ZONE: f"zone-{z}"}) for z in "abc"]
    assert {one.verdict for one in outage_results(*pinned)} == {"always"}
    assert {one.verdict for one in outage_results(*pinned, service("web", group="web"))} == {"never"}


def test_audit_lets_them_share_a_selector():
    *sets, shared = shards(None, None, None, topologySpreadConstraints=SHARED_SPREAD)
    assert [one.rule for one in podplan.audit(*sets).results] == ["selector-too-wide"] * 3
    assert podplan.audit(*sets, shared).results == ()


@pytest.mark.parametrize(
    ("workload", "impact"),
    [
        (with_quorum(store(), "majority"), "degraded"),
        (with_quorum(store(), "3"), "quorum-lost"),
        (store(1), "down"),
        (even(), None),
    ],
)
def test_a_finding_about_recovery_has_its_impact(workload, impact):
    (result,) = outage_results(workload, rule="zone-recovery")
    assert result.impact == impact


def test_a_given_quorum_overrides_the_annotation():
    report = podplan.outage(with_quorum(store(), "2"), cluster=SIX, quorums={"*/db": 3, "*/gone": 1})
    assert gist(cells(report, "db")["zone-a"]) == ("quorum-lost", 2, 2, 3)
    assert any("quorum for */gone" in one for one in report.assumptions)


def test_the_voters_of_an_operators_resource_count_together():
    def node_set(name, zone, roles):
        template = {"spec": {"nodeSelector": {ZONE: zone}}}
        return {"name": name, "count": 1, "config": {"node.roles": roles}, "podTemplate": template}

    sets = [node_set(f"m{n}", zone, ["master"]) for n, zone in enumerate(("zone-a", "zone-a", "zone-b"))]
    spec = {"version": "8.15.0", "nodeSets": [*sets, node_set("data", "zone-c", ["data"])]}
    search = b.resource("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", "logs", "default", spec=spec)
    found = cells(podplan.outage(search, cluster=SIX), "logs")["zone-a"]
    assert (len(found.workloads), found.quorum, gist(found)) == (3, 2, ("quorum-lost", 1, 1, 3))
