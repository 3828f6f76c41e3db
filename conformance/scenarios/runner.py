"""Runs scenarios on the real controllers and scheduler."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from conformance.dice import Dice
from conformance.plane.client import Json, object_path, wait_for
from conformance.plane.control_plane import REUSABLE_API_SERVER, ControlPlane
from conformance.plane.kubelets import Kubelets, varying_delays
from conformance.scenarios import disks, progress, retry
from conformance.scenarios.journal import Journal
from conformance.scenarios.scenario import Run, Scenario
from conformance.scenarios.steps import Steps

POLL_SECONDS = 0.15
LONGEST_DELAYS = (0.05, 0.4, 0.4)
QUIET_SECONDS = 0.8
QUIET_SECONDS_WITH_DISKS = 2.5
"""The scheduler and the attach controller poll for volumes."""
LONGEST_STAGE_SECONDS = 240
WATCHED = (
    progress.PODS,
    "/apis/apps/v1/replicasets",
    "/apis/policy/v1/poddisruptionbudgets",
    disks.CLAIMS,
    disks.ATTACHMENTS,
)
MADE_DURING_A_RUN = (
    progress.PODS,
    "/apis/apps/v1/namespaces/default/replicasets",
    "/apis/apps/v1/namespaces/default/controllerrevisions",
    "/api/v1/namespaces/default/persistentvolumeclaims",
    "/api/v1/persistentvolumes",
    disks.ATTACHMENTS,
)


class Runner:
    """One API server serves every run."""

    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._api = plane.api
        self._version = plane.version()
        self._journal = Journal()
        self._kubelets = Kubelets(self._api, can_start=disks.DiskDriver(self._api).has_attached)
        for path in WATCHED:
            self._api.follow(path, lambda event, obj: self._journal.observe(event, obj))

    def run(self, scenario: Scenario, timing_seed: int) -> Run:
        dice = Dice(timing_seed)
        self._kubelets.start_delay = varying_delays(dice.getrandbits(32), dice.choice(LONGEST_DELAYS))
        self._kubelets.stop_delay = varying_delays(dice.getrandbits(32), dice.choice(LONGEST_DELAYS))
        try:
            return self._play(scenario, dice)
        finally:
            self._clear(scenario)

    def _play(self, scenario: Scenario, dice: Dice) -> Run:
        for obj in scenario.cluster:
            self._api.create(obj)
        self._journal = journal = Journal()
        steps = Steps(self._api, scenario, journal, dice)
        self._retry(scenario, [])
        for count, workload in enumerate(scenario.workloads, 1):
            journal.note(f"== deploy {workload['metadata']['name']}")
            self._api.create(workload)
            stuck = not self._settle(scenario, scenario.workloads[:count], steps)
        for count, step in enumerate(scenario.steps, 1):
            journal.note(f"== {step}")
            steps.take(step)
            stuck = not self._settle(scenario, scenario.workloads, steps)
            if step.startswith("drain") and (stuck := bool(steps.to_evict)):
                scenario = replace(scenario, steps=scenario.steps[:count])
                break
        placement = progress.placement(self._api, scenario.workloads)
        return Run(
            kube_version=self._version, scenario=scenario, placement=placement, stuck=stuck, events=journal.lines[:]
        )

    def _settle(self, scenario: Scenario, workloads: list[Json], steps: Steps) -> bool:
        """True once all is finished; False once the scheduler and every controller have retried to no effect."""
        with_disks = disks.STORAGE_CLASS in scenario.cluster
        quiet = QUIET_SECONDS_WITH_DISKS if with_disks else QUIET_SECONDS
        deadline = time.monotonic() + LONGEST_STAGE_SECONDS
        changes_at_retry = None
        self._journal.touch()
        while time.monotonic() < deadline:
            steps.try_evictions()
            time.sleep(POLL_SECONDS)
            rested = self._journal.quiet_seconds()
            if rested < POLL_SECONDS:
                continue
            if not steps.to_evict and progress.all_finished(self._api, workloads):
                return True
            if rested > quiet:
                steps.try_evictions()
                if changes_at_retry == self._journal.changes and self._journal.quiet_seconds() > quiet:
                    return False
                changes_at_retry = self._journal.changes
                self._retry(scenario, workloads)
        raise TimeoutError(f"{scenario.name} never came to rest:\n" + "\n".join(self._journal.lines[-60:]))

    def _retry(self, scenario: Scenario, workloads: list[Json]) -> None:
        journal = self._journal
        changes = journal.changes
        journal.note("-- the scheduler and the controllers start afresh")
        objects = retry.to_be_retried(self._api, scenario.cluster + workloads)
        retry.start_afresh(self._plane, scenario)

        def done() -> bool:
            return retry.have_retried(self._plane, objects) or (bool(workloads) and journal.changes != changes)

        wait_for(done, "the scheduler and the controllers to retry")
        journal.touch()

    def _clear(self, scenario: Scenario) -> None:
        self._plane.stop("kube-scheduler")
        self._plane.stop("kube-controller-manager")
        for path in (*map(object_path, scenario.workloads + scenario.cluster), *MADE_DURING_A_RUN):
            self._api.delete(path)
        for pod in self._api.items(progress.PODS):  # A Job's pods
            self._api.patch(object_path(pod), {"metadata": {"finalizers": None}})
        self._api.delete(progress.PODS)


@contextmanager
def real_cluster(programs: Path | None = None) -> Iterator[Runner]:
    with ControlPlane(
        programs=programs, scheduler=False, controllers=False, kubelets=False, api_server_flags=REUSABLE_API_SERVER
    ) as plane:
        yield Runner(plane)
