"""`podplan fix`."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from podplan._analyses.catalogue import CHECK_RULES
from podplan._analyses.fix.result import Addressed, FixPlan
from podplan._cli import status
from podplan._cli.options import budget_option, input_options, load_each_with_workloads, text_or_json, together_option
from podplan._cli.output import new_page, print_document, print_page, progress_line
from podplan._cli.reporting import config_options, project_config
from podplan._reports.fix_plan import draw_comments, draw_diff, whole_diff
from podplan._reports.json import render_json
from podplan._sources.options import InputOptions

if TYPE_CHECKING:
    from podplan._reports.gate.config import Config
    from podplan._sources.loaded import Loaded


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

    A chart is fixed through its values, and a kustomization in its own files. For standard input or a running
    workload, it prints a patch and says where to make it.

    Exits with 1 if an error is left, with 2 on bad input, and with 3 if an error-level rule is undecided.
    """
    from podplan._analyses.check.check import CheckOptions
    from podplan._analyses.environments import Deadline
    from podplan._analyses.fix.environments import run_fix
    from podplan._reports.gate.waivers import apply_waivers

    deadline = Deadline(budget)
    project = project_config(config, no_config)
    filled = project.fill(inputs)
    environments = load_each_with_workloads(filled)
    with progress_line() as progress:
        plan = run_fix(
            environments,
            CheckOptions(only=only, workloads=workloads, seed=inputs.seed, together=together, progress=progress),
            partial(apply_waivers, configured=project.waivers),
            deadline,
            write=write,
            off_limits=_out_of_reach(project, config, inputs),
            unpicked=partial(_unpicked, filled, environments),
        )
    if output == "json":
        print_document(render_json(plan))
    else:
        _print_text(plan)
    click.get_current_context().exit(_status(plan, write))


def _unpicked(inputs: InputOptions, picked: Sequence["Loaded"]) -> list["Loaded"]:
    """The environments that `--environment` leaves out."""
    from podplan._sources.load import load_environments

    names = {one.environment for one in picked}
    is_repeatable = inputs.environment is not None and "-" not in (*inputs.paths, inputs.cluster)
    everyone = load_environments(replace(inputs, environment=None)) if is_repeatable else []
    return [one for one in everyone if one.environment not in names]


def _out_of_reach(project: "Config", config: Path | None, given: InputOptions) -> dict[Path, str]:
    """The values files outside the repository that only the config file names, which a pull request can change."""
    from podplan._reports.gate.config import find_config
    from podplan._sources.manifests.loose import real, repository_root

    file = config or find_config()
    folder = file.parent if file else Path.cwd()
    root = repository_root(folder) or real(folder)
    named = {real(Path(file)) for one in (project, *project.environments) for file in one.values}
    named -= {real(Path(file)) for file in given.values}
    return {file: "is outside the repository" for file in named if not file.is_relative_to(root)}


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
    is_unwritten = write and any(_is_unwritten(one, plan) for one in plan.fixed if one.level == "error")
    if is_unwritten or verdicts - {"unknown"}:
        return status.FAILED
    return status.UNDECIDED if verdicts else status.PASSED


def _is_unwritten(fixed: Addressed, plan: FixPlan) -> bool:
    """An object, or a release's values, is written whole or not at all, so a later fix can hold back this one."""
    fix = fixed.fixes[0]
    left = (
        one for one in plan.patches if one.object == fixed.workload and one.environment in (None, fixed.environment)
    )
    return bool(fix.patch) or any(one.values or not fix.values for one in left)
