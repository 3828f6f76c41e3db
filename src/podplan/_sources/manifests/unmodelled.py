"""Finds what bears on placement and is not modelled."""

from collections.abc import Iterable, Iterator
from typing import Any

from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.meta import FieldPath, Object, field_name
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import Controller
from podplan._results import NotChecked
from podplan._sources.manifests.kinds import group_of

MAKES_PODS = "a custom resource whose operator makes or places pods"
_DEVICES = "dynamic resource allocation is not modelled"
_AUTOSCALES = "it changes a workload's replicas, and only keda.sh/v1alpha1 is modelled"
_RESIZES = "it may change pods' requests; podplan uses those that are written"
_PROVISIONS = "it adds nodes, and only the NodePool of karpenter.sh/v1 is modelled"
_GANGS = "gang scheduling is not modelled"
_QUEUES = "it holds pods back until their queue has room, which is not modelled"
_INSTALLS = "it installs manifests that are not in the input"
_WHY_BY_KIND = {
    ("resource.k8s.io", "ResourceClaim"): _DEVICES,
    ("resource.k8s.io", "ResourceClaimTemplate"): _DEVICES,
    ("scheduling.k8s.io", "Workload"): _GANGS,
    ("scheduling.k8s.io", "PodGroup"): _GANGS,
    ("scheduling.k8s.io", "CompositePodGroup"): _GANGS,
    ("scheduling.x-k8s.io", "PodGroup"): _GANGS,
    ("scheduling.volcano.sh", "PodGroup"): _GANGS,
    ("kueue.x-k8s.io", "ClusterQueue"): _QUEUES,
    ("kueue.x-k8s.io", "LocalQueue"): _QUEUES,
    ("storage.k8s.io", "CSIStorageCapacity"): "a zone's free storage is not modelled",
    ("storage.k8s.io", "VolumeAttachment"): "only volumes that pods use are counted against a node's attach limit",
    ("keda.sh", "ScaledObject"): _AUTOSCALES,
    ("keda.k8s.io", "ScaledObject"): _AUTOSCALES,
    ("autoscaling.k8s.io", "VerticalPodAutoscaler"): _RESIZES,
    ("karpenter.sh", "NodePool"): _PROVISIONS,
    ("karpenter.sh", "Provisioner"): _PROVISIONS,
    ("helm.toolkit.fluxcd.io", "HelmRelease"): _INSTALLS,
    ("argoproj.io", "Application"): _INSTALLS,
}
_PLACEMENT_KEYS = frozenset(("affinity", "nodeSelector", "podTemplate", "tolerations", "topologySpreadConstraints"))
_NOT_FOR_SCHEDULING = ("CustomResourceDefinition", "PodTemplate")


def unmodelled_kind(raw: dict[str, Any], namespace: str) -> Iterator[NotChecked]:
    """The `notChecked` entry, if any, for an object of a kind that podplan has no type for."""
    why = _WHY_BY_KIND.get((group_of(raw["apiVersion"]), raw["kind"]))
    if (raw["apiVersion"], raw["kind"]) == ("karpenter.sh/v1", "NodePool"):
        return
    if why is None and group_of(raw["apiVersion"]) == "karpenter.sh" and raw["kind"] != "NodeClaim":
        why = "of Karpenter's kinds, only NodePool is modelled"
    spec = raw.get("spec")
    if why is None and isinstance(spec, dict) and "." in raw["apiVersion"] and raw["kind"] not in _NOT_FOR_SCHEDULING:
        counts = [("spec", key) for key in ("replicas", "instances") if type(spec.get(key)) is int]
        if path := next(placement_fields(spec, ("spec",)), None) or next(iter(counts), None):
            why = f"{MAKES_PODS} ({field_name(path)}), which is not modelled"
    if why:
        metadata = raw["metadata"] if isinstance(raw.get("metadata"), dict) else {}
        name = metadata.get("name") or metadata.get("generateName") or ""
        yield NotChecked(object=f"{raw['kind']}/{metadata.get('namespace') or namespace}/{name}", why=why)


def placement_fields(value: Any, path: FieldPath) -> Iterator[FieldPath]:
    entries = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in entries:
        if item and (key in _PLACEMENT_KEYS or (key == "containers" and isinstance(item, list))):
            yield (*path, key)
        else:
            yield from placement_fields(item, (*path, key))


def unmodelled_fields(objects: Iterable[Object]) -> Iterator[NotChecked]:
    """The `notChecked` entries for unmodelled fields. An object that a known kind owns is reported on its owner."""
    for obj in objects:
        spec = obj.spec if isinstance(obj, Pod) else obj.template.spec if isinstance(obj, Controller) else None
        is_group = isinstance(obj, Controller) and obj.job_spec and obj.job_spec.scheduling
        if spec is None or not (spec.resource_claims or spec.workload_ref or spec.scheduling_group or is_group):
            continue
        owner = obj.metadata.controller
        if owner is None or owner.kind not in KINDS:
            why = f"have resource claims, and {_DEVICES}" if spec.resource_claims else f"form a group, and {_GANGS}"
            yield NotChecked(object=obj.id, why=f"its pods {why}")
