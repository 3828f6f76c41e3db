"""`podplan snapshot`."""

import sys
from pathlib import Path

import click

from podplan._atomic import write_atomically
from podplan._cli.output import print_warnings, progress_line
from podplan._errors import InputError
from podplan._reports.escape import printable
from podplan._wording import counted


@click.command()
@click.option(
    "-f",
    "--file",
    metavar="FILE",
    default="cluster.snapshot.gz",
    show_default=True,
    help="Where to save it, or - for standard output.",
)
@click.option("--kubeconfig", metavar="FILE", help="The kubeconfig. By default, the one that kubectl would use.")
@click.option("--context", metavar="NAME", help="The kubeconfig context.")
@click.option("-n", "--namespace", metavar="NAME", help="The namespace to read where RBAC forbids reading all.")
def command(file: str, kubeconfig: str | None, context: str | None, namespace: str | None) -> None:
    """Save a live cluster, for --cluster.

    The file holds only what placement needs: no Secrets, environment, commands or arguments.
    """
    from podplan._kube.objects.node import Node
    from podplan._kube.objects.pod import Pod
    from podplan._sources.live.read import read_live
    from podplan._sources.live.snapshot import encode_snapshot, refuse_to_replace_other_data

    if file != "-":
        refuse_to_replace_other_data(Path(file))
    elif sys.stdout.isatty():
        raise InputError.of("a snapshot is compressed; redirect it, or name a file", file="--file")
    with progress_line() as progress:
        reading = read_live(kubeconfig, context, namespace, progress)
    print_warnings(reading.assumptions)
    if file == "-":
        click.echo(encode_snapshot(reading), nl=False)
        return
    write_atomically(Path(file), encode_snapshot(reading))
    nodes, pods = counted(len(reading.inventory.of(Node)), "node"), counted(len(reading.inventory.of(Pod)), "pod")
    click.echo(printable(f"Saved {nodes} and {pods} of Kubernetes {reading.version} to {file}."))
