"""What all the runs of one input share: the scheduler, the workloads, and the pods and nodes at the start."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import cached_property
from random import Random
from typing import TYPE_CHECKING

from podplan._engine.state.events import Change, Event, Move, NodeChange, VolumeChange
from podplan._engine.state.pods import BOUND, NOMINATED, ON_NODE, TERMINATING, Phase, Pods
from podplan._engine.state.variants import Variants, reads_identity
from podplan._engine.state.workload import PodVariant, Workload
from podplan._kube.cluster.state import Cluster
from podplan._kube.controllers.node_autoscaler import NodeGroup
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.scheduling.scheduler import Scheduler
from podplan._sources.manifests.inventory import Inventory

if TYPE_CHECKING:
    from podplan._engine.state.fleet import Fleet
    from podplan._kube.descheduler.policy import Policy

_SEEN_AS: Mapping[Phase | None, str] = {
    **dict.fromkeys(ON_NODE, "running"),
    TERMINATING: TERMINATING,
    NOMINATED: NOMINATED,
}
"""How the scheduler sees a pod in each phase. It does not see the others."""


class World:
    """All states share one Cluster, which `show` moves from state to state by undoing and redoing events."""

    def __init__(self, inventory: Inventory, cluster: Cluster, scheduler: Scheduler, variants: Variants) -> None:
        self.inventory = inventory
        self.cluster = cluster
        self.scheduler = scheduler
        self.variants = variants
        self.reported = variants.reported
        self.workloads: dict[str, Workload] = {}
        self.in_namespace: defaultdict[str, list[Workload]] = defaultdict(list)
        self.base: dict[Workload, Pods] = {}
        self.finished_jobs: defaultdict[str, list[Pod]] = defaultdict(list)
        """By namespace, the pods that Jobs have left behind."""
        self.nodes: list[Node] = list(cluster.node_index.known)
        """Every node that is or may come to be there."""
        self.absent: set[int] = set()
        self.spares: list[list[int]] = []
        """The nodes that an autoscaler may add, for each pool and zone."""
        self.descheduler: Policy | None = None
        self.node_groups: dict[str, NodeGroup] = {}
        """By a node's name, its pool or group under cluster-autoscaler."""
        self.fleet: Fleet | None = None
        """The nodes that Karpenter may buy. Of such a node, `nodes` has only the name, the zone and its pool's part."""
        self.volume_holders: dict[Hashable, PodVariant] = {}
        """The variants that differ from a plain one by their ephemeral volumes."""
        self.root = Event(None, "start", None, "")
        dice = Random(0)
        self.tokens: defaultdict[Hashable, int] = defaultdict(lambda: dice.getrandbits(128))
        """A random number for each key. A sum of them is a hash of a multiset of keys."""
        self._load_tokens: dict[PodVariant, int] = {}
        self._shown = self.root

    def add_workload(self, workload: Workload) -> None:
        self.workloads[workload.id] = workload
        self.in_namespace[workload.namespace].append(workload)

    def add_absent_node(self, node: Node) -> int:
        index = self.cluster.add_node(node)
        self.cluster.set_node(index, None)
        self.nodes.append(node)
        self.absent.add(index)
        for by_node in ("base_loads", "evicting_nodes"):
            vars(self).pop(by_node, None)
        return index

    @property
    def size(self) -> int:
        """The number of `nodes` before any run. Runs add slots, so a result must not depend on `len(nodes)`."""
        return len(self.nodes) - (self.fleet.later_slots if self.fleet else 0)

    @property
    def can_grow(self) -> bool:
        return bool(self.spares or self.fleet)

    @property
    def uncertain_nodes(self) -> set[int]:
        """The nodes that are there only if an autoscaler adds them."""
        return self.absent if self.can_grow else set()

    def is_slot(self, index: int) -> bool:
        """Whether the node is one that Karpenter may buy."""
        return self.fleet is not None and index in self.fleet.slots

    def add_base_pods(self, variant: PodVariant, phase: Phase, node: int, count: int) -> None:
        self.base.setdefault(variant.workload, Pods()).add(variant, phase, node, count)
        self._move((variant, None, node, phase, node, count), 1)

    def other_scheduler(self, workload: Workload) -> str | None:
        """The name of a scheduler that podplan does not model, if the workload's next pods may need one."""
        revisions = [workload.latest] if workload.latest and workload.kind.rolls else workload.revisions
        variants = (self.variants.examples(revision)[0] for revision in revisions)
        foreign = (one for one in variants if not (one.node_name or self.scheduler.handles(one.cls)))
        return next((one.cls.spec.scheduler_name for one in foreign), None)

    @cached_property
    def daemon_sets(self) -> list[Workload]:
        return [workload for workload in self.workloads.values() if workload.kind.per_node]

    @cached_property
    def base_tenants(self) -> Mapping[int, list[Workload]]:
        """For each node, the workloads that have pods on it at the start."""
        tenants = defaultdict(list)
        for workload, pods in self.base.items():
            for node in pods.by_node(BOUND):
                tenants[node].append(workload)
        return dict(tenants)

    @cached_property
    def base_loads(self) -> list[int]:
        """For each node, the sum of its pods' load tokens at the start."""
        loads = [0] * len(self.nodes)
        for pods in self.base.values():
            for variant, _, node, count in pods.each(BOUND):
                loads[node] += self.load_token(variant) * count
        return loads

    def load_token(self, variant: PodVariant) -> int:
        """A hash of the pod's load. Two sums are equal only if the pods add the same to the scheduler's totals."""
        if variant not in self._load_tokens:
            footprint = self.cluster.record(variant.cls).footprint
            self._load_tokens[variant] = sum(self.tokens[id(column)] * int(amount) for column, amount in footprint)
        return self._load_tokens[variant]

    @cached_property
    def rules_read_identity(self) -> bool:
        """Whether any pod's rules tell a StatefulSet's pods apart. That a Service does so changes only scores."""
        variants = (variant for workload in self.workloads.values() for variant in self.variants.of(workload))
        return self.variants.identity_matters and any(reads_identity(variant.cls) for variant in variants)

    @cached_property
    def priorities(self) -> list[int]:
        """The pods' priorities, in ascending order."""
        return sorted(
            {variant.cls.priority for one in self.workloads.values() for variant in self.variants.of(one)} or {0}
        )

    @cached_property
    def evicting_nodes(self) -> list[int]:
        """The nodes that have a NoExecute taint."""
        return [
            index for index, node in enumerate(self.nodes) if any(t.effect == "NoExecute" for t in node.spec.taints)
        ]

    def show(self, event: Event) -> None:
        """Brings the cluster to the moment after `event`, which must be complete."""
        shown, self._shown = self._shown, event
        redo = []
        while event is not shown:
            if event.depth >= shown.depth:
                redo.append(event)
                event = event.parent
                continue
            for change in reversed(shown.changes):
                self._change(change, forward=False)
            for move in reversed(shown.moves):
                self._move(move, -1)
            shown = shown.parent
        for event in reversed(redo):
            for move in event.moves:
                self._move(move, 1)
            for change in event.changes:
                self._change(change, forward=True)

    def _move(self, move: Move, sign: int) -> None:
        variant, phase_before, node_before, phase_after, node_after, count = move
        before, after = _SEEN_AS.get(phase_before), _SEEN_AS.get(phase_after)
        if before == after and node_before == node_after:
            return
        if before:
            self._add(variant, before, node_before, -sign * count)
        if after:
            self._add(variant, after, node_after, sign * count)

    def _add(self, variant: PodVariant, seen_as: str, node: int, count: int) -> None:
        if seen_as != NOMINATED:
            self.cluster.add(variant.cls, node, seen_as == TERMINATING, count)
            return
        for _ in range(abs(count)):
            (self.cluster.nominate if count > 0 else self.cluster.withdraw)(variant.cls, node)

    def _change(self, change: Change, *, forward: bool) -> None:
        cluster = self.cluster
        if isinstance(change, NodeChange):
            cluster.set_node(change.node, change.after if forward else change.before)
        elif isinstance(change, VolumeChange):
            (cluster.bind_volume if change.bound == forward else cluster.unbind_volume)(change.binding)
        elif obj := change.after if forward else change.before:
            cluster.put(obj)
        else:
            cluster.drop(change.after)
