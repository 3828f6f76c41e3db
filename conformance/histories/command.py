"""`python -m conformance histories`"""

import shlex
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import click

from conformance import recordings
from conformance.histories.compare import Tally, ask_podplan, write_input
from conformance.histories.history import History, Observation
from conformance.histories.player import Player, real_player
from conformance.histories.random_case import random_case
from conformance.options import Options, common_options, counted

DEFAULT_SEEDS = range(300)


@click.command()
@common_options
@click.option("--record-only", is_flag=True, help="Only save the histories, and do not ask podplan.")
@click.option(
    "--failed-only", is_flag=True, help="Faster: ask only about workloads that failed, and count only theirs."
)
@click.option("--budget", type=click.FloatRange(min=0, min_open=True), help="Seconds for each `check`.")
def histories(record_only: bool, failed_only: bool, budget: float | None, **given: Any) -> None:
    """Try to break each `never` of `check` with a random history on the real control plane."""
    options, tally = Options(**given), Tally()
    if options.shrink:
        raise click.UsageError("histories cannot be shrunk")
    if record_only and (options.replay or not options.save):
        raise click.UsageError("--record-only needs --save, and cannot go with --replay")
    if record_only:
        for history in _histories(options):
            click.echo(f"{history.case.name}: {len(history.steps)} steps in {history.seconds} s")
        return
    for history in counted(_histories(options)):
        verdicts = ask_podplan(history, budget, failed_only)
        if isinstance(verdicts, str):
            tally.cases["error"].append(history.case.name)
            click.echo(f"{history.case.name}: podplan fails\n{verdicts}{_reproduction(history, options)}")
        elif broken := tally.add(history, verdicts):
            click.echo("\n".join([*(_described(history, each) for each in broken), _reproduction(history, options)]))
    click.echo(tally)
    sys.exit(1 if tally.cases["broken"] or tally.cases["error"] or not tally.histories else 0)


def _histories(options: Options) -> Iterator[History]:
    if options.replay:
        return (each for each in recordings.load(options.replay, History) if options.selects(each.case.name))

    def play(player: Player, seed: int) -> History:
        return player.play(random_case(seed), seed)

    start = partial(real_player, options.programs)
    return recordings.saving(
        recordings.side_by_side(start, play, options.seeds or DEFAULT_SEEDS, options.jobs), options.save
    )


def _described(history: History, failure: Observation) -> str:
    return (
        f"{history.case.name}: {failure.workload} has {failure.rule}, which podplan says it never has\n"
        f"  after: {'; '.join(history.steps[: failure.step + 1])}\n  real:  {failure.detail}"
    )


def _reproduction(history: History, options: Options) -> str:
    folder = options.folder_for(history.kube_version, "history", history.case.name)
    paths, cluster = write_input(history, folder)
    (folder / "events.txt").write_text("\n".join(history.events) + "\n")
    command = ["podplan", "check", *map(str, paths), "--cluster", str(cluster), "--kube-version", history.kube_version]
    return f"  {shlex.join(command)}\n  the real run: {folder / 'events.txt'}"
