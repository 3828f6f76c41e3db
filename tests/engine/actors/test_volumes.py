"""Claims that bind at once, `nodeName` with claims, and claims that use up static volumes."""

import pytest

import podplan
from conformance import builders as b
from conformance.builders import HOSTNAME, ZONE
from conformance.plane.client import wait_for
from tests.support.files import to_yaml
from tests.support.objects import dump, judged, pod_of, running, stored, with_metadata

THREE = b.nodes(3)
AT_ONCE, LATE = "Immediate", "WaitForFirstConsumer"
IN_ZONE_A = {"nodeSelector": {ZONE: "zone-a"}}
SCRATCH = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": b.claim_spec("disk")}}}
ONE_AT_A_TIME = b.rolling(0, 1)


def storage_class(mode, *, static=False, name="disk", **fields):
    provisioner = "kubernetes.io/no-provisioner" if static else "disk.example.com"
    return b.resource(
        "storage.k8s.io/v1", "StorageClass", name, provisioner=provisioner, volumeBindingMode=mode, **fields
    )


def volume(name, host, size="1Gi", *, policy="Retain", source="local", **spec):
    own = {
        "storageClassName": "disk",
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": size},
        "persistentVolumeReclaimPolicy": policy,
        source: {"path": "/tmp/data"},
        "nodeAffinity": {"required": b.node_terms(HOSTNAME, host)},
    }
    return b.resource("v1", "PersistentVolume", name, spec=own | spec)


def claim(name="data", class_name="disk"):
    return b.resource("v1", "PersistentVolumeClaim", name, "default", spec=b.claim_spec(class_name))


def database(replicas=1, *, class_name="disk", when_scaled="Retain", **spec):
    fields = {
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": b.claim_spec(class_name)}],
        "persistentVolumeClaimRetentionPolicy": {"whenScaled": when_scaled},
    }
    return b.stateful_set("app", replicas, fields=fields, **spec)


def declared(**spec):
    return [claim(), b.deployment("app", volumes=[b.claim_volume("data")], **spec)]


def templated(**spec):
    return [database(**spec)]


def ephemeral(**spec):
    return [b.deployment("app", volumes=[SCRATCH], **spec)]


every_origin = pytest.mark.parametrize("app", [declared, templated, ephemeral])


def result(*objects, rule="unschedulable", nodes=THREE):
    results = podplan.check(*nodes, *objects, only=[rule]).results
    return next(one for one in results if one.rule == rule and one.workload.endswith("/app"))


def endings(*objects, steps=()):
    """For each outcome, the nodes of `app`, or "stuck"."""
    simulation = podplan.simulate(*THREE, *objects, steps=steps, all_outcomes=True)
    assert simulation.complete
    return {
        "stuck" if outcome.stuck else " ".join(sorted(nodes))
        for outcome in simulation.outcomes
        for workload, nodes in outcome.placement.items()
        if workload.endswith("/app")
    }


@every_origin
def test_a_disk_that_is_made_at_once_may_be_where_the_pod_cannot_go(app):
    found = result(storage_class(AT_ONCE), *app(**IN_ZONE_A))
    assert found.verdict == "possible"
    assert "binds at once" in found.message
    assert "WaitForFirstConsumer on the StorageClass disk" in found.message
    assert result(storage_class(LATE), *app(**IN_ZONE_A)).verdict == "never"


@every_origin
def test_such_a_disk_is_harmless_without_a_rule_that_it_contradicts(app):
    assert result(storage_class(AT_ONCE), *app()).verdict == "never"
    only_a = [{"matchLabelExpressions": [{"key": ZONE, "values": ["zone-a"]}]}]
    assert result(storage_class(AT_ONCE, allowedTopologies=only_a), *app(**IN_ZONE_A)).verdict == "never"


@every_origin
def test_seeded_runs_draw_the_zone(app):
    objects = [*THREE, storage_class(AT_ONCE), *app(**IN_ZONE_A)]
    assert {podplan.simulate(*objects, seed=seed).outcomes[0].stuck for seed in range(20)} == {True, False}


def test_the_binding_mode_is_not_blamed_for_a_lost_zone():
    found = result(storage_class(AT_ONCE), database(), rule="zone-recovery")
    assert found.verdict == "always"
    assert "binds at once" not in found.message


def test_a_set_too_large_to_search_is_proved():
    assert result(storage_class(AT_ONCE), database(40), nodes=b.nodes(9)).verdict == "never"


