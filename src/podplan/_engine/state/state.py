"""One moment of one run. It holds only what differs from the start, and a copy shares what neither side changes."""

from collections.abc import Iterator, Mapping
from typing import Any

from podplan._engine.state.events import Event, NodeChange, VolumeChange
from podplan._engine.state.pods import BOUND, NO_PODS, Phase, Pods
from podplan._engine.state.policies import Policies
from podplan._engine.state.workload import PodVariant, Revision, Workload
from podplan._engine.state.world import World
from podplan._kube.cluster.storage import ClaimBinding
from podplan._kube.controllers.node_lifecycle import is_unreachable
from podplan._kube.objects.node import Node
from podplan._kube.scheduling.scheduler import Scheduler


class _LostZones:
    """The key of a note."""


class State:
    __slots__ = (
        "_owned",
        "active",
        "changed",
        "choosing",
        "draining",
        "event",
        "nodes",
        "notes",
        "policies",
        "position",
        "world",
    )

    def __init__(self, world: World, policies: Policies) -> None:
        self.world = world
        self.policies = policies
        self.changed: dict[Workload, Pods] = {}
        self.nodes: Mapping[int, Node | None] = {}
        """The nodes that have changed since the start, by index. None is a node that is gone."""
        self.active: dict[Workload, None] = {}
        """The workloads that may have something left to do."""
        self.position = 0
        """How many actions of the script have been started."""
        self.choosing: Revision | None = None
        """The ReplicaSet that is half-way through choosing a batch of pods to delete, during which nothing moves."""
        self.draining: int | None = None
        self.notes: Mapping[object, Any] = {}
        """What each actor remembers, by its class."""
        self.event = world.root
        self._owned: set[Workload] = set()

    def copy(self) -> "State":
        twin = State(self.world, self.policies)
        twin.changed = self.changed.copy()
        twin.nodes = self.nodes
        twin.active = self.active.copy()
        twin.position = self.position
        twin.choosing = self.choosing
        twin.draining = self.draining
        twin.notes = self.notes
        twin.event = self.event
        self._owned.clear()
        return twin

    def pods(self, workload: Workload) -> Pods:
        """The workload's pods, which may be shared with other states. To change them, use `edit`."""
        return self.changed.get(workload) or self.world.base.get(workload, NO_PODS)

    def node(self, index: int) -> Node | None:
        if index in self.nodes:
            return self.nodes[index]
        return None if index in self.world.absent else self.world.nodes[index]

    def present_nodes(self) -> dict[int, Node]:
        return {index: node for index in range(len(self.world.nodes)) if (node := self.node(index))}

    @property
    def lost_zones(self) -> frozenset[str]:
        """The zones that are down, so that no node can be added there."""
        return self.notes.get(_LostZones) or frozenset()

    def lose_zone(self, zone: str) -> None:
        self.note(_LostZones, self.lost_zones | {zone})

    def is_down(self, index: int) -> bool:
        node = self.node(index)
        return node is None or (bool(node.spec.taints) and is_unreachable(node))

    def residents(self, node: int) -> Iterator[tuple[PodVariant, Phase, int]]:
        """The pods that are bound to the node."""
        unchanged = (one for one in self.world.base_tenants.get(node, ()) if one not in self.changed)
        for workload in (*unchanged, *self.changed):
            for (variant, phase), nodes in self.pods(workload).groups.items():
                if node in nodes and phase in BOUND:
                    yield variant, phase, nodes[node]

    def scheduler(self) -> Scheduler:
        """The scheduler, looking at this state. Do not ask for it in the middle of an event."""
        self.world.show(self.event)
        return self.world.scheduler

    def begin(self, action: str, workload: Workload | None = None, text: str = "") -> None:
        """Starts the event that the changes from now on belong to."""
        self.event = Event(self.event, action, workload, text)

    def edit(self, workload: Workload) -> Pods:
        if workload not in self._owned:
            self.changed[workload] = self.pods(workload).copy()
            self._owned.add(workload)
        self.active[workload] = None
        return self.changed[workload]

    def move(
        self,
        variant: PodVariant,
        before: Phase | None,
        after: Phase | None,
        node: int,
        count: int = 1,
        to: int | None = None,
    ) -> None:
        """Takes pods from one phase to another, and with `to` from one node to another."""
        pods = self.edit(variant.workload)
        to = node if to is None else to
        if before:
            pods.add(variant, before, node, -count)
        if after:
            pods.add(variant, after, to, count)
        self.event.moves.append((variant, before, node, after, to, count))

    def note(self, actor: type, note: object) -> None:
        self.notes = {**self.notes, actor: note}

    def set_node(self, index: int, node: Node | None) -> None:
        self.event.changes += (NodeChange(index, self.node(index), node),)
        self.nodes = {**self.nodes, index: node}
        self.active.update(dict.fromkeys(self.world.daemon_sets))

    def bind_volume(self, workload: Workload, binding: ClaimBinding) -> None:
        self.edit(workload).volumes[binding.claim] = binding
        self.event.changes += (VolumeChange(binding, True),)

    def release_volume(self, workload: Workload, claim: str) -> None:
        if binding := self.edit(workload).volumes.pop(claim, None):
            self.event.changes += (VolumeChange(binding, False),)
