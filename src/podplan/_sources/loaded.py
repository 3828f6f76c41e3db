"""A command's whole input, read and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from podplan._kube.apiserver.admission.meshes import Mesh
from podplan._kube.controllers.node_autoscaler import NodeGroup
from podplan._kube.objects.meta import Object
from podplan._kube.objects.operated import Quorum
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import Controller
from podplan._kube.ownership import Ownership
from podplan._kube.versions import KubeVersion
from podplan._results import NotChecked
from podplan._sources.added_volumes import may_add_volume
from podplan._sources.clusters.pools import NodePool
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.meshes import meshes_in

if TYPE_CHECKING:
    from podplan._kube.controllers.karpenter.pools import Market
    from podplan._kube.scheduling.config import SchedulerConfig
    from podplan._sources.descheduler.written import WrittenPolicy
    from podplan._sources.operators.expansion import Expansion

SCHEDULER_CONFIG = "KubeSchedulerConfiguration"
"""What `not_checked` calls the scheduler's configuration."""
DEVICE_CLASS = "DeviceClass"


@dataclass(frozen=True, kw_only=True)
class Loaded:
    manifests: Inventory
    """What the PATHs hold, which may include Nodes."""
    cluster: Inventory
    """What `--cluster` or `--live` gave, each pool's first nodes, or the assumed nodes."""
    pools: tuple[NodePool, ...] = ()
    node_groups: tuple[NodeGroup, ...] = ()
    """The groups among the nodes that the input lists one by one."""
    karpenter: "Market | None" = None
    version: KubeVersion
    scheduler_config: "SchedulerConfig | None" = None
    descheduler: "WrittenPolicy | None" = None
    assumptions: tuple[str, ...] = ()
    not_checked: tuple[NotChecked, ...] = ()
    warnings: tuple[str, ...] = ()
    assumed_cluster: bool = False
    whole_cluster: bool = False
    """True if `cluster` is a complete real cluster, so that an object which it lacks does not exist."""
    is_live: bool = False
    """True if `cluster` was read just now, so that nothing else is newer."""
    deleted: frozenset[str] = frozenset()
    """The ids that a planned change deletes. Unlike other missing objects, these are not assumed to exist."""
    added: frozenset[str] = frozenset()
    """The workloads that a planned change adds. They come once the others run."""
    unreadable_kinds: frozenset[str] = frozenset()
    hides_device_classes: bool = False
    """True if the real cluster's DeviceClasses were not read. That bears only on pods that ask for a device."""
    supplied_devices: Mapping[str, str] = field(default_factory=dict)
    """By extended resource, the DeviceClass that supplies it. A node that has none of it is taken to have enough."""
    remade: tuple[Object, ...] = ()
    """The cluster's Jobs and pods that the manifests replace, and that `cluster` therefore lacks."""
    namespace: str | None = None
    """The namespace that `-n` gave, if any."""
    default_namespace: str | None = None
    """The namespace for manifests that name none. It comes from `-n`, or else from the kubeconfig's context."""
    environment: str | None = None
    """The environment's path, if the input has several, or the name that the config file gives it."""
    homes: Mapping[str, str] = field(default_factory=dict)
    """By workload, its own overlay's path. It differs from `environment` where that is like apps/*/overlays/prod."""
    declared: str | None = None
    """The config file's environment that this is, or is a part of."""
    api_versions: tuple[str, ...] | None = None
    """What the real cluster serves, if it said so."""
    unrendered: bool = False
    """True if `not_checked` lists a chart or the like, which may hold workloads."""
    operators: "Expansion | None" = None
    """How operators' resources became objects of `cluster` and `manifests`, if the input has any."""
    quorums: Mapping[str, Quorum] = field(default_factory=dict)
    """The config file's quorums, by the id of a workload or a Service, in which `*` stands for any text."""
    steps: tuple[str, ...] = ()
    """What `--do` asks for after the deploy. The cluster is judged as these steps leave it."""
    step_files: Mapping[str, Inventory] = field(default_factory=dict)
    """By path, the manifests that the steps apply."""

    @property
    def hidden_kinds(self) -> frozenset[str]:
        """The unreadable kinds, and DeviceClass if the hidden classes matter to some pod."""
        return self.unreadable_kinds | {DEVICE_CLASS} if self.hides_device_classes else self.unreadable_kinds

    def environment_of(self, workload: str) -> str | None:
        return self.homes.get(workload, self.environment)

    def may_add_volume(self, owner: Controller | Pod, pod: Pod, volume: str) -> bool:
        return may_add_volume(self.cluster + self.manifests, owner, pod, volume)

    def runs_mesh(self, mesh: Mesh) -> bool:
        """Only a whole cluster can show that a service mesh is not installed."""
        return not self.whole_cluster or mesh in self._meshes

    @cached_property
    def _meshes(self) -> list[Mesh]:
        return meshes_in(self.cluster + self.manifests)

    @cached_property
    def ownership(self) -> Ownership:
        return Ownership((*self.cluster.objects, *self.manifests.objects))
