"""Chooses a random history for a case, step by step, and records what it shows."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from conformance.builders import ZONE
from conformance.dice import Dice
from conformance.histories import installer, view
from conformance.histories.actions import Actions, CutShort
from conformance.histories.history import BATCH, LONG_RUNNING, SCALABLE, Case, History
from conformance.histories.witness import Preemptions, Witness
from conformance.plane.client import Json
from conformance.plane.control_plane import ControlPlane, reusable_plane
from conformance.plane.filling import await_admission
from conformance.scenarios import retry
from conformance.scenarios.scenario import Scenario
from conformance.scenarios.testbed import Testbed

Moves = dict[Callable[[], None], float]
"""Steps that could be taken, and their weights."""


class Player:
    """One API server serves every history."""

    def __init__(self, plane: ControlPlane) -> None:
        self._bed = Testbed(plane)
        self._preemptions = Preemptions(plane.api)

    def play(self, case: Case, seed: int) -> History:
        bed, dice, started = self._bed, Dice(f"history {seed}"), time.monotonic()
        nodes = [obj for obj in case.cluster if obj["kind"] == "Node"]
        daemons = [obj for obj in case.cluster if obj["kind"] == "DaemonSet"]
        cluster = [obj for obj in case.cluster if obj not in daemons]
        witness, dump, cut_short = Witness(nodes, self._preemptions), list[Json](), None
        with bed.filled(Scenario(name=case.name, cluster=cluster, workloads=[], steps=[]), _controllers(case), dice):
            await_admission(bed.api)
            actions = Actions(bed, case, Witness(nodes, self._preemptions), dice)
            try:
                actions.start_daemons(daemons)
                rolling = _run_earlier_release(actions, case, dice) if case.earlier else []
                dump = view.dump(bed.api) if case.earlier else []
                actions.witness = witness
                actions.apply(case.manifests, rolling)
                for _ in dice.times(2, 4):
                    _autoscale(actions)
                    _take_one(_ordinary_moves(actions, case, dice), dice)
                _autoscale(actions)
                _take_one(_last_moves(actions, nodes, dice), dice)
            except (CutShort, TimeoutError) as reason:
                cut_short = str(reason).splitlines()[0]
                if isinstance(reason, CutShort) and case.earlier and not dump:
                    # The earlier release could not be installed, which is a history of that release.
                    case, witness = Case(name=case.name, cluster=case.cluster, manifests=case.earlier), actions.witness
            return History(
                kube_version=bed.version,
                case=case,
                dump=dump,
                steps=witness.steps,
                trials=witness.trials,
                failures=witness.failures,
                cut_short=cut_short,
                events=bed.journal.lines[:],
                seconds=round(time.monotonic() - started, 1),
            )


def _controllers(case: Case) -> set[str]:
    """The garbage collector is slow to start, and only deleted hooks and ephemeral claims need it."""
    leaves_garbage = installer.uses_helm(case.release) or '"ephemeral"' in json.dumps(case.release)
    return retry.controllers_for(case.cluster + case.release) | ({"garbagecollector"} if leaves_garbage else set())


def _run_earlier_release(actions: Actions, case: Case, dice: Dice) -> list[str]:
    """Gives the workloads that it leaves in mid-rollout."""
    actions.apply(case.earlier)
    _autoscale(actions)
    if dice.chance(0.5):
        _take_one(_ordinary_moves(actions, case, dice, may_apply=False), dice)
    if (scalable := actions.going(*SCALABLE)) and dice.chance(0.2):
        actions.crash(dice.choice(scalable))
    frozen = dice.choice(rollable) if (rollable := actions.going(*LONG_RUNNING)) and dice.chance(0.4) else None
    if frozen:
        actions.freeze_in_rollout(frozen)
    now = actions.view()
    unfinished = (name for name in actions.workloads if name.startswith(LONG_RUNNING) and not now.is_up(name))
    return [name for name in unfinished if name == frozen or now.has_old_pods(name)]


def _autoscale(actions: Actions) -> None:
    """Stands in for the HPA controller, which brings a size that is out of range back into it."""
    for workload, sizes in actions.sizes.items():
        if workload in actions.going() and (size := actions.view().size(workload)) not in sizes:
            actions.scale(workload, min(max(size, sizes[0]), sizes[-1]))


def _take_one(moves: Moves, dice: Dice) -> None:
    if moves:
        dice.weighted(moves)()


def _weight(actions: Actions, workload: str) -> float:
    """Only a workload's first failure counts, so steps are better spent on those that have none."""
    return 0.2 if any(each.workload == workload for each in actions.witness.failures) else 1


def _ordinary_moves(actions: Actions, case: Case, dice: Dice, may_apply: bool = True) -> Moves:
    now, moves = actions.view(), Moves()
    for workload in actions.going(*LONG_RUNNING):
        weight = _weight(actions, workload)
        moves[partial(actions.restart, workload)] = 2 * weight
        if others := [size for size in actions.sizes.get(workload, ()) if size != now.size(workload)]:
            size = dice.one(others[0], others[-1], others[-1], dice.choice(others))
            moves[partial(actions.scale, workload, size)] = 3 * weight
            moves[partial(actions.restart, workload, size)] = 1.5 * weight
    for workload in actions.going(*BATCH):
        if now.pods[workload]:
            moves[actions.finish_jobs] = 0.7
        elif workload.startswith("CronJob") and not now.open_jobs(workload):
            moves[partial(actions.run_cron_job, workload)] = 4
    sizes = {name: obj["spec"].get("replicas") for name, obj in actions.workloads.items()}
    reset = [name for name, size in sizes.items() if size and size != now.size(name)]
    if may_apply and case.manifests and moves and len(reset) <= 1:
        moves[partial(actions.apply, case.manifests)] = 2 if installer.uses_helm(case.manifests) else 0.3
    return moves


def _last_moves(actions: Actions, nodes: list[Json], dice: Dice) -> Moves:
    now, moves = actions.view(), Moves()
    zone_of = {node["metadata"]["name"]: node["metadata"]["labels"][ZONE] for node in nodes}
    for workload in actions.going(*SCALABLE):
        weight, host = _weight(actions, workload), dice.choice(sorted(now.hosts(workload)) or sorted(zone_of))
        moves[partial(actions.drain, host)] = 3 * weight
        moves[partial(actions.lose_zone, zone_of[host])] = 2 * weight
        # With no autoscaler, only scale-down-skew speaks of a smaller size, so no step may follow.
        if workload not in actions.sizes and now.size(workload) > 2:
            moves[partial(actions.scale, workload, dice.randrange(2, now.size(workload)))] = 1.5 * weight
    return moves


@contextmanager
def real_player(programs: Path | None = None) -> Iterator[Player]:
    with reusable_plane(programs) as plane:
        yield Player(plane)
