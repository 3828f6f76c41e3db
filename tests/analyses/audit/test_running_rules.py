import json
from collections import Counter, defaultdict

import pytest

import podplan
from benchmarks import large_cluster
from conformance import builders as b
from conformance.builders import HOSTNAME, ZONE, deployment, spread
from tests.analyses.audit.helpers import WEB, hits, nodes, running
from tests.support.cli import invoke
from tests.support.files import write_yaml


def web(*constraints, **spec):
    return deployment("web", 4, topologySpreadConstraints=list(constraints), **spec)


def service(**selector):
    return b.resource("v1", "Service", "front", "default", spec={"selector": selector, "ports": [{"port": 80}]})


def test_skew_gives_the_counts():
    workload = web(spread("web"))
    assert hits("current-skew", nodes(), workload, running(workload, 1, 1, 1, 2)) == {
        WEB: f"The skew over {ZONE} is 3, above the maxSkew of 1: 3 in zone-a, 1 in zone-b and 0 in zone-c."
    }


@pytest.mark.parametrize(
    ("workload", "skewed"),
    [
        (web(spread("web")), True),
        (web(spread("web", hard=False)), True),
        (web(spread("web", HOSTNAME)), True),
        (web(spread("web", HOSTNAME, hard=False)), False),
        (web(spread("web", max_skew=2)), False),
        (web(spread("web", nodeTaintsPolicy="Honor")), False),
        (web(spread("web", nodeTaintsPolicy="Honor", minDomains=3)), True),
        (web(spread("web"), affinity=b.on_nodes(ZONE, "zone-a", "zone-b")), False),
        (web(spread("web", nodeAffinityPolicy="Ignore"), affinity=b.on_nodes(ZONE, "zone-a", "zone-b")), True),
    ],
)
def test_skew_counts_domains_as_the_scheduler_does(workload, skewed):
    cluster = nodes()
    cluster[2]["spec"]["taints"] = [b.taint("full")]
    assert bool(hits("current-skew", cluster, workload, running(workload, 1, 1, 2, 2))) == skewed


@pytest.mark.parametrize(("keys", "skewed"), [([], False), (["pod-template-hash"], True)])
def test_match_label_keys_count_each_revision_apart(keys, skewed):
    workload = web(spread("web", matchLabelKeys=keys))
    pods = running(workload, 1, 1, revision="old") + running(workload, 2, 3, revision="new")
    assert bool(hits("current-skew", nodes(), workload, pods)) == skewed


def test_finished_and_terminating_pods_do_not_count():
    workload = web(spread("web"))
    going = running(workload, 1, 1, revision="going")
    for pod in going:
        pod["metadata"]["deletionTimestamp"] = "2025-01-01T00:00:00Z"
    pods = [*running(workload, 1, 2), *going, *running(workload, 1, 1, revision="done", phase="Failed")]
    report = podplan.audit(*nodes(), workload, *pods)
    assert report.results == ()
    assert [(group.node, group.count) for group in report.deployed.pods] == [("node-1", 1), ("node-2", 1)]
    assert [(row.workload, row.replicas) for row in report.zones] == [(WEB, {"zone-a": 1, "zone-b": 1, "zone-c": 0})]


@pytest.mark.parametrize(
    ("workload", "zones", "on", "reported"),
    [
        (web(), 3, (1, 4), True),
        (web(), 3, (1, 2), False),
        (web(), 3, (1,), False),
        (web(), 1, (1, 2), False),
        (b.daemon_set("agent"), 3, (1, 4), False),
    ],
)
def test_one_zone(workload, zones, on, reported):
    found = hits("one-zone", nodes(6, zones), workload, running(workload, *on))
    assert found == ({WEB: "All 2 running replicas are in zone-a, and none in zone-b or zone-c."} if reported else {})


def test_a_service_is_judged_across_its_workloads():
    blue, green = (deployment(name, labels={"tier": "front"}) for name in ("blue", "green"))
    both = [*nodes(6), service(tier="front"), blue, green, *running(blue, 1)]
    assert list(hits("one-zone", both, running(green, 4))) == ["Service/default/front"]
    assert hits("one-zone", both, running(green, 2)) == {}


