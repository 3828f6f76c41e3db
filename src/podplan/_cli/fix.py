"""`podplan fix`."""

import sys
from functools import partial
from pathlib import Path

import click

from podplan._analyses.catalogue import CHECK_RULES
from podplan._analyses.fix.result import FixPlan
from podplan._cli import status
from podplan._cli.options import budget_option, input_options, load_workloads, text_or_json, together_option
from podplan._cli.output import new_page, print_document, print_page, progress_line
from podplan._cli.reporting import config_options, project_config
from podplan._reports.fix_plan import draw_comments, draw_diff, whole_diff
from podplan._reports.json import render_json
from podplan._sources.options import InputOptions


@click.command("fix")
@input_options()
@click.option("--write", is_flag=True, help="Change the files, and only the lines concerned.")
@click.option(
    "--only",
    metavar="RULE",
    multiple=True,
    type=click.Choice(CHECK_RULES),
    help="Fix only this rule's findings. Repeatable.",
)
@click.option("--workload", "workloads", metavar="ID", multiple=True, help="Fix only this workload. Repeatable.")
@together_option
@budget_option
@text_or_json
@config_options
def command(
    inputs: InputOptions,
    write: bool,
    only: tuple[str, ...],
    workloads: tuple[str, ...],
    together: bool,
    budget: float | None,
    output: str,
    config: Path | None,
    no_config: bool,
) -> None:
    """Print a unified diff of edits after which `check` no longer shows its findings.

    For a chart, a kustomization, standard input or a running workload, it prints a patch and says where to make it.

    Exits with 1 if an error is left, with 2 on bad input, and with 3 if an error-level rule is undecided.
    """
    from podplan._analyses.check.check import CheckOptions
    from podplan._analyses.fix.plan import run_fix
    from podplan._reports.gate.waivers import apply_waivers

    project = project_config(config, no_config)
    inputs = project.fill(inputs)
    loaded = load_workloads(inputs)
    with progress_line() as progress:
        options = CheckOptions(
            only=only,
            workloads=workloads,
            seed=inputs.seed,
            together=together,
            budget_seconds=budget,
            progress=progress,
        )
        plan = run_fix(loaded, options, partial(apply_waivers, configured=project.waivers), write=write)
    if output == "json":
        print_document(render_json(plan))
    else:
        _print_text(plan)
    click.get_current_context().exit(_status(plan, write))


def _print_text(plan: FixPlan) -> None:
    page = new_page(wrap=False)
    draw_comments(page, plan)
    if sys.stdout.isatty():
        draw_diff(page, whole_diff(plan))
        print_page(page)
    else:
        # Byte for byte, or it would not apply.
        print_document(page.text() + whole_diff(plan))


def _status(plan: FixPlan, write: bool) -> int:
    verdicts = {one.verdict for one in plan.remaining if one.level == "error"}
    # An object is written whole or not at all, so a later fix can keep an earlier one out of the file.
    printed = {patch.object for patch in plan.patches}
    errors = (one for one in plan.fixed if one.level == "error")
    is_unwritten = write and any(one.fixes[0].patch or one.workload in printed for one in errors)
    if is_unwritten or verdicts - {"unknown"}:
        return status.FAILED
    return status.UNDECIDED if verdicts else status.PASSED
