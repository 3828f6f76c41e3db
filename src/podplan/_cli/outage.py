"""`podplan outage`."""

from pathlib import Path

import click

from podplan._cli import status
from podplan._cli.options import budget_option, input_options, load_each_with_workloads, steps_option, together_option
from podplan._cli.output import print_answer, print_document, progress_line
from podplan._cli.reporting import config_options, project_config
from podplan._reports.outage.text import draw_outages
from podplan._sources.options import InputOptions


@click.command("outage")
@input_options()
@click.option(
    "--workload", "workloads", metavar="ID", multiple=True, help="Judge only this workload's service. Repeatable."
)
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json", "markdown", "html"]),
    default="text",
    help="The format of the table.",
)
@steps_option
@together_option
@budget_option
@config_options
def command(
    inputs: InputOptions,
    workloads: tuple[str, ...],
    output: str,
    steps: tuple[str, ...],
    together: bool,
    budget: float | None,
    config: Path | None,
    no_config: bool,
) -> None:
    """Show what is left of each service when a zone, or its worst node, is lost.

    A service is a workload, or the workloads that share the work behind one Service. Each cell is the worst case that
    was found to be possible.

    Exits with 1 if a service of two or more replicas goes down or loses its quorum, or if a step fails; with 2 on bad
    input; and with 3 if the time of --budget ran out first.
    """
    from podplan._analyses.check.check import CheckOptions
    from podplan._analyses.environments import Deadline
    from podplan._analyses.outage.environments import outage_of_each
    from podplan._analyses.simulate.script import with_steps

    deadline = Deadline(budget)
    inputs = project_config(config, no_config).fill(inputs)
    environments = with_steps(load_each_with_workloads(inputs), steps, inputs)
    with progress_line() as progress:
        options = CheckOptions(workloads=workloads, seed=inputs.seed, together=together, progress=progress)
        report = outage_of_each(environments, options, deadline)
    if output == "markdown":
        from podplan._reports.outage.markdown import render_markdown

        print_document(render_markdown(report))
    elif output == "html":
        from podplan._reports.outage.html import render_html

        print_document(render_html(report))
    else:
        print_answer(report, output, draw_outages)
    click.get_current_context().exit(
        status.FAILED
        if report.casualties or report.failed_steps
        else status.PASSED
        if report.complete
        else status.UNDECIDED
    )
