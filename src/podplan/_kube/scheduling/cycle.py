"""The filter phase of one scheduling cycle, which also reserves room for nominated pods."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

from podplan._kube.cluster.masks import Mask, mask_of, members
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.cluster.state import Cluster
from podplan._kube.scheduling.framework import Filter, Framework
from podplan._kube.scheduling.plugin import Check

Failure = tuple[Check, Mask]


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

    def failures(self, nodes: Mask) -> list[Failure]:
        """The checks that the nodes fail. As in kube-scheduler, only the first failing plugin counts for a node."""
        found = []
        for node in members(nodes & mask_of(self.cluster.nominated)):
            if failures := self._failures_with_nominees(node):
                found += failures
                nodes ^= 1 << node
        return found + _first_failures(self.active_filters, nodes)

    def _failures_with_nominees(self, node: int, among: list[Filter] | None = None) -> list[Failure]:
        nominees = self.nominees(node)
        if not nominees:
            return []
        filters = [entry for entry in self.active_filters if among is None or entry in among]
        with supposing(self.cluster, node, nominees):
            return _first_failures(filters, 1 << node)


def _first_failures(filters: list[Filter], nodes: Mask) -> list[Failure]:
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
