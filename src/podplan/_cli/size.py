"""`podplan size`."""

from pathlib import Path

import click

from podplan._cli import status
from podplan._cli.options import budget_option, input_options, load_workloads, text_or_json, together_option
from podplan._cli.output import print_answer, progress_line
from podplan._cli.reporting import config_options, project_config
from podplan._reports.sizing import draw_sizing
from podplan._sources.options import InputOptions


@click.command("size")
@input_options()
@together_option
@budget_option
@text_or_json
@config_options
def command(
    inputs: InputOptions, together: bool, budget: float | None, output: str, config: Path | None, no_config: bool
) -> None:
    """Find the fewest nodes on which the workloads deploy, roll out, drain, and recover from or outlast a zone's loss.

    The nodes' size and zones come from --cluster, as in zones=3,cpu=8,memory=32Gi; its number of nodes is ignored.

    Exits with 1 if no size meets some goal, unless only because disks stay in a lost zone; with 2 on bad input; and
    with 3 if an answer is not proved or the time ran out.
    """
    from podplan._analyses.check.check import CheckOptions
    from podplan._analyses.environments import Deadline
    from podplan._analyses.size.size import run_size

    context, deadline = click.get_current_context(), Deadline(budget)
    inputs = project_config(config, no_config).fill(inputs)
    loaded = load_workloads(inputs)
    with progress_line() as progress:
        options = CheckOptions(seed=inputs.seed, together=together, budget_seconds=deadline.share(), progress=progress)
        sizing = run_size(loaded, options)
    print_answer(sizing, output, draw_sizing)
    if sizing.interrupted:
        context.exit(status.INTERRUPTED)
    if any(goal.is_missed for goal in sizing.goals):
        context.exit(status.FAILED)
    is_decided = sizing.complete and not any(goal.undecided for goal in sizing.goals)
    context.exit(status.PASSED if is_decided else status.UNDECIDED)
