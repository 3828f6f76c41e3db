"""The answer of `simulate` as text."""

from itertools import islice

from podplan._reports.consolidation import draw_consolidation
from podplan._reports.page import Cell, Page, Span
from podplan._reports.picture import draw_picture
from podplan._reports.text import draw_caveats, draw_left_out
from podplan._results import NodeView, Outcome, Picture, PodGroup, Simulation
from podplan._wording import counted, listed

_MOST_OUTCOMES = 8
_MOST_PENDING = 10
_MOST_WORKLOADS_DRAWN = 4
_MOST_WORKLOAD_ROWS = 50
_MOST_ZONE_COLUMNS = 6


def draw_simulation(page: Page, simulation: Simulation, *, steps: tuple[str, ...], every_outcome: bool) -> None:
    outcomes = sorted((one for one in simulation.outcomes if not one.mirrored), key=lambda one: not one.stuck)
    for number, outcome in enumerate(outcomes[:_MOST_OUTCOMES], start=1):
        page.gap()
        if len(outcomes) > 1:
            state: Span = ("stuck", "error") if outcome.stuck else ("finishes", "good")
            page.line((f"Outcome {number} of {len(outcomes):,}: ", "bold"), state)
        _draw_outcome(page, outcome, simulation.nodes)
    page.gap()
    draw_left_out(page, len(outcomes) - _MOST_OUTCOMES, "outcome")
    draw_caveats(page, simulation.assumptions, simulation.not_checked)
    page.gap()
    what = f"`{steps[-1]}`" if steps else "the deploy"
    stuck = sum(outcome.stuck for outcome in outcomes)
    if not outcomes:
        page.paragraph(("Undecided: ", "warning"), "the time ran out before one run had ended; --budget gives it more.")
        return
    if not every_outcome:
        text = f"{what} {'never finishes' if stuck else 'finishes'} in this run. --all gives every outcome."
    elif simulation.complete and stuck in (0, len(outcomes)):
        text = f"{what} finishes in {'no' if stuck else 'every'} run."
    else:
        text = f"{what} finishes in {len(outcomes) - stuck:,} of {counted(len(outcomes), 'outcome')}."
    if not simulation.complete:
        text += " The budget ran out, so there may be other outcomes; --budget gives it more time."
    unstuck: Span = ("Done: ", "good") if simulation.complete else ("Undecided: ", "warning")
    page.paragraph(("Stuck: ", "error") if stuck else unstuck, text)


def _draw_outcome(page: Page, outcome: Outcome, nodes: tuple[NodeView, ...]) -> None:
    if outcome.nodes is not None:
        # Which of the pools' nodes are there differs from outcome to outcome.
        seen = {node.name: node for node in nodes if node.status != "absent"}
        nodes = tuple(
            seen.get(name) or NodeView(name=name, zone=node.zone, status="ready")
            for name, node in outcome.nodes.items()
        )
    if len(outcome.placement) > _MOST_WORKLOADS_DRAWN:
        _draw_by_workload(page, outcome, nodes)
    else:
        pods = tuple(
            PodGroup(workload=workload, revision=0, node=node, phase="ready", count=count)
            for workload, counts in outcome.placement.items()
            for node, count in counts.items()
        )
        draw_picture(page, Picture(nodes=nodes, pods=pods), indent=2)
    if outcome.nodes_added:
        page.paragraph("  ", f"The cluster grew by {counted(outcome.nodes_added, 'node')}.")
    if outcome.consolidation:
        draw_consolidation(page, outcome.consolidation)
    if outcome.evicted is not None:
        evicted = (
            f"{counted(sum(hosts.values()), 'pod')} of {workload} from {listed(hosts)}"
            for workload, hosts in outcome.evicted.items()
        )
        page.paragraph("  ", f"The descheduler's last cycle evicted {listed(evicted) or 'nothing'}.")
    if outcome.message:
        page.gap()
        page.paragraph("  ", outcome.message)
    for pending in outcome.pending[:_MOST_PENDING]:
        page.gap()
        page.line("  ", (f"{pending.workload}: {counted(pending.count, 'pod')} waiting", "error"))
        page.paragraph("    ", pending.message)
    draw_left_out(page, len(outcome.pending) - _MOST_PENDING, "waiting workload")


def _draw_by_workload(page: Page, outcome: Outcome, nodes: tuple[NodeView, ...]) -> None:
    zone_of = {node.name: node.zone for node in nodes if node.status != "absent"}
    zones = sorted(set(filter(None, zone_of.values())))
    zones = zones if len(zones) <= _MOST_ZONE_COLUMNS else []
    rows: list[list[Cell]] = [[(title, "dim") for title in ("", *zones, "nodes")]]
    for workload, counts in islice(outcome.placement.items(), _MOST_WORKLOAD_ROWS):
        by_zone = [sum(count for node, count in counts.items() if zone_of.get(node) == zone) for zone in zones]
        hosts = listed(node if count == 1 else f"{node} x{count:,}" for node, count in counts.items())
        cells = [f"{count or '-':>{len(zone)}}" for zone, count in zip(zones, by_zone, strict=True)]
        rows.append([workload, *cells, hosts or "-"])
    page.table(rows)
    draw_left_out(page, len(outcome.placement) - _MOST_WORKLOAD_ROWS, "workload")
    for status in ("cordoned", "down"):
        if names := [node.name for node in nodes if node.status == status]:
            page.paragraph(("  " + status.capitalize() + ": ", "warning"), listed(names))
