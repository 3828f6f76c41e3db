"""The cells of `kubectl get` that take more than reading a field."""

import time
from collections.abc import Iterable
from typing import Any

from podplan._servers.fields import dig
from podplan._servers.notices import condition_of, seconds_of
from podplan._servers.sandbox.api.resources import Json

NONE = "<none>"
_MINUTE, _HOUR, _DAY, _YEAR = 60, 3600, 86400, 365 * 86400
_UNIT_LETTERS = {1: "s", _MINUTE: "m", _HOUR: "h", _DAY: "d", _YEAR: "y"}
# Below each limit, a duration is written in these units.
_PRECISIONS = (
    (2 * _MINUTE, 1, 0),
    (10 * _MINUTE, _MINUTE, 1),
    (3 * _HOUR, _MINUTE, 0),
    (8 * _HOUR, _HOUR, _MINUTE),
    (2 * _DAY, _HOUR, 0),
    (8 * _DAY, _DAY, _HOUR),
    (2 * _YEAR, _DAY, 0),
    (8 * _YEAR, _YEAR, _DAY),
    (float("inf"), _YEAR, 0),
)
_ACCESS_MODES = {"ReadWriteOnce": "RWO", "ReadOnlyMany": "ROX", "ReadWriteMany": "RWX", "ReadWriteOncePod": "RWOP"}


def duration(seconds: float) -> str:
    if seconds <= -2:
        return "<invalid>"
    large, small = next((large, small) for limit, large, small in _PRECISIONS if seconds < limit)
    count, rest = divmod(max(0, int(seconds)), large)
    return f"{count}{_UNIT_LETTERS[large]}" + (f"{rest // small}{_UNIT_LETTERS[small]}" if 0 < small <= rest else "")


def since(stamp: str | None, unset: str = "<unknown>") -> str:
    return duration(time.time() - seconds_of(stamp)) if stamp else unset


def joined(values: Iterable[Any], unset: str = NONE) -> str:
    return ",".join(map(str, values)) or unset


def _holds(obj: Json, condition: str) -> bool:
    return bool(dig(condition_of(obj, condition), "status") == "True")


def _sidecars(pod: Json) -> set[str]:
    return {one["name"] for one in dig(pod, "spec.initContainers", ()) if one.get("restartPolicy") == "Always"}


def _lasting_statuses(pod: Json) -> list[Json]:
    sidecars = [one for one in dig(pod, "status.initContainerStatuses", ()) if one["name"] in _sidecars(pod)]
    return [*sidecars, *dig(pod, "status.containerStatuses", ())]


def pod_ready(pod: Json) -> str:
    ready = sum(one["ready"] and "running" in one["state"] for one in _lasting_statuses(pod))
    return f"{ready}/{len(dig(pod, 'spec.containers', ())) + len(_sidecars(pod))}"


def pod_restarts(pod: Json) -> str:
    statuses = _lasting_statuses(pod)
    count = sum(one["restartCount"] for one in statuses)
    last = max((dig(one, "lastState.terminated.finishedAt", "") for one in statuses), default="")
    return f"{count} ({since(last)} ago)" if count and last else str(count)


def _stopped_reason(container: Json) -> str:
    if ended := dig(container, "state.terminated"):
        return str(ended.get("reason") or f"ExitCode:{ended['exitCode']}")
    return str(dig(container, "state.waiting.reason", ""))


def _init_progress(pod: Json) -> str:
    for index, one in enumerate(dig(pod, "status.initContainerStatuses", ())):
        if dig(one, "state.terminated.exitCode") == 0 or (one["name"] in _sidecars(pod) and one.get("started")):
            continue
        reason = _stopped_reason(one).replace("PodInitializing", "")
        return f"Init:{reason or f'{index}/' + str(len(dig(pod, 'spec.initContainers', ())))}"
    return ""


def pod_status(pod: Json) -> str:
    phase = dig(pod, "status.phase", "")
    if "deletionTimestamp" in pod["metadata"] and phase not in ("Succeeded", "Failed"):
        return "Unknown" if dig(pod, "status.reason") == "NodeLost" else "Terminating"
    if dig(condition_of(pod, "PodScheduled"), "reason") == "SchedulingGated":
        return "SchedulingGated"
    if not _holds(pod, "Initialized") and (progress := _init_progress(pod)):
        return progress
    containers = dig(pod, "status.containerStatuses", ())
    reason = next(filter(None, map(_stopped_reason, containers)), "")
    if reason == "Completed" and any(one["ready"] and "running" in one["state"] for one in containers):
        return "Running" if _holds(pod, "Ready") else "NotReady"
    return str(reason or dig(pod, "status.reason", phase))


def readiness_gates(pod: Json) -> str:
    gates = dig(pod, "spec.readinessGates", ())
    return f"{sum(_holds(pod, gate['conditionType']) for gate in gates)}/{len(gates)}" if gates else NONE


def node_status(node: Json) -> str:
    state = "Ready" if _holds(node, "Ready") else "NotReady" if condition_of(node, "Ready") else "Unknown"
    return state + (",SchedulingDisabled" if dig(node, "spec.unschedulable") else "")


def node_roles(node: Json) -> str:
    labels = dig(node, "metadata.labels", {})
    roles = {key.partition("/")[2] for key in labels if key.startswith("node-role.kubernetes.io/")}
    return joined(sorted(filter(None, {*roles, labels.get("kubernetes.io/role")})))


