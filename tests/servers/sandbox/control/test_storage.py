"""Disks that the sandbox makes, and what they do to pods."""

from conformance import builders as make
from conformance.plane.client import object_path
from tests.servers.sandbox.control.looking import (
    create,
    messages,
    names,
    patch,
    placement,
    pods,
    restart,
    set_down,
    until,
)

CLAIMS, VOLUMES = "/api/v1/persistentvolumeclaims", "/api/v1/persistentvolumes"


def storage_class(name, mode="WaitForFirstConsumer", **fields):
    fields |= {"provisioner": "disk.example.com", "volumeBindingMode": mode}
    return make.resource("storage.k8s.io/v1", "StorageClass", name, **fields)


def claim(name, class_name):
    return make.resource("v1", "PersistentVolumeClaim", name, spec=make.claim_spec(class_name))


def test_a_disk_ties_its_pod_to_a_zone_and_follows_the_retention_policy(start):
    sandbox = start("--cluster", "zones=2,nodes=2")
    fields = {
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": make.claim_spec("zonal")}],
        "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete", "whenDeleted": "Delete"},
    }
    db = make.stateful_set("db", 2, fields=fields)
    create(sandbox, storage_class("zonal"), db)
    until(lambda: placement(sandbox, "db"), {"node-1": 1, "node-2": 1})

    set_down(sandbox, "node-2", True)
    until(
        lambda: any("PersistentVolume's node affinity" in each for each in messages(sandbox, "FailedScheduling")), True
    )
    assert placement(sandbox, "db") == {"node-1": 1, "Pending": 1}
    set_down(sandbox, "node-2", False)
    until(lambda: placement(sandbox, "db"), {"node-1": 1, "node-2": 1})

    patch(sandbox, db, spec={"replicas": 1})
    until(lambda: (names(sandbox, CLAIMS), len(names(sandbox, VOLUMES))), (["data-db-0"], 1))
    sandbox.api.delete(object_path(db))
    until(lambda: names(sandbox, CLAIMS) + names(sandbox, VOLUMES), [])


def test_a_single_node_disk_stops_a_rollout_onto_another_node(start):
    sandbox = start("--cluster", "zones=1,nodes=2")
    web = make.deployment("web", volumes=[make.claim_volume("data")], affinity=make.apart_from("web"))
    create(sandbox, storage_class("zonal"), claim("data", "zonal"), web)
    until(lambda: [pod["status"]["phase"] for pod in pods(sandbox, "web")], ["Running"])
    ((first, _),) = placement(sandbox, "web").items()
    restart(sandbox, web)
    until(lambda: ["Multi-Attach error" in each for each in messages(sandbox, "FailedAttachVolume")], [True])
    assert placement(sandbox, "web") == {first: 1, "Pending": 1}
    patch(sandbox, web, spec={"strategy": make.rolling(0, 1)})
    until(lambda: placement(sandbox, "web"), {({"node-1", "node-2"} - {first}).pop(): 1})


def test_an_immediate_disk_keeps_to_its_class_and_an_ephemeral_one_goes_with_its_pod(start):
    sandbox = start("--cluster", "zones=3,nodes=3")
    allowed = [{"matchLabelExpressions": [{"key": make.ZONE, "values": ["zone-b"]}]}]
    scratch = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": make.claim_spec("fixed")}}}
    pod = make.pod("build", volumes=[scratch])
    create(sandbox, pod)
    until(lambda: messages(sandbox, "ProvisioningFailed"), {'storageclass.storage.k8s.io "fixed" not found'})
    create(sandbox, storage_class("fixed", "Immediate", allowedTopologies=allowed))
    until(lambda: placement(sandbox, "build"), {"node-2": 1})
    assert names(sandbox, CLAIMS) == ["build-scratch"]
    sandbox.api.delete(object_path(pod))
    until(lambda: names(sandbox, CLAIMS) + names(sandbox, VOLUMES), [])
