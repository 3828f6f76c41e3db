"""The cluster autoscaler: for which pods it adds a node, which nodes it considers, and what it expects on them."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from podplan._kube.controllers.daemon_set import should_run
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod

Key = TypeVar("Key")

_EXPENDABLE_BELOW = -10


def may_bring_node(priority: int, *, is_daemon: bool = False) -> bool:
    """Whether a pending pod gets a node, if it would fit one."""
    return not is_daemon and priority >= _EXPENDABLE_BELOW


def queues(spares: Iterable[Node]) -> list[list[Node]]:
    """A pool's absent nodes, by zone. Only the first of each queue can be added next."""
    by_zone: dict[str | None, list[Node]] = {}
    for node in spares:
        by_zone.setdefault(node.zone, []).append(node)
    return list(by_zone.values())


def first_on(node: Node, daemons: Iterable[tuple[Key, Pod]]) -> Iterator[Key]:
    """Of the DaemonSets' pods, those beside which a pending pod must fit on a new node."""
    return (key for key, pod in daemons if should_run(pod.spec, node))
