"""Random storage classes, volumes, claims and attach limits."""

from conformance.builders import HOSTNAME, REGION, ZONE, claim_spec, node_terms, resource
from conformance.decisions.vocabulary import ZONES
from conformance.dice import Dice
from conformance.plane.client import Json

DRIVERS = ("disk.example.com", "disk.example.com", "file.example.com")
MODES = ("ReadWriteOnce", "ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod")


def storage(dice: Dice, node_names: list[str]) -> list[Json]:
    objects = _classes(dice)
    if dice.chance(0.5):
        objects += [_csi_node(dice, name) for name in node_names if dice.chance(0.85)]
    # Distinct sizes, since the scheduler breaks a tie between free volumes by chance.
    for size in dice.some(range(1, 9), 0, 5):
        objects.append(_volume(dice, f"free-{size}", node_names, dice.one("local", "local", "waiting"), size))
    for number in dice.times(4, 10):
        name = f"data-{number}"
        objects += (
            _bound_claim(dice, name, node_names) if dice.chance(0.55) else [_unbound_claim(dice, name, node_names)]
        )
    return objects


def inline_volume(dice: Dice) -> Json:
    """One entry of a pod's `volumes` that names no claim of the case."""
    disk, read_only = dice.one("one", "two"), dice.chance(0.4)
    sources: Json = {
        "gcePersistentDisk": {"pdName": disk, "readOnly": read_only},
        "awsElasticBlockStore": {"volumeID": f"vol-{disk}", "readOnly": read_only},
        "iscsi": {
            "targetPortal": "192.0.2.9",
            "iqn": f"iqn.2001-04.com.example:{disk}",
            "lun": 0,
            "readOnly": read_only,
        },
        "rbd": {"monitors": dice.some(("192.0.2.7", "192.0.2.8")), "image": disk, "readOnly": read_only},
        "csi": {"driver": DRIVERS[0]},
        "emptyDir": {},
        "persistentVolumeClaim": {"claimName": "no-such-claim"},
        "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec("waiting")}},
    }
    source = dice.choices(list(sources), (4, 4, 3, 3, 1, 1, 0.4, 0.4))[0]
    return {"name": "inline", source: sources[source]}


def _classes(dice: Dice) -> list[Json]:
    def storage_class(name: str, provisioner: str, mode: str = "WaitForFirstConsumer") -> Json:
        return resource("storage.k8s.io/v1", "StorageClass", name, provisioner=provisioner, volumeBindingMode=mode)

    waiting, zonal = storage_class("waiting", dice.choice(DRIVERS)), storage_class("zonal", DRIVERS[0])
    zonal["allowedTopologies"] = [
        {
            "matchLabelExpressions": [{"key": ZONE, "values": [zone]}]
            + ([{"key": REGION, "values": ["east"]}] if dice.chance(0.2) else [])
        }
        for zone in dice.some(ZONES)
    ]
    if dice.chance(0.6):
        dice.one(waiting, zonal)["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
    local = storage_class("local", "kubernetes.io/no-provisioner")
    return [waiting, zonal, local, storage_class("immediate", DRIVERS[0], "Immediate")]


def _csi_node(dice: Dice, name: str) -> Json:
    drivers = [
        {"name": driver, "nodeID": name, **dice.sometimes(0.85, allocatable={"count": dice.one(0, 1, 1, 2, 3)})}
        for driver in dice.some(sorted(set(DRIVERS)))
    ]
    return resource("storage.k8s.io/v1", "CSINode", name, spec={"drivers": drivers})


def _volume(dice: Dice, name: str, node_names: list[str], storage_class: str, gibibytes: int) -> Json:
    spec: Json = {
        "accessModes": [dice.choice(MODES)],
        "capacity": {"storage": f"{gibibytes}Gi"},
        "storageClassName": storage_class,
        "csi": {"driver": dice.choice(DRIVERS), "volumeHandle": name},
    }
    volume = resource("v1", "PersistentVolume", name, spec=spec, status={"phase": "Available"})
    labels = volume["metadata"]["labels"] = dice.sometimes(0.5, speed="fast")
    match dice.one("zones", "zones", "host", "label", "anywhere"):
        case "zones":
            spec["nodeAffinity"] = {"required": node_terms(ZONE, *dice.some(ZONES))}
        case "host":
            spec["nodeAffinity"] = {"required": node_terms(HOSTNAME, *dice.some(node_names))}
            if dice.chance(0.5):
                del spec["csi"]
                spec["local"] = {"path": f"/mnt/{name}"}
        case "label":
            labels[dice.one(ZONE, ZONE, "failure-domain.beta.kubernetes.io/zone")] = "__".join(dice.some(ZONES))
            labels |= dice.sometimes(0.2, **{REGION: "east"})
    return volume


def _bound_claim(dice: Dice, name: str, node_names: list[str]) -> list[Json]:
    volume = _volume(dice, f"disk-of-{name}", node_names, dice.one("", "waiting"), 1)
    volume["spec"]["claimRef"] = {"namespace": "default", "name": name}
    volume["status"] = {"phase": "Bound"}
    spec = claim_spec(volume["spec"]["storageClassName"], volume["spec"]["accessModes"][0])
    spec["volumeName"] = volume["metadata"]["name"]
    claim = resource("v1", "PersistentVolumeClaim", name, "default", spec=spec, status={"phase": "Bound"})
    claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    return [volume, claim] if dice.chance(0.97) else [claim]


def _unbound_claim(dice: Dice, name: str, node_names: list[str]) -> Json:
    classes = ("waiting", "zonal", "local", "immediate", "", "no-such-class")
    class_name = dice.choices(classes, (8, 10, 8, 1, 0.5, 0.5))[0]
    spec = claim_spec(class_name, dice.one("ReadWriteOnce", dice.choice(MODES)), f"{dice.randint(1, 5)}Gi")
    spec |= dice.sometimes(0.08, selector={"matchLabels": {"speed": "fast"}}, volumeMode="Block")
    if dice.chance(0.12):
        del spec["storageClassName"]
    claim = resource("v1", "PersistentVolumeClaim", name, "default", spec=spec)
    if dice.chance(0.08):
        claim["metadata"]["annotations"] = {"volume.kubernetes.io/selected-node": dice.choice(node_names)}
    return claim
