"""`size` as text."""

from podplan._analyses.size.result import Goal, NodeGroup, Sizing
from podplan._reports.page import Cell, Page
from podplan._wording import counted, listed

_RARELY_SHORT = ("pods", "ephemeral-storage")


def draw_sizing(page: Page, sizing: Sizing) -> None:
    unmet = [goal.goal for goal in sizing.goals if goal.is_missed]
    exception = f", but no size lets them all {listed(unmet, joiner='or')}" if unmet else ""
    need = f"The workloads need {'at least ' * (not sizing.complete)}{counted(sizing.nodes, 'node')}{exception}."
    stop = "the search was interrupted" if sizing.interrupted else "the time that --budget allows ran out"
    page.paragraph("", (need if sizing.complete else f"Not decided: {stop}. {need}", "bold"))
    for group in sizing.groups:
        page.paragraph("  ", _group(group, is_named=len(sizing.groups) > 1))
    page.gap()
    header: list[Cell] = [(title, "dim") for title in ("goal", "nodes", "set by")]
    rows: list[list[Cell]] = [[goal.goal, _nodes(goal), _set_by(goal)] for goal in sizing.goals]
    rows += ([name, ("not decided", "warning"), ""] for name in sizing.unfinished)
    page.table([header, *rows])
    if tied := [one.workload for goal in sizing.goals for one in goal.unmet if one.zonal_disk]:
        page.gap()
        page.paragraph(
            "",
            f"At any size, the pods of {listed(tied)} wait for their disks when a zone is lost. "
            "The goal 'stay up' asks only that each service of two or more replicas outlasts the loss.",
        )
    sections = {
        "With one node fewer:": [one for goal in sizing.goals for one in goal.set_by],
        "No size meets:": [one for goal in sizing.goals for one in goal.unmet if not one.zonal_disk],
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
    if goal.nodes is not None:
        return f"{goal.nodes:,}"
    rest = f"{goal.nodes_for_the_rest:,}"
    return (f"none ({rest} for the rest)", "error") if goal.is_missed else f"{rest}, but for zonal disks"


def _set_by(goal: Goal) -> str:
    limits = [one for one in goal.unmet if not one.zonal_disk] or goal.set_by
    names = dict.fromkeys(f"{one.workload} [{one.rule}]" for one in limits)
    return listed(names, 3) or "the least: a node in each zone"
