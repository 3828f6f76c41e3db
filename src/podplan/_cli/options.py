"""The flags that several commands share, and the loading of the input that they name."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from podplan._cli.output import elapsed_line, print_warnings, progress_line
from podplan._sources.options import InputOptions

if TYPE_CHECKING:
    from podplan._sources.loaded import Loaded

T = TypeVar("T")
Callback = Callable[..., Any]
Decorator = Callable[[Callback], Callback]

_INPUT_FLAGS: tuple[Decorator, ...] = (
    click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(allow_dash=True, readable=False)),
    click.option(
        "--cluster",
        metavar="FILE|SHAPE",
        help="Nodes, a snapshot, a node-pool file, or a shape such as zones=3,nodes=6,cpu=4,memory=16Gi.",
    ),
    click.option("-f", "--values", metavar="FILE", multiple=True, help="A values file for Helm charts. Repeatable."),
    click.option("--set", "sets", metavar="KEY=VALUE", multiple=True, help="A value for Helm charts. Repeatable."),
    click.option("--release-name", metavar="NAME", help="The name of a Helm chart's release."),
    click.option(
        "--api-versions", metavar="GROUP/VERSION", multiple=True, help="An API that charts find served. Repeatable."
    ),
    click.option("--exclude", metavar="GLOB", multiple=True, help="Leave these paths out. Repeatable."),
    click.option(
        "--environment", metavar="NAME", help="Only this environment: its name, its path, or that path's end."
    ),
    click.option("--download", is_flag=True, help="Fetch the remote charts that the input names, into a cache."),
    click.option("-n", "--namespace", metavar="NAME", help="The namespace of objects that name none."),
    click.option("--kube-version", metavar="VERSION", help="The Kubernetes to follow, such as 1.33 or 1.34.3."),
    click.option("--scheduler-config", metavar="FILE", help="The cluster's KubeSchedulerConfiguration."),
    click.option("--descheduler-policy", metavar="FILE", help="The cluster's DeschedulerPolicy, or its ConfigMap."),
    click.option("--seed", metavar="N", type=click.IntRange(min=0), default=0, help="Seeds every random choice."),
)
_LIVE_FLAGS: tuple[Decorator, ...] = (
    click.option("--live", is_flag=True, help="Read the cluster from its API server. Never writes."),
    click.option("--kubeconfig", metavar="FILE", help="The kubeconfig for --live."),
    click.option("--context", metavar="NAME", help="The kubeconfig context for --live."),
)


def with_flags(callback: Callback, flags: tuple[Decorator, ...]) -> Callback:
    """Adds flags so that `--help` lists them in the order given."""
    for flag in reversed(flags):
        callback = flag(callback)
    return callback


def input_options(*, live: bool = True) -> Decorator:
    """Adds PATH… and the input flags, and passes them to the command as `inputs: InputOptions`.

    Without `live`, the command may have a `--kubeconfig` of its own.
    """
    names = {field.name for field in dataclasses.fields(InputOptions)} - {"declared", "operators", "quorums"}
    if not live:
        names -= {"live", "kubeconfig", "context"}

    def decorate(callback: Callback) -> Callback:
        @functools.wraps(callback)
        def gather(*args: Any, **flags: Any) -> Any:
            inputs = InputOptions(**{name: flags.pop(name) for name in names})
            return callback(*args, inputs=inputs, **flags)

        return with_flags(gather, _INPUT_FLAGS + _LIVE_FLAGS if live else _INPUT_FLAGS)

    return decorate


def _refuse_nan(_context: click.Context, _flag: click.Parameter, seconds: float | None) -> float | None:
    if seconds is not None and not math.isfinite(seconds):
        raise click.BadParameter("give a number of seconds")
    return seconds


text_or_json: Decorator = click.option(
    "-o", "--output", type=click.Choice(["text", "json"]), default="text", help="The format of the result."
)
together_option: Decorator = click.option(
    "--together",
    is_flag=True,
    help="Deploy the workloads at once, not one after another. Of the verdicts, only 'always' assumes input order.",
)
steps_option: Decorator = click.option(
    "--do",
    "steps",
    metavar="STEP",
    multiple=True,
    help="Judge the cluster that this step leaves after the deploy, as in 'resize POOL 6', 'upgrade surge POOL' or "
    "'drain NODE'. 'podplan simulate --help' lists the steps. Repeatable.",
)
budget_option: Decorator = click.option(
    "--budget",
    metavar="SECONDS",
    type=click.FloatRange(min=0),
    callback=_refuse_nan,
    help="A time limit for the whole command, in place of the default budget, which counts work.",
)


def _reading(inputs: InputOptions, load: Callable[[InputOptions, Callable[[int, int, str], None] | None], T]) -> T:
    if inputs.live:
        with progress_line() as progress:
            return load(inputs, progress)
    with elapsed_line("reading the input"):
        return load(inputs, None)


def load_input(inputs: InputOptions) -> "Loaded":
    """Loads the input's one environment."""
    from podplan._sources.load import load

    loaded = _reading(inputs, load)
    print_warnings(loaded.warnings)
    return loaded


def load_each_input(inputs: InputOptions) -> list["Loaded"]:
    from podplan._sources.load import load_environments

    environments = _reading(inputs, load_environments)
    print_warnings(dict.fromkeys(warning for loaded in environments for warning in loaded.warnings))
    return environments


def load_workloads(inputs: InputOptions) -> "Loaded":
    """Loads the input's one environment, and refuses it if it holds no workload."""
    from podplan._sources.load import require_workloads

    loaded = load_input(not_empty(inputs))
    require_workloads(loaded)
    return loaded


def load_each_with_workloads(inputs: InputOptions) -> list["Loaded"]:
    """Loads each environment, and refuses the input if none holds a workload."""
    from podplan._sources.load import require_workloads

    environments = load_each_input(not_empty(inputs))
    require_workloads(*environments)
    return environments


def not_empty(inputs: InputOptions) -> InputOptions:
    if not inputs.paths and inputs.cluster is None and not inputs.live and not inputs.declared:
        raise click.UsageError("Give a PATH, - for standard input, --cluster or --live.")
    return inputs
