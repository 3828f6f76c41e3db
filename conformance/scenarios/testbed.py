"""One real API server that is filled, brought to rest and emptied for one case after another."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from conformance.builders import resource
from conformance.dice import Dice
from conformance.plane.client import Json, object_path, wait_for
from conformance.plane.control_plane import ControlPlane
from conformance.plane.filling import await_admission, put_namespace
from conformance.plane.kubelets import Kubelets, varying_delays
from conformance.scenarios import disks, prerequisites, progress, retry
from conformance.scenarios.journal import Journal
from conformance.scenarios.scenario import Scenario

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
MADE_IN_A_NAMESPACE = {
    "/api/v1": ("pods", "persistentvolumeclaims", "secrets"),
    "/apis/apps/v1": ("deployments", "statefulsets", "daemonsets", "replicasets", "controllerrevisions"),
    "/apis/batch/v1": ("jobs", "cronjobs"),
    "/apis/policy/v1": ("poddisruptionbudgets",),
    "/apis/autoscaling/v2": ("horizontalpodautoscalers",),
}


class Testbed:
    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        self.api = plane.api
        self.version = plane.version()
        self.journal = Journal()
        self.disks = disks.DiskDriver(self.api)
        self.kubelets = Kubelets(self.api, can_start=self.disks.has_attached)
        self._created: list[Json] = []
        self._controllers: set[str] = set()
        for path in WATCHED:
            self.api.follow(path, lambda event, obj: self.journal.observe(event, obj))

    @contextmanager
    def filled(self, scenario: Scenario, controllers: set[str], dice: Dice) -> Iterator[None]:
        """Makes the scenario's cluster, without its workloads, and starts the scheduler and these controllers."""
        self.kubelets.start_delay = varying_delays(dice.getrandbits(32), dice.choice(LONGEST_DELAYS))
        self.kubelets.stop_delay = varying_delays(dice.getrandbits(32), dice.choice(LONGEST_DELAYS))
        try:
            self._set_up(scenario)
            self.journal = Journal()
            self._controllers = controllers | retry.controllers_for(self._created)
            self._retry(interruptible=False)
            yield
        finally:
            self._clear(scenario)

    def settle(
        self,
        is_finished: Callable[[], bool],
        quiet: float,
        act: Callable[[], None],
        at_rest: Callable[[], None] = lambda: None,
    ) -> bool:
        """True once it is finished; False once the scheduler and every controller have retried to no effect.

        `act` is called all along, and `at_rest` whenever nothing has happened for `quiet` seconds. What either writes
        in the journal puts off the retry.
        """
        journal = self.journal
        deadline = time.monotonic() + LONGEST_STAGE_SECONDS
        changes_at_retry = changes_when_asked = None
        journal.touch()
        while time.monotonic() < deadline:
            act()
            time.sleep(POLL_SECONDS)
            rested = journal.quiet_seconds()
            if rested < POLL_SECONDS:
                continue
            # Asking costs several lists, so a long silence is asked about only at its start and its end.
            if changes_when_asked != journal.changes or not 3 * POLL_SECONDS < rested <= quiet:
                changes_when_asked = journal.changes
                if is_finished():
                    return True
            if rested > quiet and progress.a_pod_is_leaving(self.api, self.kubelets.dead_nodes):
                journal.touch()
            elif rested > quiet:
                act()
                at_rest()
                if journal.quiet_seconds() <= quiet:
                    continue
                if changes_at_retry == journal.changes:
                    return False
                changes_at_retry = journal.changes
                self._retry(interruptible=True)
        raise TimeoutError("the cluster never came to rest:\n" + "\n".join(journal.lines[-60:]))

    def _set_up(self, scenario: Scenario) -> None:
        for name in prerequisites.namespaces(scenario):
            put_namespace(self.api, resource("v1", "Namespace", name))
        for obj in prerequisites.missing_classes(scenario) + scenario.cluster:
            if obj["kind"] == "Namespace":
                put_namespace(self.api, obj)
                continue
            self.create(obj)
            if obj["kind"] == "Node":
                self.api.patch(object_path(obj), {"metadata": {"annotations": disks.ATTACHED_BY_CONTROLLER}})
            elif obj["kind"] == "StorageClass":
                await_admission(self.api)

    def create(self, obj: Json) -> None:
        self.api.create(obj)
        self._created.append(obj)

    def _retry(self, interruptible: bool) -> None:
        journal = self.journal
        changes = journal.changes
        journal.note("-- the scheduler and the controllers start afresh")
        objects = retry.to_be_retried(self.api)
        retry.start_afresh(self.plane, self._controllers)

        def done() -> bool:
            return retry.have_retried(self.plane, objects) or (interruptible and journal.changes != changes)

        wait_for(done, "the scheduler and the controllers to retry")
        journal.touch()

    def _clear(self, scenario: Scenario) -> None:
        self.plane.stop("kube-scheduler")
        self.plane.stop("kube-controller-manager")
        made = [
            f"{root}/namespaces/{name}/{plural}"
            for name in prerequisites.namespaces(scenario)
            for root, plurals in MADE_IN_A_NAMESPACE.items()
            for plural in plurals
        ]
        for path in (*map(object_path, self._created), *made, disks.VOLUMES, disks.ATTACHMENTS):
            self.api.delete(path)
        for pod in self.api.items(progress.PODS):  # A Job's pods
            self.api.patch(object_path(pod), {"metadata": {"finalizers": None}})
            self.api.delete(object_path(pod))
        self._created.clear()
        self.kubelets.dead_nodes.clear()
