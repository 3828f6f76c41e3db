"""The defaults that the API server writes into objects, by the type that holds them.

`podplan._objects` knows the few that bear on placement; these are all that kubectl shows.
Each function fills in a fresh dict whose own fields are already well typed and defaulted.
"""

from __future__ import annotations

import base64
from collections.abc import Callable

from podplan._servers.sandbox.api.resources import Json

TEMPLATE_GENERATION = "deprecated.daemonset.template.generation"
_FILE_MODE = {"defaultMode": 0o644}
_TCP = {"protocol": "TCP"}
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
    "apps/v1.DaemonSetSpec": {"revisionHistoryLimit": 10},
    "apps/v1.DeploymentSpec": {"replicas": 1, "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600},
    "apps/v1.ReplicaSetSpec": {"replicas": 1},
    "apps/v1.StatefulSetSpec": {"replicas": 1, "revisionHistoryLimit": 10, "podManagementPolicy": "OrderedReady"},
    "autoscaling/v1.HorizontalPodAutoscalerSpec": {"minReplicas": 1},
    "autoscaling/v2.HorizontalPodAutoscalerSpec": {
        "minReplicas": 1,
        "metrics": [
            {
                "type": "Resource",
                "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 80}},
            }
        ],
    },
    "batch/v1.CronJobSpec": {
        "concurrencyPolicy": "Allow",
        "suspend": False,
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
    "core/v1.PersistentVolumeClaimSpec": {"volumeMode": "Filesystem"},
    "core/v1.PersistentVolumeClaimStatus": {"phase": "Pending"},
    "core/v1.PersistentVolumeSpec": {"persistentVolumeReclaimPolicy": "Retain", "volumeMode": "Filesystem"},
    "core/v1.PersistentVolumeStatus": {"phase": "Pending"},
    "core/v1.PodSpec": {
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "terminationGracePeriodSeconds": 30,
    },
    "core/v1.NamespaceStatus": {"phase": "Active"},
    "core/v1.Probe": {"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3},
    "core/v1.ProjectedVolumeSource": _FILE_MODE,
    "core/v1.ReplicationControllerSpec": {"replicas": 1},
    "core/v1.Secret": {"type": "Opaque"},
    "core/v1.SecretVolumeSource": _FILE_MODE,
    "core/v1.ServiceAccountTokenProjection": {"expirationSeconds": 3600},
    "core/v1.ServicePort": _TCP,
    "core/v1.ServiceSpec": {"type": "ClusterIP", "sessionAffinity": "None"},
    "networking/v1.NetworkPolicyPort": _TCP,
    "scheduling/v1.PriorityClass": {"preemptionPolicy": "PreemptLowerPriority"},
    "storage/v1.CSIDriverSpec": {
        "attachRequired": True,
        "podInfoOnMount": False,
        "storageCapacity": False,
        "fsGroupPolicy": "ReadWriteOnceWithFSType",
        "volumeLifecycleModes": ["Persistent"],
        "requiresRepublish": False,
        "seLinuxMount": False,
    },
    "storage/v1.StorageClass": {"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"},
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
        resources = container["resources"]
        if "limits" in resources:
            resources["requests"] = resources["limits"] | resources.get("requests", {})
        for port in container.get("ports", ()) if spec.get("hostNetwork") else ():
            port.setdefault("hostPort", port["containerPort"])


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
        _rolling({"partition": 0})(strategy)
    policy = spec.get("persistentVolumeClaimRetentionPolicy", {})
    spec["persistentVolumeClaimRetentionPolicy"] = {"whenDeleted": "Retain", "whenScaled": "Retain"} | policy
    for claim in spec.get("volumeClaimTemplates", ()):
        claim |= {"apiVersion": "v1", "kind": "PersistentVolumeClaim"}


def _daemon_set(daemon_set: Json) -> None:
    daemon_set["metadata"].setdefault("annotations", {}).setdefault(TEMPLATE_GENERATION, "0")


def _job(job: Json) -> None:
    spec = job["spec"]
    if "parallelism" not in spec:
        spec.setdefault("completions", 1)
    job["spec"] = {
        "parallelism": 1,
        "backoffLimit": 2**31 - 1 if "backoffLimitPerIndex" in spec else 6,
        "completionMode": "NonIndexed",
        "suspend": False,
        "manualSelector": False,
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
    if name := namespace["metadata"].get("name"):
        namespace["metadata"].setdefault("labels", {})["kubernetes.io/metadata.name"] = name


def _node_status(status: Json) -> None:
    if "capacity" in status:
        status.setdefault("allocatable", status["capacity"])


def _limit(limit: Json) -> None:
    if limit["type"] == "Container":
        default = limit.get("max", {}) | limit.get("default", {})
        request = limit.get("min", {}) | default | limit.get("defaultRequest", {})
        limit |= {name: values for name, values in (("default", default), ("defaultRequest", request)) if values}


def _network_policy_spec(spec: Json) -> None:
    spec.setdefault("policyTypes", ["Ingress", "Egress"] if "egress" in spec else ["Ingress"])


def _subject(subject: Json) -> None:
    if subject["kind"] in ("User", "Group"):
        subject.setdefault("apiGroup", _RBAC)


def _role_ref(reference: Json) -> None:
    reference["apiGroup"] = reference["apiGroup"] or _RBAC


COMPUTED: dict[str, Callable[[Json], None]] = {
    "apps/v1.DaemonSet": _daemon_set,
    "apps/v1.DaemonSetUpdateStrategy": _rolling({"maxUnavailable": 1, "maxSurge": 0}),
    "apps/v1.DeploymentStrategy": _rolling({"maxUnavailable": "25%", "maxSurge": "25%"}),
    "apps/v1.StatefulSetSpec": _stateful_set_spec,
    "batch/v1.Job": _job,
    "core/v1.Container": _container,
    "core/v1.LimitRangeItem": _limit,
    "core/v1.Namespace": _namespace,
    "core/v1.NodeStatus": _node_status,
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
