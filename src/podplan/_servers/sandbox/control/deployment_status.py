"""A Deployment's status: its counts, and the conditions that `kubectl rollout status` and `wait` read."""

import time

from podplan._kube.controllers.deployment import pace
from podplan._kube.objects.workloads import DeploymentStrategy
from podplan._servers.notices import seconds_of
from podplan._servers.sandbox.api.resources import Json
from podplan._servers.sandbox.api.store import timestamp
from podplan._servers.sandbox.control.index import name_of, status_of
from podplan._servers.sandbox.control.owner import unless_zero
from podplan._servers.sandbox.control.replica_set import REPLICA_FAILURE

_PROGRESSING = "Progressing"
_DONE = "NewReplicaSetAvailable"
_PAUSED = "DeploymentPaused"
TIMED_OUT = "ProgressDeadlineExceeded"


def is_complete(deployment: Json, status: Json) -> bool:
    wanted = deployment["spec"]["replicas"]
    return all(status.get(count, 0) == wanted for count in ("replicas", "updatedReplicas", "availableReplicas"))


def _has_advanced(before: Json, after: Json) -> bool:
    old_before, old_after = (each.get("replicas", 0) - each.get("updatedReplicas", 0) for each in (before, after))
    counts = ("updatedReplicas", "readyReplicas", "availableReplicas")
    return old_after < old_before or any(after.get(count, 0) > before.get(count, 0) for count in counts)


class DeploymentProgress:
    """Works out the next status during one sync. As in Kubernetes, a condition that changes moves to the end."""

    def __init__(self, deployment: Json, strategy: DeploymentStrategy) -> None:
        self._deployment, self._strategy = deployment, strategy
        self._conditions: dict[str, Json] = {
            each["type"]: each for each in status_of(deployment).get("conditions") or ()
        }
        self._paused = bool(deployment["spec"].get("paused"))
        if self._paused and self._reason != TIMED_OUT:
            self._set(_PROGRESSING, "Unknown", _PAUSED, "Deployment is paused")
        elif not self._paused and self._reason == _PAUSED:
            self._set(_PROGRESSING, "Unknown", "DeploymentResumed", "Deployment is resumed")

    def begin(self, replica_set: str) -> None:
        self._set(_PROGRESSING, "True", "NewReplicaSetCreated", f'Created new replica set "{replica_set}"')

    def status(self, old: list[Json], new: Json | None) -> Json:
        sets = [new, *old] if new else old
        total = {
            count: sum(status_of(each).get(count, 0) for each in sets)
            for count in ("replicas", "readyReplicas", "availableReplicas")
        }
        status = unless_zero(
            observedGeneration=self._deployment["metadata"].get("generation", 0),
            updatedReplicas=status_of(new or {}).get("replicas", 0),
            unavailableReplicas=max(0, sum(each["spec"]["replicas"] for each in sets) - total["availableReplicas"]),
            **total,
        )
        self._judge_availability(total["availableReplicas"])
        if not self._paused:
            self._judge_progress(status, new)
        self._copy_failure(sets)
        return status | {"conditions": list(self._conditions.values())}

    def seconds_to_deadline(self) -> float | None:
        updated = self._conditions.get(_PROGRESSING, {}).get("lastUpdateTime")
        if not updated or self._paused or self._reason in (_DONE, TIMED_OUT):
            return None
        allowed: int = self._deployment["spec"]["progressDeadlineSeconds"]
        # Timestamps are cut to the second; the extra one keeps the deadline from coming early.
        return seconds_of(updated) + 1 + allowed - time.time()

    @property
    def _reason(self) -> str | None:
        return self._conditions.get(_PROGRESSING, {}).get("reason")

    def _judge_availability(self, available: int) -> None:
        replicas = self._deployment["spec"]["replicas"]
        spared = 0 if self._strategy.type == "Recreate" else pace(self._strategy, replicas).unavailable
        if available >= replicas - spared:
            self._set("Available", "True", "MinimumReplicasAvailable", "Deployment has minimum availability.")
        else:
            self._set(
                "Available", "False", "MinimumReplicasUnavailable", "Deployment does not have minimum availability."
            )

    def _judge_progress(self, status: Json, new: Json | None) -> None:
        subject = f'ReplicaSet "{name_of(new)}"' if new else f'Deployment "{name_of(self._deployment)}"'
        if new and _PROGRESSING not in self._conditions:
            self._set(_PROGRESSING, "True", "FoundNewReplicaSet", f'Found new replica set "{name_of(new)}"')
        if self._reason == _DONE and status.get("replicas") == status.get("updatedReplicas"):
            return
        if is_complete(self._deployment, status):
            self._set(_PROGRESSING, "True", _DONE, f"{subject} has successfully progressed.")
        elif _has_advanced(status_of(self._deployment), status):
            self._set(_PROGRESSING, "True", "ReplicaSetUpdated", f"{subject} is progressing.", refresh=True)
        elif (seconds := self.seconds_to_deadline()) is not None and seconds <= 0:
            self._set(_PROGRESSING, "False", TIMED_OUT, f"{subject} has timed out progressing.")

    def _copy_failure(self, sets: list[Json]) -> None:
        conditions = (condition for each in sets for condition in status_of(each).get("conditions") or ())
        if failure := next((each for each in conditions if each["type"] == REPLICA_FAILURE), None):
            self._set(REPLICA_FAILURE, failure["status"], failure.get("reason", ""), failure.get("message", ""))
        else:
            self._conditions.pop(REPLICA_FAILURE, None)

    def _set(self, type_: str, status: str, reason: str, message: str, *, refresh: bool = False) -> None:
        old, now = self._conditions.get(type_, {}), timestamp()
        if refresh or (old.get("status"), old.get("reason")) != (status, reason):
            self._conditions.pop(type_, None)
            self._conditions[type_] = {
                "type": type_,
                "status": status,
                "lastUpdateTime": now,
                "lastTransitionTime": old.get("lastTransitionTime", now) if old.get("status") == status else now,
                "reason": reason,
                "message": message,
            }
