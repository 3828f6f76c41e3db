"""Keeps a Deployment's ReplicaSets (their sizes, revision numbers and history) and its status."""

import time

from podplan._kube.controllers.deployment import ReplicaSetCounts, next_sizes, pace, sizes_after_scaling
from podplan._kube.objects.labels import DEPLOYMENT_REVISION, POD_TEMPLATE_HASH
from podplan._kube.objects.selectors import parse_int64
from podplan._kube.objects.workloads import Deployment, DeploymentStrategy
from podplan._servers.fields import (
    annotations_of,
    is_deleted,
    labels_of,
    name_of,
    namespace_of,
    status_of,
    unless_empty,
    without,
)
from podplan._servers.notices import seconds_of, timestamp
from podplan._servers.sandbox.api.managers import LAST_APPLIED
from podplan._servers.sandbox.api.resources import DEPLOYMENTS, PODS, REPLICA_SETS, Json
from podplan._servers.sandbox.api.store import WatchEvent, with_metadata
from podplan._servers.sandbox.control.owner import Owner, reference_to
from podplan._servers.sandbox.control.pod_status import is_finished
from podplan._servers.sandbox.control.replica_set import REPLICA_FAILURE
from podplan._servers.sandbox.control.revisions import free_hash, revision_name, template_text

