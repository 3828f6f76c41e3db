"""The labels, taints and images that random nodes and pods share. They are few, so that they often meet."""

from collections.abc import Mapping

from conformance.builders import HOSTNAME, REGION, ZONE, taint
from conformance.dice import Dice
from conformance.plane.client import Json

RACK = "example.com/rack"
GPU = "example.com/gpu"
HUGE_PAGES = "hugepages-2Mi"
ZONES = ("zone-a", "zone-b", "zone-c")
TOPOLOGY_KEYS = (HOSTNAME, HOSTNAME, ZONE, ZONE, ZONE, RACK, REGION)
NODE_LABELS = {
    ZONE: ZONES,
    REGION: ("east", "east", "west"),
    RACK: ("r1", "r2", "r3", "r4"),
    "disk": ("ssd", "hdd", ""),
    "generation": ("2", "5", "10", "new"),
}
POD_LABELS = {"app": ("web", "db", "cache"), "tier": ("front", "back"), "version": ("v1", "v2")}
NAMESPACE_LABELS = {"team": ("blue", "green"), "stage": ("test", "live")}
TAINTS = (
    taint("dedicated", "batch"),
    taint("dedicated", "web"),
    taint("dedicated", "batch", "NoExecute"),
    taint("spot", "true", "PreferNoSchedule"),
    taint("slow", "", "PreferNoSchedule"),
    taint("node.kubernetes.io/not-ready"),
    taint("node.kubernetes.io/not-ready", "", "NoExecute"),
    taint("node.kubernetes.io/unreachable", "", "NoExecute"),
    taint("node.kubernetes.io/unschedulable"),
)
IMAGE_MEGABYTES = {
    "registry.example/big:1": 1900,
    "registry.example/mid:latest": 420,
    "registry.example:5000/s:latest": 60,
}
POD_IMAGES = (*IMAGE_MEGABYTES, "registry.example/mid", "registry.example:5000/s", "registry.example/absent:1")
PRIORITIES = {"scavenger": -10, "low": 10, "medium": 100, "high": 1000}
POLITE_PRIORITIES = {"polite-low": 10, "polite-high": 1000}
"""Classes that never preempt."""

Vocabulary = Mapping[str, tuple[str, ...]]


def random_labels(dice: Dice, vocabulary: Vocabulary, probability: float = 0.88) -> dict[str, str]:
    return {key: dice.choice(values) for key, values in vocabulary.items() if dice.chance(probability)}


def random_expression(dice: Dice, vocabulary: Vocabulary) -> Json:
    key = dice.choice(list(vocabulary))
    operator = dice.one("In", "In", "In", "NotIn", "NotIn", "Exists", "Exists", "DoesNotExist")
    values = {"values": dice.some(sorted(set(vocabulary[key])))} if operator.endswith("In") else {}
    return {"key": key, "operator": operator, **values}


def random_selector(dice: Dice, vocabulary: Vocabulary) -> Json:
    if dice.chance(0.08):
        return {}
    key = dice.choice(list(vocabulary))
    labels = {"matchLabels": {key: dice.choice(vocabulary[key])}}
    expressions = {"matchExpressions": [random_expression(dice, vocabulary) for _ in dice.times(1, 2)]}
    return dice.one(labels, labels, labels, expressions, {**labels, **expressions})
