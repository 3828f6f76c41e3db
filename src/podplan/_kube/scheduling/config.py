"""The scheduler's configuration: which plugins run, with what weights and arguments."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from podplan._kube.objects.labels import HOSTNAME, ZONE
from podplan._kube.objects.pod import DEFAULT_SCHEDULER, NodeAffinity, TopologySpreadConstraint

FILTERS = (
    "NodeUnschedulable",
    "TaintToleration",
    "NodeAffinity",
    "NodePorts",
    "NodeResourcesFit",
    "VolumeRestrictions",
    "NodeVolumeLimits",
    "VolumeBinding",
    "VolumeZone",
    "PodTopologySpread",
    "InterPodAffinity",
    "NodeDeclaredFeatures",
)
WEIGHTS = {
    "TaintToleration": 3,
    "NodeAffinity": 2,
    "NodeResourcesFit": 1,
    "VolumeBinding": 1,
    "PodTopologySpread": 2,
    "InterPodAffinity": 2,
    "DynamicResources": 2,
    "NodeResourcesBalancedAllocation": 1,
    "ImageLocality": 1,
}
SYSTEM_CONSTRAINTS = (
    TopologySpreadConstraint(topology_key=HOSTNAME, max_skew=3, when_unsatisfiable="ScheduleAnyway"),
    TopologySpreadConstraint(topology_key=ZONE, max_skew=5, when_unsatisfiable="ScheduleAnyway"),
)
CPU_AND_MEMORY = (("cpu", 1), ("memory", 1))


class FitStrategy(NamedTuple):
    type: str = "LeastAllocated"
    resources: tuple[tuple[str, int], ...] = CPU_AND_MEMORY
    """The resources to score, each with its weight."""
    shape: tuple[tuple[int, int], ...] = ()
    """For `RequestedToCapacityRatio`: points of utilisation and score, both from 0 to 100."""


@dataclass(frozen=True)
class Profile:
    filters: tuple[str, ...] = FILTERS
    pre_filters: tuple[str, ...] = FILTERS
    weights: Mapping[str, int] = field(default_factory=WEIGHTS.copy)
    post_filters: tuple[str, ...] = ("DynamicResources", "DefaultPreemption")
    honours_gates: bool = True
    percentage_of_nodes_to_score: int = 0
    """Zero means kube-scheduler's adaptive percentage, which falls as the cluster grows."""
    fit_strategy: FitStrategy = field(default_factory=FitStrategy)
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[str, ...] = ()
    balanced_resources: tuple[str, ...] = ("cpu", "memory")
    default_constraints: tuple[TopologySpreadConstraint, ...] | None = None
    """None means kube-scheduler's built-in defaults, `SYSTEM_CONSTRAINTS`."""
    hard_pod_affinity_weight: int = 1
    ignore_preferred_terms_of_existing_pods: bool = False
    added_affinity: NodeAffinity = field(default_factory=NodeAffinity)
    min_candidate_nodes_percentage: int = 10
    min_candidate_nodes_absolute: int = 100


@dataclass(frozen=True)
class SchedulerConfig:
    profiles: Mapping[str, Profile]
    """The profiles, by `schedulerName`."""
    not_modelled: tuple[str, ...] = ()
    """A sentence for each setting that affects placement and that podplan ignores."""

    @classmethod
    def default(cls) -> "SchedulerConfig":
        return cls({DEFAULT_SCHEDULER: Profile()})

    def serving(self, name: str) -> "SchedulerConfig":
        """A configuration with one profile, called `name`. A sole profile is renamed to that.

        Raises ValueError if there are several profiles and none has the name.
        """
        if name not in self.profiles and len(self.profiles) > 1:
            raise ValueError(f"no profile has the schedulerName {name!r}; there are {', '.join(self.profiles)}")
        return SchedulerConfig({name: self.profiles.get(name) or next(iter(self.profiles.values()))}, self.not_modelled)
