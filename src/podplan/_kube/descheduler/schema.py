"""A `descheduler/v1alpha2` DeschedulerPolicy, as it is written."""

from typing import ClassVar

from msgspec import field

from podplan._kube.objects.meta import LabelSelector, Object, Part
from podplan._kube.objects.quantity import ResourceList
from podplan._kube.objects.storage import Present

EVICTOR = "DefaultEvictor"
SPREAD = "RemovePodsViolatingTopologySpreadConstraint"


class PluginSet(Part, frozen=True, kw_only=True):
    enabled: tuple[str, ...] = ()
    disabled: tuple[str, ...] = ()
    """No plugin runs unless it is enabled, so this has no effect."""


class Plugins(Part, frozen=True, kw_only=True):
    deschedule: PluginSet = PluginSet()
    balance: PluginSet = PluginSet()
    filter: PluginSet = PluginSet()
    preevictionfilter: PluginSet = PluginSet()
    pre_eviction_filter: PluginSet = PluginSet()


class PluginConfig(Part, frozen=True, kw_only=True):
    name: str = ""
    args: Present | None = None


class Profile(Part, frozen=True, kw_only=True):
    name: str = ""
    plugin_config: tuple[PluginConfig, ...] = ()
    plugins: Plugins = Plugins()


class DeschedulerPolicy(Object, frozen=True, kw_only=True):
    api_version: ClassVar[str] = "descheduler/v1alpha2"
    namespaced: ClassVar[bool] = False

    profiles: tuple[Profile, ...] = ()
    node_selector: str = ""
    max_no_of_pods_to_evict_per_node: int | None = None
    max_no_of_pods_to_evict_per_namespace: int | None = None
    max_no_of_pods_to_evict_total: int | None = None

    @property
    def id(self) -> str:
        """A policy has no name."""
        return self.kind


class Namespaces(Part, frozen=True, kw_only=True):
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def admit(self, namespace: str) -> bool:
        return namespace not in self.exclude and (not self.include or namespace in self.include)


class PriorityThreshold(Part, frozen=True, kw_only=True):
    name: str = ""
    value: int | None = None


class PodProtections(Part, frozen=True, kw_only=True):
    default_disabled: tuple[str, ...] = ()
    extra_enabled: tuple[str, ...] = ()


class EvictorArguments(Part, frozen=True, kw_only=True):
    node_selector: str = ""
    label_selector: LabelSelector | None = None
    priority_threshold: PriorityThreshold = PriorityThreshold()
    node_fit: bool = False
    min_replicas: int = 0
    min_pod_age: str = ""
    no_eviction_policy: str = "Preferred"
    pod_protections: PodProtections = PodProtections()
    evict_local_storage_pods: bool = False
    evict_daemon_set_pods: bool = False
    evict_system_critical_pods: bool = False
    evict_failed_bare_pods: bool = False
    ignore_pvc_pods: bool = False
    ignore_pods_without_pdb: bool = field(default=False, name="ignorePodsWithoutPDB")


class Arguments(Part, frozen=True, kw_only=True):
    """Those of a plugin that evicts."""

    extension_point: ClassVar[str]

    def selection(self) -> tuple[Namespaces, LabelSelector | None]:
        """Which pods the plugin looks at. None stands for any labels."""
        raise NotImplementedError


class Selecting(Arguments, frozen=True, kw_only=True):
    extension_point: ClassVar[str] = "deschedule"

    namespaces: Namespaces = Namespaces()
    label_selector: LabelSelector | None = None

    def selection(self) -> tuple[Namespaces, LabelSelector | None]:
        return self.namespaces, self.label_selector


class Unmodelled(Selecting, frozen=True, kw_only=True):
    """Of a plugin that is not modelled, podplan knows only which pods it leaves alone."""


class AntiAffinity(Selecting, frozen=True, kw_only=True):
    pass


class NodeAffinity(Selecting, frozen=True, kw_only=True):
    node_affinity_type: tuple[str, ...] = ()


class NodeTaints(Selecting, frozen=True, kw_only=True):
    include_prefer_no_schedule: bool = False
    included_taints: tuple[str, ...] | None = None
    excluded_taints: tuple[str, ...] = ()


class TopologySpread(Selecting, frozen=True, kw_only=True):
    extension_point: ClassVar[str] = "balance"

    constraints: tuple[str, ...] = ()
    topology_balance_node_fit: bool = True

    @property
    def modes(self) -> tuple[str, ...]:
        return self.constraints or ("DoNotSchedule",)


class Duplicates(Arguments, frozen=True, kw_only=True):
    extension_point: ClassVar[str] = "balance"

    namespaces: Namespaces = Namespaces()
    exclude_owner_kinds: tuple[str, ...] = ()

    def selection(self) -> tuple[Namespaces, LabelSelector | None]:
        return self.namespaces, None


class Utilisation(Arguments, frozen=True, kw_only=True):
    extension_point: ClassVar[str] = "balance"

    thresholds: ResourceList = field(default_factory=dict)
    number_of_nodes: int = 0
    evictable_namespaces: Namespaces = Namespaces()

    def selection(self) -> tuple[Namespaces, LabelSelector | None]:
        return self.evictable_namespaces, None


class EvictionLimits(Part, frozen=True, kw_only=True):
    node: int | None = None


class LowUtilisation(Utilisation, frozen=True, kw_only=True):
    target_thresholds: ResourceList = field(default_factory=dict)
    use_deviation_thresholds: bool = False
    eviction_limits: EvictionLimits = EvictionLimits()
    metrics_utilization: Present | None = None


class HighUtilisation(Utilisation, frozen=True, kw_only=True):
    eviction_modes: tuple[str, ...] = ()


PLUGINS: dict[str, type[Arguments]] = {
    SPREAD: TopologySpread,
    "RemoveDuplicates": Duplicates,
    "RemovePodsViolatingInterPodAntiAffinity": AntiAffinity,
    "RemovePodsViolatingNodeAffinity": NodeAffinity,
    "RemovePodsViolatingNodeTaints": NodeTaints,
    "LowNodeUtilization": LowUtilisation,
    "HighNodeUtilization": HighUtilisation,
}
