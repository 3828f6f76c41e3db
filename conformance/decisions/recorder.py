"""Puts cases to the real kube-scheduler."""

import itertools
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from conformance import builders
from conformance.decisions.case import Answer, Case, Recording, pod_id
from conformance.decisions.random_config import CONFIG_HEADER
from conformance.decisions.scheduler_log import VERBOSITY, SchedulerLog
from conformance.plane.client import ApiError, Json, collection_path, object_path
from conformance.plane.control_plane import ControlPlane, reusable_plane
from conformance.plane.filling import await_admission, put_namespace

CHANGED_BY_SCHEDULING = ("Pod", "PersistentVolume", "PersistentVolumeClaim")
READ_BY_ADMISSION = ("Namespace", "PriorityClass", "LimitRange", "RuntimeClass", "StorageClass")


class Recorder:
    """One API server serves every case. A scheduler starts once a case's objects exist, so it has seen them all."""

    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._api = plane.api
        self.version = plane.version()
        self._created: dict[str, tuple[Json, Json]] = {}
        """By path: the object as written, and as stored."""
        self._log: SchedulerLog | None = None

    def record(self, case: Case) -> Recording:
        try:
            self._load(case.objects)
            loaded = list(self._created.values())
            results = [self._ask(probe, case.config) for probe in case.probes]
        finally:
            self._clear()
        return Recording(
            kube_version=self.version,
            case=replace(case, objects=[written for written, _ in loaded]),
            stored=replace(case, objects=[stored for _, stored in loaded], probes=[probe for probe, _ in results]),
            answers=[answer for _, answer in results],
        )

    def _load(self, objects: list[Json]) -> None:
        for kind, group in itertools.groupby(objects, lambda obj: obj["kind"]):
            for obj in group:
                try:
                    self._created[object_path(obj)] = obj, self._create(obj)
                except ApiError as error:
                    if kind != "Pod" or error.code >= 500:
                        raise
            if kind in READ_BY_ADMISSION:
                await_admission(self._api)

    def _create(self, obj: Json) -> Json:
        path = object_path(obj)
        if obj["kind"] == "Namespace":
            stored = put_namespace(self._api, obj)
        else:
            stored = self._api.create(obj)
            if "status" in obj and obj["kind"] != "Node":
                stored = self._api.patch(f"{path}/status", {"status": obj["status"]})
            if "deletionTimestamp" in obj["metadata"]:
                stored = self._api.request("DELETE", path, {"gracePeriodSeconds": 3600})
        stored["metadata"].pop("managedFields", None)
        return stored

    def _ask(self, probe: Json, config: Json | None) -> tuple[Json, Answer]:
        if "status" in probe:
            # The status is a second write, and the scheduler must not see the pod without it.
            self._stop_scheduler()
        try:
            stored = self._create(probe)
        except ApiError as error:
            if error.code >= 500:
                raise
            return probe, Answer(refused=str(error))
        if probe["spec"].get("schedulingGates"):
            self._api.delete(object_path(probe))
            return stored, Answer(message=stored["status"]["conditions"][0]["message"])
        log = self._log or self._start_scheduler(config)
        answer = log.first_attempt(pod_id(probe))
        if answer.victims or (answer.chosen and self._has_unbound_claim(probe)):
            self._stop_scheduler()
            self._api.delete(object_path(probe))
            self._restore()
        else:
            if answer.chosen:
                log.wait_until(pod_id(probe), "Add event for scheduled pod")
            self._api.delete(object_path(probe))
            log.wait_until(pod_id(probe), f"Delete event for {'scheduled' if answer.chosen else 'unscheduled'} pod")
        return stored, answer

    def _has_unbound_claim(self, pod: Json) -> bool:
        claims = builders.claims_of(pod)
        return any(
            obj["kind"] == "PersistentVolumeClaim"
            and obj["metadata"]["name"] in claims
            and "volumeName" not in obj["spec"]
            for obj, _ in self._created.values()
        )

    def _restore(self) -> None:
        """Undoes what the scheduler did to victims, nominees, volumes and claims."""
        collections = {
            collection_path(obj) for obj, _ in self._created.values() if obj["kind"] in CHANGED_BY_SCHEDULING
        }
        for current in (obj for collection in collections for obj in self._api.items(collection)):
            path = object_path(current)
            written, stored = self._created[path]
            if current["metadata"]["resourceVersion"] != stored["metadata"]["resourceVersion"]:
                self._api.delete(path)
                self._created[path] = written, self._create(written)

    def _start_scheduler(self, config: Json | None) -> SchedulerLog:
        file = self._plane.folder / "scheduler.json"
        connection = {"clientConnection": {"kubeconfig": str(self._plane.kubeconfig)}}
        file.write_text(json.dumps((config or CONFIG_HEADER) | connection))
        self._plane.start_scheduler(f"--config={file}", VERBOSITY)
        self._log = SchedulerLog(self._plane)
        return self._log

    def _stop_scheduler(self) -> None:
        self._plane.stop("kube-scheduler")
        self._log = None

    def _clear(self) -> None:
        self._stop_scheduler()
        for path, (obj, _) in self._created.items():
            if obj["kind"] == "Namespace":
                self._api.delete(f"{path}/pods")
            elif obj["kind"] != "Pod":
                self._api.delete(path)
        self._created.clear()


@contextmanager
def real_scheduler(programs: Path | None = None) -> Iterator[Recorder]:
    with reusable_plane(programs) as plane:
        yield Recorder(plane)
