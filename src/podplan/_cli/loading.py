"""Loading a command's input, with progress and warnings on stderr."""

from typing import TYPE_CHECKING

import click

from podplan._cli.output import print_warnings
from podplan._cli.progress import elapsed_line, progress_line
from podplan._sources.options import InputOptions

if TYPE_CHECKING:
    from podplan._sources.loaded import Loaded


def load_input(inputs: InputOptions) -> "Loaded":
    from podplan._sources.load import load

    if inputs.live:
        with progress_line() as progress:
            loaded = load(inputs, progress)
    else:
        with elapsed_line("reading the input"):
            loaded = load(inputs)
    print_warnings(loaded.warnings)
    return loaded


def load_workloads(inputs: InputOptions) -> "Loaded":
    """Loads the input, and refuses it if it holds no workload."""
    from podplan._sources.load import require_workloads

    if not inputs.paths and inputs.cluster is None and not inputs.live:
        raise click.UsageError("Give a PATH, - for standard input, --cluster or --live.")
    loaded = load_input(inputs)
    require_workloads(loaded)
    return loaded
