"""Says what took the room that a pod lacks, and why no preemption or autoscaler makes more."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from podplan._engine.actors.node_autoscaler import with_new_node
from podplan._engine.state.pods import BOUND, NOMINATED, PENDING
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.status import Unplaced
from podplan._kube.controllers.node_autoscaler import EXPENDABLE_BELOW, NodeGroup, is_expendable
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.quantity import format_quantity
from podplan._kube.scheduling.reasons import Reason, Shortage
from podplan._wording import counted, listed

MOST_TENANTS = 3
_MOST_POOLS = 2


class Lack(NamedTuple):
    """The nodes that would take a pod if they had more of one resource."""

    resource: str
    path: FieldPath
    """The pod's largest request for the resource."""
    nodes: dict[int, Shortage]

    @property
    def request(self) -> str:
        """What the pod asks for, in words."""
        return _amount(self.resource, next(iter(self.nodes.values())).requested)


class Room(NamedTuple):
    sentences: tuple[str, ...] = ()
    tenants: tuple[Workload, ...] = ()
    """The other workloads that hold most of the room, or preempted for it."""
    lacks: tuple[Lack, ...] = ()
    advice: str = ""


def room_for(state: State, pod: Unplaced, reasons: Mapping[int, list[Reason]]) -> Room:
    """`reasons` are the scheduler's, for each node."""
    variant = pod.variant
    lacks, sentences, tenants = _lacks(reasons), [], []
    if lacks:
        preemptors = _preemptors(state, variant.workload)
        sentence, named = _taken(state, variant, lacks[0], _those(state, lacks[0]))
        sentences += [*(_preempted(variant, *one) for one in preemptors.most_common(1)), sentence]
        tenants += [*(one.workload for one in preemptors), *named]
    advice = _advice(state, variant, lacks[0]) if lacks else ""
    if pod.pinned is not None:
        sentences += [_why_a_daemon_waits(state, variant)] if lacks and not _is_too_large(lacks[0]) else []
    elif is_passed_over(state, variant):
        sentences.append(
            f"Its priority, {variant.cls.priority:,}, is below the autoscaler's cut-off of {EXPENDABLE_BELOW}, "
            "so no node is added for it."
        )
        advice = f"Give the pods a priority of {EXPENDABLE_BELOW} or more, or add nodes by hand."
    else:
        for pool, grown, lack in list(_new_nodes_without_room(state, variant))[:_MOST_POOLS]:
            sentence, _ = _taken(grown, variant, lack, f"a new node of the pool {pool}")
            sentences.append(sentence)
            lacks.append(lack)
            advice = _advice(grown, variant, lack)
    others = (one for one in tenants if one is not variant.workload)
    return Room(tuple(sentences), tuple(dict.fromkeys(others)), tuple(lacks), advice)


def is_passed_over(state: State, variant: PodVariant) -> bool:
    """Whether the autoscaler has a node left that would take the pod, and ignores the pod for its priority."""
    if not is_expendable(variant.cls.priority):
        return False
    return any(with_new_node(state, node).scheduler().feasible(variant.cls) >> node & 1 for node in _next_nodes(state))


def _lacks(reasons: Mapping[int, list[Reason]]) -> list[Lack]:
    """The most widespread first. A node that another rule excludes too would not be opened by more room."""
    lacks: dict[str, Lack] = {}
    for node, found in reasons.items():
        shortages = [(one.path, one.facts) for one in found if isinstance(one.facts, Shortage)]
        for path, shortage in shortages if len(shortages) == len(found) else ():
            lacks.setdefault(shortage.resource, Lack(shortage.resource, path, {})).nodes[node] = shortage
    return sorted(lacks.values(), key=lambda one: -len(one.nodes))


def _next_nodes(state: State) -> Iterator[int]:
    for spares in state.world.spares:
        yield from [node for node in spares if node not in state.nodes][:1]


def _group_of(state: State, node: int) -> NodeGroup | None:
    return state.world.node_groups.get(state.world.nodes[node].name)


def _new_nodes_without_room(state: State, variant: PodVariant) -> Iterator[tuple[str, State, Lack]]:
    """Each pool whose new node lacks only room, with the state in which that node has come."""
    seen = set()
    for node in _next_nodes(state):
        group = _group_of(state, node)
        if group and group not in seen:
            grown = with_new_node(state, node)
            for lack in _lacks(grown.scheduler().reasons(variant.cls, nodes=1 << node))[:1]:
                seen.add(group)
                yield group.name, grown, lack


def _those(state: State, lack: Lack) -> str:
    first, *others = lack.nodes
    return f"the {len(lack.nodes):,} nodes that lack only room" if others else state.world.nodes[first].name


def _shares(state: State, lack: Lack) -> Counter[Workload]:
    """How much of the resource each workload holds on the nodes."""
    shares: Counter[Workload] = Counter()
    for workload in state.world.workloads.values():
        for variant, _, node, count in state.pods(workload).each((*BOUND, NOMINATED)):
            if node in lack.nodes:
                each = 1 if lack.resource == "pods" else variant.cls.requests.get(lack.resource, 0)
                shares[workload] += count * each
    return +shares


