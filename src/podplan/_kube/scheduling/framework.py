"""A profile's plugins, set up for one class of pods."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TypeVar, cast

from podplan._kube.cluster.masks import Mask
from podplan._kube.scheduling.plugin import Check, IncomingPod, Plugin, PreFilterRejection
from podplan._kube.scheduling.plugins.image_locality import ImageLocality
from podplan._kube.scheduling.plugins.inter_pod_affinity import InterPodAffinity
from podplan._kube.scheduling.plugins.node_affinity import NodeAffinity
from podplan._kube.scheduling.plugins.node_ports import NodePorts
from podplan._kube.scheduling.plugins.node_resources_balanced_allocation import NodeResourcesBalancedAllocation
from podplan._kube.scheduling.plugins.node_resources_fit import NodeResourcesFit
from podplan._kube.scheduling.plugins.node_unschedulable import NodeUnschedulable
from podplan._kube.scheduling.plugins.node_volume_limits import NodeVolumeLimits
from podplan._kube.scheduling.plugins.pod_topology_spread import PodTopologySpread
from podplan._kube.scheduling.plugins.scheduling_gates import SchedulingGates
from podplan._kube.scheduling.plugins.taint_toleration import TaintToleration
from podplan._kube.scheduling.plugins.volume_binding import VolumeBinding
from podplan._kube.scheduling.plugins.volume_restrictions import VolumeRestrictions
from podplan._kube.scheduling.plugins.volume_zone import VolumeZone
from podplan._kube.scheduling.ranking import Ranking
from podplan._kube.scheduling.sampling import sample_size
from podplan._kube.versions import Behaviour

PLUGINS = (
    SchedulingGates,
    NodeUnschedulable,
    TaintToleration,
    NodeAffinity,
    NodePorts,
    NodeResourcesFit,
    VolumeRestrictions,
    NodeVolumeLimits,
    VolumeBinding,
    VolumeZone,
    PodTopologySpread,
    InterPodAffinity,
    NodeResourcesBalancedAllocation,
    ImageLocality,
)
Filter = tuple[Plugin, list[Check]]
AnyPlugin = TypeVar("AnyPlugin", bound=Plugin)


class Framework:
    def __init__(self, incoming: IncomingPod) -> None:
        self.cluster, self.profile, self.cls = incoming.cluster, incoming.profile, incoming.cls
        self._plugins = {kind.__name__: kind(incoming) for kind in PLUGINS}
        self.filters: list[Filter] = [
            (plugin, checks) for plugin in self._named(self.profile.filters) if (checks := list(plugin.checks()))
        ]
        self.refusals: list[tuple[str, PreFilterRejection]] = [
            (name, refusal)
            for name in ("SchedulingGates", *self.profile.pre_filters)
            if (refusal := self._plugins[name].refusal())
        ]
        self.shortlists: dict[str, set[str]] = {
            name: names for name in self.profile.pre_filters if (names := self._plugins[name].only_nodes()) is not None
        }
        """The node names from each PreFilter plugin that narrows the nodes to try."""
        index = self.cluster.node_index
        self.shortlisted = index.present
        for names in self.shortlists.values():
            self.shortlisted &= index.named(names)
        self._name_error = self._unknown_name()
        if self._name_error:
            self.shortlisted = 0
        self.score_error = self.plugin(NodeAffinity).score_error() if "NodeAffinity" in self.profile.weights else None
        self.sample_size = sample_size(self.shortlisted.bit_count(), self.profile.percentage_of_nodes_to_score)
        self.eligible, self._pod_dependent = self.split(self.filters)

    @property
    def error(self) -> str | None:
        """The error that aborts the cycle, if there is one. The pod then gets neither a node nor preemption."""
        return self.score_error if self.score_error and self.passing().bit_count() > 1 else self._name_error

    def _unknown_name(self) -> str | None:
        if (
            self.refusals
            or not self.shortlists
            or not self.cluster.version.has(Behaviour.MISSING_NAMED_NODE_IS_AN_ERROR)
        ):
            return None
        index, names = self.cluster.node_index, sorted(set.intersection(*self.shortlists.values()))
        absent = [name for name in names if not index.named([name]) & index.present]
        return f'nodeinfo not found for node name "{absent[0]}"' if absent else None

    def _named(self, names: Iterable[str]) -> list[Plugin]:
        return [self._plugins[name] for name in names]

    def plugin(self, kind: type[AnyPlugin]) -> AnyPlugin:
        return cast(AnyPlugin, self._plugins[kind.__name__])

    def split(self, filters: Iterable[Filter]) -> tuple[Mask, list[Callable[[], Mask]]]:
        """The nodes that pass the checks that do not depend on other pods, and the checks that do."""
        nodes, pod_dependent = 0 if self.refusals else self.shortlisted, []
        for _, checks in filters:
            for check in checks:
                if isinstance(check.rejects, int):
                    nodes &= ~check.rejects
                else:
                    pod_dependent.append(check.rejects)
        return nodes, pod_dependent

    def passing(self) -> Mask:
        """The nodes that pass every filter, ignoring nominated pods."""
        rejected = 0
        for rejects in self._pod_dependent:
            rejected |= rejects()
        return self.eligible ^ self.eligible & rejected

    def choosable(self, nodes: Mask, nominated: int | None) -> Mask:
        """The nodes that can be chosen. If scoring fails, that is only a sole feasible node or the nominated one."""
        if self.score_error and nodes & nodes - 1:
            return 0 if nominated is None else nodes & 1 << nominated
        return nodes

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.cluster, [(self._plugins[name], weight) for name, weight in self.profile.weights.items()])
