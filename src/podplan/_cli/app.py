"""The `podplan` program: finds the command, and turns failures into exit statuses."""

import atexit
import gc
import importlib
import os
import sys
from pathlib import Path
from typing import NoReturn

import click

from podplan._cli import status
from podplan._cli.ending import status_of, unwind_on_termination
from podplan._cli.streams import guard_streams
from podplan._errors import InputError
from podplan._reports.escape import printable

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
# The summaries are listed here so that `podplan --help` imports no command.
_COMMANDS = {
    "check": "Find rollouts, drains and outages that go wrong.",
    "plan": "Show what a change breaks and mends.",
    "outage": "Show what is left of each service when a zone or a node is lost.",
    "simulate": "Deploy, take some steps, and show where the pods end up.",
    "explain": "Show why a pod goes to a node, or to none.",
    "audit": "Find placement mistakes that need no search.",
    "fix": "Print or apply verified fixes.",
    "size": "Find the smallest cluster that the workloads need.",
    "rules": "Describe the rules.",
    "snapshot": "Save a live cluster, for --cluster.",
    "sandbox": "Serve a simulated cluster to kubectl.",
    "scheduler": "Run as a second scheduler on a real cluster.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"podplan._cli.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            import difflib

            near = difflib.get_close_matches(args[0], _COMMANDS, n=1)
            ctx.fail(f"No such command {args[0]!r}." + (f" Did you mean {near[0]!r}?" if near else ""))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except InputError as error:
            for problem in error.problems:
                lines = (printable(line) for line in str(problem).split("\n"))
                click.echo("error: " + "\n    ".join(lines), err=True)
            ctx.exit(status.BAD_INPUT)
        except KeyboardInterrupt:
            click.echo("interrupted", err=True)
            ctx.exit(status.INTERRUPTED)
        except (EOFError, BrokenPipeError) as error:
            # Click would take these for the user's doing, and end in silence.
            raise RuntimeError(repr(error)) from error


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="podplan", message="podplan %(version)s")
def app() -> None:
    """Plan Kubernetes pod placement before the cluster does it.

    \b
    podplan plan --base origin/main
    podplan check manifests/
    helm template shop ./chart | podplan check - --cluster zones=3,nodes=6
    podplan explain --live --pod default/web-6d4b75cb6d-x7k2p
    """


def main() -> NoReturn:
    # Starting NumPy's thread pool takes longer than a small check, and podplan does no linear algebra.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Searches make many small objects and few reference cycles, so frequent garbage collection wastes time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Freezing the heap skips the garbage collection that Python would run at exit.
    atexit.register(gc.freeze)
    guard_streams()
    unwind_on_termination()
    name = "kubectl podplan" if Path(sys.argv[0]).stem == "kubectl-podplan" else "podplan"
    # On Windows, Click would expand the globs of --exclude and the variables in --set.
    sys.exit(status_of(lambda: app.main(prog_name=name, standalone_mode=False, windows_expand_args=False)))
