"""Runs a Job's pods until enough have succeeded."""

import itertools
from collections.abc import Iterator

from podplan._kube.objects.selectors import parse_int64
from podplan._kube.objects.workloads import Job
from podplan._servers.fields import annotations_of, is_deleted, name_of, status_of, uid_of
from podplan._servers.notices import condition_of, seconds_of, timestamp
from podplan._servers.sandbox.api.resources import JOBS, PODS, Json
from podplan._servers.sandbox.api.store import with_metadata
from podplan._servers.sandbox.control.owner import Owner, pod_from
from podplan._servers.sandbox.control.pod_status import is_active, is_finished, is_ready
from podplan._servers.sandbox.control.reconciler import per_object

_INDEX = "batch.kubernetes.io/job-completion-index"


def _index(pod: Json) -> int | None:
    return parse_int64(annotations_of(pod).get(_INDEX, ""))


def _parse_ranges(text: str) -> set[int]:
    bounds = ([int(end) for end in part.split("-")] for part in text.split(",") if part)
    return {index for ends in bounds for index in range(ends[0], ends[-1] + 1)}


def _format_ranges(indexes: set[int]) -> str:
    """Spells indexes as `completedIndexes` does: `0-2,5,6`."""
    groups = itertools.groupby(enumerate(sorted(indexes)), key=lambda pair: pair[1] - pair[0])
    runs = ([index for _, index in run] for _, run in groups)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(map(str, run)) for run in runs)


def _ending(job: Json) -> Json | None:
    conditions = (condition_of(job, type_) for type_ in ("Complete", "Failed"))
    return next((each for each in conditions if each and each.get("status") == "True"), None)


class JobController(Owner):
    resource = JOBS
    component = "job-controller"
    _uncounted: dict[str, set[str]] = per_object()
    """For each Job, the pods whose end its status has yet to count."""

    def reconcile(self, obj: Json) -> None:
        if is_deleted(obj):
            return
        if ending := _ending(obj):
            self._expire(obj, ending)
            return
        job = self._count(self._follow_suspension(obj), self.claim(obj, PODS))
        job = self._conclude(job)
        active = [pod for pod in self.index.controlled(job, PODS) if is_active(pod)]
        missing = self.index.typed(job, Job).replicas - len(active)
        for pod in sorted(active, key=is_ready)[: max(0, -missing)]:
            self.delete_pod(job, pod)
        for pod in itertools.islice(_next_pods(job, active), max(0, min(missing, self.creation_burst(obj)))):
            if self.create_pod(job, pod):
                break
        pods = self.index.controlled(job, PODS)
        active = [pod for pod in pods if is_active(pod)]
        self._uncounted[uid_of(job)] = set(map(uid_of, active))
        counts = {
            "active": len(active) or None,
            "ready": sum(map(is_ready, active)),
            "terminating": 0 if _ending(job) else sum(is_deleted(pod) and not is_finished(pod) for pod in pods),
        }
        self.set_status(job, status_of(job) | counts | {"uncountedTerminatedPods": {}})

    def _follow_suspension(self, job: Json) -> Json:
        suspend = bool(job["spec"].get("suspend"))
        if suspend != ((condition_of(job, "Suspended") or {}).get("status") == "True"):
            word = "Suspended" if suspend else "Resumed"
            job = self._declare(job, "Suspended", f"Job{word}", f"Job {word.lower()}", holds=suspend)
            self.tell(job, word, f"Job {word.lower()}")
        started = None if suspend else status_of(job).get("startTime") or timestamp()
        return self.set_status(job, status_of(job) | {"startTime": started})

    def _count(self, job: Json, pods: list[Json]) -> Json:
        """Counts the pods that have ended into the status. One that someone else deletes early has failed."""
        ended = self._uncounted.pop(uid_of(job), set()) - {uid_of(pod) for pod in pods if is_active(pod)}
        won = [pod for pod in pods if uid_of(pod) in ended and status_of(pod).get("phase") == "Succeeded"]
        status = status_of(job)
        indexes = _parse_ranges(status.get("completedIndexes", "")) | {i for i in map(_index, won) if i is not None}
        counts = {
            "active": sum(map(is_active, pods)) or None,
            "succeeded": status.get("succeeded", 0) + len(won) or None,
            "failed": status.get("failed", 0) + len(ended) - len(won) or None,
            "completedIndexes": _format_ranges(indexes) or None,
        }
        return self.set_status(job, status | counts)

    def _conclude(self, job: Json) -> Json:
        spec, status = job["spec"], status_of(job)
        succeeded, needed = status.get("succeeded", 0), spec.get("completions")
        if not status.get("active") and succeeded >= (1 if needed is None else needed):
            for type_ in ("SuccessCriteriaMet", "Complete"):
                job = self._declare(job, type_, "CompletionsReached", "Reached expected number of succeeded pods")
            self.tell(job, "Completed", "Job completed")
            return self.set_status(job, status_of(job) | {"completionTime": timestamp()})
        if status.get("failed", 0) > spec["backoffLimit"]:
            return self._fail(job, "BackoffLimitExceeded", "Job has reached the specified backoff limit")
        limit, started = spec.get("activeDeadlineSeconds"), status.get("startTime")
        if limit is not None and started and self.has_passed(seconds_of(started) + limit, job):
            return self._fail(job, "DeadlineExceeded", "Job was active longer than specified deadline")
        return job

    def _fail(self, job: Json, reason: str, message: str) -> Json:
        self.warn(job, reason, message)
        return self._declare(self._declare(job, "FailureTarget", reason, message), "Failed", reason, message)

    def _declare(self, job: Json, type_: str, reason: str, message: str, *, holds: bool = True) -> Json:
        condition = {"type": type_, "status": str(holds), "reason": reason, "message": message}
        return self.set_condition(job, condition | {"lastProbeTime": timestamp()})

    def _expire(self, job: Json, ending: Json) -> None:
        seconds, ended = job["spec"].get("ttlSecondsAfterFinished"), ending.get("lastTransitionTime")
        if seconds is not None and ended and self.has_passed(seconds_of(ended) + seconds, job):
            self.delete(job, propagation="Foreground")


def _next_pods(job: Json, active: list[Json]) -> Iterator[Json]:
    template = job["spec"]["template"]
    if job["spec"].get("completionMode") != "Indexed":
        yield from itertools.repeat(pod_from(job, template))
    taken = _parse_ranges(status_of(job).get("completedIndexes", "")) | set(map(_index, active))
    for index in range(job["spec"].get("completions", 0)):
        if index not in taken:
            pod, name = pod_from(job, template, {_INDEX: str(index)}), f"{name_of(job)}-{index}"
            pod = with_metadata(pod, generateName=f"{name}-", annotations=annotations_of(pod) | {_INDEX: str(index)})
            yield pod | {"spec": pod["spec"] | {"hostname": name}}
