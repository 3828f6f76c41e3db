"""Compares podplan with recordings of the descheduler: `python -m conformance.descheduler FILE [SECONDS [NAME]]`."""

import gzip
import json
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import podplan
from conformance.plane.client import Json


def read_cases(file: Path) -> list[Json]:
    return [json.loads(line) for line in gzip.decompress(file.read_bytes()).splitlines()]


def is_foreseen(objects: list[Json], seen: Json, seconds: float | None = None) -> tuple[bool, bool]:
    """Whether the cycle is among the outcomes, and whether the search for those finished."""
    simulation = podplan.simulate(*objects, steps=["deschedule"], all_outcomes=True, budget=seconds)
    is_among = any(
        one.evicted == seen["evicted"]
        and all(one.placement.get(workload, {}) == hosts for workload, hosts in seen["after"].items())
        and {pods.workload: pods.count for pods in one.pending} == +Counter(seen["pending"])
        for one in simulation.outcomes
    )
    return is_among, simulation.complete


def _after(objects: list[Json], cycle: Json) -> list[Json]:
    """The cluster with its Deployments' pods where the cycle has left them."""
    hosts = {name.rpartition("/")[2]: Counter(nodes).elements() for name, nodes in cycle["after"].items()}

    def moved(pod: Json) -> Json:
        owners = pod["metadata"].get("ownerReferences")
        if not owners or (name := owners[0]["name"].rpartition("-")[0]) not in hosts:
            return pod
        node = next(hosts[name], "")
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        return pod | {"spec": pod["spec"] | {"nodeName": node}, "status": ready if node else {"phase": "Pending"}}

    return [moved(one) if one["kind"] == "Pod" else one for one in objects]


def _judged(case: Json, seconds: float) -> Iterator[str]:
    objects, cycles = case["objects"], case["cycles"]
    later = {json.dumps([before["after"], seen]): (before, seen) for before, seen in pairwise(cycles)}
    for before, seen in [(None, cycles[0]), *later.values()]:
        is_among, is_complete = is_foreseen(_after(objects, before) if before else objects, seen, seconds)
        found = "foreseen" if is_among else "CONTRADICTED" if is_complete else "not reached"
        yield f"{'later' if before else 'first'} cycle {found}"
    for result in podplan.check(*objects, only=["descheduler-loop"]).results:
        if result.workload in case["loops"]:
            yield "loop CONTRADICTED" if result.verdict == "never" else f"loop {result.verdict}"
        elif not cycles[-1]["evicted"]:
            yield "settled CONTRADICTED" if result.verdict == "always" else f"settled {result.verdict}"


def main(file: str, seconds: str = "10", name: str = "") -> int:
    """Only the cases whose name starts with `name` are tried."""
    tally: Counter[str] = Counter()
    for case in (one for one in read_cases(Path(file)) if one["name"].startswith(name)):
        found = Counter(_judged(case, float(seconds)))
        print(case["name"], dict(found), flush=True)
        tally += found
    print(*(f"{count:4} {what}" for what, count in sorted(tally.items())), sep="\n")
    return any("CONTRADICTED" in what for what in tally)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