def test_a_workload_for_each_zone_is_spread_if_a_service_joins_them():
    first, second = (deployment(z, 2, labels={"tier": "db"}, nodeSelector={ZONE: z}) for z in ("zone-a", "zone-b"))
    objects = [*nodes(), first, second, *running(first, 1, 1), *running(second, 2, 2)]
    assert hits("one-zone", objects, service(tier="db")) == {}
    assert "allow no other" in hits("one-zone", objects)["Deployment/default/zone-a"]


def test_pods_are_reported_under_their_top_owner_even_if_it_is_not_in_the_input():
    rollout = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "api", "uid": "1", "controller": True}
    replica_set = b.workload("ReplicaSet", "api-1", {"replicas": 2})
    replica_set["metadata"] |= {"uid": "2", "ownerReferences": [rollout]}
    found = hits("one-zone", nodes(), running(web(), 1, 1), replica_set, running(replica_set, 2, 2))
    assert found.keys() == {WEB, "Rollout/default/api"}


def test_a_deployment_adopts_no_pod_that_has_no_owner():
    pods = [b.pod(name, {"app": "web"}, nodeName="node-1") for name in "ab"]
    assert list(hits("one-zone", nodes(), web(), pods)) == ["Pod/default/a"]


def test_what_is_audited(tmp_path):
    shop, tools = deployment("web", 2, namespace="shop"), deployment("ci", 2, namespace="tools")
    cluster = write_yaml(tmp_path / "cluster.yaml", nodes(), shop, tools, running(shop, 1, 1), running(tools, 1, 1))

    def audited(*args):
        report = json.loads(invoke("audit", "--cluster", cluster, "--only", "one-zone", "-o", "json", *args).stdout)
        assert [row["workload"] for row in report["zones"]] == [result["workload"] for result in report["results"]]
        return [result["workload"] for result in report["results"]]

    assert audited() == ["Deployment/shop/web", "Deployment/tools/ci"]
    assert audited("-n", "tools") == audited("--workload", "Deployment/tools/ci") == audited("--workload", "ci")
    assert audited("--workload", "ci") == ["Deployment/tools/ci"]
    assert audited(write_yaml(tmp_path / "web.yaml", shop)) == ["Deployment/shop/web"]
    refused = invoke("audit", "--cluster", cluster, "--workload", "wbe")
    assert (refused.exit_code, "Kind/namespace/name" in refused.stderr) == (2, True)


def test_a_snapshot_agrees_with_a_plain_count(tmp_path):
    size = large_cluster.Size(nodes=30, pods=400, workloads=80)
    objects = list(large_cluster.running(size))
    zone_of = {obj["metadata"]["name"]: obj["metadata"]["labels"][ZONE] for obj in objects if obj["kind"] == "Node"}
    counts, skewed = defaultdict(Counter), set()
    pods = [obj for obj in objects if obj["kind"] == "Pod"]
    for pod in pods:
        counts[pod["metadata"]["labels"]["app"]][zone_of[pod["spec"]["nodeName"]]] += 1
    for pod in pods:
        app = pod["metadata"]["labels"]["app"]
        in_zones = [counts[app][zone] for zone in large_cluster.ZONES]
        if "topologySpreadConstraints" in pod["spec"] and max(in_zones) - min(in_zones) > 1:
            skewed.add(app)
    lone = {app for app, zones in counts.items() if len(zones) == 1 and zones.total() > 1}

    report = podplan.audit(cluster=large_cluster.write_snapshot(tmp_path / "cluster.gz", size))

    def named(rule):
        return {result.workload.rpartition("/")[2] for result in report.results if result.rule == rule}

    assert {row.workload.rpartition("/")[2]: +Counter(row.replicas) for row in report.zones} == counts
    assert named("current-skew") == skewed != set()
    assert named("one-zone") == lone != set()
    assert {result.rule for result in report.results} == {"current-skew", "one-zone", "no-spread"}


def test_the_pods_that_a_node_owns_can_be_named_by_their_former_id(tmp_path):
    (node,) = nodes(1)
    name = node["metadata"]["name"]
    spec = {"nodeName": name, "containers": [{"name": "app", "image": "app"}]}
    pod = b.resource("v1", "Pod", "static", "default", spec=spec)
    owner = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": "1", "controller": True}
    pod["metadata"]["ownerReferences"] = [owner]
    cluster = write_yaml(tmp_path / "cluster.yaml", node, pod)

    result = invoke("audit", "--cluster", cluster, "--workload", f"Node/default/{name}", "-o", "json")

    assert [row["workload"] for row in json.loads(result.stdout)["zones"]] == ["Pod/default/static"]
