"""What podplan's own entries make of manifests."""

import pytest

import podplan
from conformance import builders as b
from podplan._kube.objects.operated import QUORUM, OperatedSet
from podplan._sources.load import load
from podplan._sources.options import InputOptions
from tests.sources.operators.resources import (
    PG,
    THREE_NODES,
    apart,
    cnpg,
    elasticsearch,
    kafka,
    node_pool,
    node_set,
    placed,
    prometheus,
    results,
    verdicts,
    zalando,
)
from tests.support.cli import invoke
from tests.support.files import SHARED, write_yaml
from tests.support.objects import with_metadata

ALONE = {"podAntiAffinityType": "required"}
NO_EVICTION = {"template": {"podDisruptionBudget": {"maxUnavailable": 0}}}


@pytest.mark.parametrize(
    ("manifests", "verdict"),
    [
        ([cnpg(1)], "always"),
        ([cnpg(1, enablePDB=False)], "never"),
        ([cnpg(3, affinity=ALONE)], "never"),
        ([zalando(1)], "always"),
        ([prometheus()], "never"),
        ([kafka(), node_pool("a", 2), node_pool("b", 1)], "never"),
        ([kafka(**NO_EVICTION), node_pool("a", 2), node_pool("b", 1)], "always"),
        ([elasticsearch(node_set("all", 1))], "never"),
        ([elasticsearch(node_set("m", 1, "master"), node_set("d", 2, "data", "ingest"))], "always"),
        ([elasticsearch(node_set("m", 2, "master"), node_set("d", 1, "data_hot"))], "always"),
        ([elasticsearch(node_set("m", 1, "master"), node_set("d", 2, "data"), podDisruptionBudget={})], "never"),
    ],
)
def test_budgets(manifests, verdict):
    assert set(verdicts("drain-blocked", *manifests).values()) == {verdict}


@pytest.mark.parametrize(("instances", "finishes"), [(2, True), (3, False)])
def test_a_switchover_needs_the_other_instances_to_run(instances, finishes):
    """Each disk is in a zone that has one node, so an evicted instance stays Pending."""
    database = cnpg(instances, affinity=ALONE)
    steps = ["drain node-1", "drain node-2"][: instances - 1]
    nodes = b.nodes(instances)
    (outcome,) = podplan.simulate(*nodes, database, steps=steps).outcomes
    assert (not outcome.placement[PG].keys() & {"node-1", f"node-{instances - 1}"}) == finishes


def test_a_users_budget_does_not_clash_with_one_that_keeps_only_the_primary():
    own = b.disruption_budget("db", maxUnavailable=1)
    own["spec"]["selector"] = {"matchLabels": {"cluster-name": "db"}}
    (result,) = results("drain-blocked", zalando(2), own, cluster="zones=1,nodes=3").values()
    assert result.verdict == "unguarded"
    assert "can take over" in result.premises[-1]
    own["spec"]["selector"] = {"matchLabels": {"cnpg.io/cluster": "pg"}}
    assert verdicts("drain-blocked", cnpg(3), own) == {PG: "always"}


@pytest.mark.parametrize(
    ("manifests", "field"),
    [
        ([cnpg(4, affinity=ALONE)], "spec.affinity.podAntiAffinityType"),
        ([zalando(1, resources={"requests": {"cpu": "900"}})], "spec"),
        ([prometheus(nodeSelector={"disk": "ssd"})], "spec.nodeSelector"),
        ([prometheus("Alertmanager", replicas=4, affinity=apart({"alertmanager": "main"}))], "spec.affinity.podAnti"),
        ([kafka(rack={"topologyKey": "rack"}), node_pool("a", 1)], "spec.kafka.rack"),
        (
            [kafka(template={"pod": {"affinity": apart({"strimzi.io/name": "bus-kafka"})}}), node_pool("a", 4)],
            "spec.kafka.template.pod.affinity",
        ),
        ([elasticsearch(node_set("a", 1, zoneAwareness={"zones": ["x"]}))], "spec.nodeSets[0].zoneAwareness"),
    ],
)
def test_a_finding_points_at_the_resources_own_field(manifests, field, tmp_path):
    file = write_yaml(tmp_path / "db.yaml", *manifests)
    (result,) = results("unschedulable", file).values()
    evidence = result.evidence[0]
    assert (result.verdict, evidence.location.file) == ("always", str(file))
    assert evidence.field.startswith(field)
    key = evidence.field.rpartition(".")[2].partition("[")[0]
    assert evidence.field.endswith("]") or f"{key}:" in file.read_text().splitlines()[evidence.location.line - 1]


