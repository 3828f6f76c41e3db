"""Tells a misspelt or misplaced field from one that is real and has no bearing on placement."""

from difflib import get_close_matches
from typing import NamedTuple

from podplan._kube.objects import keda, meta, node, pod, policy, rollout, storage, workloads
from podplan._kube.objects.meta import FieldPath, field_name

_TOP = "apiVersion kind status"

# These are the real fields that each type omits. Types that are not listed are not checked for unknown fields.
_DROPPED: dict[type, str] = {
    **dict.fromkeys((pod.Pod, node.Node, policy.PodDisruptionBudget, policy.HorizontalPodAutoscaler), _TOP),
    **dict.fromkeys(workloads.Controller.__subclasses__(), _TOP),
    **dict.fromkeys((meta.LabelSelector, meta.Requirement, node.NodeSelector, node.NodeSelectorTerm), ""),
    **dict.fromkeys((pod.Affinity, pod.NodeAffinity, pod.PreferredNodeTerm, pod.PodAffinity, pod.PodAffinityTerm), ""),
    **dict.fromkeys((pod.WeightedPodAffinityTerm, pod.Toleration, pod.TopologySpreadConstraint), ""),
    **dict.fromkeys((policy.PodDisruptionBudgetSpec, workloads.JobTemplate), ""),
    **dict.fromkeys((workloads.ReplicaSetSpec, workloads.ReplicationControllerSpec, workloads.DaemonSetSpec), ""),
    **dict.fromkeys((workloads.DeploymentSpec, workloads.DeploymentStrategy, workloads.RollingUpdateDeployment), ""),
    **dict.fromkeys((workloads.StatefulSetStrategy, workloads.RollingUpdateStatefulSet), ""),
    **dict.fromkeys((workloads.DaemonSetStrategy, workloads.RollingUpdateDaemonSet), ""),
    **dict.fromkeys((storage.VolumeNodeAffinity, storage.TopologyTerm, storage.TopologyRequirement), ""),
    **dict.fromkeys((policy.ResourceQuotaSpec, policy.LimitRangeItem, policy.RuntimeScheduling), ""),
    meta.ObjectMeta: "clusterName deletionGracePeriodSeconds managedFields resourceVersion selfLink",
    node.NodeSpec: "configSource externalID podCIDR podCIDRs podPreemptionPolicy providerID",
    node.Taint: "timeAdded",
    pod.PodTemplateSpec: "$patch",  # Controllers write it into every ControllerRevision.
    pod.PodSpec: """automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks ephemeralContainers
        evictionResponders hostAliases hostIPC hostPID hostUsers hostname hostnameOverride imagePullSecrets os
        readinessGates securityContext serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace
        subdomain terminationGracePeriodSeconds""",
    pod.Container: """args command env envFrom imagePullPolicy lifecycle livenessProbe readinessProbe resizePolicy
        securityContext startupProbe stdin stdinOnce terminationMessagePath
        terminationMessagePolicy tty volumeDevices volumeMounts workingDir""",
    pod.ContainerPort: "name",
    policy.HorizontalPodAutoscalerSpec: "behavior targetCPUUtilizationPercentage",
    keda.ScaledObject: _TOP,
    keda.ScaledObjectSpec: "advanced cooldownPeriod fallback initialCooldownPeriod pollingInterval triggers",
    keda.KedaTarget: "envSourceContainerName",
    storage.ResourceRequirements: "claims",
    storage.PersistentVolumeClaimSpec: "",
    storage.StorageClass: "apiVersion kind allowVolumeExpansion mountOptions parameters reclaimPolicy",
    **dict.fromkeys((rollout.RolloutStrategy, rollout.CanaryStep, rollout.CanaryScale, rollout.AntiAffinity), ""),
    rollout.WorkloadReference: "",
    rollout.RolloutSpec: "analysis paused progressDeadlineAbort progressDeadlineSeconds rollbackWindow",
    rollout.Canary: """abortScaleDownDelaySeconds analysis canaryService pingPong scaleDownDelayRevisionLimit
        scaleDownDelaySeconds stableService""",
    rollout.BlueGreen: """abortScaleDownDelaySeconds autoPromotionEnabled autoPromotionSeconds maxUnavailable
        postPromotionAnalysis prePromotionAnalysis previewService scaleDownDelayRevisionLimit scaleDownDelaySeconds""",
    workloads.StatefulSetSpec: "serviceName",
    workloads.JobSpec: """activeDeadlineSeconds backoffLimit backoffLimitPerIndex managedBy maxFailedIndexes
        podFailurePolicy podReplacementPolicy successPolicy ttlSecondsAfterFinished""",
    workloads.CronJobSpec: "failedJobsHistoryLimit startingDeadlineSeconds successfulJobsHistoryLimit timeZone",
}
DROPPED_FIELDS = {part: frozenset(names.split()) for part, names in _DROPPED.items()}
FIELDS_SINCE: dict[type, dict[str, int]] = {
    node.NodeSpec: {"podPreemptionPolicy": 37},
    pod.PodSpec: {"evictionResponders": 37},
    workloads.JobSpec: {"scheduling": 37},
}
"""The fields that are unknown before a minor release."""

_POD_SPEC_FIELDS = frozenset(pod.PodSpec.__struct_encode_fields__)
_LONGEST_GUESSED = 64


class UnknownField(NamedTuple):
    path: FieldPath
    suggestion: str | None
    """What was probably meant: a field's name, or its whole path if it belongs elsewhere."""

    @property
    def field(self) -> str:
        return field_name(self.path)


def unknown_field(path: FieldPath, holder: type[meta.Part], pod_spec: FieldPath | None) -> UnknownField:
    name = str(path[-1])
    if pod_spec and name in _POD_SPEC_FIELDS:
        return UnknownField(path, field_name((*pod_spec, name)))
    known = {real.lower(): real for real in (*holder.__struct_encode_fields__, *sorted(DROPPED_FIELDS[holder]))}
    close = get_close_matches(name[:_LONGEST_GUESSED].lower(), known, n=1, cutoff=0.7)
    return UnknownField(path, known[close[0]] if close else None)
