"""`podplan explain`."""

import click

from podplan._cli import status
from podplan._cli.options import input_options, load_workloads, text_or_json
from podplan._cli.output import elapsed_line, print_answer
from podplan._cli.reporting import with_declared_environment
from podplan._reports.explanation import draw_explanation
from podplan._sources.options import InputOptions


@click.command("explain")
@input_options()
@click.option(
    "--pod",
    metavar="NAMESPACE/NAME",
    required=True,
    help="A pod without a node, or a workload such as Deployment/default/web, for its next pod.",
)
@text_or_json
def command(inputs: InputOptions, pod: str, output: str) -> None:
    """Show one scheduling decision: what rules each node out, and how the rest rank.

    The input is taken as it stands: no controller runs, and no missing object is assumed. Exits with 1 if no node fits.
    """
    from podplan._analyses.explain.explain import run_explain

    loaded = load_workloads(with_declared_environment(inputs))
    with elapsed_line("deciding"):
        explanation = run_explain(loaded, pod)
    print_answer(explanation, output, draw_explanation)
    click.get_current_context().exit(status.PASSED if explanation.feasible else status.FAILED)
