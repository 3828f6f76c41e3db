"""What a policy asks for: the plugins of one cycle, in order, and which pods each may evict."""

from dataclasses import dataclass
from functools import cached_property

from podplan._kube.apiserver.admission.meshes import meshes_with_unseen_volume
from podplan._kube.descheduler.schema import Arguments, DeschedulerPolicy, EvictorArguments
from podplan._kube.objects.kinds import kind_of
from podplan._kube.objects.labels import DESCHEDULER_EVICT, DESCHEDULER_PREFER_NO_EVICTION, MIRROR_POD
from podplan._kube.objects.meta import FieldPath, LabelSelector, Requirement
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.policy import SYSTEM_PRIORITIES
from podplan._kube.objects.selectors import matches

DEFAULT_PROTECTIONS = ("PodsWithLocalStorage", "DaemonSetPods", "SystemCriticalPods", "FailedBarePods")
EXTRA_PROTECTIONS = ("PodsWithPVC", "PodsWithoutPDB", "PodsWithResourceClaims")
CRITICAL_PRIORITY = min(SYSTEM_PRIORITIES.values())


@dataclass(frozen=True, eq=False)
class Evictor:
    """A profile's DefaultEvictor."""

    arguments: EvictorArguments
    path: FieldPath
    """Its entry in `pluginConfig`, or where one would be appended."""
    priority_threshold: int
    node_selector: tuple[Requirement, ...]
    """The nodes that `nodeFit` looks at."""

    @cached_property
    def protections(self) -> frozenset[str]:
        own = self.arguments
        switches = {
            "PodsWithLocalStorage": not own.evict_local_storage_pods,
            "DaemonSetPods": not own.evict_daemon_set_pods,
            "SystemCriticalPods": not own.evict_system_critical_pods,
            "PodsWithPVC": own.ignore_pvc_pods,
            "PodsWithoutPDB": own.ignore_pods_without_pdb,
        }
        on = frozenset(name for name, is_on in switches.items() if is_on)
        return on.difference(own.pod_protections.default_disabled).union(own.pod_protections.extra_enabled)

    def protects(self, pod: Pod, *, has_budget: bool) -> bool:
        """Whether it refuses the pod at any moment."""
        metadata, spec, own = pod.metadata, pod.spec, self.arguments
        if DESCHEDULER_EVICT in metadata.annotations:
            return False
        if MIRROR_POD in metadata.annotations or not metadata.owner_references:
            return True
        if own.no_eviction_policy == "Mandatory" and DESCHEDULER_PREFER_NO_EVICTION in metadata.annotations:
            return True
        has_local_volume = any(one.empty_dir or one.host_path for one in spec.volumes)
        traits = {
            "PodsWithLocalStorage": has_local_volume or bool(meshes_with_unseen_volume(pod)),
            "DaemonSetPods": any(kind_of(owner.kind).per_node for owner in metadata.owner_references),
            "SystemCriticalPods": (spec.priority or 0) >= min(self.priority_threshold, CRITICAL_PRIORITY),
            "PodsWithPVC": any(one.persistent_volume_claim for one in spec.volumes),
            "PodsWithoutPDB": not has_budget,
            "PodsWithResourceClaims": bool(spec.resource_claims),
        }
        is_selected = own.label_selector is None or matches(own.label_selector, metadata.labels)
        return not is_selected or any(traits[name] for name in self.protections)


@dataclass(frozen=True, eq=False)
class Plugin:
    name: str
    arguments: Arguments
    evictor: Evictor
    path: FieldPath
    """Its entry in `pluginConfig`."""
    enabled_at: FieldPath

    def selects(self, pod: Pod) -> bool:
        namespaces, selector = self.arguments.selection()
        return namespaces.admit(pod.namespace) and (selector is None or matches(selector, pod.metadata.labels))


@dataclass(frozen=True, eq=False)
class Policy:
    document: DeschedulerPolicy
    plugins: tuple[Plugin, ...]
    """In the order in which a cycle runs them."""
    node_selector: tuple[Requirement, ...]
    not_modelled: tuple[str, ...]

    @property
    def pod_selectors(self) -> list[LabelSelector]:
        each = ((one.arguments.selection()[1], one.evictor.arguments.label_selector) for one in self.plugins)
        return [selector for both in each for selector in both if selector]