def test_a_class_that_is_not_in_the_input_binds_late():
    assert result(database(**IN_ZONE_A)).verdict == "never"


def test_scores_do_not_spread_pods_whose_disks_are_made_at_once():
    assert result(storage_class(LATE), database(3), rule="zone-outage").verdict == "unguarded"
    assert result(storage_class(AT_ONCE), database(3), rule="zone-outage").verdict == "possible"


def test_each_new_pod_draws_its_ephemeral_disk_afresh():
    fields = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": b.claim_spec("late")}]}
    app = b.stateful_set("app", fields=fields, volumes=[SCRATCH])
    objects = [storage_class(AT_ONCE), storage_class(LATE, name="late"), app]
    assert result(*objects).verdict == "never"
    assert result(*objects, rule="rollout-deadlock").verdict == "possible"


@every_origin
def test_any_of_the_smallest_volumes_is_taken(app):
    volumes = [volume("one", "node-1"), volume("two", "node-2"), volume("large", "node-3", "2Gi")]
    assert endings(storage_class(AT_ONCE, static=True), *volumes, *app()) == {"node-1", "node-2"}


def test_fewer_access_modes_count_before_size():
    volumes = [
        volume("wide", "node-1", accessModes=["ReadWriteOnce", "ReadOnlyMany"]),
        volume("large", "node-2", "2Gi"),
    ]
    assert endings(storage_class(AT_ONCE, static=True), *volumes, database()) == {"node-2"}


@pytest.mark.parametrize("class_name", ["", None])
def test_a_claim_with_no_class_binds_at_once(class_name):
    volumes = [volume(f"pv-{n}", f"node-{n}", storageClassName="") for n in (1, 2)]
    assert endings(*volumes, database(class_name=class_name, **IN_ZONE_A)) == {"node-1", "stuck"}


def test_a_claim_that_no_pod_uses_takes_a_volume():
    objects = [storage_class(AT_ONCE, static=True), volume("only", "node-1"), database()]
    assert result(*objects).verdict == "never"
    assert result(claim("idle"), *objects).verdict == "possible"


def test_a_disk_is_made_once_the_volumes_are_taken():
    assert endings(storage_class(AT_ONCE), volume("only", "node-1"), database(2)) == {
        "node-1",
        "node-1 node-2",
        "node-1 node-3",
    }


@every_origin
def test_node_name_never_triggers_late_binding(app):
    found = result(storage_class(LATE), *app(nodeName="node-1"))
    assert found.verdict == "always"
    assert "nodeName bypasses the scheduler" in found.message


@every_origin
def test_node_name_needs_a_volume_that_its_node_reaches(app):
    assert endings(storage_class(AT_ONCE), *app(nodeName="node-1")) == {"node-1", "stuck"}
    assert endings(volume("near", "node-1"), *app(nodeName="node-1")) == {"node-1"}
    assert "cannot be reached" in result(volume("far", "node-2"), *app(nodeName="node-1")).message


def test_a_pod_with_node_name_starts_once_another_pod_has_bound_its_claim():
    other = b.deployment("other", volumes=[b.claim_volume("data")], **IN_ZONE_A)
    assert endings(storage_class(LATE), *declared(nodeName="node-1"), other) == {"node-1"}


def test_a_reserved_volume_needs_no_scheduler():
    reserved = volume("mine", "node-1", claimRef={"namespace": "default", "name": "data"})
    assert endings(storage_class(LATE, static=True), reserved, *declared(nodeName="node-1")) == {"node-1"}


@pytest.mark.parametrize("mode", [AT_ONCE, LATE])
def test_each_rollout_uses_up_a_retained_volume(mode):
    objects = [storage_class(mode, static=True), volume("one", "node-1"), volume("two", "node-1"), *ephemeral()]
    assert endings(*objects, steps=["restart app"]) == {"node-1"}
    assert endings(*objects, steps=["restart app"] * 2) == {"stuck"}
    del objects[1]
    assert "the reclaim policy Retain" in result(*objects, rule="rollout-deadlock").message


@pytest.mark.parametrize("mode", [AT_ONCE, LATE])
def test_a_recycled_volume_is_free_only_once_its_pod_is_gone(mode):
    objects = [storage_class(mode, static=True), volume("only", "node-1", policy="Recycle", source="hostPath")]
    assert endings(*objects, *ephemeral(strategy=ONE_AT_A_TIME), steps=["restart app"] * 2) == {"node-1"}
    assert endings(*objects, *ephemeral(), steps=["restart app"]) == {"stuck"}


