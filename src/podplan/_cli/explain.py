"""`podplan explain`."""

import sys
from dataclasses import replace

import click

from podplan._cli import status
from podplan._cli.options import input_options, load_input, not_empty, text_or_json
from podplan._cli.output import elapsed_line, print_answer
from podplan._cli.reporting import with_declared_environment
from podplan._reports.explanation import draw_explanation
from podplan._sources.options import InputOptions, Piped


@click.command("explain")
@input_options()
@click.option(
    "--pod",
    metavar="NAMESPACE/NAME",
    help="A pod without a node, or a workload such as Deployment/default/web, for its next pod. "
    "By default, the one Pending pod.",
)
@click.option("--message", metavar="TEXT", help="A FailedScheduling message, or other pasted text.")
@text_or_json
def command(inputs: InputOptions, pod: str | None, message: str | None, output: str) -> None:
    """Show why a pod is Pending, or where it goes: what rules each node out, and how the rest rank.

    A PATH may also hold a FailedScheduling message, or the output of `kubectl describe pod` or `kubectl get events`.
    The input is taken as it stands: no controller runs, and no missing object is assumed. Exits with 1 if no node fits.
    """
    from podplan._analyses.explain.explain import run_explain
    from podplan._analyses.explain.incident.inputs import sort_inputs

    rest, pasted = sort_inputs(_with_typed_text(with_declared_environment(inputs)), message)
    loaded = load_input(not_empty(rest)) if rest else None
    with elapsed_line("deciding"):
        explanation = run_explain(loaded, pod, pasted)
    print_answer(explanation, output, draw_explanation)
    click.get_current_context().exit(status.PASSED if explanation.answer in ("fits", "placed") else status.FAILED)


def _with_typed_text(inputs: InputOptions) -> InputOptions:
    """The other commands refuse a terminal as `-`. Here, people paste into it."""
    if "-" not in inputs.paths or sys.stdin is None or not sys.stdin.isatty():
        return inputs
    click.echo("Paste the text, and end it with Ctrl-D (on Windows, Ctrl-Z and Enter).", err=True)
    typed = Piped("-", sys.stdin.buffer.read())
    return replace(inputs, paths=tuple(typed if path == "-" else path for path in inputs.paths))
