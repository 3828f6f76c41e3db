"""The cluster as the descheduler sees it at one moment."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from podplan._engine.state.pods import BOUND, STARTING, TERMINATING, UNBOUND, Phase
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant
from podplan._kube.cluster.pod_class import PodClass, Term
from podplan._kube.controllers.node_lifecycle import CORDON_TAINT
from podplan._kube.descheduler.policy import Plugin
from podplan._kube.objects.labels import DESCHEDULER_EVICT
from podplan._kube.objects.meta import Requirement
from podplan._kube.objects.node import Node, Taint
from podplan._kube.objects.quantity import amounts
from podplan._kube.objects.selectors import allows_node, matches, satisfies, tolerates


class Seen(NamedTuple):
    """One bound pod."""

    variant: PodVariant
    phase: Phase
    node: int


def in_order(pods: Iterable[Seen]) -> tuple[Seen, ...]:
    """The same pods in one order, however they were found, so that equal plans are equal."""
    return tuple(sorted(pods, key=lambda one: (one.node, one.variant.workload.id, repr(one.variant), one.phase)))


class Sight:
    """It reads the state on demand, so the state must not change while it is in use."""

    def __init__(self, state: State) -> None:
        assert state.world.descheduler
        self.state = state
        self.policy = state.world.descheduler
        self._usage: dict[int, Counter[str]] = {}
        self._selected: dict[tuple[Requirement, ...], dict[int, Node]] = {}
        self._fits: dict[tuple[PodClass, int], bool] = {}
        self._protected: dict[tuple[Plugin, PodVariant], bool] = {}

    @property
    def nodes(self) -> dict[int, Node]:
        return self._ready_nodes(self.policy.node_selector)

    @cached_property
    def pods(self) -> list[Seen]:
        """Those on its nodes, terminating ones too."""
        return [pod for node in self.nodes for pod in self.pods_on(node)]

    def node(self, index: int) -> Node:
        return self.state.node(index) or self.state.world.nodes[index]

    def pods_on(self, node: int) -> list[Seen]:
        return self._by_node.get(node, [])

    def usage(self, node: int) -> Counter[str]:
        if node not in self._usage:
            used = self._usage[node] = Counter(pods=len(self.pods_on(node)))
            for pod in self.pods_on(node):
                used.update(pod.variant.cls.requests)
        return self._usage[node]

    def may_evict(self, plugin: Plugin, pod: Seen) -> bool:
        """Whether the plugin selects the pod, and its evictor lets it through."""
        variant, own = pod.variant, plugin.evictor.arguments
        if (plugin, variant) not in self._protected:
            self._protected[plugin, variant] = is_out_of_reach(self.state, plugin, variant)
        if self._protected[plugin, variant] or pod.phase == TERMINATING:
            return False
        if DESCHEDULER_EVICT in variant.pod.metadata.annotations:
            return True
        is_young = pod.phase == STARTING and any(digit in own.min_pod_age for digit in "123456789")
        pods = self.state.pods(variant.workload)
        return not is_young and (
            own.min_replicas < 2 or pods.in_set((*BOUND, *UNBOUND), variant.revision) >= own.min_replicas
        )

    def passes_node_fit(self, plugin: Plugin, pod: Seen) -> bool:
        evictor = plugin.evictor
        return not evictor.arguments.node_fit or self.fits_elsewhere(pod, self._ready_nodes(evictor.node_selector))

    def fits_elsewhere(self, pod: Seen, nodes: Iterable[int]) -> bool:
        """The descheduler's own test, which knows less than the scheduler's filters, and reserves nothing."""
        cls = pod.variant.cls
        return any(node != pod.node and self._fits_on(cls, node) for node in nodes)

    def suits(self, cls: PodClass, node: int, besides: Seen | None = None) -> bool:
        """That test without the question of room. `besides` is the pod itself, if it is on the node."""
        found = self.state.node(node)
        if not (found and allows_node(cls.spec, found) and bears_taints(cls, found)) or found.spec.unschedulable:
            return False
        return not any(
            sum(is_named_by(term, cls, one.variant.cls) for one in self.pods_on(node))
            > bool(besides and is_named_by(term, cls, cls))
            for term in repulsions(cls)
            if term.topology_key in found.metadata.labels
        )

    def _fits_on(self, cls: PodClass, node: int) -> bool:
        if (cls, node) not in self._fits:
            size, used = amounts(self.node(node).status.allocatable), self.usage(node)
            asked = {**cls.requests, "pods": 1}.items()
            has_room = all(amount <= size.get(name, 0) - used[name] for name, amount in asked)
            self._fits[cls, node] = has_room and self.suits(cls, node)
        return self._fits[cls, node]

    def _ready_nodes(self, selector: tuple[Requirement, ...]) -> dict[int, Node]:
        if selector not in self._selected:
            self._selected[selector] = {
                index: node
                for index, node in self.state.present_nodes().items()
                if not self.state.is_down(index)
                if all(one.status == "True" for one in node.status.conditions if one.type == "Ready")
                if all(satisfies(one, node.metadata.labels) for one in selector)
            }
        return self._selected[selector]

    @cached_property
    def _by_node(self) -> dict[int, list[Seen]]:
        found: defaultdict[int, list[Seen]] = defaultdict(list)
        for workload in self.state.world.workloads.values():
            for variant, phase, node, count in self.state.pods(workload).each(BOUND):
                found[node] += [Seen(variant, phase, node)] * count
        return found


def is_out_of_reach(state: State, plugin: Plugin, variant: PodVariant) -> bool:
    has_budget = bool(state.policies.budgets(variant))
    return not plugin.selects(variant.pod) or plugin.evictor.protects(variant.pod, has_budget=has_budget)


def taints_of(node: Node) -> tuple[Taint, ...]:
    """With the taint that the control plane gives a cordoned node, which a manifest may leave out."""
    taints = node.spec.taints
    return (*taints, CORDON_TAINT) if node.spec.unschedulable and CORDON_TAINT not in taints else taints


def bears_taints(cls: PodClass, node: Node) -> bool:
    return all(tolerates(cls.spec.tolerations, one) for one in taints_of(node) if one.effect != "PreferNoSchedule")


def repulsions(cls: PodClass) -> Iterator[Term]:
    return (term for term in cls.terms if term.anti and term.hard)


def is_named_by(term: Term, owner: PodClass, other: PodClass) -> bool:
    """Whether the descheduler takes the owner's term to be about the other pod. It ignores `namespaceSelector`."""
    written = owner.spec.affinity.pod_anti_affinity.required[int(term.path[-1])]
    return other.namespace in (written.namespaces or (owner.namespace,)) and matches(term.query.selector, other.labels)
