"""Jobs, CronJobs and the pods that are Helm's hooks: their pods run for a while, and finish.

Each Job is a revision, and its size is the number of pods that have still to succeed. A CronJob's next run is one more.
"""

from collections.abc import Iterator, Sequence

from podplan._engine.state.pods import ACTIVE, FINISHED, NOWHERE, READY, RUNNING, SETTLED, Desired, Pods
from podplan._engine.state.state import State
from podplan._engine.state.step import Shift, Step
from podplan._engine.state.workload import PodVariant, Revision
from podplan._engine.workloads.controller import Adopted, WorkloadController
from podplan._engine.workloads.creation import Create
from podplan._engine.workloads.unmodelled_owner import adopt_groups
from podplan._kube.apiserver.admission.admit import Admission
from podplan._kube.hooks import hook_of
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod, WorkloadObject
from podplan._kube.objects.workloads import Controller, CronJob, Job, JobSpec

_BRIEF_SECONDS = 600
"""A finished Job that is deleted within this time only delays a drain."""


class JobController(WorkloadController[WorkloadObject]):
    def adopt(self, pods: list[Pod], history: Sequence[Object], admission: Admission) -> Adopted:
        workload, owner = self.workload, self.workload.owner
        adopted = adopt_groups(
            workload, pods, [owner] if workload.id == owner.id and not owner.recurs else history, admission
        )
        sizes = {
            revision: size if isinstance(revision.owner, Pod) else _completions(revision.owner)
            for revision, size in zip(adopted.revisions, adopted.sizes, strict=True)
        }
        if owner.recurs:
            sizes[workload.revise(owner, admission)] = 0
        else:
            workload.replicas = sum(adopted.sizes)
        return adopted._replace(revisions=tuple(sizes), sizes=tuple(sizes.values()))

    def applied(self, pods: Pods, asked: Desired) -> Desired:
        """Starts a run, unless the last one of that template is still going."""
        before, revision = pods.desired or asked.with_size(asked.newest, 0), asked.newest
        if dict(zip(before.revisions, before.sizes, strict=True)).get(revision):
            return before
        for slot in [slot for slot in pods.groups if slot[1] == FINISHED]:
            del pods.groups[slot]
        return before.with_size(revision, _completions(asked.owner))

    def steps(self, state: State, pods: Pods, desired: Desired) -> Iterator[Step]:
        if self._waits_its_turn(state):
            return
        for revision, size in zip(desired.revisions, desired.sizes, strict=True):
            if (missing := _at_once(revision, size) - pods.count(ACTIVE, revision)) > 0:
                yield Create(state.world.variants.new(revision), {NOWHERE: missing})
        yield from (Finish(variant) for variant, phase in pods.groups if phase == READY)

    def wanted(self, state: State, desired: Desired) -> int:
        return max(self.workload.replicas, sum(map(_at_once, desired.revisions, desired.sizes)))

    def shortfall(self, state: State, pods: Pods, desired: Desired) -> int:
        wanted = 0 if self._waits_its_turn(state) else sum(map(_at_once, desired.revisions, desired.sizes))
        return max(0, wanted - pods.count(SETTLED))

    def still_to_create(self, state: State, pods: Pods, desired: Desired) -> Iterator[PodVariant]:
        for revision, size in zip(desired.revisions, desired.sizes, strict=True):
            if size > pods.count(RUNNING, revision) - sum(pods.listed.values()):
                yield state.world.variants.new(revision)

    def most_pods(self, replicas: int, *, rolling: bool) -> int:
        running = self.workload.revisions[:-1]
        return replicas + sum(revision.owner.replicas or 0 for revision in running)

    def assumption(self) -> str:
        if self.workload.owner.recurs:
            return "Each run of {} finishes before the next one starts, unless its pods are crashing now."
        return "The pods of {} finish in the end, unless they are crashing now."

    def _waits_its_turn(self, state: State) -> bool:
        hook = self.workload.previous_hook
        while hook:
            if (desired := state.pods(hook).desired) and any(desired.sizes):
                return True
            hook = hook.previous_hook
        return False


class Finish(Shift):
    action, before, after = "finish", READY, FINISHED

    def shifted(self, state: State) -> None:
        pods, revision = state.edit(self.workload), self.variant.revision
        assert pods.desired
        left = pods.desired.sizes[pods.desired.revisions.index(revision)] - sum(move[5] for move in state.event.moves)
        pods.desired = pods.desired.with_size(revision, max(0, left))
        state.active.update(dict.fromkeys(one for one in state.changed if one.previous_hook))


def leaves_pods(obj: Controller | Pod) -> bool:
    """Whether the object's pods are still there long after they have finished."""
    hook, spec = hook_of(obj), _job_spec(obj)
    is_brief = spec.ttl_seconds_after_finished is not None and spec.ttl_seconds_after_finished <= _BRIEF_SECONDS
    keeps_none = isinstance(obj, CronJob) and not obj.spec.successful_jobs_history_limit
    return not (is_brief or keeps_none or (hook and hook.is_deleted_once_done))


def _job_spec(obj: Controller | Pod) -> JobSpec:
    return obj.spec.job_template.spec if isinstance(obj, CronJob) else obj.spec if isinstance(obj, Job) else JobSpec()


def _completions(obj: Controller | Pod) -> int:
    """How many pods must still succeed. Past two rounds of them, nothing new can happen."""
    at_once, done = obj.replicas or 0, obj.status.succeeded if isinstance(obj, Job) else 0
    return max(at_once, min(2 * at_once, (_job_spec(obj).completions or 0) - done))


def _at_once(revision: Revision, size: int) -> int:
    return size if isinstance(revision.owner, Pod) else min(size, revision.owner.replicas or 0)
