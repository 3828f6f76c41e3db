"""`podplan check`."""

import click

from podplan._cli.options import budget_option, input_options, load_each_with_workloads, steps_option, together_option
from podplan._cli.output import progress_line
from podplan._cli.reporting import ReportOptions, finish, report_options
from podplan._sources.options import InputOptions

_PARTS_OF_THE_TIME = 4
"""The table of outages gets one of so many parts of `--budget`."""


@click.command("check")
@input_options()
@report_options("check")
@steps_option
@together_option
@budget_option
def command(
    inputs: InputOptions, steps: tuple[str, ...], together: bool, budget: float | None, reporting: ReportOptions
) -> None:
    """Find rollouts, drains and outages that go wrong, in any order of events.

    PATH is a file, a folder, a Helm chart, a folder with a kustomization, or - for standard input.

    Exits with 0 if it passed, 1 if it failed, 2 on bad input, and 3 if an error-level rule is undecided.
    """
    from podplan._analyses.check.check import CheckOptions
    from podplan._analyses.environments import Deadline
    from podplan._analyses.outage.environments import outage_of_each
    from podplan._analyses.simulate.script import with_steps
    from podplan._reports.gate.judging import check_each

    deadline = Deadline(budget)
    environments = with_steps(load_each_with_workloads(inputs), steps, inputs)
    with progress_line() as progress:
        options = CheckOptions(
            only=reporting.only, workloads=reporting.workloads, seed=inputs.seed, together=together, progress=progress
        )
        outages = None
        if reporting.output == "html":
            outages = outage_of_each(environments, options, Deadline(deadline.share(_PARTS_OF_THE_TIME))).outages
        answers, add_fixes = check_each(environments, options, deadline)
    finish(answers, inputs, reporting, add_fixes, outages=outages)
