"""Compares podplan with recordings of the real descheduler: `python -m conformance.descheduler FILE [SECONDS]`."""

import gzip
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import podplan
from conformance.plane.client import Json

_SECONDS = 5.0


def is_foreseen(case: Json, cycles: int, seconds: float | None = None) -> tuple[bool, bool]:
    """Whether the last of that many cycles is among the outcomes, and whether the search for those finished."""
    seen = case["cycles"][cycles - 1]
    simulation = podplan.simulate(*case["objects"], steps=["deschedule"] * cycles, all_outcomes=True, budget=seconds)
    is_among = any(
        one.evicted == seen["evicted"]
        and all(one.placement.get(workload, {}) == hosts for workload, hosts in seen["after"].items())
        and {pods.workload: pods.count for pods in one.pending} == +Counter(seen["pending"])
        for one in simulation.outcomes
    )
    return is_among, simulation.complete


def _judged(case: Json, seconds: float) -> Iterator[str]:
    for cycles in range(1, len(case["cycles"]) + 1):
        is_among, is_complete = is_foreseen(case, cycles, seconds)
        which = "first" if cycles == 1 else "later"
        yield f"{which} cycle {'foreseen' if is_among else 'CONTRADICTED' if is_complete else 'not reached'}"
        if not is_complete:
            break
    for result in podplan.check(*case["objects"], only=["descheduler-loop"]).results:
        if result.workload in case["loops"]:
            yield "loop CONTRADICTED" if result.verdict == "never" else f"loop {result.verdict}"
        elif not case["cycles"][-1]["evicted"]:
            yield "settled CONTRADICTED" if result.verdict == "always" else f"settled {result.verdict}"


def main(file: str, seconds: str = str(_SECONDS)) -> int:
    tally: Counter[str] = Counter()
    for line in gzip.decompress(Path(file).read_bytes()).splitlines():
        case = json.loads(line)
        found = Counter(_judged(case, float(seconds)))
        print(case["name"], dict(found), flush=True)
        tally += found
    print(*(f"{count:4} {what}" for what, count in sorted(tally.items())), sep="\n")
    return any("CONTRADICTED" in what for what in tally)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
