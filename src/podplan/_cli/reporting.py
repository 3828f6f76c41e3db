"""What `check` and `audit` share: the gate's flags, the report's formats and the exit status."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import click
from msgspec import structs

from podplan._analyses.catalogue import RULES_OF
from podplan._atomic import write_atomically
from podplan._cli import status
from podplan._cli.options import Callback, Decorator, with_flags
from podplan._cli.output import new_page, print_document, print_page, print_warnings
from podplan._cli.streams import OutputLost
from podplan._errors import InputError
from podplan._reports.escape import printable
from podplan._reports.formats import FORMATS, draw, render
from podplan._reports.plan_summary import gated
from podplan._reports.summary import FAILING_VERDICTS, Outcome, Policy, outcome
from podplan._results import Outage, Report, Verdict
from podplan._sources.options import InputOptions
from podplan._wording import counted

if TYPE_CHECKING:
    from podplan._reports.gate.baseline import Entry
    from podplan._reports.gate.config import Config
    from podplan._reports.gate.judging import Answers, FixAdder, Joiner
    from podplan._reports.gate.waivers import Waiver
    from podplan._sources.loaded import Loaded

_STATUSES: dict[Outcome, int] = {
    "Passed": status.PASSED,
    "Failed": status.FAILED,
    "Undecided": status.UNDECIDED,
    "Interrupted": status.INTERRUPTED,
}
_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    only: tuple[str, ...]
    """The rules to ask."""
    workloads: tuple[str, ...]
    output: str
    output_file: Path | None
    summary_file: Path | None
    policy: Policy
    waivers: Sequence["Waiver"]
    baseline: Sequence["Entry"]
    update_baseline: Path | None
    named: tuple[str, ...]
    """The cluster and the config, as they were given or found."""


def config_options(callback: Callback) -> Callback:
    flags = (
        click.option("--config", type=_FILE, help="The project's config. By default, the nearest .podplan.yaml."),
        click.option("--no-config", is_flag=True, help="Read no config file."),
    )
    return with_flags(callback, flags)


def _flags(rules: Sequence[str]) -> tuple[Decorator, ...]:
    return (
        click.option(
            "--only",
            metavar="RULE",
            multiple=True,
            type=click.Choice(rules),
            help="Ask only this rule; `podplan rules` lists them. Repeatable.",
        ),
        click.option(
            "--workload",
            "workloads",
            metavar="ID",
            multiple=True,
            help="Ask only about this workload, such as Deployment/default/web. Repeatable.",
        ),
        click.option("-o", "--output", type=click.Choice(FORMATS), default="text", help="The format of the report."),
        click.option("--full", is_flag=True, help="Tell every finding in full, as --workload does for its own."),
        click.option("--output-file", type=_FILE, help="Write the report to FILE, and print it as text too."),
        click.option("--summary-file", type=_FILE, help="Also write the report to FILE as Markdown."),
        click.option(
            "--fail-on",
            type=click.Choice(FAILING_VERDICTS),
            help="The weakest verdict that fails the command.  [default: possible]",
        ),
        click.option(
            "--strict/--no-strict", default=None, help="Fail on warnings, and on anything that was not checked."
        ),
        click.option("--baseline", type=_FILE, help="Fail only on findings that are not in FILE, or are worse now."),
        click.option("--update-baseline", is_flag=True, help="Accept this run's findings into the baseline."),
        config_options,
    )


def report_options(command: Literal["check", "audit", "plan"]) -> Decorator:
    """Adds the gate's flags, and passes them to the command as `reporting: ReportOptions`.

    It goes below `input_options`, and fills `inputs` from the config file.
    """
    rules = (*RULES_OF["check"], *RULES_OF[command]) if command == "plan" else RULES_OF[command]

    def decorate(callback: Callback) -> Callback:
        @functools.wraps(callback)
        def gather(
            inputs: InputOptions,
            only: tuple[str, ...],
            workloads: tuple[str, ...],
            output: str,
            full: bool,
            output_file: Path | None,
            summary_file: Path | None,
            fail_on: Verdict | None,
            strict: bool | None,
            baseline: Path | None,
            update_baseline: bool,
            config: Path | None,
            no_config: bool,
            **flags: Any,
        ) -> Any:
            project = project_config(config, no_config)
            inputs = project.fill(inputs)
            baseline = baseline or (Path(project.baseline) if project.baseline else None)
            reporting = ReportOptions(
                only=only or rules,
                workloads=workloads,
                output=output,
                output_file=output_file,
                summary_file=summary_file,
                policy=Policy(
                    fail_on=fail_on or project.fail_on,
                    strict=project.strict if strict is None else strict,
                    in_full=full or bool(workloads),
                ),
                waivers=project.waivers,
                baseline=_baseline(baseline, update_baseline),
                update_baseline=baseline if update_baseline else None,
                named=tuple(str(one) for one in (inputs.cluster, _config_file(config, no_config)) if one),
            )
            return callback(inputs=inputs, reporting=reporting, **flags)

        return with_flags(gather, _flags(rules))

    return decorate


def project_config(named: Path | None, no_config: bool) -> "Config":
    from podplan._reports.gate.config import Config, read_config

    path = _config_file(named, no_config)
    return read_config(path) if path else Config()


def _config_file(named: Path | None, no_config: bool) -> Path | None:
    from podplan._reports.gate.config import find_config

    if named and no_config:
        raise InputError.of("give --config or --no-config, not both")
    return None if no_config else named or find_config()


def with_declared_environment(inputs: InputOptions) -> InputOptions:
    """For the commands that read no config file, unless `--environment` may name an environment that it declares."""
    if inputs.environment is None:
        return inputs
    project = project_config(None, no_config=False)
    return project.fill(inputs) if project.environments else inputs


def _baseline(path: Path | None, updating: bool) -> Sequence["Entry"]:
    """Read before the work starts, so that a bad file is refused at once, and never overwritten."""
    from podplan._reports.gate.baseline import read_baseline

    if path is None and updating:
        raise InputError.of("needs --baseline FILE, or `baseline` in the config", file="--update-baseline")
    if path is None or (updating and not path.exists()):
        return ()
    if not path.exists():
        raise InputError.of("there is no such baseline; --update-baseline creates it", file=str(path))
    return read_baseline(path)


def finish(
    answers: "Answers",
    inputs: InputOptions,
    options: ReportOptions,
    add_fixes: "FixAdder | None" = None,
    plan: "Joiner | None" = None,
    outages: tuple[Outage, ...] | None = None,
) -> NoReturn:
    """Applies the waivers and the baseline, adds fixes for what they leave, prints the report and exits.

    `plan` joins the answers of a plan, which are about only a part of the input.
    """
    from podplan._analyses.environments import joined
    from podplan._reports.gate.judging import final_report, waived

    for file in filter(None, (options.output_file, options.summary_file)):
        if any(_is_input(file, loaded) for loaded, _ in answers):
            raise InputError.of("is part of the input; name another file for the report", file=str(file))
    answers = waived(answers, options.waivers)
    # A plan adds to the baseline, and drops nothing from it.
    baseline = _settled_baseline(answers, inputs, replace(options, only=()) if plan else options)
    report = structs.replace(final_report(answers, baseline, add_fixes, plan or joined), outages=outages)
    try:
        if options.output == "text" or options.output_file:
            page = new_page()
            draw(page, report, options.policy)
            print_page(page)
        else:
            print_document(render(options.output, report, options.policy, options.named))
    except OutputLost:
        # Otherwise an earlier run's files would pass for this one's.
        _save(report, options)
        raise
    _save(report, options)
    click.get_current_context().exit(_STATUSES[outcome(gated(report), options.policy)])


def _save(report: Report, options: ReportOptions) -> None:
    for file, form in ((options.summary_file, "markdown"), (options.output_file, options.output)):
        if file:
            document = render(form, report, options.policy, options.named)
            write_atomically(file, document.encode(errors="backslashreplace"))


def _is_input(path: Path, loaded: "Loaded") -> bool:
    if not path.exists():
        return False
    files = set()
    for inventory in (loaded.cluster, loaded.manifests):
        # What a server stored comes from a dump, whose first object tells the file as well as its many others.
        written = (obj for obj in inventory.objects if not obj.metadata.uid)
        files |= {inventory.source(obj).file for obj in (*inventory.objects[:1], *written)}
    return any(Path(file).is_file() and path.samefile(file) for file in files)


def _settled_baseline(answers: "Answers", inputs: InputOptions, options: ReportOptions) -> Sequence["Entry"]:
    """The baseline to judge by, saved first under --update-baseline."""
    from podplan._analyses.environments import joined
    from podplan._reports.gate.baseline import updated, write_baseline

    if not options.update_baseline:
        return options.baseline
    report = joined(answers)
    if report.interrupted:
        print_warnings([f"{options.update_baseline} is left as it was, since the run was interrupted"])
        return options.baseline
    entries = updated(options.baseline, report, options.only, options.workloads, picked=inputs.environment is not None)
    write_baseline(options.update_baseline, entries)
    click.echo(printable(f"Saved {counted(len(entries), 'finding')} to {options.update_baseline}."), err=True)
    return entries
