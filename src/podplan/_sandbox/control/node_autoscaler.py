"""Stands in for a cluster autoscaler: it adds a pool's spare node where that lets a Pending pod run."""

from collections.abc import Sequence
from functools import cached_property

from podplan._inputs.pools import NodePool
from podplan._manifests.encoding import encode
from podplan._notices import condition_of
from podplan._objects.node import Node
from podplan._objects.pod import Pod
from podplan._sandbox.api.resources import NODES, PODS, Json
from podplan._sandbox.api.store import Change
from podplan._sandbox.control.pod_status import is_waiting
from podplan._sandbox.control.reconciler import Context, Reconciler

_SCAN_SECONDS = 0.5


def _is_unschedulable(pod: Json) -> bool:
    return is_waiting(pod) and (condition_of(pod, "PodScheduled") or {}).get("reason") == "Unschedulable"


class NodeAutoscaler(Reconciler):
    resource = PODS
    component = "cluster-autoscaler"

    def __init__(self, context: Context, pools: Sequence[NodePool]) -> None:
        super().__init__(context)
        self._pools = [pool for pool in pools if pool.max > pool.min]

    def notice(self, change: Change) -> None:
        if self._pools and change.resource is PODS and change.type != "DELETED" and _is_unschedulable(change.object):
            self.after(_SCAN_SECONDS, change.object)

    def reconcile(self, obj: Json) -> None:
        if not _is_unschedulable(obj):
            return
        model, pod = self.context.model.current(), self.index.typed(obj, Pod)
        if pod.status.nominated_node_name or not model.handles(pod) or model.decide(pod).feasible:
            self.after(_SCAN_SECONDS, obj)
            return
        for pool, nodes in self._members:
            absent = [node for node in nodes if not self.api.get(NODES, "", node.name)]
            next_in_zone: dict[str | None, Node] = {}
            for node in absent:
                next_in_zone.setdefault(node.zone, node)
            for node in next_in_zone.values():
                model.put(node)
                helps = model.decide(pod).feasible
                model.drop(node)
                if helps:
                    self.api.create(NODES, encode(node))
                    size = len(nodes) - len(absent)
                    growth = f"{pool.name} {size}->{size + 1} (max: {pool.max})"
                    self.tell(obj, "TriggeredScaleUp", f"pod triggered scale-up: [{{{growth}}}]")
                    self.after(_SCAN_SECONDS, obj)
                    return

    @cached_property
    def _members(self) -> list[tuple[NodePool, list[Node]]]:
        return [(pool, [*pool.nodes(), *pool.spare_nodes()]) for pool in self._pools]
