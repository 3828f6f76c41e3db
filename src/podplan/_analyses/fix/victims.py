"""Finds the workloads to which a higher priority only passes a lack of room on.

Comparing verdicts misses them. Two workloads that vie for room can both fail already, and those that only run in the
cluster get no verdict.
"""

from collections.abc import Iterator, Sequence

from podplan._analyses.check.check_context import IN_ORDER_RUNS
from podplan._analyses.check.rules.unschedulable import Unschedulable
from podplan._analyses.check.verdicts import Verdicts
from podplan._engine.state.pods import BOUND
from podplan._kube.controllers.node_autoscaler import is_expendable


def victims(before: Verdicts, after: Verdicts, edited: Sequence[str]) -> Iterator[str]:
    """Those that the edited workloads newly outrank, and that then lack room."""
    known = [one for one in after.context.world.workloads if one in before.context.world.workloads]
    ranks = [(_priority(before, one), _priority(after, one)) for one in edited if one in known]
    raised = [(old, new) for old, new in ranks if old < new]
    for other in known if raised else ():
        theirs = _priority(after, other)
        is_outranked = not is_expendable(theirs) and any(old <= theirs < new for old, new in raised)
        if is_outranked and _lacks_room(before, after, other):
            yield other


def _lacks_room(before: Verdicts, after: Verdicts, workload: str) -> bool:
    if workload in after.workloads:
        finding = workload, Unschedulable.rule.name
        return after.fails(*finding) and bool(after.result(*finding).lacks)
    return any(_bound(after, workload, run) < _bound(before, workload, run) for run in range(IN_ORDER_RUNS))


def _priority(verdicts: Verdicts, workload: str) -> int:
    world = verdicts.context.world
    return max((one.cls.priority for one in world.variants.of(world.workloads[workload])), default=0)


def _bound(verdicts: Verdicts, workload: str, run: int) -> int:
    context = verdicts.context
    return context.deploy(run).state.pods(context.world.workloads[workload]).count(BOUND)
