"""`python -m conformance rehearse`"""

import sys
from collections import Counter
from pathlib import Path

import click
import yaml

from conformance.options import programs_option
from conformance.plane.client import ApiError, Json
from conformance.scenarios.runner import real_cluster
from conformance.scenarios.scenario import Scenario


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--do", "steps", multiple=True, help="A step, as `podplan simulate` takes it.")
@click.option("--runs", type=click.IntRange(min=1), default=1, help="Runs, each with other delays.")
@click.option("--events", is_flag=True, help="Print what happened in each run.")
@programs_option
def rehearse(files: tuple[Path, ...], steps: tuple[str, ...], runs: int, events: bool, programs: Path | None) -> None:
    """Deploy the FILES, which include the Nodes, on a throwaway real control plane, then take the steps.

    Exit status 1 if a run ends stuck.
    """
    updates = {step.removeprefix("apply ") for step in steps if step.startswith("apply ")}
    objects = [obj for file in files for obj in _read(file)]
    scenario = Scenario.of(objects, steps, {name: _only_workload(Path(name)) for name in updates})
    if not scenario.workloads:
        raise click.UsageError("the files hold no workload")
    endings: Counter[str] = Counter()
    stuck = False
    with real_cluster(programs) as runner:
        for timing_seed in range(runs):
            try:
                run = runner.run(scenario, timing_seed)
            except (ApiError, ValueError) as error:
                raise click.UsageError(str(error)) from None
            if events:
                click.echo("\n".join(run.events))
            endings["\n    ".join([str(run.outcomes[-1]), *run.outcomes[-1].messages])] += 1
            stuck |= run.stuck
    for ending, count in endings.most_common():
        click.echo(f"{count} of {runs} {ending}")
    sys.exit(1 if stuck else 0)


def _read(file: Path) -> list[Json]:
    try:
        documents = [each for each in yaml.safe_load_all(file.read_bytes()) if each]
    except (OSError, yaml.YAMLError) as error:
        raise click.UsageError(f"{file}: {error}") from None
    if not all(isinstance(each, dict) and "kind" in each for each in documents):
        raise click.UsageError(f"{file} holds a document that is not a Kubernetes object")
    return [obj for each in documents for obj in (each["items"] if each["kind"].endswith("List") else [each])]


def _only_workload(file: Path) -> Json:
    workloads = Scenario.of(_read(file)).workloads
    if len(workloads) != 1:
        raise click.UsageError(f"{file} must hold one workload, not {len(workloads)}")
    return workloads[0]
