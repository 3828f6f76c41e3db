"""The slow actors, which move only once everything else is at rest: autoscaler, node upgrade and taint eviction."""

from collections.abc import Collection, Iterator, Sequence

from podplan._engine.actors.eviction import still_listed
from podplan._engine.state.pods import BOUND, NOWHERE, PENDING, READY, RUNNING, TERMINATING, UNBOUND, Phase
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import PodVariant, Style, Workload
from podplan._kube.controllers.node_autoscaler import first_on, may_bring_node
from podplan._kube.controllers.node_lifecycle import cordoned, seconds_until_eviction


class AddNode(Step):
    """A pending pod brings a node when it would fit one of a pool's, beside the DaemonSets' pods."""

    action = "add-node"

    def options(self, state: State) -> Sequence[Option]:
        spares = [next((node for node in group if node not in state.nodes), None) for group in state.world.spares]
        if not spares:
            return []
        waiting = [
            variant
            for workload in state.active
            for variant, phase in state.pods(workload).groups
            if phase == PENDING and not variant.node_name
            if may_bring_node(variant.cls.priority, is_daemon=workload.style is Style.DAEMON)
        ]
        return [(node, None) for node in spares if node is not None and waiting and _would_fit(state, waiting, node)]

    def take(self, state: State, option: Option) -> None:
        node = state.world.nodes[option[0]]
        state.begin(self.action, text=f"the autoscaler adds {node.name}")
        state.set_node(option[0], node)


def _would_fit(state: State, waiting: list[PodVariant], index: int) -> bool:
    world, trial = state.world, state.copy()
    trial.begin("suppose")
    trial.set_node(index, world.nodes[index])
    daemons = [
        world.variants.new(desired.newest) for each in world.daemon_sets if (desired := state.pods(each).desired)
    ]
    for daemon in first_on(world.nodes[index], ((variant, variant.pod) for variant in daemons)):
        trial.move(daemon, None, READY, index)
    return any(trial.scheduler().feasible(variant.cls) >> index & 1 for variant in waiting)


def start_drain(state: State, index: int, scope: Collection[Workload] | None) -> None:
    """Cordons the node and lists its pods, once, as `kubectl drain --force --ignore-daemonsets` does."""
    state.set_node(index, cordoned(state.node(index) or state.world.nodes[index]))
    state.draining = index
    for variant, phase, count in list(state.residents(index)):
        workload = variant.workload
        if workload.evictable and phase in RUNNING and (scope is None or workload in scope):
            listed = state.edit(workload).listed
            listed[variant] = listed.get(variant, 0) + count


def end_drain(state: State) -> None:
    for workload in [workload for workload, pods in state.changed.items() if pods.listed]:
        state.edit(workload).listed.clear()
    state.draining = None


def blocks_drain(state: State, workload: Workload) -> bool:
    """At rest, whether the workload keeps the node from being emptied."""
    node = state.draining
    if node is None or not workload.evictable:
        return False
    if still_listed(state, workload):
        return True
    # A pod on a dead node never goes.
    return any(
        phase == TERMINATING or _would_come_back(state, variant, phase, node)
        for variant, phase, other, _ in list(state.pods(workload).each(BOUND))
        if other == node
    )


def _would_come_back(state: State, variant: PodVariant, phase: Phase, node: int) -> bool:
    """Whether, if it were evicted once more, no other node would take its replacement."""
    without = state.copy()
    without.begin("suppose")
    without.move(variant, phase, None, node)
    return bool(variant.node_name) or not without.scheduler().feasible(variant.cls) & ~(1 << node)


class UpgradeNode(Step):
    """Puts the drained node back or retires it, or else starts on another."""

    action = "upgrade"

    def options(self, state: State) -> Sequence[Option]:
        if state.upgrade is None:
            return []
        if state.draining is None:
            return [(node, None) for node in sorted(state.upgrade.remaining)]
        return [] if any(blocks_drain(state, workload) for workload in state.changed) else [(state.draining, None)]

    def take(self, state: State, option: Option) -> None:
        assert state.upgrade
        index, world = option[0], state.world
        name, twin = world.nodes[index].name, state.upgrade.twins.get(index)
        if state.draining is None:
            state.upgrade = state.upgrade._replace(remaining=state.upgrade.remaining - {index})
            if twin is None:
                state.begin("drain", text=f"{name} is cordoned, and its drain starts")
            else:
                state.begin(
                    "drain", text=f"{world.nodes[twin].name} joins, and {name} is cordoned, and its drain starts"
                )
                state.set_node(twin, world.nodes[twin])
            start_drain(state, index, None)
            return
        state.begin(self.action, text=f"{name} is {'upgraded and uncordoned' if twin is None else 'deleted'}")
        end_drain(state)
        if twin is not None:
            for variant, phase, count in [*state.residents(index), *_pinned_to(state, index)]:
                state.move(variant, phase, None, index, count)
        state.set_node(index, world.nodes[index] if twin is None else None)


def _pinned_to(state: State, index: int) -> Iterator[tuple[PodVariant, Phase, int]]:
    for workload in state.active:
        for variant, phase, node, count in state.pods(workload).each(UNBOUND):
            if node == index and workload.style is Style.DAEMON:
                yield variant, phase, count


class Expire(Step):
    """Evicts the pods whose toleration of a NoExecute taint runs out."""

    action = "expire"

    def __init__(self, scope: Collection[Workload] | None) -> None:
        self.scope = scope

    def options(self, state: State) -> Sequence[Option]:
        return [(NOWHERE, None)] if any(expiring(state, self.scope)) else []

    def take(self, state: State, option: Option) -> None:
        victims = list(expiring(state, self.scope))
        state.begin(self.action)
        for variant, phase, node, count in victims:
            state.move(variant, phase, TERMINATING, node, count)


def expiring(state: State, scope: Collection[Workload] | None) -> Iterator[tuple[PodVariant, Phase, int, int]]:
    nodes = {
        index: node
        for index in (*state.world.evicting_nodes, *state.nodes)
        if (node := state.node(index)) and any(taint.effect == "NoExecute" for taint in node.spec.taints)
    }
    if not nodes:
        return
    for workload in dict.fromkeys((*state.world.base, *state.changed)) if scope is None else scope:
        for variant, phase, index, count in state.pods(workload).each(RUNNING):
            if index in nodes and seconds_until_eviction(variant.cls.spec, nodes[index]) is not None:
                yield variant, phase, index, count
