"""The DaemonSet controller: on which nodes a pod is created or deleted next."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import PodSpec
from podplan._kube.objects.quantity import scaled
from podplan._kube.objects.selectors import allows_node, tolerates
from podplan._kube.objects.workloads import DaemonSetStrategy

NodeKey = TypeVar("NodeKey", bound=Hashable)
PodKey = TypeVar("PodKey")


class Daemon(NamedTuple, Generic[PodKey]):
    pod: PodKey
    updated: bool
    available: bool
    terminating: bool


class NodePlan(NamedTuple, Generic[NodeKey, PodKey]):
    create: list[NodeKey]
    delete: list[PodKey]
    may_create: list[NodeKey]
    may_delete: list[PodKey]
    allowance: int
    """How many of `may_create` or `may_delete` the rollout takes now. Which ones is left to chance."""


def should_run(spec: PodSpec, node: Node) -> bool:
    """Whether the node gets a pod. `spec` has the DaemonSet's own tolerations added."""
    return _accepts(spec, node, ("NoSchedule", "NoExecute"))


def may_stay(spec: PodSpec, node: Node) -> bool:
    return _accepts(spec, node, ("NoExecute",))


def _accepts(spec: PodSpec, node: Node, effects: tuple[str, ...]) -> bool:
    return (
        spec.node_name in ("", node.name)
        and allows_node(spec, node)
        and all(tolerates(spec.tolerations, taint) for taint in node.spec.taints if taint.effect in effects)
    )


def surge(strategy: DaemonSetStrategy, nodes: int) -> int:
    return 0 if strategy.type == "OnDelete" else scaled(strategy.rolling_update.max_surge, nodes, round_up=True)


def plan(
    strategy: DaemonSetStrategy,
    wanted: Collection[NodeKey],
    banned: Collection[NodeKey],
    daemons: Mapping[NodeKey, Sequence[Daemon[PodKey]]],
) -> NodePlan[NodeKey, PodKey]:
    """`wanted` are the nodes that pass `should_run`, `banned` those that fail `may_stay`. Pods come oldest first."""
    surge_limit = surge(strategy, len(wanted))
    rolling = strategy.type != "OnDelete"
    result: NodePlan[NodeKey, PodKey] = NodePlan([node for node in wanted if not daemons.get(node)], [], [], [], 0)
    in_progress = 0 if surge_limit else len(result.create)
    for node, pods in daemons.items():
        live = [daemon for daemon in pods if not daemon.terminating]
        if node in banned:
            result.delete.extend(daemon.pod for daemon in live)
        elif not live:
            in_progress += bool(pods) and not surge_limit
        elif surge_limit:
            in_progress += _surge_onto(node, live, node in wanted, result)
        else:
            kept, *extra = live
            result.delete.extend(daemon.pod for daemon in extra)
            if extra or (kept.updated and not kept.available):
                in_progress += 1
            elif rolling and not kept.updated:
                (result.may_delete if kept.available else result.delete).append(kept.pod)
                in_progress += not kept.available
    limit = surge_limit or max(1, scaled(strategy.rolling_update.max_unavailable, len(wanted), round_up=True))
    return result._replace(allowance=max(0, limit - in_progress))


def _surge_onto(node: NodeKey, live: Sequence[Daemon[PodKey]], wanted: bool, result: NodePlan[NodeKey, PodKey]) -> bool:
    """Plans one node's update by surge, and tells whether it uses up a share of `maxSurge`."""
    new = [daemon for daemon in live if daemon.updated]
    old = [daemon for daemon in live if not daemon.updated]
    result.delete.extend(daemon.pod for daemon in (*new[1:], *old[1:]))
    if not old:
        return False
    if not wanted or (new and (new[0].available or not old[0].available)):
        result.delete.append(old[0].pod)
        return False
    if not new:
        (result.may_create if old[0].available else result.create).append(node)
    return bool(new)
