"""The plugins that evict a pod for the node that it is on: RemovePodsViolatingNodeTaints and ...NodeAffinity."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache

from podplan._engine.actors.descheduling.choices import Choose, one_of
from podplan._engine.actors.descheduling.sight import Seen, Sight, in_order, taints_of
from podplan._engine.actors.descheduling.tasks import Batch, Task, Turn
from podplan._engine.state.pods import NOWHERE
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.descheduler.policy import Plugin
from podplan._kube.descheduler.schema import NodeAffinity, NodeTaints
from podplan._kube.objects.node import Node, Taint
from podplan._kube.objects.pod import REQUIRED
from podplan._kube.objects.selectors import allows_node, term_matches, tolerates

_TAINTS = "taints"


def start(sight: Sight, plugin: Plugin, choose: Choose) -> Task | None:
    own = plugin.arguments
    return _round(sight, plugin, own.node_affinity_type if isinstance(own, NodeAffinity) else (_TAINTS,))


@dataclass(frozen=True)
class _Round(Task):
    """It visits each node once, in any order, and so may come upon the replacement of a pod that it has evicted."""

    modes: tuple[str, ...]
    """What this round looks for, and then each later one."""
    owed: frozenset[int]
    """The nodes that had victims at the start. Any other may have been passed before a pod arrived."""
    visited: frozenset[int] = frozenset()

    def turn(self, sight: Sight, plugin: Plugin, choose: Choose) -> Turn:
        victims = _finder(sight, plugin, self.modes[0])
        others = [node for node in sight.nodes if node not in self.visited and node not in self.owed and victims(node)]
        node = one_of([*(sorted(self.owed) or [NOWHERE]), *others], choose)
        if node == NOWHERE:
            return Turn(_round(sight, plugin, self.modes[1:]))
        rest = replace(self, owed=self.owed - {node}, visited=self.visited | {node})
        return Turn(Batch(in_order(victims(node)), rest).or_next())


def _round(sight: Sight, plugin: Plugin, modes: tuple[str, ...]) -> Task | None:
    if not modes:
        return None
    owed = frozenset(filter(_finder(sight, plugin, modes[0]), sight.nodes))
    return _Round(modes, owed) if owed else _round(sight, plugin, modes[1:])


def _finder(sight: Sight, plugin: Plugin, mode: str) -> Callable[[int], list[Seen]]:
    own, nodes = plugin.arguments, sight.nodes
    best = cache(lambda cls: max(preference(cls, node) for node in nodes.values()))

    def is_misplaced(pod: Seen) -> bool:
        cls, node = pod.variant.cls, nodes[pod.node]
        if isinstance(own, NodeTaints):
            return any(offending_taints(own, cls, node))
        affinity = cls.spec.affinity.node_affinity
        if mode == REQUIRED:
            is_wrong = affinity.required is not None and not allows_node(cls.spec, node)
        else:
            is_wrong = bool(affinity.preferred) and preference(cls, node) < best(cls)
        # The node that fits need not be a better one, and may be the pod's own.
        return is_wrong and (sight.suits(cls, pod.node, pod) or sight.fits_elsewhere(pod, nodes))

    def victims(node: int) -> list[Seen]:
        pods = (pod for pod in sight.pods_on(node) if node in nodes and is_misplaced(pod))
        return [pod for pod in pods if sight.may_evict(plugin, pod) and sight.passes_node_fit(plugin, pod)]

    return victims


def preference(cls: PodClass, node: Node) -> int:
    return sum(one.weight for one in cls.spec.affinity.node_affinity.preferred if term_matches(one.preference, node))


def offending_taints(own: NodeTaints, cls: PodClass, node: Node) -> Iterable[Taint]:
    for taint in taints_of(node):
        names = {taint.key, f"{taint.key}={taint.value}"} if taint.value else {taint.key}
        counts = taint.effect == "NoSchedule" or (taint.effect == "PreferNoSchedule" and own.include_prefer_no_schedule)
        is_included = own.included_taints is None or not names.isdisjoint(own.included_taints)
        is_listed = is_included and names.isdisjoint(own.excluded_taints)
        if counts and is_listed and not tolerates(cls.spec.tolerations, taint):
            yield taint