def _is_too_large(lack: Lack) -> bool:
    return all(one.requested > one.allocatable for one in lack.nodes.values())


def _taken(state: State, variant: PodVariant, lack: Lack, where: str) -> tuple[str, list[Workload]]:
    """A sentence on who holds the resource, and the workloads to draw with it."""
    resource, shortages = lack.resource, list(lack.nodes.values())
    is_one = len(shortages) == 1
    if _is_too_large(lack):
        most = max(one.allocatable for one in shortages)
        has = _amount(resource, most) if most else f"no {resource}"
        return f"It asks for {lack.request}, and {'' if is_one else 'the largest of '}{where} has {has} in all.", []
    shares = _shares(state, lack)
    daemons = [one for one, _ in shares.most_common() if one.kind.per_node and one is not variant.workload]
    others = [(one, share) for one, share in shares.most_common() if one not in daemons]
    parts = [
        (share, "its own pods take" if one is variant.workload else f"{one.id} takes")
        for one, share in others[:MOST_TENANTS]
    ]
    if daemons:
        names = listed((one.name for one in daemons), MOST_TENANTS + 1)
        who = f"the DaemonSets {names} take" if daemons[1:] else f"{daemons[0].id} takes"
        parts.append((sum(shares[one] for one in daemons), who))
    parts.sort(key=lambda part: -part[0])
    if rest := others[MOST_TENANTS:]:
        who = f"{counted(len(rest), 'other workload')} {'take' if rest[1:] else 'takes'}"
        parts.append((sum(share for _, share in rest), who))
    takers = listed((f"{who} {_number(resource, share)}" for share, who in parts), len(parts))
    free = max(one.allocatable - one.used for one in shortages)
    left = f"{'' if is_one else 'at most '}{_number(resource, free)}{'' if is_one else ' on a node'}"
    total = _amount(resource, sum(one.allocatable for one in shortages))
    ending = f", which leaves {left} for its {lack.request}" if free > 0 else ""
    named = [*(one for one, _ in others[:MOST_TENANTS]), *daemons[:1]]
    # A picture of a few small tenants would make full nodes look empty.
    are_main = 2 * sum(share for _, share in rest) <= shares.total()
    return f"Of the {total} on {where}, {takers}{ending}.", named if are_main else []


def _preemptors(state: State, workload: Workload) -> Counter[PodVariant]:
    """The pods that have preempted the workload's in this run, each with its number of victims."""
    found: Counter[PodVariant] = Counter()
    for event in state.event.history():
        if event.action == "preempt" and event.workload is not workload:
            victims = (move for move in event.moves if move[0].workload is workload and move[3] != PENDING)
            found[event.moves[-1][0]] += sum(move[5] for move in victims)
    return +found


def _preempted(victim: PodVariant, preemptor: PodVariant, count: int) -> str:
    priorities = f"with priority {preemptor.cls.priority:,} against {victim.cls.priority:,}"
    return f"{preemptor.workload.id} preempted {count:,} of its pods, {priorities}."


def _why_a_daemon_waits(state: State, variant: PodVariant) -> str:
    is_barred = variant.cls.spec.preemption_policy == "Never"
    why = "Its preemptionPolicy, Never," if is_barred else f"Its priority, {variant.cls.priority:,},"
    stays = ", and an autoscaler adds no node for a DaemonSet's pod" if state.world.can_grow else ""
    return f"{why} does not let it preempt enough of them{stays}."


def _advice(state: State, variant: PodVariant, lack: Lack) -> str:
    resource = lack.resource
    if resource == "pods":
        return "Raise the nodes' limit of pods" + ("." if variant.workload.kind.per_node else ", or add nodes.")
    if _is_too_large(lack):
        return f"Use nodes with more {resource}, or request less. More nodes of this size do not help."
    if variant.workload.kind.per_node:
        return f"Give the DaemonSet a priority class above that of the nodes' other pods, or request less {resource}."
    daemons = sum(share for one, share in _shares(state, lack).items() if one.kind.per_node)
    if sum(one.allocatable - one.requested for one in lack.nodes.values()) < daemons:
        return (
            f"Use larger nodes, or request less {resource} here or in the DaemonSets, which run on each new node too."
        )
    groups = dict.fromkeys(filter(None, (_group_of(state, node) for node in lack.nodes)))
    growing = {_group_of(state, node) for node in _next_nodes(state)}
    full = [one.name for one in groups if one.spares and one not in growing]
    more = f"Raise the maximum of the pool {listed(full, joiner='or')}" if full else "Add nodes"
    return f"{more}, or request less {resource} here or in the workloads that hold it."


def _number(resource: str, value: int) -> str:
    """A bare number gets its unit, or else "takes 3 and 37 other workloads" would read as one figure."""
    if resource == "pods":
        return counted(value, "place")
    quantity = format_quantity(resource, value)
    return f"{quantity} {resource}" if quantity.isdigit() else quantity


def _amount(resource: str, value: int) -> str:
    return (
        f"room for {counted(value, 'pod')}" if resource == "pods" else f"{format_quantity(resource, value)} {resource}"
    )
