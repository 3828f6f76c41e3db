"""`simulate`: one seeded run of a script, or every outcome that it can have."""

import dataclasses
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count, islice

from msgspec.structs import replace

from podplan._analyses.growth import grown
from podplan._analyses.narration import caveats
from podplan._analyses.narration.causes import drain_cause, stuck_cause
from podplan._analyses.narration.trace import node_view
from podplan._analyses.simulate.nodes import NodeReports
from podplan._analyses.simulate.script import Script, files_to_apply
from podplan._analyses.simulate.timings import USUAL_TIMINGS
from podplan._engine.actors.consolidation import Consolidate, consolidation_of
from podplan._engine.actors.drain import blocks_drain
from podplan._engine.actors.pool_resize import Resize
from podplan._engine.actors.user import Apply, Drain, Scale, UpgradeNodes
from podplan._engine.budget import Budget, OutOfBudget, has_passed
from podplan._engine.reductions.relations import Relations
from podplan._engine.reductions.symmetry import Placement, mirror_images
from podplan._engine.reductions.view import View
from podplan._engine.search.exhaustive import End, ends
from podplan._engine.search.model import ClusterModel
from podplan._engine.search.seeded_run import SeededRun
from podplan._engine.setup import Setup
from podplan._engine.state.descheduler_cycle import last_cycle
from podplan._engine.state.pods import BOUND, FINISHED, NO_PODS
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._engine.status import at_an_eviction, is_stuck, kubernetes_says, unplaced
from podplan._results import NotChecked, Outcome, PendingPods, Simulation
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.inventory import Inventory
from podplan._wording import natural_order

_DEFAULT_WORK = 3_000_000
_MOST_MIRROR_IMAGES = 5_000
_MOST_MIRRORED_ENTRIES = 200_000
"""Of workloads and nodes, in all mirror images together. Images cost no search, so no budget limits their size."""
_RUNS_IF_INCOMPLETE = 20
_TIME_FOR_THE_SEARCH = 0.8
"""The rest of a time limit is for the seeded runs that follow a search which is cut short."""
_WORK_FOR_CYCLES, _WORK_FOR_A_TIMING = 400_000, 80_000
_MORE_RUNS_FOR_CYCLES = 25
"""A cycle of the descheduler has few outcomes for its many orders of events, so seeded runs find most."""


def run_simulation(
    loaded: Loaded,
    steps: Sequence[str],
    *,
    all_outcomes: bool = False,
    seed: int = 0,
    together: bool = False,
    budget_seconds: float | None = None,
    read: Callable[[str], Inventory],
) -> Simulation:
    budget = Budget(_DEFAULT_WORK) if budget_seconds is None else Budget.of_seconds(budget_seconds)
    files = files_to_apply(steps, read)
    build = partial(Setup, together=together, later=[obj for file in files.values() for obj in file.objects])
    setup = build(grown(dataclasses.replace(loaded, steps=tuple(steps)), build, budget.deadline))
    script = Script(setup, steps, files)
    if script.deschedules and budget_seconds is None:
        budget = Budget(_WORK_FOR_CYCLES)
    outcomes = _Outcomes(setup, script)
    world, state, complete = setup.world, setup.start(), False
    with suppress(OutOfBudget):
        first = _seeded_run(setup, script, f"{seed}", budget.deadline)
        outcomes.add(first)
        state = first.state
        complete = not all_outcomes or _add_every_outcome(outcomes, setup, script, budget)
    gaps = [entry for file in files.values() for entry in file.not_checked]
    pools = (one.id_in("") for file in files.values() for one in file.karpenter_pools)
    gaps += (NotChecked(object=pool, why="a step cannot change Karpenter's pools") for pool in pools)
    return Simulation(
        complete=complete,
        outcomes=tuple(outcomes.found.values()),
        nodes=tuple(node_view(world, index, state.node(index)) for index in range(len(world.nodes))),
        assumptions=caveats.assumptions(setup),
        not_checked=tuple(dict.fromkeys((*caveats.not_checked(setup), *gaps))),
    )