def test_each_set_of_pods_has_an_id():
    sets = elasticsearch(node_set("m", 3, "master"), node_set("d", 2, "data"))
    assert placed(sets, prometheus(shards=2, replicas=2), kafka(), node_pool("a", 1)) == {
        "Elasticsearch/default/es:m": 3,
        "Elasticsearch/default/es:d": 2,
        "Prometheus/default/main": 2,
        "Prometheus/default/main:shard-1": 2,
        "KafkaNodePool/default/a": 1,
    }


def test_default_requests_give_way_to_written_ones():
    small = {"spec": {"containers": [{"name": "elasticsearch", "resources": {"requests": {"memory": "1Gi"}}}]}}
    cluster = "zones=1,nodes=1,memory=3Gi"
    assert placed(elasticsearch(node_set("default", 4)), cluster=cluster) == {"Elasticsearch/default/es": 1}
    assert placed(elasticsearch(node_set("default", 4, podTemplate=small)), cluster=cluster) == {
        "Elasticsearch/default/es": 3
    }


def test_a_set_keeps_its_id_when_another_joins(tmp_path):
    old = write_yaml(tmp_path / "old.yaml", elasticsearch(node_set("a", 1)))
    new = write_yaml(tmp_path / "new.yaml", elasticsearch(node_set("a", 1), node_set("b", 1)))
    assert sum(placed(old, steps=[f"apply {new}"]).values()) == 2
    changes = podplan.plan(new, base=old, only=["unschedulable"], cluster=THREE_NODES).changes
    assert [(one.workload, one.action) for one in changes] == [("Elasticsearch/default/es:b", "add")]


@pytest.mark.parametrize(
    ("manifest", "cluster", "pods"),
    [
        (cnpg(4, affinity={"topologyKey": "", **ALONE}), THREE_NODES, 3),
        (zalando(3, resources={"requests": {"cpu": "0"}}), "zones=1,nodes=1,cpu=250m", 2),
        (elasticsearch(node_set("a", 4, podTemplate={"spec": {"hostNetwork": True}})), THREE_NODES, 3),
        (elasticsearch(node_set("a", 3)), "zones=1,nodes=1,cpu=250m", 2),
        (elasticsearch(node_set("a", 3), secureSettings=[{"secretName": "s3"}]), "zones=1,nodes=1,cpu=1", 2),
    ],
)
def test_what_the_operator_fills_in_limits_the_pods(manifest, cluster, pods):
    assert list(placed(manifest, cluster=cluster).values()) == [pods]


@pytest.mark.parametrize("main", [{}, {"resources": {"requests": {"memory": "1Gi"}}}])
def test_an_init_container_of_elasticsearch_inherits_the_requests_that_a_quota_needs(main):
    quota = b.resource("v1", "ResourceQuota", "room", "default", spec={"hard": {"requests.memory": "8Gi"}})
    spec = {"initContainers": [{"name": "sysctl"}], "containers": [{"name": "elasticsearch", **main}]}
    assert list(placed(quota, elasticsearch(node_set("a", 1, podTemplate={"spec": spec}))).values()) == [1]


def test_only_a_resource_with_disks_stays_in_its_zone():
    claim = {"volumeClaimTemplate": {"spec": {"resources": {"requests": {"storage": "1Gi"}}}}}
    assert verdicts("zone-recovery", prometheus(storage=claim)) == {"Prometheus/default/main": "always"}
    assert verdicts("zone-recovery", prometheus(storage=claim | {"emptyDir": {}})) == {
        "Prometheus/default/main": "never"
    }


