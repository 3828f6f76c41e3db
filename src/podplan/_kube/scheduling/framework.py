"""A profile's plugins, set up for one class of pods, and the filter phase of a scheduling cycle."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TypeVar, cast

from podplan._kube.cluster.masks import Mask, mask_of, members
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.cluster.state import Cluster
from podplan._kube.scheduling import messages
from podplan._kube.scheduling.plugin import Check, IncomingPod, Plugin, PreFilterRejection
from podplan._kube.scheduling.plugins.dynamic_resources import DynamicResources
from podplan._kube.scheduling.plugins.image_locality import ImageLocality
from podplan._kube.scheduling.plugins.inter_pod_affinity import InterPodAffinity
from podplan._kube.scheduling.plugins.node_affinity import NodeAffinity
from podplan._kube.scheduling.plugins.node_declared_features import NodeDeclaredFeatures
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
    NodeDeclaredFeatures,
    DynamicResources,
    NodeResourcesBalancedAllocation,
    ImageLocality,
)
Filter = tuple[Plugin, list[Check]]
AnyPlugin = TypeVar("AnyPlugin", bound=Plugin)
FilterFailure = tuple[Check, Mask]


class Framework:
    def __init__(self, incoming: IncomingPod) -> None:
        self.cluster, self.profile, self.cls = incoming.cluster, incoming.profile, incoming.cls
        self._plugins = {kind.__name__: kind(incoming) for kind in PLUGINS}
        enabled = (self._plugins[name] for name in self.profile.filters)
        self.filters: list[Filter] = [(plugin, checks) for plugin in enabled if (checks := list(plugin.checks()))]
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
        is_an_error = self.cluster.version.has(Behaviour.MISSING_NAMED_NODE_IS_AN_ERROR)
        if self.refusals or not self.shortlists or not is_an_error:
            return None
        index, names = self.cluster.node_index, sorted(set.intersection(*self.shortlists.values()))
        absent = [name for name in names if not index.named([name]) & index.present]
        return messages.NO_SUCH_NODE.format(node=absent[0]) if absent else None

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


@contextmanager
def supposing(cluster: Cluster, node: int, changes: Iterable[tuple[PodClass, int]]) -> Iterator[None]:
    """A dry run: adds these numbers of pods to the node, or removes them if negative, and undoes it on exit."""
    changes = list(changes)
    for cls, count in changes:
        cluster.suppose(cls, node, count)
    try:
        yield
    finally:
        for cls, count in changes:
            cluster.suppose(cls, node, -count)


class Cycle:
    """The filter phase of one scheduling cycle, which also reserves room for nominated pods."""

    def __init__(self, framework: Framework, nominated: int | None) -> None:
        self.framework = framework
        self.cluster = framework.cluster
        self.nominated = nominated

    def without_reserved(self, nodes: Mask, filters: list[Filter] | None = None) -> Mask:
        """Drops the nodes that the pod no longer fits once the pods nominated to them are counted in."""
        for node in self.cluster.nominated:
            if nodes >> node & 1 and self._failures_with_nominees(node, filters):
                nodes ^= 1 << node
        return nodes

    def nominees(self, node: int) -> list[tuple[PodClass, int]]:
        """The other pods that are nominated to the node and have at least this pod's priority."""
        own = self.framework.cls
        return [
            (cls, others)
            for cls, count in self.cluster.nominated.get(node, {}).items()
            if cls.priority >= own.priority and (others := count - (cls is own and node == self.nominated))
        ]

    @cached_property
    def active_filters(self) -> list[Filter]:
        """The filters that PreFilter does not skip. This must be read before any dry run changes the cluster."""
        return [(plugin, checks) for plugin, checks in self.framework.filters if not plugin.skips_filter()]

    def failures(self, nodes: Mask) -> list[FilterFailure]:
        """The checks that the nodes fail. As in kube-scheduler, only the first failing plugin counts for a node."""
        found = []
        for node in members(nodes & mask_of(self.cluster.nominated)):
            if failures := self._failures_with_nominees(node):
                found += failures
                nodes ^= 1 << node
        return found + _first_failures(self.active_filters, nodes)

    def _failures_with_nominees(self, node: int, among: list[Filter] | None = None) -> list[FilterFailure]:
        nominees = self.nominees(node)
        if not nominees:
            return []
        filters = [entry for entry in self.active_filters if among is None or entry in among]
        with supposing(self.cluster, node, nominees):
            return _first_failures(filters, 1 << node)


def _first_failures(filters: list[Filter], nodes: Mask) -> list[FilterFailure]:
    found = []
    for plugin, checks in filters:
        reached = nodes
        if not reached:
            break
        for check in checks:
            if failed := (reached if plugin.reports_every_failure else nodes) & check.rejected():
                found.append((check, failed))
                nodes &= ~failed
    return found
