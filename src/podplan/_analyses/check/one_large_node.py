"""A bad state under Karpenter: a workload comes up on a large node that was bought for something else."""

from collections.abc import Iterator

from podplan._analyses.check.check_context import CheckContext
from podplan._analyses.check.proofs.bought import pools_for
from podplan._engine.actors.karpenter.buying import add_nodes
from podplan._engine.search.seeded_run import SeededRun
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant
from podplan._kube.controllers.karpenter.provisioning import remaining_limits


def on_one_large_node(context: CheckContext, variant: PodVariant) -> Iterator[State]:
    """For each pool, the state in which only this workload is deployed, once the pool has its largest node."""
    workload = variant.workload
    for pool in pools_for(context.world, variant.cls):
        affordable = pool.within(remaining_limits(context.start.scheduler().cluster, pool))
        if offerings := pool.of(pool.selected_by(variant.cls) & affordable):
            state = context.start.copy()
            state.active = {one: None for one in state.active if one is workload}
            add_nodes(state, [max(offerings, key=lambda one: one.size.get("cpu", 0))], ready=True)
            run = SeededRun(f"{context.seed} large", context.budget(float("inf")), scope={workload})
            yield run.finish(state, context.any_order).state
