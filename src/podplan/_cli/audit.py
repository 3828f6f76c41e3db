"""`podplan audit`."""

import click

from podplan._cli.options import input_options, load_each_input
from podplan._cli.reporting import ReportOptions, finish, report_options
from podplan._errors import InputError
from podplan._sources.options import InputOptions


@click.command("audit")
@input_options()
@report_options("audit")
def command(inputs: InputOptions, reporting: ReportOptions) -> None:
    """Find placement mistakes that need no search, in manifests or in a running cluster.

    Audits the workloads in PATH. With none there, it audits those of --cluster or --live, in all namespaces or in
    the one that -n names.

    Every finding is a warning, so only --strict makes one fail the command.
    """
    from podplan._reports.gate.judging import audit_each

    if not inputs.paths and inputs.cluster is None and not inputs.live and not inputs.declared:
        raise InputError.of("nothing to audit; give a PATH, --cluster or --live")
    finish(audit_each(load_each_input(inputs), reporting.only, reporting.workloads), inputs, reporting)
