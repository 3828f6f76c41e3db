"""The steps that `--do` puts between the deploy and the questions, and what is certain about the nodes they leave."""

from collections.abc import Iterator
from functools import cached_property

from podplan._analyses.simulate.script import Script
from podplan._engine.actors.consolidation import Consolidate
from podplan._engine.actors.node_changes import Checkpoint, Remove, Uncordon
from podplan._engine.actors.pool_resize import Resize
from podplan._engine.actors.user import (
    DEPLOY,
    MEANWHILE,
    Action,
    Apply,
    Drain,
    Put,
    Request,
    Scale,
    TakeDown,
    UpgradeNodes,
)
from podplan._engine.budget import Budget
from podplan._engine.search.seeded_run import SeededRun
from podplan._engine.setup import Setup
from podplan._engine.state.events import Event, NodeChange
from podplan._engine.state.pods import BOUND, UNBOUND
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._errors import InputError
from podplan._kube.cluster.pod_class import PodClass, Spread
from podplan._kube.objects.node import Node

_ON_NODES = (Drain, Uncordon, Remove, Resize, UpgradeNodes)
Nodes = dict[int, Node | None]
"""The nodes that differ from the start, by index. None is a node that is gone."""


class GivenSteps:
    """Make it before any state, since a step can add nodes and workloads to the world. Raises InputError."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._world = setup, setup.world
        steps = setup.loaded.steps
        if hurried := next((step for step in steps if MEANWHILE in step.split()), None):
            raise InputError.of(f"only simulate takes {MEANWHILE}", field=f"--do {hurried!r}")
        self.script = Script(setup, steps, setup.loaded.step_files)
        self.actions: list[Action] = [
            one for step in self.script.steps if step for one in (Checkpoint(step[0].stage), *step)
        ]
        self.actions += [Checkpoint(DEPLOY)] if self.actions else []
        self.requests = [request for action in self.actions for request in _requests(action)]
        for request in self.requests:
            workload = request.workload
            workload.replicas = workload.replicas if request.replicas is None else request.replicas
            if request.revision.number > 1 and not request.keeps_revision and workload.kind.rolls:
                setup.updated[workload] = None
        setup.step_requests = self.requests
        self._on_nodes = [one for one in self.actions if isinstance(one, _ON_NODES)]
        self.drains = any(isinstance(one, Drain | Resize | UpgradeNodes | Consolidate) for one in self.actions)
        self.disturbs = not all(isinstance(one, Apply | Scale | Checkpoint) for one in self.actions)
        self.loses_nodes = any(isinstance(one, TakeDown) for one in self.actions)
        self.changes_policies = any(isinstance(one, Put) for one in self.actions)
        self.is_foreseeable = all(map(self._is_foreseeable, self.actions))
        """Whether the steps leave the same nodes in every run in which they finish. Every proof needs that."""
        self._keeps_domains: dict[tuple[PodClass, Spread], bool] = {}

    def _is_foreseeable(self, action: Action) -> bool:
        if not isinstance(action, _ON_NODES):
            plain = isinstance(action, Apply | Scale | Checkpoint)
            return plain and not any(request.workload.kind.finishes for request in _requests(action))
        is_open = isinstance(action, Resize) and action.removes_any and self._may_shrink(action)
        return not (is_open or self._world.can_grow)

    def _may_shrink(self, resize: Resize) -> bool:
        is_first = resize is self._on_nodes[0]
        return len(resize.pool.nodes - self._world.absent if is_first else resize.pool.nodes) > resize.size

    @cached_property
    def _rehearsal(self) -> list[tuple[Action, list[Event]]]:
        """What each step does to the nodes, from a run with no pods. It is empty unless that is foreseeable."""
        if not (self._on_nodes and self.is_foreseeable):
            return []
        done: list[tuple[Action, list[Event]]] = []
        state = State(self._world, self._setup.first_policies)
        state.begin("suppose")
        for workload, pods in self._world.base.items():
            state.edit(workload).desired = None
            for variant, phase, node, count in list(pods.each((*BOUND, *UNBOUND))):
                state.move(variant, phase, None, node, count)
        for action in self._on_nodes:
            before = state.event
            action.start(state, None)
            state = SeededRun("rehearsal", Budget(float("inf"))).finish(state).state
            done.append((action, state.event.history(since=before)))
        return done

    @cached_property
    def _changes(self) -> list[NodeChange]:
        return [one for _, events in self._rehearsal for event in events for one in _node_changes(event)]

    @cached_property
    def last_nodes(self) -> Nodes:
        return {one.node: one.after for one in self._changes}

    @cached_property
    def all_nodes(self) -> Nodes:
        """Every node that is there at some moment, and open to pods if it ever is."""
        return {one.node: node for one in self._changes for node in (one.before, one.after) if node and _is_open(node)}

    @cached_property
    def gone(self) -> set[int]:
        """The nodes that are certain not to be there in the end."""
        never_added = self._world.absent - self.last_nodes.keys() if self._changes else set()
        return never_added | {index for index, node in self.last_nodes.items() if node is None}

    @cached_property
    def twins(self) -> list[tuple[int, int]]:
        return [pair for one in self._on_nodes if isinstance(one, UpgradeNodes) for pair in one.twins.items()]

    @cached_property
    def closed_in_drains(self) -> list[tuple[int, ...]]:
        """For each drain, the nodes that take no pod meanwhile. In a surge upgrade, a node stands for its twin."""
        closed = {one for one, node in enumerate(self._world.nodes) if one in self._world.absent or not _is_open(node)}
        found: dict[tuple[int, ...], None] = {}
        for action, events in self._rehearsal:
            before = tuple(sorted(closed))
            for event in events:
                for one in _node_changes(event):
                    (closed.discard if one.after and _is_open(one.after) else closed.add)(one.node)
                if event.action == "drain":
                    found[before if isinstance(action, UpgradeNodes) and action.twins else tuple(sorted(closed))] = None
        return list(found)

    def displaced(self, placed: dict[Workload, None]) -> dict[Workload, None]:
        """The workloads of which the steps may delete a pod, where the pods of `placed` may be anywhere."""
        world = self._world
        if not self.is_foreseeable:
            return dict.fromkeys(world.workloads.values())
        emptied = {one.node for one in self._changes if one.before and not (one.after and _is_open(one.after))}
        tenants = (one for node in sorted(emptied) for one in world.base_tenants.get(node, ()))
        found = dict.fromkeys(one for one in (*(placed if emptied else ()), *tenants) if one.evictable)
        if any(one.before is None for one in self._changes):
            found |= dict.fromkeys(world.daemon_sets)
        # With fewer nodes than there are in the end, a pod may have had to preempt.
        priorities = {one: [each.cls.priority for each in world.variants.of(one)] for one in world.workloads.values()}
        highest = max((priority for one in (*placed, *found) for priority in priorities[one]), default=None)
        return found | {one: None for one, own in priorities.items() if highest is not None and min(own) < highest}

    def keeps_domains(self, cls: PodClass, spread: Spread) -> bool:
        """Whether the constraint counts the same domains at every moment of the steps."""
        if not self._changes:
            return True
        if (cls, spread) not in self._keeps_domains:
            seen = (self._counted_domains(state, cls, spread) for state in self._moments)
            first = next(seen)
            self._keeps_domains[cls, spread] = all(one == first for one in seen)
        return self._keeps_domains[cls, spread]

    @cached_property
    def _moments(self) -> list[State]:
        states = [State(self._world, self._setup.first_policies)]
        for change in self._changes:
            states.append(states[-1].copy())
            states[-1].begin("suppose")
            states[-1].set_node(change.node, change.after)
        return states

    def _counted_domains(self, state: State, cls: PodClass, spread: Spread) -> set[str]:
        counted = state.scheduler().counted_nodes(cls, spread)
        domains = self._world.cluster.node_index.domains(spread.topology_key)
        return set(domains.values_of(counted & domains.labelled))


def _requests(action: Action) -> tuple[Request, ...]:
    return action.specs if isinstance(action, Apply) else (action.request,) if isinstance(action, Scale) else ()


def _node_changes(event: Event) -> Iterator[NodeChange]:
    return (one for one in event.changes if isinstance(one, NodeChange))


def _is_open(node: Node) -> bool:
    return not node.spec.unschedulable
