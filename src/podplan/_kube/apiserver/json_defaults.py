"""Every default that the API server writes into an object's JSON, by the Go type that holds it.

A default that bears on placement is taken from the typed objects or from `defaults`, so that it is written once.
Each function changes a fresh dict, whose own fields are already well typed and have their defaults.
"""

import base64
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from podplan._kube.apiserver import defaults
from podplan._kube.objects import policy, storage, workloads
from podplan._kube.objects.meta import ObjectMeta, Part
from podplan._kube.objects.node import NodeStatus
from podplan._kube.objects.pod import Container, ContainerPort, PodSpec

Json = dict[str, Any]
P = TypeVar("P", bound=Part)


def _declared(part: type[Part], *keys: str) -> Json:
    """The defaults that a typed part declares for these fields, or for all of its fields."""
    values: Json = msgspec.to_builtins(part())
    return {key: values[key] for key in keys or values}


def _through(part: type[P], fill: Callable[[P], P], *keys: str) -> Callable[[Json], None]:
    """Makes a function that reads these fields into a typed part, has `fill` default it, and writes them back."""

    def write(value: Json) -> None:
        filled = msgspec.to_builtins(fill(msgspec.convert({key: value[key] for key in keys if key in value}, part)))
        value |= {key: filled[key] for key in keys if filled[key]}

    return write


TEMPLATE_GENERATION = "deprecated.daemonset.template.generation"
_HISTORY = "revisionHistoryLimit"
_ONE = {"replicas": 1}
_FILE_MODE = {"defaultMode": 0o644}
_TCP = _declared(ContainerPort, "protocol")
_VOLUME_MODE = _declared(storage.PersistentVolumeClaimSpec, "volumeMode")
_WEBHOOK = {
    "failurePolicy": "Fail",
    "matchPolicy": "Equivalent",
    "namespaceSelector": {},
    "objectSelector": {},
    "timeoutSeconds": 10,
}
_RBAC = "rbac.authorization.k8s.io"