@pytest.mark.parametrize(
    ("policy", "provisioner", "ending"),
    [
        ("Retain", "local-volume-provisioner-node-1", "stuck"),
        ("Recycle", "", "stuck"),
        ("Delete", "", "stuck"),
        ("Delete", "local-volume-provisioner-node-1", "node-1"),
    ],
)
def test_the_volume_of_a_claim_that_is_scaled_away(policy, provisioner, ending):
    only = volume("only", "node-1", policy=policy)
    only["metadata"]["annotations"] = {"pv.kubernetes.io/provisioned-by": provisioner}
    objects, steps = [storage_class(LATE, static=True), only], ["scale app 0", "scale app 1"]
    assert endings(*objects, database(when_scaled="Delete"), steps=steps) == {ending}
    assert endings(*objects, database(), steps=steps) == {"node-1"}


def test_a_pending_pod_that_is_scaled_away_releases_its_volume_too():
    objects = [storage_class(AT_ONCE, static=True), volume("far", "node-2"), volume("near", "node-1", "2Gi")]
    app = database(when_scaled="Delete", **IN_ZONE_A)
    assert endings(*objects, app) == {"stuck"}
    assert endings(*objects, app, steps=["scale app 0", "scale app 1"]) == {"node-1"}


@pytest.mark.parametrize(("host", "verdict"), [("node-1", "never"), ("node-2", "always")])
def test_a_pending_pod_keeps_the_ephemeral_volume_that_it_has_got(tmp_path, host, verdict):
    app, replica_set = running(b.deployment("app", volumes=[SCRATCH], **IN_ZONE_A))
    replica_set["spec"]["replicas"] = 1
    pod = pod_of(replica_set, "app-old-0", "", {"phase": "Pending"})
    got = with_metadata(claim("app-old-0-scratch"), annotations={"pv.kubernetes.io/bind-completed": "yes"})
    got["spec"]["volumeName"] = "got"
    taken = volume("got", host, claimRef={"namespace": "default", "name": "app-old-0-scratch"})
    storage = [storage_class(AT_ONCE, static=True), stored(got, pod), taken, volume("free", "node-1")]
    cluster = dump(tmp_path, *THREE, app, replica_set, pod, *storage)
    assert judged("unschedulable", workload="Deployment/default/app", cluster=cluster).verdict == verdict


def test_the_real_volume_controller_agrees(control_plane):
    plane = control_plane()

    def apply(*objects):
        plane.kubectl("apply", "-f", "-", stdin=to_yaml(*objects))

    def phases():
        return {one["metadata"]["name"]: one["status"]["phase"] for one in plane.api.items("/api/v1/persistentvolumes")}

    policies = ("Retain", "Recycle", "Delete")
    apply(
        *THREE,
        storage_class(AT_ONCE, static=True),
        storage_class(LATE, static=True, name="late"),
        volume("wide", "node-1", accessModes=["ReadWriteOnce", "ReadOnlyMany"]),
        volume("large", "node-2", "2Gi"),
        volume("larger", "node-2", "3Gi"),
        volume("waits", "node-1", storageClassName="late"),
        volume("mine", "node-1", storageClassName="late", claimRef={"namespace": "default", "name": "reserved"}),
        *(volume(policy.lower(), "node-3", policy=policy, storageClassName="") for policy in policies),
    )
    wait_for(lambda: set(phases().values()) == {"Available"})
    pinned = b.deployment("pinned", nodeName="node-1", volumes=[b.claim_volume("late")])
    scratch = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": b.claim_spec("")}}}
    apply(
        claim("late", "late"),
        pinned,
        claim("idle"),
        claim("reserved", "late"),
        b.deployment("app", 3, volumes=[scratch]),
    )
    wait_for(lambda: list(phases().values()).count("Bound") == 5)
    plane.kubectl("scale", "deployment/app", "--replicas=0")
    wait_for(lambda: list(phases().values()).count("Failed") == 2 and phases()["retain"] == "Released")
    assert phases() == {
        **dict.fromkeys(("wide", "larger", "waits"), "Available"),
        **dict.fromkeys(("large", "mine"), "Bound"),
        "retain": "Released",
        "recycle": "Failed",
        "delete": "Failed",
    }
