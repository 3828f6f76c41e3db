"""Resources whose operator has made its pods and budgets already."""

import json

import pytest

import podplan
from conformance import builders as b
from podplan._sources.live.operated import OPERATED
from podplan._sources.live.pruning import Pruner
from tests.sources.operators.resources import (
    PG,
    apart,
    cnpg,
    elasticsearch,
    kafka,
    node_pool,
    node_set,
    placed,
    results,
    verdicts,
    zalando,
)
from tests.support.cli import invoke
from tests.support.files import write_yaml
from tests.support.objects import READY, dump, pod_of, stored, with_metadata

DB = "postgresql/default/db"
SPILO = {"application": "spilo", "cluster-name": "db"}
INSTANCE = {"cnpg.io/cluster": "pg", "cnpg.io/podRole": "instance"}


def budget(name, labels, least, owner=None):
    spec = {"selector": {"matchLabels": labels}, "minAvailable": least}
    return stored(b.resource("policy/v1", "PodDisruptionBudget", name, "default", spec=spec), owner)


def running_cnpg(*numbers):
    """The first instance is the primary. Each has a disk in the zone of its node."""
    owner, objects = cnpg(len(numbers)), b.nodes(3)
    for index, number in enumerate(numbers):
        name, role = f"pg-{number}", {"cnpg.io/instanceRole": "replica" if index else "primary"}
        disk = {"name": "pgdata", "persistentVolumeClaim": {"claimName": name}}
        pod = b.pod(name, INSTANCE | role, nodeName=f"node-{index + 1}", volumes=[disk]) | {"status": READY}
        term = {
            "matchExpressions": [
                {"key": "topology.kubernetes.io/zone", "operator": "In", "values": [f"zone-{'abc'[index]}"]}
            ]
        }
        volume = {
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "csi": {"driver": "disk.example.com", "volumeHandle": name},
            "claimRef": {"namespace": "default", "name": name},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
        }
        claim = b.resource("v1", "PersistentVolumeClaim", name, "default", spec=b.claim_spec("") | {"volumeName": name})
        claim = with_metadata(claim, annotations={"pv.kubernetes.io/bind-completed": "yes"})
        objects += stored(pod, owner), stored(claim), stored(b.resource("v1", "PersistentVolume", name, spec=volume))
    primary = {"cnpg.io/cluster": "pg", "cnpg.io/instanceRole": "primary"}
    return [*objects, budget("pg-primary", primary, 1, owner)]


def running_zalando(instances, least=1, **pod_spec):
    template = {"metadata": {"labels": SPILO}, "spec": b.pod_spec(**pod_spec)}
    spec = {"replicas": instances, "selector": {"matchLabels": SPILO}, "template": template}
    real = b.resource("apps/v1", "StatefulSet", "db", "default", spec=spec | {"updateStrategy": {"type": "OnDelete"}})
    pods = [pod_of(real, f"db-{number}", f"node-{number + 1}") for number in range(instances)]
    master = SPILO | {"spilo-role": "master"}
    pods[0] = with_metadata(pods[0], labels=master)
    return [*b.nodes(3), stored(real), *pods, budget("postgres-db-pdb", master, least), stored(zalando(instances))]


@pytest.mark.parametrize("resources", [[], [stored(cnpg(2))]])
def test_the_primarys_budget_does_not_block_a_drain_where_a_replica_can_take_over(resources, tmp_path):
    assert verdicts("drain-blocked", cluster=dump(tmp_path, *running_cnpg(2, 5), *resources)) == {PG: "never"}


def test_an_only_instance_blocks_it_until_a_manifest_drops_the_budget(tmp_path):
    cluster = dump(tmp_path, *running_cnpg(1), stored(cnpg(1)))
    assert verdicts("drain-blocked", cluster=cluster) == {PG: "always"}
    assert verdicts("drain-blocked", cnpg(1, enablePDB=False), cluster=cluster) == {PG: "never"}


def test_the_users_own_budget_counts_even_under_one_of_the_operators_names(tmp_path):
    unguarded, own = cnpg(2, enablePDB=False), budget("pg", INSTANCE, 2)
    cluster = dump(tmp_path, *running_cnpg(1, 2)[:-1], stored(unguarded), own)
    assert verdicts("drain-blocked", cluster=cluster) == {PG: "always"}
    assert verdicts("drain-blocked", unguarded, own) == {PG: "always"}


def test_a_budget_that_selects_by_role_is_a_premise():
    own = budget("mine", {"cnpg.io/instanceRole": "primary"}, 1)
    assert "selects by role" in results("drain-blocked", cnpg(2, enablePDB=False), own)[PG].premises[0]


@pytest.mark.parametrize(("instances", "status"), [(1, "same"), (2, "fixed")])
def test_a_plan_starts_from_what_runs(instances, status, tmp_path):
    cluster = dump(tmp_path, *running_cnpg(1), stored(cnpg(1)))
    manifest = write_yaml(tmp_path / "db.yaml", cnpg(instances, resources={"requests": {"cpu": "1"}}))
    plan = podplan.plan(manifest, cluster=cluster, only=["drain-blocked"])
    assert [(one.workload, one.status) for one in plan.results] == [(PG, status)]
    assert not plan.not_checked


