"""How long `check` takes to decide, beside one seeded run of the same input."""

import json
import tempfile
from pathlib import Path

from benchmarks.large_cluster import Size, write_snapshot
from benchmarks.measure import measure_podplan
from benchmarks.row import Row
from conformance import builders
from conformance.builders import HOSTNAME, spread
from conformance.plane.client import Json

_SOFT_HOSTS = spread("web", HOSTNAME, hard=False)
RULES: dict[str, Json] = {
    "zone and host spread": {"topologySpreadConstraints": [spread("web"), _SOFT_HOSTS]},
    "the same with `matchLabelKeys`": {
        "topologySpreadConstraints": [spread("web", matchLabelKeys=["pod-template-hash"]), _SOFT_HOSTS]
    },
    "anti-affinity": {"affinity": builders.apart_from("web")},
}
_SECONDS_BY_REPLICAS = {30: 5, 100: 30}
_FLEET = Size(nodes=200, pods=3_000, workloads=300)
_FLEET_SECONDS = 60
_MOST_UNKNOWN = 0.02


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        rollouts = [_rollout(Path(folder), name, replicas) for replicas in _SECONDS_BY_REPLICAS for name in RULES]
        return [*rollouts, *_fleet(Path(folder))]


def rollout_input(name: str, replicas: int) -> list[Json]:
    web = builders.deployment("web", replicas, requests={"cpu": "100m", "memory": "128Mi"}, **RULES[name])
    return [*builders.nodes(replicas), web]


def _rollout(folder: Path, name: str, replicas: int) -> Row:
    file = folder / "rollout.json"
    file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": rollout_input(name, replicas)}))
    cost = measure_podplan("check", file, "--only", "rollout-deadlock", "--only", "rollout-skew", "-o", "json")
    one_run = measure_podplan("simulate", file, "--do", "restart web", "-o", "json")
    verdicts = [result["verdict"] for result in json.loads(cost.stdout)["results"]]
    limit = _SECONDS_BY_REPLICAS[replicas]
    return Row(
        f"the rollout rules for {replicas} replicas on as many nodes, {name}",
        f"{cost.seconds:.2f} s ({', '.join(verdicts)})",
        f"{limit} s, decided",
        cost.seconds <= limit and "unknown" not in verdicts,
        f"{one_run.seconds:.2f} s for one seeded restart",
    )


def _fleet(folder: Path) -> list[Row]:
    snapshot = write_snapshot(folder / "fleet.snapshot.gz", _FLEET)
    cost = measure_podplan("check", "--cluster", snapshot, "-o", "json")
    audit = measure_podplan("audit", "--cluster", snapshot, "-o", "json")
    verdicts = [result["verdict"] for result in json.loads(cost.stdout)["results"]]
    unknown = verdicts.count("unknown") / len(verdicts)
    what = f"`check` of a snapshot of {_FLEET.nodes} unevenly loaded nodes and {_FLEET.workloads} workloads"
    baseline = f"{audit.seconds:.1f} s for `audit`, which searches nothing"
    return [
        Row(what, f"{cost.seconds:.1f} s", f"{_FLEET_SECONDS} s", cost.seconds <= _FLEET_SECONDS, baseline),
        Row(
            "its share of `unknown`",
            f"{unknown:.1%} of {len(verdicts):,}",
            f"under {_MOST_UNKNOWN:.0%}",
            unknown < _MOST_UNKNOWN,
        ),
    ]
