"""Placement on 5,000 nodes, beside the real kube-scheduler on the same nodes and pods.

kube-scheduler is charged only its own `scheduling_algorithm_duration`: no API server, and no binding.
podplan is charged the wall time of `simulate`, less that of the same command with one replica.
"""

import json
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.large_cluster import Size, write_manifests
from benchmarks.measure import measure_podplan
from benchmarks.row import Row
from conformance import builders
from conformance.plane.client import CONNECTION_ERRORS, Client, Json, wait_for
from conformance.plane.control_plane import ControlPlane, free_ports

_TARGET_RATIO = 40
_TARGET_SECONDS, _TARGET_GIB = 60, 2
_RUNS = 10
_RULES: dict[str, Json] = {
    "plain pods": {},
    "zone and hostname spread": {
        "topologySpreadConstraints": [builders.spread("web"), builders.spread("web", builders.HOSTNAME, hard=False)]
    },
    "anti-affinity": {"affinity": builders.apart_from("web")},
}
_METRIC = re.compile(r"^scheduler_scheduling_algorithm_duration_seconds_(sum|count) (\S+)$", re.MULTILINE)


def run(nodes: int = 5_000) -> list[Row]:
    """The largest deployment is scaled down with `nodes`."""
    cluster = [builders.node(f"node-{i}", f"zone-{i % 3}", cpu=str(8 << i % 2), memory="64Gi") for i in range(nodes)]
    pods, rows = nodes * 9 // 10, []
    for what, rules in _RULES.items():
        deployment = builders.deployment("web", pods, requests={"cpu": "100m", "memory": "256Mi"}, **rules)
        ours, theirs = _podplan_rate(cluster, deployment), _kube_scheduler_rate(cluster, deployment)
        rows.append(
            Row(
                f"placing {what} on {nodes:,} nodes",
                f"{ours:,.0f} pods/s, {ours / theirs:.0f} times",
                f"{_TARGET_RATIO} times",
                ours >= _TARGET_RATIO * theirs,
                f"{theirs:,.0f} pods/s for kube-scheduler",
            )
        )
    return [*rows, _largest_deployment(Size(nodes, 30 * nodes, nodes * 3 // 5))]


def _podplan_rate(cluster: list[Json], deployment: Json) -> float:
    pods: int = deployment["spec"]["replicas"]
    single = deployment | {"spec": deployment["spec"] | {"replicas": 1}}
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("all.json", "one.json")]
        for path, workload in zip(paths, (deployment, single), strict=True):
            path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": [*cluster, workload]}))
        # The difference is small, so the two take turns: a slow spell of the machine then hits both.
        runs = [[measure_podplan("simulate", path, "-o", "json") for path in paths] for _ in range(_RUNS)]
    _require_placed(runs[0][0].stdout, pods)
    return pods / (min(whole.seconds for whole, _ in runs) - min(one.seconds for _, one in runs))


def _require_placed(report: str, pods: int) -> None:
    placed = sum(sum(nodes.values()) for nodes in json.loads(report)["outcomes"][0]["placement"].values())
    if placed != pods:
        raise RuntimeError(f"podplan placed {placed} of {pods} pods")


def _largest_deployment(size: Size) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        cost = measure_podplan("simulate", write_manifests(Path(folder) / "cluster.json", size), "-o", "json")
    _require_placed(cost.stdout, size.pods)
    return Row(
        f"`simulate` of {size.pods:,} pods in {size.workloads:,} workloads on {size.nodes:,} nodes",
        f"{cost.seconds:.0f} s, {cost.peak_gib:.2f} GiB",
        f"{_TARGET_SECONDS} s, {_TARGET_GIB} GiB",
        cost.seconds <= _TARGET_SECONDS and cost.peak_gib <= _TARGET_GIB,
    )


def _kube_scheduler_rate(cluster: list[Json], deployment: Json) -> float:
    pods = deployment["spec"]["replicas"]
    with ControlPlane(scheduler=False, controllers=False, kubelets=False) as plane:
        # The pods need an owner, or they would not get the default spread that a Deployment's pods do.
        owner = plane.api.create(deployment | {"kind": "ReplicaSet"})
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(plane.api.create, [*cluster, *(_replica(owner, number) for number in range(pods))]))
        [port], certificates = free_ports(1), plane.folder / "scheduler"
        plane.start_scheduler(
            f"--secure-port={port}",
            "--bind-address=127.0.0.1",
            f"--cert-dir={certificates}",
            "--authorization-always-allow-paths=/metrics",
            # Binding runs in the background. Slowing it keeps the API server idle, and the cores free for scheduling.
            "--kube-api-qps=1",
            "--kube-api-burst=60",
        )
        wait_for((certificates / "kube-scheduler.key").exists, "the scheduler's certificate")
        scheduler = Client(port, plane.token, (certificates / "kube-scheduler.crt").read_text())

        def rate_once_finished() -> float | None:
            # Serving metrics takes the scheduler's time, so it is asked seldom.
            time.sleep(2)
            plane.check_running()
            try:
                totals = {name: float(value) for name, value in _METRIC.findall(scheduler.text("GET", "/metrics"))}
            except CONNECTION_ERRORS:
                return None
            return totals["count"] / totals["sum"] if totals.get("count", 0) >= pods else None

        return wait_for(rate_once_finished, "the scheduler to place every pod", 900)


def _replica(owner: Json, number: int) -> Json:
    template = owner["spec"]["template"]
    pod = builders.resource("v1", "Pod", f"web-{number}", "default", spec=template["spec"])
    reference = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": owner["metadata"]["uid"]}
    pod["metadata"] |= {"labels": template["metadata"]["labels"], "ownerReferences": [reference | {"controller": True}]}
    return pod