def test_an_instance_comes_back_to_its_own_disk(tmp_path):
    cluster = dump(tmp_path, *running_cnpg(2, 5), stored(cnpg(2)))
    for manifests in ([], [cnpg(2)]):
        result = results("zone-recovery", *manifests, cluster=cluster)[PG]
        assert result.verdict == "always"
        assert "(pg-2)" in result.message or "(pg-5)" in result.message


@pytest.mark.parametrize("as_path", [False, True])
def test_nothing_is_counted_twice(as_path, tmp_path):
    file = dump(tmp_path, *running_zalando(2))
    paths, cluster = ([file], None) if as_path else ([], file)
    assert placed(*paths, cluster=cluster) == {DB: 2}
    assert placed(*paths, zalando(3), cluster=cluster) == {DB: 3}
    assert verdicts("drain-blocked", *paths, zalando(2), cluster=cluster)[DB] in ("never", "unguarded")


def test_an_update_keeps_what_the_operators_settings_add(tmp_path):
    cluster = dump(tmp_path, *running_zalando(2, affinity=apart(SPILO)))
    assert placed(zalando(4, tolerations=[{"key": "db", "operator": "Exists"}]), cluster=cluster) == {DB: 3}


def test_the_operator_rolls_out_an_update_itself(tmp_path):
    update = zalando(2, resources={"requests": {"cpu": "900"}})
    assert verdicts("rollout-deadlock", update, cluster=dump(tmp_path, *running_zalando(2))) == {DB: "always"}


@pytest.mark.parametrize(("least", "verdict"), [(1, "always"), (0, "never")])
def test_a_budget_that_the_operators_settings_switch_off_stays_off(least, verdict, tmp_path):
    assert verdicts("drain-blocked", zalando(1), cluster=dump(tmp_path, *running_zalando(1, least))) == {DB: verdict}


def test_a_shared_budget_counts_the_pools_that_no_manifest_holds(tmp_path):
    shared = {"strimzi.io/cluster": "bus", "strimzi.io/kind": "Kafka", "strimzi.io/name": "bus-kafka"}
    pods = [
        stored(
            b.pod(f"bus-{pool}-{number}", shared | {"strimzi.io/pool-name": pool}, nodeName=f"node-{number + 1}"),
            b.resource("core.strimzi.io/v1", "StrimziPodSet", f"bus-{pool}"),
        )
        for number, pool in enumerate("aab")
    ]
    cluster = dump(tmp_path, *b.nodes(3), *pods, budget("bus-kafka", shared, 2, kafka()))
    strict = kafka(template={"podDisruptionBudget": {"maxUnavailable": 0}})
    assert verdicts("drain-blocked", strict, node_pool("b", 1), cluster=cluster) == {
        "KafkaNodePool/default/b": "always"
    }
    assert verdicts("drain-blocked", kafka(), node_pool("b", 1), cluster=cluster) == {
        "KafkaNodePool/default/b": "never"
    }


def test_stored_ids_keep_matching(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    *made, resource = running_zalando(1)
    flags = "check", "--only", "drain-blocked", "--cluster", dump(tmp_path, *made)
    invoke(*flags, "--baseline", "old.json", "--update-baseline")
    assert "StatefulSet/default/db" in (tmp_path / "old.json").read_text()
    dump(tmp_path, *made, resource)
    assert invoke(*flags).exit_code == 1
    assert invoke(*flags, "--baseline", "old.json").exit_code == 0
    waiver = {"workload": "StatefulSet/default/db", "rule": "drain-blocked", "reason": "A test database."}
    write_yaml(tmp_path / ".podplan.yaml", {"version": 1, "waivers": [waiver]})
    (result,) = json.loads(invoke(*flags, "-o", "json").stdout)["results"]
    assert (result["workload"], result["suppressed"]) == (DB, "waived: A test database.")


def test_a_faulty_resource_in_the_cluster_is_only_not_checked(tmp_path):
    report = podplan.check(b.deployment("web", 1), cluster=dump(tmp_path, *b.nodes(3), stored(cnpg(1, affinity="x"))))
    assert [(one.object, one.why) for one in report.not_checked] == [
        (PG, "its pods are not known: spec.affinity: expected a mapping")
    ]


def test_a_snapshot_keeps_a_node_sets_roles_and_no_other_setting():
    sets = node_set("m", 1, "master"), node_set("d", 2, "data")
    sets[0]["config"]["xpack.password"] = "hunter2"
    whole = elasticsearch(*sets)
    kept = whole | Pruner(next(one[-1] for one in OPERATED if one[2] == "Elasticsearch"))(whole)
    assert "hunter2" not in json.dumps(kept)
    assert set(verdicts("drain-blocked", kept).values()) == {"always"}
