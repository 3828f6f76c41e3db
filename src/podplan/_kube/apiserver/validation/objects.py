"""Validates an object of any kind."""

from collections.abc import Callable
from typing import Any

from podplan._kube.apiserver.validation import keda, policy, rollout, storage, workloads
from podplan._kube.apiserver.validation.faults import Fault, Field, Review
from podplan._kube.apiserver.validation.names import check_dns_label, check_labels, check_subdomain
from podplan._kube.apiserver.validation.placement import check_label_keys, check_taints
from podplan._kube.apiserver.validation.pods import check_deletion_cost, check_host_ports, check_pod_spec
from podplan._kube.apiserver.validation.resources import check_pod_resources, check_quantity
from podplan._kube.objects.meta import Object, ObjectMeta
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.versions import KubeVersion

_NAMED_BY_DNS_LABEL = ("Namespace", "Service", "StatefulSet")
_NAMED_FREELY = ("CSIDriver", "PodDisruptionBudget")
# A Job's name becomes a label's value, and a CronJob adds a time to its own to name a Job.
_LONGEST_NAME = {"Job": 63, "CronJob": 52}


def faults_of(obj: Object, version: KubeVersion, raw: dict[str, Any] | None = None) -> list[Fault]:
    root = Field(Review(version, stored=bool(obj.metadata.uid), raw=raw))
    _check_metadata(root / "metadata", obj.kind, obj.metadata)
    if check := _CHECKS.get(obj.kind):
        check(root, obj)
    return root.review.faults


def faults_from_admission(pod: Pod, version: KubeVersion) -> list[Fault]:
    """The faults that defaults and folded selectors can bring into a pod whose template is valid."""
    spec = Field(Review(version, stored=False)) / "spec"
    check_host_ports(spec, pod.spec)
    check_pod_resources(spec, pod.spec)
    check_label_keys(spec, pod.spec)
    return spec.review.faults


def _check_metadata(field: Field, kind: str, metadata: ObjectMeta) -> None:
    if not metadata.name:
        if not metadata.generate_name:
            (field / "name").required("name or generateName is required")
    elif kind in _NAMED_BY_DNS_LABEL:
        check_dns_label(field / "name", metadata.name)
    elif len(metadata.name) > _LONGEST_NAME.get(kind, len(metadata.name)) and field.is_new:
        (field / "name").invalid(metadata.name, f"must be no more than {_LONGEST_NAME[kind]} characters")
    elif kind not in _NAMED_FREELY:
        check_subdomain(field / "name", metadata.name)
    elif stray := next((character for character in "/%" if character in metadata.name), None):
        (field / "name").invalid(metadata.name, f"may not contain '{stray}'")
    if metadata.namespace:
        check_dns_label(field / "namespace", metadata.namespace)
    check_labels(field / "labels", metadata.labels)


def _check_pod(root: Field, pod: Pod) -> None:
    check_deletion_cost(root / "metadata" / "annotations", pod.metadata.annotations)
    check_pod_spec(root / "spec", pod.spec)
    if pod.spec.node_name and pod.spec.scheduling_gates:
        (root / "spec" / "nodeName").forbidden("cannot be set until all schedulingGates have been cleared")


def _check_node(root: Field, node: Node) -> None:
    check_taints((root / "spec" / "taints").called(root / "metadata" / "taints"), node.spec.taints)
    for key, quantities in (("capacity", node.status.capacity), ("allocatable", node.status.allocatable)):
        for resource, quantity in quantities.items():
            check_quantity(root / "status" / key / resource, resource, quantity)


_CHECKS: dict[str, Callable[[Field, Any], None]] = {
    "Node": _check_node,
    "Pod": _check_pod,
    "Deployment": workloads.check_deployment,
    "ReplicaSet": workloads.check_long_running,
    "ReplicationController": workloads.check_long_running,
    "StatefulSet": workloads.check_stateful_set,
    "DaemonSet": workloads.check_daemon_set,
    "Job": workloads.check_job,
    "CronJob": workloads.check_cron_job,
    "Rollout": rollout.check_rollout,
    "PersistentVolume": storage.check_volume,
    "PersistentVolumeClaim": storage.check_claim,
    "StorageClass": storage.check_storage_class,
    "CSINode": storage.check_csi_node,
    "Service": policy.check_service,
    "PodDisruptionBudget": policy.check_disruption_budget,
    "ResourceQuota": policy.check_quota,
    "LimitRange": policy.check_limit_range,
    "PriorityClass": policy.check_priority_class,
    "RuntimeClass": policy.check_runtime_class,
    "HorizontalPodAutoscaler": policy.check_autoscaler,
    "ScaledObject": keda.check_scaled_object,
}
