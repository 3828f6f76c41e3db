"""The four volume plugins, and what placing a pod binds."""

from random import Random

import pytest

from conformance import builders as b
from podplan._kube.cluster.storage import ClaimBinding
from tests.kube.scheduling.tables import THREE, Case, load, numbers, on, table, verify, web

DRIVER = "disk.example.com"


def storage_class(name="fast", provisioner=DRIVER, mode="WaitForFirstConsumer", **fields):
    return b.resource(
        "storage.k8s.io/v1", "StorageClass", name, provisioner=provisioner, volumeBindingMode=mode, **fields
    )


def claim(name="data", storage_class="fast", **options):
    return b.resource("v1", "PersistentVolumeClaim", name, "default", spec=b.claim_spec(storage_class, **options))


def volume(name, size="1Gi", *, where=None, labels=None, mode="ReadWriteOnce"):
    spec = {"accessModes": [mode], "capacity": {"storage": size}, "storageClassName": "fast"}
    spec |= {"csi": {"driver": DRIVER, "volumeHandle": name}} | ({"nodeAffinity": {"required": where}} if where else {})
    built = b.resource("v1", "PersistentVolume", name, spec=spec, status={"phase": "Available"})
    built["metadata"]["labels"] = labels or {}
    return built


def bound(name="data", mode="ReadWriteOnce", **options):
    user, disk = claim(name, mode=mode), volume(f"disk-{name}", mode=mode, **options)
    user["spec"]["volumeName"] = f"disk-{name}"
    user["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    disk["spec"]["claimRef"] = {"namespace": "default", "name": name}
    return [disk, user]


def csi_node(number, **driver):
    drivers = [{"name": DRIVER, "nodeID": f"node-{number}", **driver}]
    return b.resource("storage.k8s.io/v1", "CSINode", f"node-{number}", spec={"drivers": drivers})


def using(*names):
    return {"volumes": [b.claim_volume(name) for name in names]}


def host(number):
    return b.node_terms(b.HOSTNAME, f"node-{number}")


USER = web(**using("data"))
LOCAL = storage_class(provisioner="kubernetes.io/no-provisioner")
IN_B = b.node_terms(b.ZONE, "zone-b")
ONLY_C = [{"matchLabelExpressions": [{"key": b.ZONE, "values": ["zone-c"]}]}]


@table(
    Case("a zonal volume", [*THREE, *bound(where=IN_B)], USER, "2"),
    Case("out of reach", [THREE[0], *bound(where=IN_B)], USER, says="didn't match PersistentVolume's node affinity"),
    Case("in older words", [THREE[0], *bound(where=IN_B)], USER, says="node affinity conflict", version="1.32.3"),
    Case("no claim", THREE, USER, says='0/3 nodes are available: persistentvolumeclaim "data" not found. not found'),
    Case("no volume", [*THREE, bound()[1]], USER, says='persistentvolume "disk-data" not found'),
    Case("not bound yet", [storage_class(mode="Immediate"), *THREE, claim()], USER, says="unbound immediate"),
    Case("made on demand", [storage_class(), *THREE, claim()], USER, "123"),
    Case("in allowed zones", [storage_class(allowedTopologies=ONLY_C), *THREE, claim()], USER, "3"),
    Case(
        "a free volume must be large enough",
        [LOCAL, *THREE, volume("small", where=host(1)), volume("large", "5Gi", where=host(2)), claim(size="2Gi")],
        USER,
        "2",
    ),
    Case(
        "two claims need two volumes",
        [LOCAL, *THREE, volume("only", where=host(1)), claim(), claim("logs")],
        web(**using("data", "logs")),
        says="3 node(s) didn't find available persistent volumes to bind",
    ),
    Case(
        "a host's volume narrows the search",
        [b.node("node-1", unschedulable=True), b.node("node-2"), *bound(where=host(1))],
        USER,
        says="available: 1 node(s) were unschedulable.",
        version="1.30.3",
    ),
    Case(
        "until the patch that stopped it",
        [b.node("node-1", unschedulable=True), b.node("node-2"), *bound(where=host(1))],
        USER,
        says="1 node(s) had volume node affinity conflict, 1 node(s) were unschedulable.",
        version="1.31.4",
    ),
)
def test_volume_binding(case):
    verify(case)


@table(
    Case("zones in a label", [*THREE, *bound(labels={b.ZONE: "zone-a__zone-c"})], USER, "13"),
    Case("the old label", [*THREE, *bound(labels={"failure-domain.beta.kubernetes.io/zone": "zone-b"})], USER, "2"),
    Case("a node with no topology", [THREE[0], b.node("node-2"), *bound(labels={b.ZONE: "zone-z"})], USER, "2"),
)
def test_volume_zone(case):
    verify(case)


def gce(read_only):
    return {"volumes": [{"name": "disk", "gcePersistentDisk": {"pdName": "one", "readOnly": read_only}}]}


@table(
    Case("readers share a disk", [*THREE, on(1, "a", **gce(True))], web(**gce(True)), "123"),
    Case("a writer does not", [*THREE, on(1, "a", **gce(True))], web(**gce(False)), "23"),
    Case(
        "one pod in the whole cluster",
        [*THREE, *bound(mode="ReadWriteOncePod"), on(1, "a", **using("data"))],
        USER,
        says="3 node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod",
    ),
)
def test_volume_restrictions(case):
    verify(case)


ONE_EACH = [*THREE, csi_node(1, allocatable={"count": 1}), csi_node(2, allocatable={"count": 1}), *bound("logs")]


@table(
    Case("the limit is reached", [*ONE_EACH, *bound(), on(1, "a", **using("logs"))], USER, "23"),
    Case("an attached volume is not new", [*ONE_EACH, *bound(), on(1, "a", **using("data"))], USER, "123"),
    Case("a disk still to be made counts", [storage_class(), *ONE_EACH, claim()], web(**using("data", "logs")), "3"),
)
def test_node_volume_limits(case):
    verify(case)


@pytest.mark.parametrize(
    ("objects", "topology"),
    [
        pytest.param([], ((b.ZONE, "zone-a"),), id="an undeclared claim"),
        pytest.param([claim()], ((b.ZONE, "zone-a"),), id="an undeclared class"),
        pytest.param([claim(), LOCAL], ((b.ZONE, "zone-a"),), id="a class with no volumes"),
        pytest.param([claim(), storage_class(mode="Immediate")], ((b.ZONE, "zone-a"),), id="immediate"),
        pytest.param([claim(mode="ReadWriteMany")], (), id="shared storage is in no zone"),
        pytest.param(
            [claim(), storage_class(), csi_node(1, topologyKeys=[b.HOSTNAME])],
            ((b.HOSTNAME, "node-1"),),
            id="the driver's own topology",
        ),
    ],
)
def test_a_missing_disk_is_made_where_the_first_pod_lands(objects, topology):
    named, pod = load([*b.nodes(4), *objects], USER, assume_missing=True)
    cls = named.class_of(pod)
    assert numbers(named, named.scheduler.feasible(cls)) == "1234"

    [(binding,)] = named.scheduler.volume_bindings(cls, 0)
    assert binding == ClaimBinding("default/data", None, topology)
    named.cluster.bind_volume(binding)
    assert named.scheduler.eligible(cls) == named.cluster.node_index.labelled(topology)
    named.cluster.unbind_volume(binding)
    assert numbers(named, named.scheduler.feasible(cls)) == "1234"


def test_the_smallest_volumes_are_the_choice_and_a_taken_one_is_gone():
    both = b.node_terms(b.HOSTNAME, "node-1", "node-2")
    volumes = [
        volume("a", where=host(1)),
        volume("twin", where=host(1)),
        volume("b", where=both),
        volume("big", "9Gi", where=host(1)),
    ]
    named, pod = load([LOCAL, *THREE, *volumes, claim(), claim("logs")], USER)
    other = named.class_of(load([], web(**using("logs")))[1])

    alternatives = named.scheduler.volume_bindings(named.class_of(pod), 0)
    assert [binding.volume for (binding,) in alternatives] == ["a", "b"]
    assert numbers(named, named.scheduler.feasible(other)) == "12"
    named.cluster.bind_volume(alternatives[1][0])
    assert numbers(named, named.scheduler.feasible(other)) == "1"
    assert named.schedule(pod, Random(0)).bindings == ()


def old_disk(**options):
    """node-1 is not migrated, node-2 is and has the driver's label, and node-3 is and lacks it."""
    disk, user = bound(**options)
    del disk["spec"]["csi"]
    disk["spec"]["awsElasticBlockStore"] = {"volumeID": "vol-1"}
    migrated = [csi_node(2), csi_node(3)]
    for each in migrated:
        each["metadata"]["annotations"] = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}
    labelled = b.node("node-2", "zone-b", labels={"topology.ebs.csi.aws.com/zone": "zone-b"})
    return [b.node("node-1", "zone-b"), labelled, b.node("node-3", "zone-b"), *migrated, disk, user]


@table(
    Case("by affinity", old_disk(where=IN_B), USER, "12"),
    Case("by label", old_disk(labels={b.ZONE: "zone-b"}), USER, "12"),
    Case("by the old key", old_disk(where=b.node_terms("failure-domain.beta.kubernetes.io/zone", "zone-b")), USER, "2"),
    Case("no zone", old_disk(), USER, "123"),
)
def test_a_migrated_node_reads_an_in_tree_volumes_zone_from_the_drivers_label(case):
    verify(case)