_DESIRED = "deployment.kubernetes.io/desired-replicas"
_MAXIMUM = "deployment.kubernetes.io/max-replicas"
_EARLIER_REVISIONS = "deployment.kubernetes.io/revision-history"
_EARLIER_REVISIONS_KEPT = 100
_NOT_COPIED = {LAST_APPLIED, DEPLOYMENT_REVISION, _DESIRED, _MAXIMUM, _EARLIER_REVISIONS}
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
        conditions: list[Json] = status_of(deployment).get("conditions") or []
        self._conditions = {each["type"]: each for each in conditions}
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
        status = unless_empty(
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
            why = "MinimumReplicasUnavailable", "Deployment does not have minimum availability."
            self._set("Available", "False", *why)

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


def revision_of(obj: Json) -> int:
    return parse_int64(annotations_of(obj).get(DEPLOYMENT_REVISION, "")) or 0


def _size(replica_set: Json) -> int:
    size: int = replica_set["spec"]["replicas"]
    return size


class DeploymentController(Owner):
    resource = DEPLOYMENTS
    component = "deployment-controller"
    dependent_resources = (REPLICA_SETS,)

    def notice(self, change: WatchEvent) -> None:
        super().notice(change)
        if change.resource is PODS and (change.type == "DELETED" or is_finished(change.object)):
            # Recreate waits for the last old pod to go, which shows in no ReplicaSet's status.
            self.soon(self.index.controller(self.index.controller(change.object, "ReplicaSet"), "Deployment"))

    def reconcile(self, obj: Json) -> None:
        sets = sorted(self.claim(obj, REPLICA_SETS), key=lambda each: each["metadata"].get("creationTimestamp") or "")
        wanted = template_text(obj["spec"]["template"])
        # A snapshot leaves fields out, so several of its revisions can look alike.
        alike = (each for each in sets if template_text(each["spec"]["template"]) == wanted)
        new = max(alike, key=revision_of, default=None)
        old = [each for each in sets if each is not new]
        progress = DeploymentProgress(obj, self._strategy(obj))
        if not is_deleted(obj):
            new = self._advance(obj, old, new and self._renumbered(obj, new, old), progress)
        status = progress.status([self.latest(each) for each in old], new and self.latest(new))
        obj = self.set_status(obj, status)
        if new and revision_of(obj) != revision_of(new):
            annotations = annotations_of(obj) | {DEPLOYMENT_REVISION: str(revision_of(new))}
            self.api.update_status(DEPLOYMENTS, with_metadata(obj, annotations=annotations))
        if (seconds := progress.seconds_to_deadline()) is not None:
            self.after(seconds, obj)
        if obj["spec"].get("paused") or is_complete(obj, status):
            self._trim_history(obj, [self.latest(each) for each in old])

    def _strategy(self, deployment: Json) -> DeploymentStrategy:
        return self.index.typed(deployment, Deployment).spec.strategy

    def _advance(
        self, deployment: Json, old: list[Json], new: Json | None, progress: DeploymentProgress
    ) -> Json | None:
        """One step of scaling or of the rollout. Gives the present template's ReplicaSet, if there is one yet."""
        strategy, replicas = self._strategy(deployment), _size(deployment)
        sets = [*old, new] if new else old
        counts = [self._counts(each) for each in sets]
        scaled_for = (parse_int64(annotations_of(each).get(_DESIRED, "")) for each in sets if _size(each))
        before = next((count for count in scaled_for if count not in (None, replicas)), None)
        if before is not None or deployment["spec"].get("paused"):
            earlier = replicas if before is None else before
            sizes = sizes_after_scaling(strategy, earlier, replicas, counts) if sets else []
        elif new:
            sizes = next_sizes(strategy, replicas, counts)
        else:
            *sizes, first_size = next_sizes(strategy, replicas, [*counts, ReplicaSetCounts(0, 0, False)])
            if strategy.type != "Recreate" or first_size == replicas:
                new = self._create(deployment, first_size, _next_revision(old))
                progress.begin(name_of(new))
        for replica_set, size in zip(sets, sizes, strict=True):
            self._resize(deployment, replica_set, size)
        return new

    def _counts(self, replica_set: Json) -> ReplicaSetCounts:
        has_pods = not all(map(is_finished, self.index.controlled(replica_set, PODS)))
        return ReplicaSetCounts(_size(replica_set), status_of(replica_set).get("availableReplicas", 0), has_pods)

    def _create(self, deployment: Json, size: int, revision: int) -> Json:
        digest = free_hash(self, deployment, REPLICA_SETS)
        new = replica_set_for(deployment, deployment["spec"]["template"], digest, size)
        annotations = _inherited(deployment) | self._sizing(deployment) | {DEPLOYMENT_REVISION: str(revision)}
        created = self.api.create(REPLICA_SETS, with_metadata(new, annotations=annotations))
        self._announce(deployment, created, 0)
        return created

    def _renumbered(self, deployment: Json, new: Json, old: list[Json]) -> Json:
        """An earlier template that comes back, as by `rollout undo`, takes the next revision number."""
        annotations = annotations_of(new) | _inherited(deployment)
        if revision_of(new) < (number := _next_revision(old)):
            if revision_of(new):
                earlier = [*filter(None, annotations.get(_EARLIER_REVISIONS, "").split(",")), str(revision_of(new))]
                annotations[_EARLIER_REVISIONS] = ",".join(earlier[-_EARLIER_REVISIONS_KEPT:])
            annotations[DEPLOYMENT_REVISION] = str(number)
        return self._rewrite(new, annotations, _with_readiness(new["spec"], deployment))

    def _resize(self, deployment: Json, replica_set: Json, size: int) -> None:
        if size or _size(replica_set):
            annotations = annotations_of(replica_set) | self._sizing(deployment)
            resized = self._rewrite(replica_set, annotations, replica_set["spec"] | {"replicas": size})
            self._announce(deployment, resized, _size(replica_set))

    def _rewrite(self, replica_set: Json, annotations: dict[str, str], spec: Json) -> Json:
        if (annotations, spec) == (annotations_of(replica_set), replica_set["spec"]):
            return replica_set
        return self.api.update(REPLICA_SETS, with_metadata(replica_set, annotations=annotations) | {"spec": spec})

    def _sizing(self, deployment: Json) -> dict[str, str]:
        replicas = _size(deployment)
        return {_DESIRED: str(replicas), _MAXIMUM: str(replicas + pace(self._strategy(deployment), replicas).surge)}

    def _announce(self, deployment: Json, replica_set: Json, before: int) -> None:
        if (size := _size(replica_set)) != before:
            message = f"Scaled {'up' if size > before else 'down'} replica set {name_of(replica_set)}"
            self.tell(deployment, "ScalingReplicaSet", f"{message} from {before} to {size}")

    def _trim_history(self, deployment: Json, old: list[Json]) -> None:
        kept = sorted((each for each in old if not is_deleted(each)), key=revision_of)
        for each in kept[: max(0, len(kept) - deployment["spec"]["revisionHistoryLimit"])]:
            if not _size(each) and not status_of(each).get("replicas"):
                self.delete(each)


def replica_set_for(deployment: Json, template: Json, digest: str, size: int) -> Json:
    labels, selector = labels_of(template) | {POD_TEMPLATE_HASH: digest}, deployment["spec"]["selector"]
    metadata = {
        "name": revision_name(deployment, digest),
        "namespace": namespace_of(deployment),
        "labels": labels,
        "ownerReferences": [reference_to(deployment)],
    }
    spec = {
        "replicas": size,
        "selector": selector | {"matchLabels": (selector.get("matchLabels") or {}) | {POD_TEMPLATE_HASH: digest}},
        "template": with_metadata({"metadata": {}} | template, labels=labels),
    }
    kind = {"apiVersion": REPLICA_SETS.api_version, "kind": REPLICA_SETS.kind}
    return kind | {"metadata": metadata, "spec": _with_readiness(spec, deployment)}


def _next_revision(old: list[Json]) -> int:
    return max(map(revision_of, old), default=0) + 1


def _inherited(deployment: Json) -> dict[str, str]:
    return without(annotations_of(deployment), *_NOT_COPIED)


def _with_readiness(spec: Json, deployment: Json) -> Json:
    return without(spec, "minReadySeconds") | unless_empty(minReadySeconds=deployment["spec"].get("minReadySeconds"))
