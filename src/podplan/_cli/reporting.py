"""What `check` and `audit` share: the report's flags, its formats and the exit status."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import click

from podplan._cli import status
from podplan._cli.options import Callback, Decorator, with_flags
from podplan._cli.output import new_page, print_document, print_page
from podplan._reports.json import render_json
from podplan._reports.policy import FAILING_VERDICTS, Policy
from podplan._reports.text import draw_report
from podplan._results import Report, Verdict

if TYPE_CHECKING:
    from podplan._inputs.loaded import Loaded


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    output: str
    policy: Policy


_FLAGS: tuple[Decorator, ...] = (
    click.option(
        "-o", "--output", type=click.Choice(["text", "json"]), default="text", help="The format of the report."
    ),
    click.option(
        "--fail-on",
        type=click.Choice(FAILING_VERDICTS),
        default="possible",
        show_default=True,
        help="The weakest verdict that fails the command.",
    ),
    click.option("--strict", is_flag=True, help="Fail on warnings, and on anything that was not checked."),
)


def report_options(callback: Callback) -> Callback:
    """Adds the report's flags, and passes them to the command as `reporting: ReportOptions`."""

    @functools.wraps(callback)
    def gather(output: str, fail_on: Verdict, strict: bool, **flags: Any) -> Any:
        policy = Policy(fail_on=fail_on, strict=strict)
        return callback(reporting=ReportOptions(output=output, policy=policy), **flags)

    return with_flags(gather, _FLAGS)


def finish(report: Report, loaded: "Loaded", options: ReportOptions) -> NoReturn:
    """Prints the report and exits."""
    if options.output == "json":
        print_document(render_json(report))
    else:
        page = new_page()
        draw_report(page, report, options.policy)
        print_page(page)
    click.get_current_context().exit(_exit_status(report, options.policy))


def _exit_status(report: Report, policy: Policy) -> int:
    if report.interrupted:
        return status.INTERRUPTED
    if policy.fails_report(report):
        return status.FAILED
    return status.UNDECIDED if any(map(policy.undecided, report.results)) else status.PASSED
