"""The arguments that the descheduler refuses, or cannot act on."""

import re
from collections.abc import Collection, Iterator, Sequence

from podplan._kube.descheduler import schema
from podplan._kube.descheduler.policy import DEFAULT_PROTECTIONS, EXTRA_PROTECTIONS
from podplan._kube.objects.meta import FieldPath, LabelSelector
from podplan._kube.objects.pod import PREFERRED, REQUIRED
from podplan._kube.objects.quantity import ResourceList
from podplan._wording import listed

Faults = Iterator[tuple[FieldPath, str]]
"""Each path starts at the plugin's `args`."""

_DURATION = re.compile(r"0|(?:[0-9]+(?:\.[0-9]+)?(?:ns|us|µs|ms|s|m|h))+")


def evictor_faults(own: schema.EvictorArguments) -> Faults:
    protections = own.pod_protections
    yield from _selector_faults(own.label_selector)
    yield from _among(protections.default_disabled, DEFAULT_PROTECTIONS, "podProtections", "defaultDisabled")
    yield from _among(protections.extra_enabled, EXTRA_PROTECTIONS, "podProtections", "extraEnabled")
    evicts = own.evict_local_storage_pods or own.evict_daemon_set_pods or own.evict_system_critical_pods
    has_switch = evicts or own.evict_failed_bare_pods or own.ignore_pvc_pods or own.ignore_pods_without_pdb
    if has_switch and protections != schema.PodProtections():
        yield ("podProtections",), "cannot be used beside the older switches, such as evictLocalStoragePods"
    if own.priority_threshold.name and own.priority_threshold.value is not None:
        yield ("priorityThreshold",), "takes a name or a value, and not both"
    if own.no_eviction_policy not in ("Preferred", "Mandatory"):
        yield ("noEvictionPolicy",), "must be Preferred or Mandatory"
    if own.min_pod_age and not _DURATION.fullmatch(own.min_pod_age):
        yield ("minPodAge",), "must be a duration, such as 90s or 5m"
    if own.min_replicas < 0:
        yield ("minReplicas",), "must not be negative"


def plugin_faults(own: schema.Arguments) -> Faults:
    namespaces, selector = own.selection()
    yield from _selector_faults(selector)
    if isinstance(own, schema.Utilisation):
        yield from _percentages(own.thresholds, "thresholds")
        if namespaces.include:
            yield ("evictableNamespaces", "include"), "is not supported here; use exclude"
    elif namespaces.include and namespaces.exclude:
        yield ("namespaces",), "takes include or exclude, and not both"
    match own:
        case schema.TopologySpread():
            yield from _among(own.constraints, ("DoNotSchedule", "ScheduleAnyway"), "constraints")
        case schema.NodeAffinity(node_affinity_type=()):
            yield ("nodeAffinityType",), f"needs {REQUIRED}, {PREFERRED} or both"
        case schema.NodeAffinity():
            yield from _among(own.node_affinity_type, (REQUIRED, PREFERRED), "nodeAffinityType")
        case schema.NodeTaints() if own.included_taints and own.excluded_taints:
            yield ("includedTaints",), "cannot be used beside excludedTaints"
        case schema.HighUtilisation():
            yield from _among(own.eviction_modes, ("OnlyThresholdingResources",), "evictionModes")
        case schema.LowUtilisation():
            if (own.eviction_limits.node or 0) < 0:
                yield ("evictionLimits", "node"), "must not be negative"
            yield from _percentages(own.target_thresholds, "targetThresholds")
            yield from _target_faults(own)


def _target_faults(own: schema.LowUtilisation) -> Faults:
    if own.thresholds.keys() != own.target_thresholds.keys():
        yield ("targetThresholds",), "must name the same resources as thresholds"
    for name, low in () if own.use_deviation_thresholds else own.thresholds.items():
        high = own.target_thresholds.get(name, low)
        if not (isinstance(low, str) or isinstance(high, str)) and low > high:
            yield ("thresholds", name), "must not be above its target threshold"


def _percentages(thresholds: ResourceList, field: str) -> Faults:
    if not thresholds:
        yield (field,), "needs a percentage for at least one resource"
    for name, value in thresholds.items():
        if isinstance(value, str) or not 0 <= value <= 100:
            yield (field, name), "must be a number from 0 to 100"


def _selector_faults(selector: LabelSelector | None) -> Faults:
    for index, one in enumerate(selector.match_expressions if selector else ()):
        if one.operator not in (("In", "NotIn") if one.values else ("Exists", "DoesNotExist")):
            cause = "must be In or NotIn with values, or Exists or DoesNotExist without"
            yield ("labelSelector", "matchExpressions", index, "operator"), cause


def _among(values: Sequence[str], allowed: Collection[str], *path: str) -> Faults:
    for index, value in enumerate(values):
        if value not in allowed:
            yield (*path, index), f"must be {listed(allowed, len(allowed), 'or')}"
