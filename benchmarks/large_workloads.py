"""The workloads of the large cluster: a mix of sizes, requests and placement rules."""

import random
from collections import Counter
from typing import NamedTuple

from conformance import builders
from conformance.builders import HOSTNAME, PREFERRED, spread
from conformance.plane.client import Json

BATCH = "batch"
_STYLE_SHARES = {
    "plain": 25,
    "soft-zones": 12,
    "hard-zones": 10,
    "zones-and-hosts": 23,
    "one-per-node": 8,
    "prefers-apart": 10,
    "stateful": 7,
    BATCH: 5,
}
_MILLICORES = (50, 100, 100, 250, 250, 500, 1000)
_WORKLOADS_PER_NAMESPACE = 20


class Workload(NamedTuple):
    manifest: Json
    companions: list[Json]
    replicas: int
    millicores: int
    even_zones: bool
    one_per_node: bool
    batch: bool


def varied_workloads(count: int, pods: int, nodes: int, batch_nodes: int, dice: random.Random) -> list[Workload]:
    """`count` workloads with `pods` replicas in all: many small ones, and a few of many times the mean."""
    weights = [dice.lognormvariate(0, 1) for _ in range(count)]
    extra = Counter(dice.choices(range(count), weights, k=pods - count))
    styles = dice.choices(list(_STYLE_SHARES), list(_STYLE_SHARES.values()), k=count)
    workloads = []
    for number, style in enumerate(styles):
        replicas = 1 + extra[number]
        too_big = {"one-per-node": replicas > nodes // 3, BATCH: replicas > batch_nodes * 2}
        workloads.append(_workload(number, "plain" if too_big.get(style) else style, replicas, dice))
    return workloads


def _workload(number: int, style: str, replicas: int, dice: random.Random) -> Workload:
    name, namespace = f"app-{number:04}", f"team-{number // _WORKLOADS_PER_NAMESPACE}"
    millicores = dice.choice(_MILLICORES)
    requests = {"cpu": f"{millicores}m", "memory": f"{millicores * dice.choice((1, 2, 4))}Mi"}
    build = builders.stateful_set if style == "stateful" else builders.deployment
    manifest = build(name, replicas, namespace=namespace, requests=requests, **_rules(style, name))
    companions = []
    if dice.random() < 0.7:
        service = {"selector": {"app": name}, "ports": [{"port": 80}]}
        companions.append(builders.resource("v1", "Service", name, namespace, spec=service))
    if replicas > 1 and dice.random() < 0.4:
        companions.append(builders.disruption_budget(name, namespace=namespace, maxUnavailable=1))
    if style != "stateful" and dice.random() < 0.15:
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
        limits = {"scaleTargetRef": target, "minReplicas": (replicas + 1) // 2, "maxReplicas": replicas * 2}
        companions.append(builders.resource("autoscaling/v2", "HorizontalPodAutoscaler", name, namespace, spec=limits))
    even_zones = style in ("hard-zones", "zones-and-hosts", "stateful")
    return Workload(manifest, companions, replicas, millicores, even_zones, style == "one-per-node", style == BATCH)


def _rules(style: str, name: str) -> Json:
    per_revision = spread(name, matchLabelKeys=["pod-template-hash"], nodeTaintsPolicy="Honor")
    apart = {"weight": 100, "podAffinityTerm": {"topologyKey": HOSTNAME, "labelSelector": builders.selector(name)}}
    rules: dict[str, Json] = {
        "plain": {},
        "soft-zones": {"topologySpreadConstraints": [spread(name, hard=False)]},
        "hard-zones": {"topologySpreadConstraints": [spread(name)]},
        "zones-and-hosts": {"topologySpreadConstraints": [per_revision, spread(name, HOSTNAME, hard=False)]},
        "one-per-node": {"affinity": builders.apart_from(name)},
        "prefers-apart": {"affinity": {"podAntiAffinity": {PREFERRED: [apart]}}},
        "stateful": {"topologySpreadConstraints": [spread(name)]},
        BATCH: {"nodeSelector": {"pool": BATCH}, "tolerations": [builders.taint("pool", BATCH)]},
    }
    return rules[style]
