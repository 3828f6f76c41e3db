"""Claims that do not get the volume that they seem to."""

import pytest

from conformance import builders as b
from tests.support.objects import dump, failing, judged, stored

LATE = {"volumeBindingMode": "WaitForFirstConsumer"}
LOCAL = b.resource("storage.k8s.io/v1", "StorageClass", "local", provisioner="kubernetes.io/no-provisioner", **LATE)
DISKS = b.resource("storage.k8s.io/v1", "StorageClass", "ssd", provisioner="ebs.csi.aws.com", **LATE)
WEB = b.deployment("web", volumes=[b.claim_volume("data")])
OF_DATA = {"namespace": "default", "name": "data", "uid": "PersistentVolumeClaim-data"}


def claim(storage_class, name="data", **spec):
    return b.resource("v1", "PersistentVolumeClaim", name, "default", spec=b.claim_spec(storage_class) | spec)


def volume(phase=None, **spec):
    usual = {"storageClassName": "local", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "5Gi"}}
    place = {"local": {"path": "/data"}, "nodeAffinity": {"required": b.node_terms(b.HOSTNAME, "node-1")}}
    built = b.resource("v1", "PersistentVolume", "disk", spec=usual | place | spec)
    return stored(built) | {"status": {"phase": phase}} if phase else built


@pytest.mark.parametrize(("is_cordoned", "verdict"), [(True, "always"), (False, "never")])
def test_a_manifest_leaves_a_bound_claim_with_its_volume(tmp_path, is_cordoned, verdict):
    bound = stored(claim("ssd", volumeName="disk")) | {"status": {"phase": "Bound"}}
    nodes = b.node("node-1", "zone-a", unschedulable=is_cordoned), b.node("node-2", "zone-b")
    cluster = dump(tmp_path, *nodes, DISKS, bound, volume("Bound", storageClassName="ssd", claimRef=OF_DATA))
    assert judged("unschedulable", claim("ssd"), WEB, cluster=cluster).verdict == verdict


@pytest.mark.parametrize(
    ("disk", "verdict"),
    [
        (volume(), "never"),
        (volume("Bound", claimRef=OF_DATA), "never"),
        (volume("Released", claimRef=OF_DATA), "always"),
        (volume(claimRef={"namespace": "default", "name": "other"}), "always"),
        (volume(capacity={"storage": "1Mi"}), "always"),
        (volume(storageClassName="other"), "always"),
        (volume(accessModes=["ReadOnlyMany"]), "always"),
    ],
)
def test_a_claim_gets_the_volume_that_it_names_only_if_that_suits_it(disk, verdict):
    assert judged("unschedulable", *b.nodes(2), disk, claim("local", volumeName="disk"), WEB).verdict == verdict


def test_no_volume_is_assumed_once_those_of_the_class_are_used_up():
    failing("unschedulable", *b.nodes(2), LOCAL, volume("Released", claimRef=OF_DATA), claim("local"), WEB)


@pytest.mark.parametrize(
    ("objects", "word"),
    [
        ([claim("ssd", selector=b.selector("x"))], "selector"),
        ([claim("ssd", dataSource={"kind": "PersistentVolumeClaim", "name": "seed"})], "PersistentVolumeClaim seed"),
        ([claim("ssd", volumeAttributesClassName="fast")], "VolumeAttributesClass fast"),
        ([claim("ssd", accessModes=["ReadWriteMany"])], "ReadWriteMany"),
        ([claim("")], "no provisioner"),
        ([claim("local"), LOCAL], "no provisioner"),
        ([claim("gp2"), stored(LOCAL)], "StorageClass gp2"),
        ([claim("local", volumeName="disk"), claim("local", "twin", volumeName="disk"), volume()], "another claim"),
        ([claim(None, volumeName="disk"), volume()], "default StorageClass"),
    ],
)
def test_what_a_claim_asks_beyond_the_model_is_a_premise(objects, word):
    result = judged("unschedulable", *b.nodes(2), DISKS, *objects, WEB)
    assert result.verdict == "unguarded"
    assert word in " ".join(result.premises)


@pytest.mark.parametrize(("mount", "verdict"), [("data", "never"), ("dta", "always")])
def test_a_mount_needs_its_volume(mount, verdict):
    container = {"name": "main", "image": "app", "volumeMounts": [{"name": mount, "mountPath": "/data"}]}
    fields = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": b.claim_spec("ssd")}]}
    db = b.stateful_set("db", 2, fields=fields, containers=[container])
    assert judged("unschedulable", *b.nodes(2), DISKS, db, workload="StatefulSet/default/db").verdict == verdict


@pytest.mark.parametrize(
    ("annotation", "mount", "verdict"),
    [
        ("vault.hashicorp.com/agent-inject", "vault-secrets", "unguarded"),
        ("linkerd.io/inject", "linkerd-identity-end-entity", "unguarded"),
        ("linkerd.io/inject", "dta", "always"),
    ],
)
def test_an_injector_may_add_the_volume_that_a_stateful_set_mounts(annotation, mount, verdict):
    container = {"name": "main", "image": "app", "volumeMounts": [{"name": mount, "mountPath": "/data"}]}
    db = b.stateful_set("db", containers=[container])
    db["spec"]["template"]["metadata"]["annotations"] = {annotation: "enabled"}
    assert judged("unschedulable", *b.nodes(2), db, workload="StatefulSet/default/db").verdict == verdict


def database(name="db", template="data", container=None, **spec):
    fields = {"volumeClaimTemplates": [{"metadata": {"name": template}, "spec": b.claim_spec("ssd") | spec}]}
    return b.stateful_set(name, fields=fields, containers=[{"name": "main", "image": "app"} | (container or {})])


def of_database(*objects, name="db", **inputs):
    return judged("unschedulable", *objects, workload=f"StatefulSet/default/{name}", **inputs)


@pytest.mark.parametrize(
    ("mode", "use", "verdict"),
    [
        ("Block", "volumeMounts", "unguarded"),
        ("Block", "volumeDevices", "never"),
        ("Filesystem", "volumeDevices", "unguarded"),
    ],
)
def test_a_claim_is_used_as_its_mode_says(mode, use, verdict):
    path = "mountPath" if use == "volumeMounts" else "devicePath"
    db = database(container={use: [{"name": "data", path: "/data"}]}, volumeMode=mode)
    assert of_database(*b.nodes(2), DISKS, db).verdict == verdict


@pytest.mark.parametrize(
    ("other", "taken"), [(database("db", "data-main"), "claim data-main-db-0"), (b.pod("main-db-0"), "pod main-db-0")]
)
def test_a_name_that_two_workloads_need_is_a_premise_of_those_alone(other, taken):
    objects = *b.nodes(2), DISKS, database("main-db"), other, database("apart")
    assert taken in " ".join(of_database(*objects, name="main-db").premises)
    assert of_database(*objects, name="apart").verdict == "never"


def test_a_data_source_that_an_old_snapshot_lacks_is_no_change(tmp_path):
    cluster = dump(tmp_path, *b.nodes(2), DISKS, stored(database()))
    result = of_database(database(dataSource={"kind": "VolumeSnapshot", "name": "seed"}), cluster=cluster)
    assert result.verdict in ("never", "unguarded")
