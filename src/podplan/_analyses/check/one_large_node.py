"""Bad states under Karpenter: a workload comes up on a large node that was bought for something else."""

from collections.abc import Callable, Iterator, Sequence

from podplan._analyses.check.check_context import CheckContext, Trial
from podplan._analyses.check.proofs.bought import pools_for
from podplan._engine.actors.karpenter.buying import add_nodes
from podplan._engine.search.seeded_run import SeededRun
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant
from podplan._kube.controllers.karpenter.pools import Offering
from podplan._kube.controllers.karpenter.provisioning import remaining_limits


def on_one_large_node(
    context: CheckContext, variant: PodVariant, trials: Callable[[State], Sequence[Trial]]
) -> Iterator[State]:
    """The ends of the trials, with only this workload deployed, and each again once another zone has got a node."""
    scope = {variant.workload}
    run = SeededRun(f"{context.seed} large", context.budget(float("inf")), scope=scope)
    start = context.start.copy()
    start.active = {one: None for one in start.active if one in scope}
    if not (on_sale := _on_sale(start, variant)):
        return
    largest = max(on_sale, key=lambda one: one.size.get("cpu", 0))
    add_nodes(start, [largest], ready=True)
    deployed = run.finish(start, context.any_order).state
    for trial in trials(deployed):
        state = deployed.copy()
        if trial:
            trial.start(state, scope)
        yield (state := run.finish(state).state)
        if other := next((one for one in _on_sale(state, variant) if one.node.zone != largest.node.zone), None):
            add_nodes(state := state.copy(), [other], ready=True)
            yield state


def _on_sale(state: State, variant: PodVariant) -> list[Offering]:
    """What the pod may use, and the limits still allow."""
    cluster = state.scheduler().cluster
    return [
        offering
        for pool in pools_for(state.world, variant.cls)
        for offering in pool.of(pool.selected_by(variant.cls) & pool.within(remaining_limits(cluster, pool)))
    ]
