"""Stands in for a cluster autoscaler: it adds a pool's spare node where that lets a Pending pod run."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from podplan._kube.controllers.node_autoscaler import first_on, may_bring_node, queues
from podplan._kube.controllers.templates import with_daemon_tolerations
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._servers.fields import controller_of
from podplan._servers.notices import condition_of
from podplan._servers.sandbox.api.errors import ApiError
from podplan._servers.sandbox.api.resources import DAEMON_SETS, NODES, PODS, Json
from podplan._servers.sandbox.api.store import WatchEvent
from podplan._servers.sandbox.control.owner import pod_from
from podplan._servers.sandbox.control.pod_status import is_waiting
from podplan._servers.sandbox.control.reconciler import Context, Reconciler
from podplan._sources.clusters.pools import NodePool
from podplan._sources.manifests.encoding import encode

_SCAN_SECONDS = 0.5


def _is_unschedulable(pod: Json) -> bool:
    return is_waiting(pod) and (condition_of(pod, "PodScheduled") or {}).get("reason") == "Unschedulable"


class NodeAutoscaler(Reconciler):
    resource = PODS
    component = "cluster-autoscaler"

    def __init__(self, context: Context, pools: Sequence[NodePool]) -> None:
        super().__init__(context)
        self._pools = [pool for pool in pools if pool.max > pool.min]

    def notice(self, change: WatchEvent) -> None:
        if self._pools and change.resource is PODS and change.type != "DELETED" and _is_unschedulable(change.object):
            self.after(_SCAN_SECONDS, change.object)

    def reconcile(self, obj: Json) -> None:
        if not _is_unschedulable(obj):
            return
        model, pod = self.context.model.current(), self.index.typed(obj, Pod)
        if not may_bring_node(pod.spec.priority or 0, is_daemon=(controller_of(obj) or {}).get("kind") == "DaemonSet"):
            return
        if pod.status.nominated_node_name or not model.handles(pod) or model.decide(pod).feasible:
            self.after(_SCAN_SECONDS, obj)
            return
        for pool, nodes in self._members:
            absent = [node for node in nodes if not self.api.get(NODES, "", node.name)]
            for node, *_ in queues(absent):
                if self._would_fit(pod, node):
                    self.api.create(NODES, encode(node))
                    size = len(nodes) - len(absent)
                    growth = f"{pool.name} {size}->{size + 1} (max: {pool.max})"
                    self.tell(obj, "TriggeredScaleUp", f"pod triggered scale-up: [{{{growth}}}]")
                    self.after(_SCAN_SECONDS, obj)
                    return

    def _would_fit(self, pod: Pod, node: Node) -> bool:
        model = self.context.model.current()
        supposed = [node, *first_on(node, ((daemon, daemon) for daemon in self._daemons_for(node)))]
        for obj in supposed:
            model.put(obj)
        fits = bool(model.decide(pod).feasible)
        for obj in reversed(supposed):
            model.drop(obj)
        return fits

    def _daemons_for(self, node: Node) -> Iterator[Pod]:
        """A pod of each DaemonSet, with its own affinity, as if it had been admitted and bound to the node."""
        for owner in self.api.list(DAEMON_SETS):
            with suppress(ApiError):  # It gets no pod.
                made = self.api.create(PODS, pod_from(owner, owner["spec"]["template"]), dry_run=True)
                pod = self.index.typed(made, Pod)
                spec = replace(with_daemon_tolerations(pod.spec), node_name=pod.spec.node_name or node.name)
                yield replace(pod, spec=spec)

    @cached_property
    def _members(self) -> list[tuple[NodePool, list[Node]]]:
        return [(pool, [*pool.nodes(), *pool.spare_nodes()]) for pool in self._pools]
