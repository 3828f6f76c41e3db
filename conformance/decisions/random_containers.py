"""Random containers: their resources, host ports and images."""

from conformance.decisions.vocabulary import GPU, HUGE_PAGES, POD_IMAGES
from conformance.dice import Dice
from conformance.plane.client import Json

CPU = ("0", "50m", "100m", "250m", "0.3", "333m", "500m", "750m", 1, "1500m", "1e-1", "100500u")
MEMORY = ("0", "64Mi", "128Mi", "200M", "500Mi", "0.5Gi", "1Gi", "1e9", "1.1Gi", "2Gi", 300000000, "123456789m")


def containers(dice: Dice, features: frozenset[str]) -> Json:
    """The fields of a pod spec that say what it runs and needs."""
    host_network = "ports" in features and dice.chance(0.15)
    spec: Json = {"containers": [_container(dice, features, f"main-{i}") for i in range(dice.one(1, 1, 1, 2, 3))]}
    if "init" in features and dice.chance(0.5):
        spec["initContainers"] = [
            _container(dice, features, f"init-{i}") | dice.sometimes(0.5, restartPolicy="Always")
            for i in dice.times(1, 3)
        ]
    if "ports" in features:
        everything = [*spec["containers"], *spec.get("initContainers", ())]
        for container, port in zip(dice.some(everything), dice.some((80, 443, 8080), 0, 2), strict=False):
            container["ports"] = [_port(dice, port, host_network)]
    if host_network:
        spec["hostNetwork"] = True
    if "pod-level" in features and dice.chance(0.4):
        _add_pod_level_resources(dice, spec)
    return spec


def _container(dice: Dice, features: frozenset[str], name: str) -> Json:
    amounts = dice.sometimes(0.8, cpu=dice.choice(CPU), memory=dice.choice(MEMORY))
    resources: Json = dice.one(
        {},
        {"limits": amounts},
        {"requests": amounts},
        {"requests": amounts},
        {"requests": amounts, "limits": dict[str, object](dice.sometimes(0.7, cpu="2", memory="3Gi"))},
    )
    if "extended" in features:
        if dice.chance(0.3):
            resources.setdefault("limits", {})[GPU] = dice.one("0", "1", "1", "2")
        if dice.chance(0.2):
            resources.setdefault("requests", {})["ephemeral-storage"] = dice.one("1Gi", "5Gi", "12G")
        if amounts and resources.get("limits") and dice.chance(0.2):
            resources["limits"][HUGE_PAGES] = dice.one("128Mi", "512Mi")
    image = dice.choice(POD_IMAGES) if "images" in features else "registry.example/app:1"
    return {"name": name, "image": image, "resources": resources}


def _port(dice: Dice, number: int, host_network: bool) -> Json:
    port: Json = {"containerPort": number, **dice.sometimes(0.3 if host_network else 0.9, hostPort=number)}
    return port | dice.sometimes(
        0.3, protocol=dice.one("TCP", "UDP", "SCTP"), hostIP=dice.one("0.0.0.0", "192.0.2.1", "192.0.2.2")
    )


def _add_pod_level_resources(dice: Dice, spec: Json) -> None:
    # They must cover the containers' own, so most containers give theirs up.
    for container in [*spec["containers"][1:], *spec.get("initContainers", ())]:
        container["resources"] = {}
    spec["containers"][0]["resources"] = {
        dice.one("requests", "limits"): dice.sometimes(0.4, cpu="200m", memory="90Mi")
    }
    requests = dice.sometimes(0.6, cpu=dice.one("300m", "1", "2"), memory=dice.one("256Mi", "2Gi"))
    limits = dice.sometimes(0.6, cpu=dice.one("2", "3"), memory=dice.one("2Gi", "4Gi"))
    spec["resources"] = dice.one({"requests": requests}, {"limits": limits}, {"requests": requests, "limits": limits})


def resize_status(dice: Dice, spec: Json) -> Json:
    """The status of a pod whose containers hold other amounts than they now ask for."""
    statuses = []
    for container in spec["containers"]:
        held = {"cpu": dice.choice(CPU), "memory": dice.choice(MEMORY)}
        status = {"name": container["name"], "image": container["image"], "imageID": "", "ready": True}
        statuses.append(status | {"restartCount": 0, "resources": {"requests": held}, "allocatedResources": held})
    pending = {"type": "PodResizePending", "status": "True", "reason": dice.one("Infeasible", "Deferred")}
    return {"containerStatuses": statuses, **dice.sometimes(0.4, conditions=[pending])}
