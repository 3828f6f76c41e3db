"""Runs scenarios on the real controllers and scheduler."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from conformance.builders import resource
from conformance.dice import Dice
from conformance.plane.client import Json, object_path, wait_for
from conformance.plane.control_plane import ControlPlane, reusable_plane
from conformance.plane.filling import await_admission, put_namespace
from conformance.plane.kubelets import Kubelets, varying_delays
from conformance.scenarios import disks, prerequisites, progress, retry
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
    progress.REPLICA_SETS,
    "/apis/policy/v1/poddisruptionbudgets",
    disks.CLAIMS,
    disks.ATTACHMENTS,
)
MADE_IN_A_NAMESPACE = (
    "/api/v1/namespaces/{}/pods",
    "/api/v1/namespaces/{}/persistentvolumeclaims",
    "/apis/apps/v1/namespaces/{}/replicasets",
    "/apis/apps/v1/namespaces/{}/controllerrevisions",
)


class Runner:
    """One API server serves every run."""

    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._api = plane.api
        self._version = plane.version()
        self._journal = Journal()
        self._created: list[Json] = []
        self._kubelets = Kubelets(self._api, can_start=disks.DiskDriver(self._api).has_attached)
        for path in WATCHED:
            self._api.follow(path, lambda event, obj: self._journal.observe(event, obj))

    def run(self, scenario: Scenario, timing_seed: int = 0) -> Run:
        """Raises ApiError if the API server refuses an object or a step, and ValueError for a malformed step."""
        dice = Dice(timing_seed)
        self._kubelets.start_delay = varying_delays(dice.getrandbits(32), dice.choice(LONGEST_DELAYS))
        self._kubelets.stop_delay = varying_delays(dice.getrandbits(32), dice.choice(LONGEST_DELAYS))
        try:
            self._set_up(scenario)
            return self._play(scenario, dice)
        finally:
            self._clear(scenario)

    def _set_up(self, scenario: Scenario) -> None:
        for name in prerequisites.namespaces(scenario):
            put_namespace(self._api, resource("v1", "Namespace", name))
        for obj in prerequisites.missing_classes(scenario) + scenario.cluster:
            if obj["kind"] == "Namespace":
                put_namespace(self._api, obj)
                continue
            self._create(obj)
            if obj["kind"] == "Node":
                self._api.patch(object_path(obj), {"metadata": {"annotations": disks.ATTACHED_BY_CONTROLLER}})
            elif obj["kind"] == "StorageClass":
                await_admission(self._api)

    def _create(self, obj: Json) -> None:
        self._api.create(obj)
        self._created.append(obj)

    def _play(self, scenario: Scenario, dice: Dice) -> Run:
        self._journal = journal = Journal()
        steps = Steps(self._api, self._kubelets, scenario, journal, dice)
        self._retry(scenario, interruptible=False)
        stuck = False
        for count, workload in enumerate(scenario.workloads, 1):
            journal.note(f"== deploy {workload['metadata']['name']}")
            self._create(workload)
            stuck = not self._settle(scenario, scenario.workloads[:count], steps)
        outcomes = [progress.outcome(self._api, 0, stuck)]
        for count, step in enumerate(scenario.steps, 1):
            journal.note(f"== {step}")
            steps.take(step)
            finished = self._settle(scenario, scenario.workloads, steps)
            stuck = bool(steps.to_evict) if step.startswith("drain") else not finished
            outcomes.append(progress.outcome(self._api, count, stuck))
            if steps.to_evict:
                break
        return Run(kube_version=self._version, scenario=scenario, outcomes=outcomes, events=journal.lines[:])

    def _settle(self, scenario: Scenario, workloads: list[Json], steps: Steps) -> bool:
        """True once all is finished; False once the scheduler and every controller have retried to no effect."""
        quiet = _quiet_seconds(scenario)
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
            if rested > quiet and progress.a_pod_is_leaving(self._api, self._kubelets.dead_nodes):
                self._journal.touch()
            elif rested > quiet:
                steps.try_evictions()
                if changes_at_retry == self._journal.changes and self._journal.quiet_seconds() > quiet:
                    return False
                changes_at_retry = self._journal.changes
                self._retry(scenario, interruptible=True)
        raise TimeoutError(f"{scenario.name} never came to rest:\n" + "\n".join(self._journal.lines[-60:]))

    def _retry(self, scenario: Scenario, interruptible: bool) -> None:
        journal = self._journal
        changes = journal.changes
        journal.note("-- the scheduler and the controllers start afresh")
        objects = retry.to_be_retried(self._api, self._created)
        retry.start_afresh(self._plane, self._created + scenario.workloads)

        def done() -> bool:
            return retry.have_retried(self._plane, objects) or (interruptible and journal.changes != changes)

        wait_for(done, "the scheduler and the controllers to retry")
        journal.touch()

    def _clear(self, scenario: Scenario) -> None:
        self._plane.stop("kube-scheduler")
        self._plane.stop("kube-controller-manager")
        made = [path.format(name) for name in prerequisites.namespaces(scenario) for path in MADE_IN_A_NAMESPACE]
        for path in (*map(object_path, self._created), *made, disks.VOLUMES, disks.ATTACHMENTS):
            self._api.delete(path)
        for pod in self._api.items(progress.PODS):  # A Job's pods
            self._api.patch(object_path(pod), {"metadata": {"finalizers": None}})
            self._api.delete(object_path(pod))
        self._created.clear()
        self._kubelets.dead_nodes.clear()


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