def test_what_is_not_mapped_is_said():
    (result,) = results("unschedulable", cnpg(1, plugins=[{"name": "backup"}], affinity={"novel": "x"})).values()
    assert result.verdict == "unguarded"
    assert [one.split()[2] for one in result.premises] == ["spec.plugins", "spec.affinity.novel"]
    (result,) = results("unschedulable", node_pool("a", 1)).values()
    assert result.premises[0].startswith("Kafka/default/bus, which is not in the input")
    report = podplan.check(zalando(1, enableConnectionPooler=True), kafka(replicas=3), only=["unschedulable"])
    gaps = {one.object for one in report.not_checked}
    assert gaps == {"postgresql/default/db:enableConnectionPooler", "Kafka/default/bus"}
    assert [one.verdict for one in report.results] == ["never"]


def test_pod_security_is_a_premise_and_no_error():
    namespace = b.resource("v1", "Namespace", "default")
    namespace = with_metadata(namespace, labels={"pod-security.kubernetes.io/enforce": "restricted"})
    assert verdicts("unschedulable", namespace, cnpg(1)) == {PG: "unguarded"}


@pytest.mark.parametrize(
    ("manifest", "field"),
    [
        (cnpg("three"), "spec.instances"),
        (cnpg(-1), "spec.instances"),
        (cnpg(1, affinity={"podAntiAffinityType": "Required"}), "spec.affinity.podAntiAffinityType"),
        (cnpg(1, enablePDB="true"), "spec.enablePDB"),
        (node_pool("a", 1, ["brokers"]), "spec.roles[0]"),
        (node_pool("a", 1, storage={"type": "persistent"}), "spec.storage.type"),
        (cnpg(1, affinity="near"), "spec.affinity"),
        (cnpg(1, resources={"requests": {"cpu": "lots"}}), "spec.resources.requests.cpu"),
        (zalando(None), "spec.numberOfInstances"),
        (prometheus(shards=10**6), "spec.shards"),
        (elasticsearch(node_set("a", 1), node_set("a", 1)), "spec.nodeSets[1]"),
    ],
)
def test_a_malformed_resource_gets_file_line_and_field(manifest, field, tmp_path):
    result = invoke("check", write_yaml(tmp_path / "db.yaml", manifest))
    assert result.exit_code == 2
    assert f": {field}: " in result.stderr
    assert "db.yaml:" in result.stderr


def test_quorums_are_kept_on_the_workloads():
    synchronous = cnpg(3, postgresql={"synchronous": {"method": "any", "number": 1}})
    own = with_metadata(prometheus(), annotations={QUORUM: "2"})
    manifests = synchronous, own, kafka(), node_pool("c", 3, ["controller"]), node_pool("b", 3)
    manifests += (with_metadata(cnpg(3, minSyncReplicas=1), name="legacy"),)
    sets = load(InputOptions(paths=manifests)).manifests.of(OperatedSet)
    assert [one.metadata.annotations.get(QUORUM) for one in sets] == ["2", "2", "majority", None, "1"]


def test_folders_that_define_the_same_resource_are_environments(tmp_path):
    for name, instances in (("dev", 1), ("prod", 3)):
        (tmp_path / name).mkdir()
        write_yaml(tmp_path / name / "db.yaml", cnpg(instances, affinity=ALONE))
    report = podplan.check(tmp_path, only=["drain-blocked"], cluster=THREE_NODES)
    assert {one.environment.rpartition("/")[2]: one.verdict for one in report.results} == {
        "dev": "always",
        "prod": "never",
    }


def test_a_plan_shows_what_a_change_breaks(tmp_path):
    old, new = (write_yaml(tmp_path / f"{size}.yaml", cnpg(size, affinity=ALONE)) for size in (3, 4))
    plan = podplan.plan(new, base=old, only=["unschedulable"], cluster=THREE_NODES)
    assert [(one.workload, one.status) for one in plan.results] == [(PG, "new")]


def test_a_step_applies_a_changed_resource(tmp_path):
    assert placed(cnpg(1), steps=[f"apply {write_yaml(tmp_path / 'new.yaml', cnpg(3))}"]) == {PG: 3}


@pytest.mark.usefixtures("shared")
def test_kube_prometheus():
    report = podplan.check(SHARED / "real/kube-prometheus.yaml", cluster=SHARED / "real/clusters/three-nodes.yaml")
    assert {"Prometheus/monitoring/k8s", "Alertmanager/monitoring/main"} <= {one.workload for one in report.results}
    assert {one.verdict for one in report.results} == {"never", "unguarded"}
    assert not report.not_checked