def _seeded_run(setup: Setup, script: Script, seed: str, deadline: float | None = None) -> End[State]:
    budget = Budget(float("inf"), deadline)
    budget.spend(0)
    return SeededRun(seed, budget).finish(setup.start(), script.actions)


def script_model(setup: Setup, script: Script, budget: Budget, *, reduced: bool = True) -> ClusterModel:
    start = setup.start()
    applied = [spec.workload for one in script.actions if isinstance(one, Apply) for spec in one.specs]
    applied += (one.workload for one in script.actions if isinstance(one, Scale))
    applied += (step.workload for one in script.actions if one.meanwhile for step in one.meanwhile.steps)
    disturbs = not all(isinstance(action, Apply | Scale) for action in script.actions) or bool(
        setup.world.evicting_nodes
    )
    view = View(
        movers=list(
            setup.world.workloads.values()
            if disturbs or setup.world.can_grow
            else dict.fromkeys((*applied, *start.active))
        ),
        disturbs=disturbs,
        named_nodes=None if script.relabels_nodes or script.deschedules else script.named_nodes,
        named_zones=script.named_zones,
    )
    return ClusterModel(start, script.actions, view, Relations(setup.world), budget, reduced=reduced)


def _add_every_outcome(outcomes: "_Outcomes", setup: Setup, script: Script, budget: Budget) -> bool:
    deadline = budget.deadline
    if deadline is not None:
        budget = Budget.of_seconds(_TIME_FOR_THE_SEARCH * (deadline - time.monotonic()))
    model = script_model(setup, script, budget)
    if script.deschedules:
        _add_usual_outcomes(outcomes, setup, script, budget)
    complete = False
    with suppress(OutOfBudget):
        for end in ends(model, model.start, budget):
            outcomes.add(end)
        complete = True
    if not complete:
        # A search that is cut short has seen only one corner.
        with suppress(OutOfBudget):
            extra = Budget(_DEFAULT_WORK // 100 * (1 + script.deschedules), deadline)
            for run in range(_RUNS_IF_INCOMPLETE * (_MORE_RUNS_FOR_CYCLES if script.deschedules else 1)):
                outcomes.add(SeededRun(f"more {run}", extra).finish(setup.start(), script.actions))
    # Which of a pool's nodes are there is only a matter of names.
    if not (setup.world.absent or any(isinstance(one, Consolidate) for one in script.actions)):
        outcomes.add_mirror_images(partial(mirror_images, model.colouring), deadline)
    return complete


def _add_usual_outcomes(outcomes: "_Outcomes", setup: Setup, script: Script, budget: Budget) -> None:
    """Those of the descheduler's usual timings. If even they are too many to search, seeded runs get the budget."""
    try:
        for timing in USUAL_TIMINGS:
            usual = script_model(setup, script, budget.part(_WORK_FOR_A_TIMING))
            usual.guide = timing
            for end in ends(usual, usual.start, usual.budget):
                outcomes.add(end)
    except OutOfBudget:
        with suppress(OutOfBudget):
            runs = budget.part(_WORK_FOR_CYCLES)
            for run in count():
                runs.spend()
                outcomes.add(SeededRun(f"usual {run}", runs).finish(setup.start(), script.actions))


class _Outcomes:
    def __init__(self, setup: Setup, script: Script) -> None:
        self._setup = setup
        self._nodes = NodeReports(setup)
        self._last = script.actions[-1] if script.actions else None
        self.found: dict[tuple[Placement, Hashable], Outcome] = {}

    def add(self, end: End[State]) -> None:
        state = end.state
        workloads = [one for one in state.world.workloads.values() if one in self._setup.named or one in state.changed]
        placement = tuple(
            (one, tuple(sorted(state.pods(one).by_node((*BOUND, FINISHED)).items())))
            for one in workloads
            if not _is_fixture(state, one)
        )
        culprit = self._culprit(end, workloads)
        waiting = [(workload, pods) for workload in workloads if (pods := unplaced(state, workload))]
        pending = tuple(
            PendingPods(
                workload=workload.id,
                count=sum(one.count_of_pods for one in pods),
                message=kubernetes_says(state, pods[0]) or "",
            )
            for workload, pods in waiting
        )
        added = sum(node in state.nodes and bool(state.node(node)) for spares in state.world.spares for node in spares)
        added += sum(state.world.is_slot(index) and bool(node) for index, node in state.nodes.items())
        nodes, consolidation = self._nodes.nodes(state), consolidation_of(state)
        churns = bool(consolidation and consolidation.churns)
        machines = frozenset(Counter((nodes or {}).values()).items())
        evicted = _evicted(state)
        key = (placement, (evicted, culprit is None, end.endless or churns, pending, machines, added))
        if key not in self.found:
            self.found[key] = Outcome(
                placement=self._named(placement),
                stuck=culprit is not None or churns,
                pending=pending,
                message=self._why(at_an_eviction(end, culprit).state, culprit) if culprit else None,
                endless=end.endless or churns,
                evicted=None if evicted is None else self._named(evicted),
                nodes_added=added,
                nodes=nodes,
                consolidation=consolidation and self._nodes.consolidation(state, consolidation),
            )

    def add_mirror_images(self, images_of: Callable[[Placement], Iterator[Placement]], deadline: float | None) -> None:
        originals = list(self.found.items())
        share = max(6, _MOST_MIRROR_IMAGES // len(originals))
        room = _MOST_MIRRORED_ENTRIES
        for (placement, rest), outcome in originals:
            entries = sum(1 + len(counts) for _, counts in placement) + len(outcome.nodes or ())
            for image in islice(images_of(placement), share):
                if room < entries or has_passed(deadline):
                    return
                if (image, rest) not in self.found:
                    room -= entries
                    self.found[image, rest] = replace(
                        outcome, placement=self._named(image), message=None, mirrored=True
                    )

    def _culprit(self, end: End[State], workloads: list[Workload]) -> Workload | None:
        blocker = next((workload for workload in workloads if blocks_drain(end.state, workload)), None)
        if blocker or isinstance(self._last, Drain):
            return blocker
        return next((workload for workload in workloads if is_stuck(end, workload)), None)

    def _why(self, state: State, workload: Workload) -> str:
        draining = isinstance(self._last, Drain | UpgradeNodes | Resize | Consolidate) and blocks_drain(state, workload)
        cause = drain_cause(state, workload) if draining else stuck_cause(state, workload)
        said = f" Kubernetes says: {cause.said}" if cause.said and not unplaced(state, workload) else ""
        return f"{workload.id}: {cause.sentence}{said}"

    def _named(self, placement: Placement) -> dict[str, dict[str, int]]:
        nodes = self._setup.world.nodes
        order = {index: natural_order(nodes[index].name) for index in {i for _, counts in placement for i, _ in counts}}
        return {
            workload.id: {nodes[index].name: count for index, count in sorted(counts, key=lambda one: order[one[0]])}
            for workload, counts in placement
        }


def _evicted(state: State) -> Placement | None:
    """The pods that the descheduler's last cycle evicted, if there was one."""
    if (cycle := last_cycle(state)) is None:
        return None
    counts: defaultdict[Workload, Counter[int]] = defaultdict(Counter)
    for workload, node, _ in cycle.evictions:
        counts[state.world.workloads[workload]][node] += 1
    return tuple((workload, tuple(nodes.items())) for workload, nodes in counts.items())


def _is_fixture(state: State, workload: Workload) -> bool:
    """A bare pod that is bound in the input is part of the cluster, and not something that is placed."""
    return not workload.kind.replaces_pods and bool(state.world.base.get(workload, NO_PODS).count(BOUND))
