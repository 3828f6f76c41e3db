"""How much `check` decides where many workloads share a cluster, and in how much processor time."""

import json
import math
import random
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import Cost, measure_podplan
from benchmarks.releases import RELEASES, disk_class, managed_cluster, releases, with_disks
from benchmarks.row import Row
from conformance import builders as b
from conformance.builders import HOSTNAME, spread
from conformance.plane.client import Json

_MOST_UNKNOWN = 0.01
_MOST_GIB = 1
_SHARE_REQUESTED = 0.65
_NODE_CORES = 8
_SIZE_RELEASES = 12
_SIZE_SECONDS = 15
_OUTAGE_SECONDS = 15
_FEW_REPLICAS, _MANY_REPLICAS = 100, 300
_MOST_GROWTH = 3.5


class Case(NamedTuple):
    what: str
    cluster: list[Json]
    manifests: list[Json]
    seconds: int


def run() -> Iterator[Row]:
    yield from map(check_row, cases())
    yield outage_row()
    yield size_row()
    yield stateful_set_row()


def cases() -> Iterator[Case]:
    for name, release in RELEASES.items():
        yield Case(f"{name} on a managed cluster", managed_cluster(), release("release"), 3)
    yield Case(f"those {len(RELEASES)} releases together", managed_cluster(), releases(len(RELEASES)), 15)
    for count, seconds in ((20, 15), (200, 150)):
        yield Case(f"{count} workloads on a cluster that is {_SHARE_REQUESTED:.0%} full", *_busy(count), seconds)
    for what, limits in (
        ("no limits", {}),
        ("a limit of 1,000 cpus", {"cpu": 1000}),
        ("a limit of 64 cpus", {"cpu": 64}),
    ):
        pool = b.resource(
            "karpenter.sh/v1", "NodePool", "main", spec={"template": {"spec": {"requirements": []}}, "limits": limits}
        )
        yield Case(f"20 workloads on a Karpenter pool with {what}", [pool], _busy(20)[1], 15)
    yield Case("50 replicas with disks", *_database(50), 5)
    both = [spread("web"), spread("web", HOSTNAME)]
    web = b.deployment("web", 13, requests={"cpu": "2"}, topologySpreadConstraints=both)
    yield Case("two hard spreads on zones of four and three nodes", b.nodes(7, zones=2, cpu="16"), [web], 5)
    unlike = [b.node(f"node-{i}", f"zone-{'abc'[i % 3]}", cpu=f"{6000 + 5 * i}m") for i in range(3000)]
    web = b.deployment("web", 6, requests={"cpu": "200m"}, topologySpreadConstraints=[spread("web")])
    yield Case("3,000 nodes that all differ in size", unlike, [web, b.disruption_budget("web", maxUnavailable=1)], 15)


def check_row(case: Case) -> Row:
    cost = _measure("check", case.cluster, case.manifests, "--no-config")
    results = json.loads(cost.stdout)["results"]
    verdicts = Counter(result["verdict"] for result in results)
    errors = sum(result["verdict"] == "unknown" and result["level"] == "error" for result in results)
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in sorted(verdicts.items()))
    is_decided = bool(results) and not errors and verdicts["unknown"] <= _MOST_UNKNOWN * len(results)
    return Row(
        f"`check` of {case.what}",
        f"{cost.processor_seconds:.1f} s, {cost.peak_gib:.2f} GiB ({counts}; {errors} unknown at error level)",
        f"{case.seconds} s of processor time, {_MOST_GIB} GiB, {_MOST_UNKNOWN:.0%} unknown and none at error level",
        is_decided and cost.processor_seconds <= case.seconds and cost.peak_gib <= _MOST_GIB,
    )


def outage_row() -> Row:
    cost = _measure("outage", managed_cluster(), releases(len(RELEASES)), "--no-config")
    cells = [service for outage in json.loads(cost.stdout)["outages"] for service in outage["services"]]
    return Row(
        f"`outage` for {len(RELEASES)} releases on the managed cluster",
        f"{cost.processor_seconds:.1f} s ({sum(cell['proved'] for cell in cells)} of {len(cells)} cells proved)",
        f"{_OUTAGE_SECONDS} s of processor time",
        bool(cells) and cost.processor_seconds <= _OUTAGE_SECONDS,
    )


def size_row() -> Row:
    cost = _measure("size", managed_cluster(), releases(_SIZE_RELEASES), "--no-config")
    sizing = json.loads(cost.stdout)
    undecided = sum(len(goal.get("undecided", ())) for goal in sizing["goals"])
    return Row(
        f"`size` for {_SIZE_RELEASES} releases on the managed cluster of 12 nodes",
        f"{cost.processor_seconds:.1f} s ({sizing['nodes']} nodes; {undecided} checks not proved)",
        f"{_SIZE_SECONDS} s of processor time",
        cost.processor_seconds <= _SIZE_SECONDS,
    )


def stateful_set_row() -> Row:
    few, many = (
        _measure("simulate", *_database(replicas), "--do", "restart db").processor_seconds
        for replicas in (_FEW_REPLICAS, _MANY_REPLICAS)
    )
    return Row(
        f"a seeded deploy and restart of a StatefulSet of {_MANY_REPLICAS} replicas with disks",
        f"{many:.2f} s",
        f"{_MOST_GROWTH} times the baseline's processor time",
        many <= _MOST_GROWTH * few,
        f"{few:.2f} s for {_FEW_REPLICAS} replicas",
    )


def _database(replicas: int) -> tuple[list[Json], list[Json]]:
    rules = [spread("db")]
    db = b.stateful_set("db", replicas, fields=with_disks(), requests={"cpu": "200m"}, topologySpreadConstraints=rules)
    return [*b.nodes(21, cpu=str(_NODE_CORES)), disk_class()], [db, b.disruption_budget("db", maxUnavailable=1)]


def _busy(count: int) -> tuple[list[Json], list[Json]]:
    """The nodes and the manifests for that many Deployments of mixed sizes and rules."""
    dice = random.Random(count)
    manifests, millicores = [], 0
    for name in (f"app-{number:03}" for number in range(count)):
        replicas, each = dice.randint(2, 5), dice.randrange(200, 900, 100)
        styles: list[Json] = [
            {},
            {"topologySpreadConstraints": [spread(name, hard=False)]},
            {"topologySpreadConstraints": [spread(name)]},
            {"affinity": b.apart_from(name)},
        ]
        requests = {"cpu": f"{each}m", "memory": f"{each}Mi"}
        manifests.append(b.deployment(name, replicas, requests=requests, **dice.choice(styles)))
        manifests.append(b.disruption_budget(name, maxUnavailable=1))
        millicores += replicas * each
    nodes = math.ceil(millicores / _SHARE_REQUESTED / (1000 * _NODE_CORES))
    each_node = round(millicores / _SHARE_REQUESTED / nodes)
    return b.nodes(nodes, cpu=f"{each_node}m", memory="32Gi"), manifests


def _measure(command: str, cluster: list[Json], manifests: list[Json], *options: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        cluster_file, manifest_file = Path(folder, "cluster.json"), Path(folder, "manifests.json")
        for file, objects in ((cluster_file, cluster), (manifest_file, manifests)):
            file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        return measure_podplan(command, manifest_file, "--cluster", cluster_file, *options, "-o", "json")
