"""`podplan plan`."""

import dataclasses
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from podplan._cli.options import budget_option, input_options, together_option
from podplan._cli.output import elapsed_line, print_warnings, progress_line
from podplan._cli.reporting import ReportOptions, finish, report_options
from podplan._errors import InputError
from podplan._sources.options import InputOptions

if TYPE_CHECKING:
    from podplan._sources.base.base import Base


@click.command("plan")
@click.option(
    "--base",
    metavar="REVISION|PATH",
    help="What the change starts from. REVISION... is the merge base. With --live or a snapshot, what runs by default.",
)
@input_options()
@report_options("plan")
@together_option
@budget_option
def command(
    base: str | None, inputs: InputOptions, together: bool, budget: float | None, reporting: ReportOptions
) -> None:
    """Show what a change does: what it breaks and mends, in its rollout and afterwards.

    PATH is as for `check`, and is the config's paths or the working directory by default.

    Only what is new can fail it. Exits with 0 if it passed, 1 if it failed, 2 on bad input, and 3 if the change leaves
    an error-level rule undecided.
    """
    from podplan._analyses.check.check import CheckOptions
    from podplan._analyses.environments import Deadline
    from podplan._analyses.plan.plan import Planner, with_default_path

    deadline = Deadline(budget)
    inputs = with_default_path(inputs)
    with elapsed_line("reading the base and the change"):
        planner = Planner(inputs, base, reporting.workloads, partial(_options_at, inputs))
    print_warnings(planner.warnings)
    with progress_line() as progress:
        options = CheckOptions(
            only=reporting.only, workloads=reporting.workloads, seed=inputs.seed, together=together, progress=progress
        )
        answers = planner.judge(options, deadline, strictly=reporting.policy.fail_on == "unguarded")
    finish(answers, inputs, reporting, planner.with_fixes, planner.joined)


def _options_at(inputs: InputOptions, base: "Base") -> InputOptions:
    """The flags, filled from the config file of the revision. If that had none that loads, today's is used."""
    from podplan._reports.gate.config import find_config, read_config
    from podplan._sources.base.base import Revision

    given = click.get_current_context().params
    if given["no_config"] or not isinstance(base, Revision):
        return inputs
    flags = InputOptions(**{one.name: given[one.name] for one in dataclasses.fields(inputs) if one.name in given})
    with suppress(InputError), base.entered():
        if file := Path(base.path_of(str(given["config"]))) if given["config"] else find_config():
            filled = read_config(file).fill(flags)
            return filled if filled.paths or filled.declared else dataclasses.replace(filled, paths=inputs.paths)
    return inputs
