"""`podplan sandbox`."""

import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from podplan._cli.options import input_options, load_input
from podplan._cli.output import print_warnings
from podplan._cli.reporting import with_declared_environment
from podplan._errors import InputError
from podplan._reports.escape import printable
from podplan._sources.options import InputOptions
from podplan._wording import counted

if TYPE_CHECKING:
    from podplan._servers.sandbox.run import SandboxAccess


class _WithCommand(click.Command):
    """Treats the arguments after `--` as a command to run. Click would treat them as more paths."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        program: list[str] = []
        if "--" in args:
            split = args.index("--")
            args, program = args[:split], args[split + 1 :] or [os.environ.get("SHELL") or "sh"]
        rest = super().parse_args(ctx, args)
        ctx.params["program"] = program
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND]"]


@click.command(cls=_WithCommand)
@input_options(live=False)
@click.option("--empty", is_flag=True, help="Start with no nodes but those given, in place of the default three.")
@click.option(
    "--kubeconfig",
    metavar="FILE",
    type=click.Path(path_type=Path, readable=False),
    help="Where to write the kubeconfig, once the sandbox answers. By default, a temporary file.",
)
@click.pass_context
def command(ctx: click.Context, inputs: InputOptions, empty: bool, kubeconfig: Path | None, program: list[str]) -> None:
    """Serve a simulated cluster to kubectl and Helm, with the objects in PATH applied.

    It runs until Ctrl-C. With `-- COMMAND` it runs COMMAND against the cluster, and ends with COMMAND's exit status;
    a bare `--` starts your shell.

    \b
    podplan sandbox --cluster zones=3,nodes=6 -- bash
    podplan sandbox manifests/ --kubeconfig sandbox.kubeconfig
    """
    if sys.platform == "win32":
        raise InputError.of("the sandbox needs POSIX signals and process groups; on Windows, run it in WSL")
    import asyncio

    from podplan._servers.sandbox.api.kubeconfig import refuse_foreign
    from podplan._servers.sandbox.run import run_sandbox
    from podplan._sources.load_cluster import without_karpenter

    if kubeconfig:
        refuse_foreign(kubeconfig)
    loaded = without_karpenter(load_input(with_declared_environment(inputs)))

    def announce(ready: "SandboxAccess") -> None:
        print_warnings([*ready.skipped, *(f"{one.object} is not simulated: {one.why}" for one in loaded.not_checked)])
        lines = [f"A sandbox of Kubernetes {loaded.version} with {counted(ready.nodes, 'node')}."]
        lines.append(f"Watch it at {ready.page_url}")
        if not program:
            lines += [f"Use it with: export KUBECONFIG={shlex.quote(str(ready.kubeconfig))}", "Stop it with Ctrl-C."]
        click.echo("\n".join(map(printable, lines)), err=True)

    run = run_sandbox(loaded, empty=empty, seed=inputs.seed, kubeconfig=kubeconfig, command=program, announce=announce)
    ctx.exit(asyncio.run(run))
