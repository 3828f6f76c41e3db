"""Looks for each real outcome among those of `podplan.simulate`."""

import json
import tempfile
import traceback
from pathlib import Path
from typing import NamedTuple

import podplan
from conformance.scenarios.scenario import Outcome, Placement, Scenario

Key = tuple[bool, frozenset[tuple[str, str, int]]]


def _key(placement: Placement, stuck: bool) -> Key:
    counts = ((workload, node, count) for workload, nodes in placement.items() for node, count in nodes.items())
    return stuck, frozenset(each for each in counts if each[2])


class Prediction(NamedTuple):
    outcomes: dict[Key, Outcome]
    complete: bool
    error: str | None = None

    def lists(self, outcome: Outcome) -> bool:
        return _key(outcome.placement, outcome.stuck) in self.outcomes

    def misses(self, outcome: Outcome) -> bool:
        """A search that ran out of budget claims nothing about what it does not list."""
        return self.complete and not self.lists(outcome)

    @property
    def may_stick(self) -> bool:
        return any(outcome.stuck for outcome in self.outcomes.values())


def predict(scenario: Scenario, steps_taken: int, kube_version: str) -> Prediction:
    with tempfile.TemporaryDirectory() as folder:
        steps = steps_with_files(scenario, Path(folder))[:steps_taken]
        try:
            found = podplan.simulate(
                *scenario.cluster, *scenario.workloads, steps=steps, all_outcomes=True, kube_version=kube_version
            )
        except Exception:  # One crash must not end a run of hundreds.
            return Prediction({}, complete=True, error=traceback.format_exc(limit=-2))
    outcomes = {
        _key(each.placement, each.stuck): Outcome(steps_taken=steps_taken, placement=each.placement, stuck=each.stuck)
        for each in found.outcomes
    }
    return Prediction(outcomes, found.complete)


def steps_with_files(scenario: Scenario, folder: Path) -> list[str]:
    """Writes the files that `apply` steps name, and gives the steps with their paths."""
    paths = {}
    for name, workload in scenario.files.items():
        file = folder / Path(name).name
        file.write_text(json.dumps(workload))
        paths[f"apply {name}"] = f"apply {file}"
    return [paths.get(step, step) for step in scenario.steps]
