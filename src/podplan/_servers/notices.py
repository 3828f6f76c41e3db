"""The Events and conditions by which schedulers and controllers tell users what they did, as API objects."""

import time
from collections.abc import Sequence
from datetime import datetime

from podplan._kube.apiserver.json_defaults import Json as Json
from podplan._servers.fields import unless_empty


def timestamp(seconds: float | None = None) -> str:
    """The time as the API writes it; by default, the present."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() if seconds is None else seconds))


def seconds_of(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


def event(about: Json, type_: str, reason: str, message: str, component: str, now: float, field_path: str = "") -> Json:
    """A core/v1 Event. Its name sorts by time, which is the order that `kubectl get events` shows."""
    meta = about["metadata"]
    subject = {"apiVersion": about["apiVersion"], "kind": about["kind"]}
    subject |= {key: meta[key] for key in ("namespace", "name", "uid", "resourceVersion") if key in meta}
    subject |= unless_empty(fieldPath=field_path)
    stamp = timestamp(now)
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {
            "name": f"{meta['name'][:236].rstrip('.-')}.{int(now * 1e9):x}",
            "namespace": meta.get("namespace") or "default",
        },
        "involvedObject": subject,
        "type": type_,
        "reason": reason,
        "message": message,
        "source": {"component": component},
        "reportingComponent": component,
        "reportingInstance": "",
        "firstTimestamp": stamp,
        "lastTimestamp": stamp,
        "eventTime": None,
        "count": 1,
    }


def repeated(earlier: Json, now: float) -> Json:
    return earlier | {"count": earlier.get("count", 1) + 1, "lastTimestamp": timestamp(now)}


def condition_of(obj: Json, type_: str) -> Json | None:
    return next((each for each in (obj.get("status") or {}).get("conditions") or () if each.get("type") == type_), None)


def with_condition(conditions: Sequence[Json] | None, condition: Json, now: float | None = None) -> list[Json]:
    """The conditions, with this one added or replaced. `lastTransitionTime` changes only if its status does."""
    result = list(conditions or ())
    for index, old in enumerate(result):
        if old.get("type") == condition["type"]:
            since = old.get("lastTransitionTime") if old.get("status") == condition["status"] else None
            result[index] = condition | {"lastTransitionTime": since or timestamp(now)}
            return result
    return [*result, condition | {"lastTransitionTime": timestamp(now)}]


def pod_condition(type_: str, status: bool, reason: str = "", message: str = "") -> Json:
    return {"type": type_, "status": str(status), "lastProbeTime": None} | unless_empty(reason=reason, message=message)


def unschedulable(message: str) -> Json:
    return pod_condition("PodScheduled", False, "Unschedulable", message)


def preempted(scheduler: str) -> Json:
    message = f"{scheduler}: preempting to accommodate a higher priority pod"
    return pod_condition("DisruptionTarget", True, "PreemptionByScheduler", message)


def scheduled_message(namespace: str, name: str, node: str) -> str:
    return f"Successfully assigned {namespace}/{name} to {node}"


def preempted_message(preemptor_uid: str, node: str) -> str:
    return f"Preempted by pod {preemptor_uid} on node {node}"
