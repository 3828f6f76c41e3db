"""The steps of a history. Each is taken on the real cluster, which comes to rest and is shown to the witness."""

import time
from collections.abc import Callable, Collection

from conformance.builders import resource
from conformance.dice import Dice
from conformance.histories import installer
from conformance.histories.history import SCALABLE, Case, autoscaled_sizes, is_hook, workloads_of
from conformance.histories.placement import stays_on_a_lost_node
from conformance.histories.view import View
from conformance.histories.witness import Change, Witness
from conformance.plane.client import Json, namespace_of, object_path, wait_for
from conformance.scenarios import progress
from conformance.scenarios.scenario import Scenario
from conformance.scenarios.steps import Steps
from conformance.scenarios.testbed import QUIET_SECONDS, QUIET_SECONDS_WITH_DISKS, Testbed

QUIET_SECONDS_WITH_JOBS = 1.4
"""The Job controller gathers its pods' changes for a second."""
FROZEN_SECONDS = 0.6


class CutShort(Exception):
    """The history cannot go on."""


class Actions:
    def __init__(self, bed: Testbed, case: Case, witness: Witness, dice: Dice) -> None:
        self.witness = witness
        self.workloads = workloads_of(case.release)
        self.sizes = autoscaled_sizes(case.release)
        self._bed = bed
        self._dice = dice
        self._quiet = _quiet_seconds(case)
        self._jobs_linger = dice.chance(0.6)
        self._hooks = {name for name, obj in self.workloads.items() if is_hook(obj)}
        self._hooks_started: set[str] = set()
        scenario = Scenario(name=case.name, cluster=case.cluster, workloads=list(self.workloads.values()), steps=[])
        self._steps = Steps(bed.api, bed.kubelets, scenario, bed.journal, dice, stays_on_a_lost_node)
        bed.kubelets.run_time = self._run_time
        bed.kubelets.can_start = bed.disks.has_attached

    def view(self) -> View:
        return View(self._bed.api)

    def going(self, *kinds: str) -> list[str]:
        """The workloads, of these kinds if any are given, that are neither stuck nor hooks."""
        left_out = self.witness.stuck | self._hooks
        return [name for name in self.workloads if name not in left_out and name.startswith(kinds or "")]

    def start_daemons(self, daemon_sets: list[Json]) -> None:
        for each in daemon_sets:
            self._bed.create(each)
        if daemon_sets:
            self._settle(lambda: progress.all_finished(self._bed.api, daemon_sets))

    def apply(self, release: list[Json], rolling: Collection[str] = ()) -> None:
        """`rolling` has the workloads that are in mid-rollout. An empty release lets the cluster go on as it is."""
        tool = "helm upgrade --install" if installer.uses_helm(release) else "kubectl apply"
        is_first = not self.witness.steps
        self._begin(tool if release else "wait")
        before = self.view()
        self._bed.kubelets.can_start = self._bed.disks.has_attached
        if installer.uses_helm(release):
            self._run_helm(release)
        elif release and (refused := installer.kubectl_apply(self._bed.plane, release, self._dice)):
            self._bed.journal.note(refused)
        after, changes = self.view(), {}
        for name in self.going("Deployment", "StatefulSet", "DaemonSet", "Job"):
            if name not in after.workloads:
                raise CutShort(f"the API server refused {name}")
            change = Change(deployed=is_first, rolled=name in rolling)
            if old := before.workloads.get(name):
                change.rolled |= old["spec"]["template"] != after.workloads[name]["spec"]["template"]
                change.grew, change.shrank = after.size(name) > before.size(name), after.size(name) < before.size(name)
            if change != Change():
                changes[name] = change
        named = workloads_of(release)
        for name in self.sizes.keys() & self.going() & named.keys():
            size, fewest = after.size(name), self.sizes[name][0]
            if "replicas" in named[name]["spec"]:
                self.witness.saw(name, "replicas-reset", f"{size} is below {fewest}" if size < fewest else None)
            elif size < fewest:
                self._steps.take(f"scale {name} {fewest}")
        if is_first:
            changes |= {name: Change(deployed=True) for name in self.going("CronJob") if after.open_jobs(name)}
        self._come_to_rest(changes)

    def restart(self, workload: str, then_size: int | None = None) -> None:
        self._begin(f"restart {workload}" + (f", and scale it to {then_size} meanwhile" if then_size else ""))
        size = self.view().size(workload) if then_size else 0
        self._steps.take(f"restart {workload}")
        if then_size:
            time.sleep(self._dice.one(0.02, 0.05, 0.1, 0.3))
            self._steps.take(f"scale {workload} {then_size}")
        growth = (then_size or 0) - size
        self._come_to_rest({workload: Change(rolled=True, grew=growth > 0, shrank=growth < 0)})

    def freeze_in_rollout(self, workload: str) -> None:
        """Restarts it, and lets only a few more pods start until the next `apply`."""
        self._begin(f"restart {workload}, and freeze")
        bed, starts = self._bed, iter(range(self._dice.one(0, 0, 1, 2)))
        bed.kubelets.can_start = lambda pod: bed.disks.has_attached(pod) and next(starts, None) is not None
        self._steps.take(f"restart {workload}")
        wait_for(lambda: bed.journal.quiet_seconds() > max(FROZEN_SECONDS, self._quiet - 1), "the rollout to pause")
        bed.kubelets.can_start = lambda _: False

    def scale(self, workload: str, size: int) -> None:
        self._begin(f"scale {workload} {size}")
        growth = size - self.view().size(workload)
        self._steps.take(f"scale {workload} {size}")
        self._come_to_rest({workload: Change(grew=growth > 0, shrank=growth < 0)})

    def crash(self, workload: str) -> None:
        self._begin(f"crash a pod of {workload}")
        self._bed.kubelets.crash(self._dice.choice(self.view().pods[workload]))
        self._come_to_rest({})

    def run_cron_job(self, workload: str) -> None:
        """Makes a Job as the CronJob controller does when the schedule is due."""
        self._begin(f"run {workload}")
        cron_job = self._bed.api.get(object_path(self.workloads[workload]))
        meta = cron_job["metadata"]
        name = f"{meta['name']}-{self._dice.randrange(10**8)}"
        job = resource("batch/v1", "Job", name, meta["namespace"], spec=cron_job["spec"]["jobTemplate"]["spec"])
        owner = {"apiVersion": "batch/v1", "kind": "CronJob", "name": meta["name"], "uid": meta["uid"]}
        job["metadata"]["ownerReferences"] = [owner | {"controller": True}]
        self._jobs_linger = self._dice.chance(0.7)
        self._bed.api.create(job)
        self._come_to_rest({workload: Change(deployed=True)})

    def finish_jobs(self) -> None:
        self._begin("finish the Jobs")
        self._let_jobs_finish()
        self._come_to_rest({})

    def drain(self, node: str) -> None:
        self._begin(f"drain {node}")
        before, steps, journal = self.view(), self._steps, self._bed.journal
        steps.take(f"drain {node}")
        self._settle(
            lambda: not steps.to_evict and (journal.quiet_seconds() > self._quiet or self._are_up(self.going()))
        )
        left = set(progress.by_workload(self._bed.api, steps.to_evict))
        self.witness.after_drain(before, self.view(), node, left, self.going())

    def lose_zone(self, zone: str) -> None:
        self._begin(f"zone-down {zone}")
        before, replaced = self.view(), self.going(*SCALABLE)
        self._steps.take(f"zone-down {zone}")
        self._settle(lambda: self._are_up(replaced))
        self.witness.after_zone_loss(before, self.view(), self._bed.kubelets.dead_nodes, replaced)

    def _begin(self, step: str) -> None:
        self._bed.journal.note(f"== {step}")
        self.witness.begin(step)

    def _are_up(self, workloads: list[str]) -> bool:
        return all(map(self.view().is_up, workloads))

    def _settle(self, is_finished: Callable[[], bool]) -> bool:
        return self._bed.settle(is_finished, self._quiet, self._steps.try_evictions, self._let_jobs_finish)

    def _come_to_rest(self, changes: dict[str, Change]) -> None:
        going, views = self.going(), []

        def are_up() -> bool:
            views.append(self.view())
            return all(map(views[-1].is_up, going))

        self._settle(are_up)
        self.witness.at_rest(views[-1], going, changes)

    def _run_helm(self, release: list[Json]) -> None:
        bed = self._bed
        self._hooks_started.clear()
        with installer.helm_running(bed.plane, release) as helm:

            def waiting() -> list[str]:
                view = self.view()
                return [hook for hook in self._hooks if view.open_jobs(hook) and not view.is_up(hook)]

            def at_rest() -> None:
                self._let_jobs_finish()
                if not waiting():  # Helm itself is slow.
                    bed.journal.touch()

            finished = bed.settle(lambda: helm.poll() is not None, self._quiet, lambda: None, at_rest)
            never_run = [] if finished else waiting()
            for hook in sorted(self._hooks_started - set(never_run)):
                self.witness.saw(hook, "unschedulable", None)
            for hook in never_run:
                self.witness.saw(hook, "unschedulable", self.view().why_stuck(hook))
            if not finished:
                raise CutShort("Helm waits for a hook")
            if helm.returncode:
                raise CutShort(f"Helm failed: {helm.communicate()[1].strip()}")

    def _run_time(self, pod: Json) -> float | None:
        owner = progress.owner_id(pod)
        if owner in self._hooks:
            self._hooks_started.add(owner)
        elif self._jobs_linger or not owner.startswith("Job/"):
            return None
        return 0.2

    def _let_jobs_finish(self) -> None:
        """What only waits for a Job is not stuck."""
        self._jobs_linger = False
        for pod in self._bed.api.items(f"{progress.PODS}?labelSelector=job-name&fieldSelector=status.phase%3DRunning"):
            if pod["spec"]["nodeName"] not in self._bed.kubelets.dead_nodes:
                self._bed.journal.note(f"finishing {namespace_of(pod)}/{pod['metadata']['name']}")
                self._bed.kubelets.finish(pod)


def _quiet_seconds(case: Case) -> float:
    kinds = {obj["kind"] for obj in case.cluster + case.release}
    if "StorageClass" in kinds:
        return QUIET_SECONDS_WITH_DISKS
    return QUIET_SECONDS_WITH_JOBS if kinds & {"Job", "CronJob"} else QUIET_SECONDS
