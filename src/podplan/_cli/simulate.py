"""`podplan simulate`."""

from functools import partial

import click

from podplan._cli import status
from podplan._cli.options import budget_option, input_options, load_workloads, text_or_json, together_option
from podplan._cli.output import elapsed_line, print_answer
from podplan._cli.reporting import with_declared_environment
from podplan._reports.outcomes import draw_simulation
from podplan._sources.options import InputOptions


@click.command("simulate")
@input_options()
@click.option(
    "--do",
    "steps",
    metavar="STEP",
    multiple=True,
    help="One of the steps above, to take after deploying. 'STEP & scale ID N' and 'STEP & run ID' do not wait for "
    "STEP, which may be 'deploy'. Repeatable.",
)
@click.option("--all", "all_outcomes", is_flag=True, help="Give every possible outcome, in place of one seeded run.")
@together_option
@budget_option
@text_or_json
def command(
    inputs: InputOptions, steps: tuple[str, ...], all_outcomes: bool, together: bool, budget: float | None, output: str
) -> None:
    """Deploy, take each step in turn, and show where the pods end up.

    \b
    Steps:
      restart ID       roll out a new revision of a workload, such as Deployment/default/web
      scale ID N       set its replicas
      run ID           run a Job, a CronJob or a hook again
      apply FILE       apply more manifests, or new versions of the first
      deschedule       run one cycle of the descheduler
      drain NODE       cordon the node and evict its pods
      uncordon NODE    let the node take pods again
      remove NODE      delete the node, and its pods with it
      node-down NODE   lose the node
      zone-down ZONE   lose every node of the zone
      resize POOL N    add nodes, or drain and delete some; a shape's pool is called node
      upgrade [surge] [POOL]
                       replace each node in turn, with or without a spare
      consolidate      let the node autoscaler remove the nodes that it can

    Exits with 1 if an outcome is stuck, and with 3 if none is but the budget ran out.
    """
    from podplan._analyses.environments import Deadline
    from podplan._analyses.simulate.simulate import run_simulation
    from podplan._sources.load import update_reader

    deadline = Deadline(budget)
    inputs = with_declared_environment(inputs)
    loaded = load_workloads(inputs)
    with elapsed_line("simulating"):
        simulation = run_simulation(
            loaded,
            steps,
            all_outcomes=all_outcomes,
            seed=inputs.seed,
            together=together,
            budget_seconds=deadline.share(),
            read=update_reader(inputs, loaded),
        )
    print_answer(simulation, output, partial(draw_simulation, steps=steps, every_outcome=all_outcomes))
    if any(outcome.stuck for outcome in simulation.outcomes):
        click.get_current_context().exit(status.FAILED)
    click.get_current_context().exit(status.PASSED if simulation.complete else status.UNDECIDED)
