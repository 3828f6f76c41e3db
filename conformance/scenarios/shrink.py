"""Reduces a scenario with a missed outcome to the objects, steps and rules that the miss needs."""

import copy
from collections.abc import Callable

from msgspec.structs import replace

from conformance.plane.client import ApiError, Json
from conformance.scenarios.compare import Prediction, predict
from conformance.scenarios.runner import Runner
from conformance.scenarios.scenario import Run, Scenario, template_spec
from conformance.shrinking import drop_fields, drop_items

TIMINGS = 3
"""A miss may need a rare order of events, so each smaller scenario runs this often before it is given up."""
NEEDED = ("containers", "restartPolicy", "selector", "template", "replicas", "serviceName", "backoffLimit")


def shrunk(runner: Runner, run: Run, ask: Callable[[Scenario, int, str], Prediction] = predict) -> Run:
    """`run` ends in a missed outcome, and so does the result."""
    scenario = copy.deepcopy(run.scenario)
    smallest = run

    def still_missed() -> bool:
        nonlocal smallest
        if not scenario.workloads or not any(obj["kind"] == "Node" for obj in scenario.cluster):
            return False
        prediction = ask(scenario, len(scenario.steps), run.kube_version)
        if prediction.error or not prediction.complete:
            return False
        for timing_seed in range(TIMINGS):
            try:
                again = runner.run(copy.deepcopy(scenario), timing_seed)
            except (ApiError, ValueError):
                return False
            last = again.outcomes[-1]
            if last.steps_taken == len(scenario.steps) and prediction.misses(last):
                smallest = again
                return True
        return False

    for items in scenario.steps, scenario.workloads, scenario.cluster:
        drop_items(items, still_missed)
    for workload in scenario.workloads:
        _simplify(workload, still_missed)
    return smallest


def up_to(run: Run, steps_taken: int) -> Run:
    scenario = replace(run.scenario, steps=run.scenario.steps[:steps_taken])
    return replace(run, scenario=scenario, outcomes=[each for each in run.outcomes if each.steps_taken <= steps_taken])


def _simplify(workload: Json, still_missed: Callable[[], bool]) -> None:
    spec = workload["spec"]
    for fields in spec, template_spec(workload):
        drop_fields(fields, still_missed, NEEDED)
    while spec.get("replicas", 1) > 1:
        spec["replicas"] -= 1
        if not still_missed():
            spec["replicas"] += 1
            return
