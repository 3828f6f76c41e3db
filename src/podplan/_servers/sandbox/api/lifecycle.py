"""What the API server writes into each kind of object as it is created, and carries over as it is updated.

Each function takes an object that has its defaults, and may change it: it is a copy that nobody else holds.
"""

from collections.abc import Callable

from podplan._kube.apiserver.json_defaults import TEMPLATE_GENERATION
from podplan._kube.objects import labels
from podplan._kube.objects.selectors import parse_int64
from podplan._servers.notices import pod_condition, timestamp
from podplan._servers.sandbox.api import definitions, resources, services
from podplan._servers.sandbox.api.conform import conform
from podplan._servers.sandbox.api.resources import Json, Resource
from podplan._servers.sandbox.api.schema import shape_of
from podplan._servers.sandbox.api.store import Store

PROTECTIONS = {resources.CLAIMS: "kubernetes.io/pvc-protection", resources.VOLUMES: "kubernetes.io/pv-protection"}
_WITHOUT_GENERATION = (
    "APIService CertificateSigningRequest ClusterRole ClusterRoleBinding ConfigMap ControllerRevision CSIDriver "
    "CSINode CSIStorageCapacity Endpoints Event HorizontalPodAutoscaler Lease LimitRange Namespace Node "
    "PersistentVolume PersistentVolumeClaim ResourceClaim ResourceClaimTemplate ResourceQuota Role RoleBinding "
    "RuntimeClass Secret Service ServiceAccount StorageClass VolumeAttachment VolumeAttributesClass"
)


def created(store: Store, resource: Resource, obj: Json) -> Json:
    if "status" in resource.subresources and resource is not resources.NODES:
        obj.pop("status", None)
        obj |= {key: value for key, value in conform({}, shape_of(resource)).items() if key == "status"}
    if protection := PROTECTIONS.get(resource):
        obj["metadata"]["finalizers"] = list(dict.fromkeys([*obj["metadata"].get("finalizers", ()), protection]))
    if start := _STARTS.get(resource):
        start(obj)
    return restored(store, resource, obj)


def restored(store: Store, resource: Resource, obj: Json) -> Json:
    """Adds what every stored object has, and a snapshot may leave out."""
    if resource.definition or resource.kind not in _WITHOUT_GENERATION.split():
        obj["metadata"].setdefault("generation", 1)
    obj["metadata"].setdefault("creationTimestamp", timestamp())
    if resource is resources.NAMESPACES:
        obj["spec"]["finalizers"] = list(dict.fromkeys([*obj["spec"].get("finalizers", ()), "kubernetes"]))
    return _completed(store, resource, obj, None)


def updated(store: Store, resource: Resource, old: Json, obj: Json) -> Json:
    if "status" in resource.subresources:
        obj.pop("status", None)
        obj |= {"status": old["status"]} if "status" in old else {}
    if carry_over := _CARRY_OVERS.get(resource):
        carry_over(old, obj)
    obj = _completed(store, resource, obj, old)
    if "generation" in old["metadata"] and _intent(resource, obj) != _intent(resource, old):
        obj["metadata"]["generation"] += 1
    return obj


def _completed(store: Store, resource: Resource, obj: Json, old: Json | None) -> Json:
    if resource is resources.SERVICES:
        obj["spec"] = services.allocated(store, obj, old and old["spec"])
    if resource is resources.DEFINITIONS and not any(definitions.faults(obj)):
        return definitions.established(obj)
    return obj


def _intent(resource: Resource, obj: Json) -> Json:
    """The part of an object whose change starts a new generation."""
    # A Deployment's annotations count because they are copied to its ReplicaSets.
    intent = obj | {"metadata": obj["metadata"].get("annotations") if resource is resources.DEPLOYMENTS else None}
    return intent | {"status": None} if "status" in resource.subresources else intent


def _start_pod(pod: Json) -> None:
    pod["status"] = {"phase": "Pending"}
    if pod["spec"].get("schedulingGates"):
        why = "SchedulingGated", "Scheduling is blocked due to non-empty scheduling gates"
        pod["status"]["conditions"] = [pod_condition("PodScheduled", False, *why) | {"lastTransitionTime": timestamp()}]


def _start_job(job: Json) -> None:
    spec, metadata = job["spec"], job["metadata"]
    if not spec["manualSelector"]:
        own = {"job-name": metadata["name"], "controller-uid": metadata["uid"]}
        own |= {f"batch.kubernetes.io/{key}": value for key, value in own.items()}
        template = spec["template"]["metadata"]
        template["labels"] = own | template.get("labels", {})
        spec["selector"] = {"matchLabels": {"batch.kubernetes.io/controller-uid": metadata["uid"]}}
    _label_like_its_pods(job)


def _label_like_its_pods(job: Json) -> None:
    if pod_labels := job["spec"]["template"]["metadata"].get("labels"):
        job["metadata"].setdefault("labels", pod_labels)


def _start_daemon_set(daemon_set: Json) -> None:
    daemon_set["metadata"]["annotations"][TEMPLATE_GENERATION] = "1"


def _update_daemon_set(old: Json, obj: Json) -> None:
    text = old["metadata"].get("annotations", {}).get(TEMPLATE_GENERATION, "")
    generation = (parse_int64(text) or 1) + (obj["spec"]["template"] != old["spec"]["template"])
    obj["metadata"]["annotations"][TEMPLATE_GENERATION] = str(generation)


def _update_pod(old: Json, obj: Json) -> None:
    """Keeps the priority and tolerations that admission added, so that an update need not repeat them."""
    spec, was = obj["spec"], old["spec"]
    spec |= {key: was[key] for key in ("priority", "preemptionPolicy") if key in was and key not in spec}
    named = {toleration.get("key") for toleration in spec.get("tolerations", ())}
    defaults = {labels.TAINT_NOT_READY, labels.TAINT_UNREACHABLE} - named
    if missing := [toleration for toleration in was.get("tolerations", ()) if toleration.get("key") in defaults]:
        spec["tolerations"] = [*spec.get("tolerations", ()), *missing]


_STARTS: dict[Resource, Callable[[Json], None]] = {
    resources.PODS: _start_pod,
    resources.JOBS: _start_job,
    resources.DAEMON_SETS: _start_daemon_set,
    resources.AUTOSCALERS: lambda autoscaler: autoscaler["status"].update(currentMetrics=None),
    resources.VOLUMES: lambda volume: volume["status"].update(lastPhaseTransitionTime=timestamp()),
}
_CARRY_OVERS: dict[Resource, Callable[[Json, Json], None]] = {
    resources.PODS: _update_pod,
    resources.JOBS: lambda _, job: _label_like_its_pods(job),
    resources.DAEMON_SETS: _update_daemon_set,
    resources.NAMESPACES: lambda old, namespace: namespace.update(spec=old["spec"]),
}