CONSTANT: dict[str, Json] = {
    "admissionregistration/v1.MutatingWebhook": {**_WEBHOOK, "reinvocationPolicy": "Never"},
    "admissionregistration/v1.ValidatingWebhook": _WEBHOOK,
    "admissionregistration/v1.RuleWithOperations": {"scope": "*"},
    "admissionregistration/v1.ServiceReference": {"port": 443},
    "apps/v1.DaemonSetSpec": _declared(workloads.DaemonSetSpec, _HISTORY),
    "apps/v1.DeploymentSpec": _ONE | _declared(workloads.DeploymentSpec, _HISTORY, "progressDeadlineSeconds"),
    "apps/v1.ReplicaSetSpec": _ONE,
    "apps/v1.StatefulSetSpec": _ONE | _declared(workloads.StatefulSetSpec, _HISTORY, "podManagementPolicy"),
    "autoscaling/v1.HorizontalPodAutoscalerSpec": _declared(policy.HorizontalPodAutoscalerSpec, "minReplicas"),
    "autoscaling/v2.HorizontalPodAutoscalerSpec": {
        **_declared(policy.HorizontalPodAutoscalerSpec, "minReplicas"),
        "metrics": [
            {
                "type": "Resource",
                "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 80}},
            }
        ],
    },
    "batch/v1.CronJobSpec": {
        **_declared(workloads.CronJobSpec, "concurrencyPolicy", "suspend"),
        "successfulJobsHistoryLimit": 3,
        "failedJobsHistoryLimit": 1,
    },
    "core/v1.ConfigMapVolumeSource": _FILE_MODE,
    "core/v1.Container": {"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"},
    "core/v1.ContainerPort": _TCP,
    "core/v1.DownwardAPIVolumeSource": _FILE_MODE,
    "core/v1.EndpointPort": _TCP,
    "core/v1.GRPCAction": {"service": ""},
    "core/v1.HTTPGetAction": {"path": "/", "scheme": "HTTP"},
    "core/v1.HostPathVolumeSource": {"type": ""},
    "core/v1.ObjectFieldSelector": {"apiVersion": "v1"},
    "core/v1.PersistentVolumeClaimSpec": _VOLUME_MODE,
    "core/v1.PersistentVolumeClaimStatus": {"phase": "Pending"},
    "core/v1.PersistentVolumeSpec": {"persistentVolumeReclaimPolicy": "Retain"} | _VOLUME_MODE,
    "core/v1.PersistentVolumeStatus": {"phase": "Pending"},
    "core/v1.PodSpec": {
        "dnsPolicy": "ClusterFirst",
        **_declared(PodSpec, "restartPolicy", "schedulerName"),
        "securityContext": {},
        "terminationGracePeriodSeconds": 30,
    },
    "core/v1.NamespaceStatus": {"phase": "Active"},
    "core/v1.Probe": {"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3},
    "core/v1.ProjectedVolumeSource": _FILE_MODE,
    "core/v1.ReplicationControllerSpec": _ONE,
    "core/v1.Secret": {"type": "Opaque"},
    "core/v1.SecretVolumeSource": _FILE_MODE,
    "core/v1.ServiceAccountTokenProjection": {"expirationSeconds": 3600},
    "core/v1.ServicePort": _TCP,
    "core/v1.ServiceSpec": {"type": "ClusterIP", "sessionAffinity": "None"},
    "networking/v1.NetworkPolicyPort": _TCP,
    "scheduling/v1.PriorityClass": _declared(policy.PriorityClass, "preemptionPolicy"),
    "storage/v1.CSIDriverSpec": {
        **_declared(storage.CSIDriverSpec, "attachRequired", "storageCapacity"),
        "podInfoOnMount": False,
        "fsGroupPolicy": "ReadWriteOnceWithFSType",
        "volumeLifecycleModes": ["Persistent"],
        "requiresRepublish": False,
        "seLinuxMount": False,
    },
    "storage/v1.StorageClass": {"reclaimPolicy": "Delete"} | _declared(storage.StorageClass, "volumeBindingMode"),
}


def _container(container: Json) -> None:
    name, pinned, _ = container.get("image", "none:none").partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    container.setdefault("imagePullPolicy", "Always" if tag == "latest" or not (tag or pinned) else "IfNotPresent")


def _pod_spec(spec: Json) -> None:
    if account := spec.get("serviceAccountName") or spec.get("serviceAccount"):
        spec["serviceAccountName"] = spec["serviceAccount"] = account


def _pod(pod: Json) -> None:
    spec = pod["spec"]
    spec.setdefault("enableServiceLinks", True)
    for container in (*spec.get("containers", ()), *spec.get("initContainers", ())):
        typed = defaults.with_container_defaults(msgspec.convert(container, Container), "hostNetwork" in spec)
        if typed.resources.requests:
            container["resources"]["requests"] = typed.resources.requests
        for port, filled in zip(container.get("ports", ()), typed.ports, strict=True):
            port |= {"hostPort": filled.host_port} if filled.host_port else {}


def _volume(volume: Json) -> None:
    if volume.keys() == {"name"}:
        volume["emptyDir"] = {}


def _rolling(limits: Json) -> Callable[[Json], None]:
    def fill(strategy: Json) -> None:
        if strategy.setdefault("type", "RollingUpdate") == "RollingUpdate":
            strategy["rollingUpdate"] = limits | strategy.get("rollingUpdate", {})

    return fill


def _stateful_set_spec(spec: Json) -> None:
    strategy = spec["updateStrategy"]
    if "type" not in strategy or "rollingUpdate" in strategy:
        _rolling(_declared(workloads.RollingUpdateStatefulSet, "partition"))(strategy)
    retention = spec.get("persistentVolumeClaimRetentionPolicy", {})
    spec["persistentVolumeClaimRetentionPolicy"] = _declared(workloads.ClaimRetentionPolicy) | retention
    for claim in spec.get("volumeClaimTemplates", ()):
        claim |= {"apiVersion": "v1", "kind": "PersistentVolumeClaim"}


def _daemon_set(daemon_set: Json) -> None:
    daemon_set["metadata"].setdefault("annotations", {}).setdefault(TEMPLATE_GENERATION, "0")


def _job(job: Json) -> None:
    spec = job["spec"]
    if "parallelism" not in spec:
        spec.setdefault("completions", 1)
    job["spec"] = {
        **_declared(workloads.JobSpec, "parallelism", "completionMode", "suspend", "manualSelector"),
        "backoffLimit": 2**31 - 1 if "backoffLimitPerIndex" in spec else 6,
        "podReplacementPolicy": "Failed" if "podFailurePolicy" in spec else "TerminatingOrFailed",
    } | spec


def _replication_controller(controller: Json) -> None:
    if labels := controller["spec"].get("template", {}).get("metadata", {}).get("labels"):
        controller["spec"].setdefault("selector", labels)
        controller["metadata"].setdefault("labels", labels)


def _service_spec(spec: Json) -> None:
    for port in spec.get("ports", ()):
        port["targetPort"] = port["targetPort"] or port["port"]
    if spec["type"] != "ExternalName":
        spec.setdefault("internalTrafficPolicy", "Cluster")
    if spec["type"] in ("NodePort", "LoadBalancer"):
        spec.setdefault("externalTrafficPolicy", "Cluster")
    if spec["type"] == "LoadBalancer":
        spec.setdefault("allocateLoadBalancerNodePorts", True)
    if spec["sessionAffinity"] == "ClientIP":
        spec.setdefault("sessionAffinityConfig", {"clientIP": {"timeoutSeconds": 10800}})


def _secret(secret: Json) -> None:
    for key, text in secret.pop("stringData", {}).items():
        secret.setdefault("data", {})[key] = base64.b64encode(text.encode()).decode()


def _namespace(namespace: Json) -> None:
    if "name" in namespace["metadata"]:
        _through(ObjectMeta, defaults.with_name_label, "name", "labels")(namespace["metadata"])


def _network_policy_spec(spec: Json) -> None:
    spec.setdefault("policyTypes", ["Ingress", "Egress"] if "egress" in spec else ["Ingress"])


def _subject(subject: Json) -> None:
    if subject["kind"] in ("User", "Group"):
        subject.setdefault("apiGroup", _RBAC)


def _role_ref(reference: Json) -> None:
    reference["apiGroup"] = reference["apiGroup"] or _RBAC


COMPUTED: dict[str, Callable[[Json], None]] = {
    "apps/v1.DaemonSet": _daemon_set,
    "apps/v1.DaemonSetUpdateStrategy": _rolling(_declared(workloads.RollingUpdateDaemonSet)),
    "apps/v1.DeploymentStrategy": _rolling(_declared(workloads.RollingUpdateDeployment)),
    "apps/v1.StatefulSetSpec": _stateful_set_spec,
    "batch/v1.Job": _job,
    "core/v1.Container": _container,
    "core/v1.LimitRangeItem": _through(
        policy.LimitRangeItem, defaults.with_default_limits, "type", "min", "max", "default", "defaultRequest"
    ),
    "core/v1.Namespace": _namespace,
    "core/v1.NodeStatus": _through(NodeStatus, defaults.with_allocatable, "capacity", "allocatable"),
    "core/v1.Pod": _pod,
    "core/v1.PodSpec": _pod_spec,
    "core/v1.ReplicationController": _replication_controller,
    "core/v1.Secret": _secret,
    "core/v1.ServiceSpec": _service_spec,
    "core/v1.Volume": _volume,
    "networking/v1.NetworkPolicySpec": _network_policy_spec,
    "rbac/v1.RoleRef": _role_ref,
    "rbac/v1.Subject": _subject,
}
