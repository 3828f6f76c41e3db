"""`size`: for each goal, and for all at once, the fewest nodes on which `check` and `outage` find no fault."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache

from msgspec import structs

from podplan._analyses.check.check import CheckOptions
from podplan._analyses.check.rules.drain_blocked import DrainBlocked
from podplan._analyses.check.rules.rollout_deadlock import RolloutDeadlock
from podplan._analyses.check.rules.unschedulable import Unschedulable
from podplan._analyses.check.rules.zone_recovery import ZoneRecovery
from podplan._analyses.check.verdicts import Verdicts
from podplan._analyses.narration import caveats
from podplan._analyses.services.quorum import refuse_bad_quorums
from podplan._analyses.size.candidate import OUTAGE, Candidate, Check
from podplan._analyses.size.groups import Group, groups_of
from podplan._analyses.size.result import Goal, Limit, NodeGroup, Sizing
from podplan._engine.budget import Budget, OutOfBudget
from podplan._engine.setup import Setup
from podplan._errors import InputError
from podplan._garbage import without_garbage_collection
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.quantity import canonical
from podplan._kube.objects.workloads import Controller, ControllerRevision
from podplan._kube.ownership import parent_id
from podplan._sources.load_cluster import without_karpenter
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.limits import MAX_NODES
from podplan._wording import counted, listed

LOSE_A_ZONE, STAY_UP = "lose a zone", "stay up"
GOALS = {
    "deploy": Unschedulable.rule.name,
    "roll out": RolloutDeadlock.rule.name,
    "drain": DrainBlocked.rule.name,
    LOSE_A_ZONE: ZoneRecovery.rule.name,
    STAY_UP: OUTAGE,
}
_TRIED_ONE_BY_ONE = 12
"""More nodes can make things worse, so the smallest sizes are not bisected."""
_TRIED_AT_LEAST = 200
"""From this many nodes on, a check that still fails after a doubling is taken to fail at every size."""
_MOST_EXPLAINED = 8
_Counts = tuple[int, ...]
"""The nodes in each group."""
_WAITS_FOR_A_DISK = (
    f"A replacement waits for its disk in the lost zone, at any size. The goal '{STAY_UP}' says if that is an outage."
)


def run_size(loaded: Loaded, options: CheckOptions) -> Sizing:
    """Once the time is up, or on Ctrl-C, it gives what it has. Raises InputError if there are no nodes to copy."""
    with without_garbage_collection():
        return _Sizer(without_karpenter(loaded), options).sizing()


class _Sizer:
    def __init__(self, loaded: Loaded, options: CheckOptions) -> None:
        self._options = options
        seconds = options.budget_seconds
        self._allowance = Budget(float("inf")) if seconds is None else Budget.of_seconds(seconds)
        self._loaded = _to_deploy(loaded)
        refuse_bad_quorums(loaded.manifests)
        self._groups, self._notes = groups_of(loaded, (*self._loaded.cluster.objects, *self._loaded.manifests.objects))
        if not self._groups:
            raise InputError.of("has no node to take as a pattern", file="--cluster")
        self._at = lru_cache(maxsize=16)(self._examine)
        self._fails = cache(lambda counts, check: self._at(counts).fails(check))
        self._is_seen_to_fail = cache(lambda counts, check: self._at(counts).is_seen_to_fail(check))
        self._waits_for_a_disk = cache(lambda check: self._at(self._least).waits_for_a_disk(check))
        self._suspects: set[Check] = set()
        """The checks that have failed at some size."""
        self._elusive: set[Check] = set()
        """The checks that a few runs once took to pass, and that did not."""
        self._least = self._largest_tried = self._needed = tuple(group.least for group in self._groups)
        self._goals: list[Goal] = []
        self._setup: Setup | None = None

    def sizing(self) -> Sizing:
        names = list(GOALS)
        if len({node.zone for node in self._nodes(self._least)} - {None}) < 2:
            names = [name for name in names if name not in (LOSE_A_ZONE, STAY_UP)]
            self._notes.append("The nodes are not in two or more zones, so none can be lost.")
        complete = interrupted = False
        try:
            self._meet(names)
            complete = True
        except OutOfBudget:
            pass
        except KeyboardInterrupt:
            interrupted = True
        return Sizing(
            nodes=sum(self._needed),
            complete=complete,
            interrupted=interrupted,
            unfinished=tuple(names[len(self._goals) :]),
            groups=tuple(map(_described, self._groups, self._needed)),
            goals=tuple(self._goals),
            assumptions=(*self._notes, *(caveats.assumptions(self._setup) if self._setup else ())),
            not_checked=caveats.not_checked(self._setup) if self._setup else self._loaded.not_checked,
        )

    def _meet(self, names: list[str]) -> None:
        """Finds the size for each goal in turn, and then for all at once."""
        hopeless: set[Check] = set()
        self._setup = self._at(self._least).verdicts.context.setup
        for name in names:
            checks = self._checks(dict.fromkeys((GOALS["deploy"], GOALS[name])))
            counts, unmet = self._verified_size(checks, self._least)
            self._goals.append(self._goal(name, counts, [check for check in checks if check not in unmet], unmet))
            hopeless |= set(unmet)
            self._needed = tuple(map(max, self._needed, counts))
        curable = [check for check in self._checks([GOALS[name] for name in names]) if check not in hopeless]
        services = [check for check in curable if check[1] == OUTAGE]
        self._needed, outgrown = self._verified_size([one for one in curable if one not in services], self._needed)
        self._miss_staying_up(self._at(self._needed).casualties(services))
        self._setup = self._at(self._needed).verdicts.context.setup
        if not all(map(self._waits_for_a_disk, hopeless)):
            self._notes.append(f"Sizes up to {sum(self._largest_tried):,} nodes were tried.")
        self._notes += (f"{name} passes {rule} on fewer nodes, but not on this many." for name, rule in outgrown)
        if alone := self._at(self._least).single_replicas():
            self._notes.append(f"A service of one replica need not stay up, and goes with its zone: {listed(alone)}.")

    def _miss_staying_up(self, services: list[Check]) -> None:
        """These stayed up on fewer nodes than the other goals need. What they lack is spread, and not room."""
        where = f"This is on the {counted(sum(self._needed), 'node')} that all the goals need."
        lost = [structs.replace(one, message=f"{one.message} {where}") for one in self._limits(self._needed, services)]
        for at, goal in enumerate(self._goals):
            if lost and goal.goal == STAY_UP:
                self._goals[at] = structs.replace(goal, nodes=None, unmet=(*goal.unmet, *lost))

    @cached_property
    def _pods(self) -> dict[str, int]:
        return {name: one.replicas for name, one in self._at(self._least).verdicts.context.world.workloads.items()}

    @cached_property
    def _most(self) -> _Counts:
        return self._room_for(sum(self._pods.values()))

    def _checks(self, rules: Collection[str]) -> list[Check]:
        return [(subject, rule) for rule in rules for subject in self._at(self._least).subjects(rule)]

    def _nodes(self, counts: _Counts) -> list[Node]:
        return [node for group, count in zip(self._groups, counts, strict=True) for node in group.make(count)]

    def _examine(self, counts: _Counts) -> Candidate:
        if self._options.progress:
            self._options.progress(sum(counts), 0, "nodes")
        daemons = self._loaded.cluster.objects
        cluster = Inventory.from_objects([*self._nodes(counts), *daemons], "the sized cluster")
        loaded = replace(self._loaded, cluster=cluster)
        return Candidate(Verdicts(loaded, self._options, self._allowance, [one.id for one in daemons]))

    def _verified_size(self, checks: list[Check], start: _Counts) -> tuple[_Counts, list[Check]]:
        """The smallest size, and the checks that none meets.

        Only the checks that have failed at some size screen the sizes. The one that is found must then pass all the
        checks, first in a few runs and then by their verdicts. A check that fails there joins the next round.
        """
        suspects = [check for check in checks if self._seems_to_fail(start, check)]
        while True:
            self._suspects.update(suspects)
            tied = list(filter(self._waits_for_a_disk, suspects))
            unmet = self._failing_at_every_size([check for check in suspects if check not in tied], start) + tied
            rest = [check for check in checks if check not in unmet]
            counts = self._smallest([check for check in suspects if check not in unmet], start)
            missed = [check for check in rest if check not in suspects and self._seems_to_fail(counts, check)]
            if not missed:
                missed = [check for check in self._at(counts).some_failing(rest) if check not in self._elusive]
                self._elusive.update(missed)
            if not missed:
                # A check can fail on large clusters alone, as when a DaemonSet outgrows its quota.
                return counts, [check for check in unmet if not self._at(counts).is_safe(check)]
            suspects += [check for check in missed if check not in suspects]

    def _seems_to_fail(self, counts: _Counts, check: Check) -> bool:
        return (self._fails if check in self._elusive else self._is_seen_to_fail)(counts, check)

    def _holds(self, counts: _Counts, checks: Sequence[Check]) -> bool:
        cheapest_first = sorted(checks, key=self._elusive.__contains__)
        return not any(self._seems_to_fail(counts, check) for check in cheapest_first)

    def _doubling(self, counts: _Counts) -> Iterator[_Counts]:
        yield counts
        while counts != self._most:
            yield (counts := self._times(counts, 2))

    def _times(self, counts: _Counts, factor: int) -> _Counts:
        return tuple(min(factor * count, most) for count, most in zip(counts, self._most, strict=True))

    def _failing_at_every_size(self, checks: list[Check], start: _Counts) -> list[Check]:
        """The checks that still fail on the largest cluster that is worth trying."""
        failing: list[Check] = []
        counts, unchanged = start, 0
        while True:
            before, failing = failing, [check for check in checks if self._seems_to_fail(counts, check)]
            workloads = {workload for workload, _ in failing}
            pods = sum(self._pods.get(workload, 1) for workload in workloads)
            unchanged = unchanged + 1 if failing == before else 0
            ample = max(_TRIED_AT_LEAST, sum(self._room_for(pods)))
            if not failing or counts == self._most or (unchanged and sum(counts) >= ample):
                break
            if unchanged < 2:
                counts = self._times(counts, 2)
            else:
                # Two doublings have changed nothing, so only the workloads that fail are tried on an ample cluster.
                counts = self._times(counts, max(2, -(-ample // sum(counts))))
                checks = [check for check in checks if check[0] in workloads]
        self._largest_tried = max(self._largest_tried, counts)
        return failing

    def _room_for(self, pods: int) -> _Counts:
        """Enough nodes for each pod and its replacement to have their own, even if all must be in one zone."""
        return tuple(max(least, min(least * (2 * pods + 1), MAX_NODES // len(self._least))) for least in self._least)

    def _smallest(self, checks: list[Check], start: _Counts) -> _Counts:
        """Finds a size that passes the checks, then shrinks one group after another."""
        counts = next((one for one in self._doubling(start) if self._holds(one, checks)), self._most)
        for index in range(len(counts)):

            def is_enough(count: int, index: int = index, counts: _Counts = counts) -> bool:
                return self._holds(_with(counts, index, count), checks)

            counts = _with(counts, index, _first(range(start[index], counts[index] + 1), is_enough))
        return counts

    def _goal(self, name: str, counts: _Counts, checks: list[Check], unmet: list[Check]) -> Goal:
        set_by: list[Limit] = []
        for index, count in enumerate(counts):
            if count > self._least[index]:
                fewer = _with(counts, index, count - 1)
                suspects = filter(self._suspects.__contains__, checks)
                set_by += self._limits(fewer, [check for check in suspects if self._seems_to_fail(fewer, check)])
        unknown = filter(self._at(counts).is_undecided, checks)
        tied = list(filter(self._waits_for_a_disk, unmet))
        others = [check for check in unmet if check not in tied]
        # What no size cures is told of the smallest cluster that shows it, as that is the easiest to follow.
        shown_on = (
            counts if name != "deploy" and all(self._fails(counts, one) for one in others) else self._largest_tried
        )
        return Goal(
            goal=name,
            nodes=None if unmet else sum(counts),
            nodes_for_the_rest=sum(counts),
            set_by=tuple(set_by),
            unmet=(
                *self._limits(shown_on, others),
                *(Limit(workload=one, rule=rule, message=_WAITS_FOR_A_DISK, zonal_disk=True) for one, rule in tied),
            ),
            undecided=tuple(Limit(workload=workload, rule=rule, message="Not decided.") for workload, rule in unknown),
        )

    def _limits(self, counts: _Counts, checks: list[Check]) -> Iterator[Limit]:
        for number, check in enumerate(checks):
            is_explained = number < _MOST_EXPLAINED and self._at(counts).fails(check)
            yield Limit(
                workload=check[0], rule=check[1], message=self._at(counts).message(check) if is_explained else ""
            )


def _first(sizes: range, is_enough: Callable[[int], bool]) -> int:
    """The smallest of the sizes that is enough. The caller knows that the last one is."""
    small, large = sizes[:-1][:_TRIED_ONE_BY_ONE], sizes[min(_TRIED_ONE_BY_ONE, len(sizes) - 1) :]
    found = next(filter(is_enough, small), None)
    return large[bisect_left(large, True, hi=len(large) - 1, key=is_enough)] if found is None else found


def _with(counts: _Counts, index: int, count: int) -> _Counts:
    return (*counts[:index], count, *counts[index + 1 :])


def _to_deploy(loaded: Loaded) -> Loaded:
    """Everything that runs or is to run, as manifests for an empty cluster. Each object has its last version.

    The cluster keeps only its own DaemonSets, which come up first, as they do for `check`.
    """
    everything = loaded.cluster + loaded.manifests
    latest = {obj.id: obj for obj in everything.objects if not isinstance(obj, Node | ControllerRevision)}
    unowned = (obj for obj in latest.values() if not latest.keys() & {parent_id(obj), loaded.ownership.owner_of(obj)})
    kept = [obj for obj in unowned if not (isinstance(obj, Pod) and (obj.spec.node_name or obj.is_finished))]
    written = {obj.id for obj in loaded.manifests.objects}
    daemons = {one.id: one for one in kept if isinstance(one, Controller) and one.per_node and one.id not in written}
    return replace(
        loaded,
        cluster=Inventory.from_objects(list(daemons.values()), "the sized cluster"),
        manifests=replace(everything, objects=tuple(one for one in kept if one.id not in daemons)),
        pools=(),
        assumed_cluster=False,
        assumptions=() if loaded.assumed_cluster else loaded.assumptions,
    )


def _described(group: Group, count: int) -> NodeGroup:
    nodes = group.make(count)
    return NodeGroup(
        name=group.name,
        nodes=count,
        zones=tuple(dict.fromkeys(node.zone for node in nodes if node.zone)),
        allocatable={name: canonical(room) for name, room in nodes[0].status.allocatable.items()},
    )
