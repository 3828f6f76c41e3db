"""The cluster autoscaler: for which pods it adds a node, which nodes it considers, and what it expects on them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from podplan._kube.controllers.daemon_set import should_run
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod

Key = TypeVar("Key")

EXPENDABLE_BELOW = -10
USUAL_THRESHOLD = 0.5


@dataclass(frozen=True, kw_only=True, eq=False)
class NodeGroup:
    name: str
    nodes: tuple[str, ...]
    """The names of those that are there at the start."""
    spares: tuple[Node, ...] = ()
    least: int = 1
    threshold: float = USUAL_THRESHOLD
    """A node whose pods request more than this share of it is not removed."""
    is_stated: bool = False
    """Whether the user gave the limits. Otherwise podplan has assumed them."""


def is_expendable(priority: int) -> bool:
    """Whether a pod is below cluster-autoscaler's cut-off, and so neither brings a node nor holds one."""
    return priority < EXPENDABLE_BELOW


def may_bring_node(priority: int, *, is_daemon: bool = False) -> bool:
    """Whether a pending pod gets a node, if it would fit one."""
    return not (is_daemon or is_expendable(priority))


def queues(spares: Iterable[Node]) -> list[list[Node]]:
    """A pool's absent nodes, by zone. Only the first of each queue can be added next."""
    by_zone: dict[str | None, list[Node]] = {}
    for node in spares:
        by_zone.setdefault(node.zone, []).append(node)
    return list(by_zone.values())


def first_on(node: Node, daemons: Iterable[tuple[Key, Pod]]) -> Iterator[Key]:
    """Of the DaemonSets' pods, those beside which a pending pod must fit on a new node."""
    return (key for key, pod in daemons if should_run(pod.spec, node))
