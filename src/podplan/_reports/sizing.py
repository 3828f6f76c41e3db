"""`size` as text."""

from podplan._analyses.size.result import Goal, NodeGroup, Sizing
from podplan._reports.page import Cell, Page
from podplan._wording import counted, listed

_RARELY_SHORT = ("pods", "ephemeral-storage")


def draw_sizing(page: Page, sizing: Sizing) -> None:
    unmet = [goal.goal for goal in sizing.goals if goal.nodes is None]
    exception = f", but no size lets them all {listed(unmet, joiner='or')}" if unmet else ""
    page.paragraph("", (f"The workloads need {counted(sizing.nodes, 'node')}{exception}.", "bold"))
    for group in sizing.groups:
        page.paragraph("  ", _group(group, is_named=len(sizing.groups) > 1))
    page.gap()
    header: list[Cell] = [(title, "dim") for title in ("goal", "nodes", "set by")]
    page.table([header, *([goal.goal, _nodes(goal), _set_by(goal)] for goal in sizing.goals)])
    sections = {
        "With one node fewer:": [one for goal in sizing.goals for one in goal.set_by],
        "No size meets:": [one for goal in sizing.goals for one in goal.unmet],
        "Not proved, though no sampled run fails:": [one for goal in sizing.goals for one in goal.undecided],
    }
    for title, limits in sections.items():
        lines = {(one.workload, one.rule): f"{one.workload} [{one.rule}] {one.message}" for one in limits}
        page.bullets((title, "bold"), lines.values())
    page.bullets(("Not checked:", "bold"), (f"{one.object}: {one.why}" for one in sizing.not_checked))
    page.bullets(("Assumptions:", "bold"), sizing.assumptions)


def _group(group: NodeGroup, *, is_named: bool) -> str:
    size = ", ".join(f"{name}={room}" for name, room in group.allocatable.items() if name not in _RARELY_SHORT)
    zones = f" in {listed(group.zones)}" if group.zones else ""
    return f"{group.name + ': ' if is_named else ''}{counted(group.nodes, 'node')} with {size}{zones}"


def _nodes(goal: Goal) -> Cell:
    return (f"none ({goal.nodes_for_the_rest:,} for the rest)", "error") if goal.nodes is None else f"{goal.nodes:,}"


def _set_by(goal: Goal) -> str:
    limits = goal.unmet or goal.set_by
    names = dict.fromkeys(f"{one.workload} [{one.rule}]" for one in limits)
    return listed(names, 3) or "the least: a node in each zone"
