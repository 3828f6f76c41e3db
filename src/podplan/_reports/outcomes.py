"""The answer of `simulate` as text."""

from podplan._reports.page import Page, Span
from podplan._reports.picture import draw_picture
from podplan._reports.text import draw_caveats
from podplan._results import NodeView, Outcome, Picture, PodGroup, Simulation
from podplan._wording import counted

_MOST_OUTCOMES = 8
_MOST_PENDING = 10


def draw_simulation(page: Page, simulation: Simulation, last_step: str | None, *, every_outcome: bool) -> None:
    outcomes = sorted((one for one in simulation.outcomes if not one.mirrored), key=lambda one: not one.stuck)
    for number, outcome in enumerate(outcomes[:_MOST_OUTCOMES], start=1):
        page.gap()
        if len(outcomes) > 1:
            state: Span = ("stuck", "error") if outcome.stuck else ("finishes", "good")
            page.line((f"Outcome {number} of {len(outcomes):,}: ", "bold"), state)
        _draw_outcome(page, outcome, simulation.nodes)
    if len(outcomes) > _MOST_OUTCOMES:
        page.gap()
        page.line((f"... {counted(len(outcomes) - _MOST_OUTCOMES, 'more outcome')} (-o json has them all)", "dim"))
    draw_caveats(page, simulation.assumptions, simulation.not_checked)
    page.gap()
    what = f"`{last_step}`" if last_step else "the deploy"
    stuck = sum(outcome.stuck for outcome in outcomes)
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
    pods = tuple(
        PodGroup(workload=workload, revision=0, node=node, phase="ready", count=count)
        for workload, counts in outcome.placement.items()
        for node, count in counts.items()
    )
    draw_picture(page, Picture(nodes=nodes, pods=pods), indent=2)
    if outcome.nodes_added:
        page.paragraph("  ", f"The cluster grew by {counted(outcome.nodes_added, 'node')}.")
    if outcome.pending or outcome.message:
        page.gap()
    for pending in outcome.pending[:_MOST_PENDING]:
        page.line("  ", (f"{pending.workload}: {counted(pending.count, 'pod')} waiting", "error"))
        page.paragraph("    ", pending.message)
    if len(outcome.pending) > _MOST_PENDING:
        page.line("  ", (f"... and {len(outcome.pending) - _MOST_PENDING:,} more (-o json has them all)", "dim"))
    if outcome.message and all(outcome.message != pending.message for pending in outcome.pending):
        page.paragraph("  ", outcome.message)
