"""Puts a state to Karpenter's scheduling simulation, and follows each choice that it leaves to chance."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from random import Random
from typing import Any, NamedTuple, TypeVar

from podplan._engine.budget import OutOfBudget
from podplan._engine.state.fleet import Fleet
from podplan._engine.state.pods import BOUND, PENDING
from podplan._engine.state.state import State
from podplan._kube.cluster.masks import EVERY_NODE, Mask, mask_of
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.controllers.daemon_set import should_run
from podplan._kube.controllers.karpenter.places import Choose
from podplan._kube.controllers.karpenter.pools import Offering
from podplan._kube.controllers.karpenter.provisioning import Outlook, Plan, Round

T = TypeVar("T")

_MOST_WAYS = 3_000
_OTHER_FILTERS = (
    *("NodeUnschedulable", "TaintToleration", "NodeAffinity", "NodePorts", "NodeResourcesFit"),
    *("VolumeRestrictions", "VolumeBinding", "VolumeZone", "PodTopologySpread", "InterPodAffinity"),
)


class Purchases(NamedTuple):
    """What Karpenter remembers."""

    bought: Mapping[int, Offering] = {}
    joining: tuple[int, ...] = ()
    """The nodes that have registered, and are not ready yet."""
    has_begun: bool = False
    """Whether one of them has become ready, so that the others can at any moment."""


def purchases(state: State) -> Purchases:
    note: Purchases = state.notes.get(Purchases) or Purchases()
    return note


def fleet_of(state: State) -> Fleet:
    assert state.world.fleet
    return state.world.fleet


def pending_pods(state: State) -> Counter[PodClass]:
    """The pods that Karpenter acts on. A pod that has preempted others waits for its nominated node instead."""
    waiting: Counter[PodClass] = Counter()
    for workload in state.active:
        for variant, phase in () if workload.kind.per_node else state.pods(workload).in_transit:
            if phase == PENDING and not variant.node_name:
                waiting[variant.cls] += sum(state.pods(workload).groups[variant, phase].values())
    return waiting


def outlook_of(state: State) -> Outlook:
    world, note, fleet = state.world, purchases(state), fleet_of(state)
    daemons = []
    expected: defaultdict[int, list[PodClass]] = defaultdict(list)
    for workload in world.daemon_sets:
        pods = state.pods(workload)
        if pods.desired:
            variant, there = world.variants.new(pods.desired.newest), pods.by_node(BOUND)
            daemons.append(variant.cls)
            coming = (one for one in note.joining if should_run(variant.pod.spec, fleet.node(one, note.bought[one])))
            for node in {*coming, *pods.by_node((PENDING,))} - there.keys():
                expected[node].append(variant.cls)

    def attachable(cls: PodClass) -> Mask:
        is_limited = cls.spec.volumes and world.cluster.storage.csi_nodes
        return state.scheduler().passing(cls, without=_OTHER_FILTERS) if is_limited else EVERY_NODE

    return Outlook(fleet.market, daemons, mask_of(note.joining), expected, attachable, state.lost_zones)


def plan_for(state: State, waiting: Mapping[PodClass, int], choose: Choose) -> Plan:
    state.scheduler()
    return Round(state.world.cluster, outlook_of(state), waiting, choose).plan()


def by_chance(rng: Random) -> Choose:
    return lambda options: options[0] if len(options) == 1 else rng.choice(options)


def every_way(decide: Callable[[Choose], T]) -> Iterator[T]:
    """The result for each sequence of choices. Raises OutOfBudget if there are too many."""
    path: list[list[int]] = []
    """For each choice, the option to take and the number of options."""
    depth = 0

    def choose(options: Sequence[Any]) -> Any:
        nonlocal depth
        if depth == len(path):
            path.append([0, len(options)])
        depth += 1
        return options[path[depth - 1][0]]

    for _ in range(_MOST_WAYS):
        depth = 0
        yield decide(choose)
        while path and path[-1][0] + 1 == path[-1][1]:
            path.pop()
        if not path:
            return
        path[-1][0] += 1
    raise OutOfBudget
