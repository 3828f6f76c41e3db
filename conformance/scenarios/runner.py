"""Runs scenarios on the real controllers and scheduler."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from conformance.dice import Dice
from conformance.plane.client import Json
from conformance.plane.control_plane import ControlPlane, reusable_plane
from conformance.scenarios import prerequisites, progress, retry
from conformance.scenarios.scenario import Run, Scenario
from conformance.scenarios.steps import Steps
from conformance.scenarios.testbed import QUIET_SECONDS, QUIET_SECONDS_WITH_DISKS, Testbed


class Runner:
    """One API server serves every run."""

    def __init__(self, plane: ControlPlane) -> None:
        self._bed = Testbed(plane)

    def run(self, scenario: Scenario, timing_seed: int = 0) -> Run:
        """Raises ApiError if the API server refuses an object or a step, and ValueError for a malformed step."""
        dice = Dice(timing_seed)
        with self._bed.filled(scenario, retry.controllers_for(scenario.workloads), dice):
            return self._play(scenario, dice)

    def _play(self, scenario: Scenario, dice: Dice) -> Run:
        bed, journal = self._bed, self._bed.journal
        steps = Steps(bed.api, bed.kubelets, scenario, journal, dice)
        stuck = False
        for count, workload in enumerate(scenario.workloads, 1):
            journal.note(f"== deploy {workload['metadata']['name']}")
            bed.create(workload)
            stuck = not self._settle(scenario, scenario.workloads[:count], steps)
        outcomes = [progress.outcome(bed.api, 0, stuck)]
        for count, step in enumerate(scenario.steps, 1):
            journal.note(f"== {step}")
            steps.take(step)
            finished = self._settle(scenario, scenario.workloads, steps)
            stuck = bool(steps.to_evict) if step.startswith("drain") else not finished
            outcomes.append(progress.outcome(bed.api, count, stuck))
            if steps.to_evict:
                break
        return Run(kube_version=bed.version, scenario=scenario, outcomes=outcomes, events=journal.lines[:])

    def _settle(self, scenario: Scenario, workloads: list[Json], steps: Steps) -> bool:
        def is_finished() -> bool:
            return not (steps.to_evict or steps.to_remove) and progress.all_finished(self._bed.api, workloads)

        return self._bed.settle(is_finished, _quiet_seconds(scenario), steps.carry_on)


def _quiet_seconds(scenario: Scenario) -> float:
    """How long nothing must happen before a retry is due."""
    workloads = [*scenario.workloads, *scenario.files.values()]
    min_ready: int = max((each["spec"].get("minReadySeconds") or 0 for each in workloads), default=0)
    # Times of readiness are kept in whole seconds, so a controller may wait one more.
    waiting = min_ready + 1 if min_ready else 0
    return waiting + (QUIET_SECONDS_WITH_DISKS if prerequisites.claims(scenario) else QUIET_SECONDS)


@contextmanager
def real_cluster(programs: Path | None = None) -> Iterator[Runner]:
    with reusable_plane(programs) as plane:
        yield Runner(plane)
