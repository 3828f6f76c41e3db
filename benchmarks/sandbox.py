"""How soon the sandbox answers and rolls out a large Deployment, beside the real control plane."""

import statistics
import time
from collections.abc import Callable

from benchmarks.row import Row
from conformance import builders as make
from conformance.plane.client import wait_for
from conformance.plane.control_plane import ControlPlane
from conformance.plane.programs import MissingProgram
from conformance.plane.sandbox import Sandbox

NODES, REPLICAS = 100, 1000
START_TARGET, ROLLOUT_TARGET = 1.5, 10.0


def _start_up(cluster: Callable[[], Sandbox | ControlPlane]) -> float:
    """From starting the process until kubectl has listed the nodes; the median of three."""
    seconds = []
    for _ in range(3):
        began = time.perf_counter()
        with cluster() as running:
            running.kubectl("get", "nodes")
            seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


def _rollouts(cluster: Sandbox | ControlPlane) -> tuple[float, float]:
    """The first rollout and a restart, each until `kubectl rollout status` returns."""

    def timed(act: Callable[[], object]) -> float:
        began = time.perf_counter()
        act()
        # On a busy machine the real one can take longer than one kubectl may run.
        status = ("rollout", "status", "deployment/web", "--timeout=60s")
        wait_for(lambda: cluster.kubectl(*status, check=False).returncode == 0, "the rollout", seconds=900)
        return time.perf_counter() - began

    rules = [make.spread("web"), make.spread("web", make.HOSTNAME, hard=False)]
    web = make.deployment("web", REPLICAS, requests={"cpu": "100m"}, topologySpreadConstraints=rules)
    with cluster:
        for node in make.nodes(NODES):
            cluster.api.create(node)
        first = timed(lambda: cluster.api.create(web))
        return first, timed(lambda: cluster.kubectl("rollout", "restart", "deployment/web"))


def run() -> list[Row]:
    ours = (_start_up(Sandbox), *_rollouts(Sandbox("--empty")))
    try:
        real = [f"real control plane: {each:.1f} s" for each in (_start_up(ControlPlane), *_rollouts(ControlPlane()))]
    except MissingProgram:
        real = [""] * len(ours)
    cases = (
        ("sandbox: start until kubectl has its answer", START_TARGET),
        (f"sandbox: deploy {REPLICAS:,} replicas on {NODES} nodes", ROLLOUT_TARGET),
        ("sandbox: rolling restart of those replicas", ROLLOUT_TARGET),
    )
    return [
        Row(what, f"{seconds:.1f} s", f"{target:g} s", seconds <= target, baseline)
        for (what, target), seconds, baseline in zip(cases, ours, real, strict=True)
    ]
