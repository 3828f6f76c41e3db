"""Random scheduler configurations."""

from conformance.builders import HOSTNAME, ZONE
from conformance.decisions.random_rules import node_affinity
from conformance.decisions.vocabulary import GPU, RACK
from conformance.dice import Dice
from conformance.plane.client import Json

CONFIG_HEADER = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
SCORERS = (
    "TaintToleration",
    "NodeAffinity",
    "NodeResourcesFit",
    "NodeResourcesBalancedAllocation",
    "PodTopologySpread",
    "InterPodAffinity",
    "ImageLocality",
)


def scheduler_config(dice: Dice, node_names: list[str]) -> Json:
    names = dice.one(["default-scheduler"], ["default-scheduler", "second"])
    profiles = [
        {"schedulerName": name, "plugins": _plugins(dice), "pluginConfig": _plugin_config(dice, node_names)}
        for name in names
    ]
    return {**CONFIG_HEADER, "profiles": profiles}


def _plugins(dice: Dice) -> Json:
    scorers = dice.sample(SCORERS, 4)
    weighted = [
        {"name": name, **dice.sometimes(0.9, weight=dice.randint(1, 9))} for name in scorers[: dice.randint(1, 2)]
    ]
    return dice.one(
        {},
        {"score": {"enabled": weighted}},
        {"multiPoint": {"enabled": weighted}},
        {"score": {"enabled": weighted, "disabled": [{"name": scorers[3]}]}},
        {"score": {"enabled": weighted, "disabled": [{"name": "*"}]}},
        {"multiPoint": {"disabled": [{"name": dice.one(scorers[3], "NodePorts", "NodeUnschedulable")}]}},
        {"filter": {"disabled": [{"name": dice.one("TaintToleration", "NodePorts", "PodTopologySpread")}]}},
        {"postFilter": {"disabled": [{"name": "DefaultPreemption"}]}},
    )


def _plugin_config(dice: Dice, node_names: list[str]) -> list[Json]:
    arguments: dict[str, Json] = {
        "NodeResourcesFit": _fit_arguments(dice),
        "NodeResourcesBalancedAllocation": {
            "resources": [{"name": name, "weight": 1} for name in ("cpu", "memory", dice.one(GPU, "ephemeral-storage"))]
        },
        "PodTopologySpread": {"defaultingType": "List", "defaultConstraints": _default_constraints(dice)},
        "InterPodAffinity": dice.sometimes(
            0.6, hardPodAffinityWeight=dice.one(0, 5, 100), ignorePreferredTermsOfExistingPods=True
        ),
        "NodeAffinity": {"addedAffinity": node_affinity(dice, node_names)},
    }
    chosen = {*dice.some(list(arguments), 0, 2), *dice.some(["NodeResourcesFit"], 0, 1)}
    return [{"name": name, "args": arguments[name]} for name in sorted(chosen)]


def _fit_arguments(dice: Dice) -> Json:
    strategy: Json = {"type": dice.one("MostAllocated", "MostAllocated", "LeastAllocated", "RequestedToCapacityRatio")}
    names = dice.some(("cpu", "memory", GPU, "ephemeral-storage"), 1, 4)
    strategy |= dice.sometimes(0.6, resources=[{"name": name, "weight": dice.randint(1, 5)} for name in names])
    if strategy["type"] == "RequestedToCapacityRatio":
        points = sorted(dice.some((0, 30, 70, 100), 2, 3))
        strategy["requestedToCapacityRatio"] = {
            "shape": [{"utilization": point, "score": dice.randint(0, 10)} for point in points]
        }
    ignored = dice.sometimes(0.1, ignoredResources=[GPU], ignoredResourceGroups=["example.com"])
    return {"scoringStrategy": strategy, **ignored}


def _default_constraints(dice: Dice) -> list[Json]:
    return [
        {
            "topologyKey": key,
            "maxSkew": dice.randint(1, 3),
            "whenUnsatisfiable": dice.one("DoNotSchedule", "ScheduleAnyway"),
        }
        for key in dice.some((HOSTNAME, ZONE, RACK), 0, 2)
    ]
