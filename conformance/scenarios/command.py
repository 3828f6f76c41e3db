"""`python -m conformance scenarios`"""

import itertools
import shlex
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import click

from conformance import recordings
from conformance.options import Options, common_options, counted
from conformance.scenarios.compare import predict, steps_with_files
from conformance.scenarios.random_scenario import random_scenario
from conformance.scenarios.runner import Runner, real_cluster
from conformance.scenarios.scenario import Run
from conformance.scenarios.shrink import shrunk, up_to

DEFAULT_SEEDS = range(300)
OUTCOMES_SHOWN = 6


@dataclass
class Tally:
    """A stage is the deploy, or one step, of one scenario."""

    counts: Counter[str] = field(default_factory=Counter)
    missed: list[str] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)
    never_seen_stuck: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        counts = self.counts
        return (
            f"{counts['scenarios']} scenarios, {counts['runs']} runs, {counts['stages']} stages, "
            f"{counts['outcomes']} real outcomes ({counts['stuck']} stuck)\n"
            f"stages with a missed outcome: {_listed(self.missed)}\n"
            f"stages whose search ran out of budget: {_listed(self.unfinished)}; "
            f"real outcomes that these do not list: {counts['unlisted']}\n"
            f"stages that podplan says can stick: {counts['may stick']}; "
            f"of these, never seen stuck: {_listed(self.never_seen_stuck)}"
        )


def _listed(stages: list[str]) -> str:
    return f"{len(stages)} ({', '.join(stages)})" if stages else "0"


@click.command()
@common_options
@click.option("--runs", type=click.IntRange(min=1), default=1, help="Runs of each scenario, each with other delays.")
def scenarios(runs: int, **given: Any) -> None:
    """Run random workloads and steps on the real controllers, and look for each outcome in `simulate --all`."""
    options, tally = Options(**given), Tally()
    for same_scenario in counted(_runs_by_scenario(options, runs)):
        if missed := _compare(list(same_scenario), tally):
            if options.shrink:
                with real_cluster(options.programs) as runner:
                    missed = shrunk(runner, missed)
            _report(missed, options)
    click.echo(tally)
    sys.exit(1 if tally.missed or not tally.counts else 0)


def _runs_by_scenario(options: Options, runs: int) -> Iterator[Iterable[Run]]:
    if options.replay:
        by_name = defaultdict(list)
        for run in recordings.load(options.replay, Run):
            by_name[run.scenario.name].append(run)
        return (saved for name, saved in by_name.items() if options.selects(name))

    def play(runner: Runner, which: tuple[int, int]) -> Run:
        seed, repeat = which
        return runner.run(random_scenario(seed), timing_seed=seed + repeat)

    questions = list(itertools.product(options.seeds or DEFAULT_SEEDS, range(runs)))
    played = recordings.side_by_side(partial(real_cluster, options.programs), play, questions, options.jobs)
    grouped = itertools.groupby(recordings.saving(played, options.save), lambda run: run.scenario.name)
    return (group for _, group in grouped)


def _compare(runs: list[Run], tally: Tally) -> Run | None:
    """Gives the first run with a missed outcome, cut short there."""
    scenario = runs[0].scenario
    tally.counts.update(scenarios=1, runs=len(runs))
    for steps_taken in sorted({outcome.steps_taken for run in runs for outcome in run.outcomes}):
        seen = [(run, outcome) for run in runs for outcome in run.outcomes if outcome.steps_taken == steps_taken]
        stuck = sum(outcome.stuck for _, outcome in seen)
        prediction = predict(scenario, steps_taken, runs[0].kube_version)
        stage = f"{scenario.name}/{steps_taken}"
        tally.counts.update({"stages": 1, "outcomes": len(seen), "stuck": stuck, "may stick": prediction.may_stick})
        if prediction.may_stick and not stuck:
            tally.never_seen_stuck.append(stage)
        if not prediction.complete:
            tally.unfinished.append(stage)
            tally.counts["unlisted"] += sum(not prediction.lists(outcome) for _, outcome in seen)
        for run, outcome in seen:
            if prediction.misses(outcome):
                tally.missed.append(stage)
                return up_to(run, steps_taken)
    return None


def _report(run: Run, options: Options) -> None:
    scenario, real = run.scenario, run.outcomes[-1]
    folder = options.folder_for(run.kube_version, "scenario", scenario.name)
    manifests = recordings.write_objects(folder / "manifests.json", scenario.cluster + scenario.workloads)
    (folder / "events.txt").write_text("\n".join(run.events) + "\n")
    steps = [word for step in steps_with_files(scenario, folder) for word in ("--do", step)]
    prediction = predict(scenario, real.steps_taken, run.kube_version)
    listed = list(prediction.outcomes.values())
    click.echo(f"{scenario.name}: podplan misses an outcome\n  real:    {real}")
    for line in [prediction.error] if prediction.error else listed[:OUTCOMES_SHOWN]:
        click.echo(f"  podplan: {line}")
    if len(listed) > OUTCOMES_SHOWN:
        click.echo(f"  podplan: and {len(listed) - OUTCOMES_SHOWN} more")
    command = ["podplan", "simulate", str(manifests), "--all", *steps, "--kube-version", run.kube_version]
    click.echo(f"  {shlex.join(command)}\n  the real run: {folder / 'events.txt'}")