def node_address(node: Json, kind: str) -> str:
    return next((one["address"] for one in dig(node, "status.addresses", ()) if one["type"] == kind), NONE)


def job_status(job: Json) -> str:
    for outcome in ("Complete", "Failed"):
        if _holds(job, outcome):
            return outcome
    if "deletionTimestamp" in job["metadata"]:
        return "Terminating"
    return next((one for one in ("Suspended", "FailureTarget", "SuccessCriteriaMet") if _holds(job, one)), "Running")


def job_completions(job: Json) -> str:
    spec, done = job["spec"], dig(job, "status.succeeded", 0)
    if "completions" in spec:
        return f"{done}/{spec['completions']}"
    return f"{done}/1" + (f" of {spec['parallelism']}" if spec["parallelism"] > 1 else "")


def job_duration(job: Json) -> str:
    start, end = dig(job, "status.startTime"), dig(job, "status.completionTime")
    return duration(seconds_of(end) - seconds_of(start)) if start and end else since(start, "")


def balancer_addresses(obj: Json) -> list[str]:
    return sorted({one.get("ip") or one.get("hostname", "") for one in dig(obj, "status.loadBalancer.ingress", ())})


def external_ip(service: Json) -> str:
    spec = service["spec"]
    if spec["type"] == "ExternalName":
        return str(spec.get("externalName", ""))
    unset = "<pending>" if spec["type"] == "LoadBalancer" else NONE
    return joined([*balancer_addresses(service), *spec.get("externalIPs", ())], unset)


def service_ports(service: Json) -> str:
    return joined(
        f"{port['port']}{':' + str(port['nodePort']) if 'nodePort' in port else ''}/{port['protocol']}"
        for port in dig(service, "spec.ports", ())
    )


def first_few(values: list[str], unset: str) -> str:
    return joined(values[:3], unset) + (f" + {len(values) - 3} more..." if len(values) > 3 else "")


def endpoints(obj: Json) -> str:
    pairs = [
        address["ip"] + (f":{port['port']}" if port else "")
        for subset in obj.get("subsets", ())
        for port in subset.get("ports", [None])
        for address in subset.get("addresses", ())
    ]
    return first_few(pairs, "" if "subsets" in obj else NONE)


def access_modes(modes: list[str]) -> str:
    return joined((short for mode, short in _ACCESS_MODES.items() if mode in modes), "")


def volume_phase(obj: Json) -> str:
    return "Terminating" if "deletionTimestamp" in obj["metadata"] else dig(obj, "status.phase", "")


def storage_class_name(storage_class: Json) -> str:
    annotations = dig(storage_class, "metadata.annotations", {})
    marks = (annotations.get(f"storageclass.{stage}kubernetes.io/is-default-class") for stage in ("", "beta."))
    return f"{storage_class['metadata']['name']}{' (default)' if 'true' in marks else ''}"


def quota_usage(quota: Json, *, limits: bool) -> str:
    used = dig(quota, "status.used", {})
    return ", ".join(
        f"{name}: {used.get(name, 0)}/{hard}"
        for name, hard in sorted(dig(quota, "status.hard", {}).items())
        if name.startswith("limits.") == limits
    )


def autoscaler_targets(autoscaler: Json) -> str:
    """No metrics are collected, so the current value is always unknown."""
    targets = []
    for metric in dig(autoscaler, "spec.metrics", ()):
        source = metric.get(metric["type"][:1].lower() + metric["type"][1:], {})
        target = source.get("target", {})
        if "name" in source:
            goal = target.get("averageValue") or f"{target.get('averageUtilization', '<auto>')}%"
            targets.append(f"{source['name']}: <unknown>/{goal}")
        else:
            averaged = " (avg)" if "averageValue" in target and metric["type"] != "Pods" else ""
            targets.append(f"<unknown>/{target.get('averageValue') or target.get('value')}{averaged}")
    return (", ".join(targets[:2]) or NONE) + (f" + {len(targets) - 2} more..." if len(targets) > 2 else "")


def event_first_seen(event: Json) -> str:
    return since(event.get("firstTimestamp") or event.get("eventTime"))


def event_last_seen(event: Json) -> str:
    return since(dig(event, "series.lastObservedTime") or event.get("lastTimestamp"), event_first_seen(event))


def event_count(event: Json) -> int:
    return int(dig(event, "series.count") or event.get("count", 1))


def event_object(event: Json) -> str:
    subject = event["involvedObject"]
    return "/".join(filter(None, (subject.get("kind", "").lower(), subject.get("name"))))


def event_source(event: Json) -> str:
    component = dig(event, "source.component") or event.get("reportingComponent", "")
    host = dig(event, "source.host") or event.get("reportingInstance")
    return f"{component}, {host}" if host else str(component)


def revision_controller(revision: Json) -> str:
    for owner in dig(revision, "metadata.ownerReferences", ()):
        if owner.get("controller"):
            group = owner["apiVersion"].rpartition("/")[0]
            return f"{owner['kind'].lower()}{'.' if group else ''}{group}/{owner['name']}"
    return NONE


def subjects(binding: Json, kind: str) -> str:
    chosen = (subject for subject in binding.get("subjects", ()) if subject["kind"] == kind)
    return ", ".join(
        f"{one.get('namespace', '')}/{one['name']}" if kind == "ServiceAccount" else one["name"] for one in chosen
    )
