"""The fields of a KubeSchedulerConfiguration."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from podplan._kube.objects.meta import Part
from podplan._kube.objects.pod import DEFAULT_SCHEDULER, NodeAffinity, TopologySpreadConstraint

_Percent = Annotated[int, Meta(ge=0, le=100)]


class _Strict(Part, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Weighted(_Strict, frozen=True, kw_only=True):
    name: str
    weight: Annotated[int, Meta(ge=0, lt=2**31)] = 0


class PluginSet(_Strict, frozen=True, kw_only=True):
    enabled: tuple[Weighted, ...] = ()
    disabled: tuple[Weighted, ...] = ()


class PluginConfig(_Strict, frozen=True, kw_only=True):
    name: str
    args: dict[str, Any] = field(default_factory=dict)


class WrittenProfile(_Strict, frozen=True, kw_only=True):
    scheduler_name: str = DEFAULT_SCHEDULER
    percentage_of_nodes_to_score: _Percent | None = None
    plugins: dict[str, Any] = field(default_factory=dict)
    plugin_config: tuple[PluginConfig, ...] = ()


class Configuration(_Strict, frozen=True, kw_only=True):
    api_version: str
    kind: str
    percentage_of_nodes_to_score: _Percent = 0
    profiles: tuple[WrittenProfile, ...] = ()
    extenders: tuple[Any, ...] = ()
    parallelism: int = 16
    leader_election: Any = None
    client_connection: Any = None
    enable_profiling: Any = None
    enable_contention_profiling: Any = None
    pod_initial_backoff_seconds: Any = None
    pod_max_backoff_seconds: Any = None
    delay_cache_until_active: Any = None


class Arguments(_Strict, frozen=True, kw_only=True):
    api_version: str = ""
    kind: str = ""


class _Point(_Strict, frozen=True, kw_only=True):
    utilization: _Percent = 0
    score: Annotated[int, Meta(ge=0, le=10)] = 0


class _Ratio(_Strict, frozen=True, kw_only=True):
    shape: tuple[_Point, ...] = ()


class ScoringStrategy(_Strict, frozen=True, kw_only=True):
    type: Literal["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"] = "LeastAllocated"
    resources: tuple[Weighted, ...] = ()
    requested_to_capacity_ratio: _Ratio = _Ratio()


class FitArguments(Arguments, frozen=True, kw_only=True):
    scoring_strategy: ScoringStrategy = ScoringStrategy()
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[str, ...] = ()


class BalanceArguments(Arguments, frozen=True, kw_only=True):
    resources: tuple[Weighted, ...] = ()


class SpreadArguments(Arguments, frozen=True, kw_only=True):
    defaulting_type: Literal["System", "List"] = "System"
    default_constraints: tuple[TopologySpreadConstraint, ...] = ()


class PodAffinityArguments(Arguments, frozen=True, kw_only=True):
    hard_pod_affinity_weight: _Percent = 1
    ignore_preferred_terms_of_existing_pods: bool = False


class NodeAffinityArguments(Arguments, frozen=True, kw_only=True):
    added_affinity: NodeAffinity = NodeAffinity()


class PreemptionArguments(Arguments, frozen=True, kw_only=True):
    min_candidate_nodes_percentage: _Percent = 10
    min_candidate_nodes_absolute: Annotated[int, Meta(ge=0)] = 100


ARGUMENTS: dict[str, type[Arguments]] = {
    "NodeResourcesFit": FitArguments,
    "NodeResourcesBalancedAllocation": BalanceArguments,
    "PodTopologySpread": SpreadArguments,
    "InterPodAffinity": PodAffinityArguments,
    "NodeAffinity": NodeAffinityArguments,
    "DefaultPreemption": PreemptionArguments,
}
