"""A PodDisruptionBudget that allows one eviction."""

from collections.abc import Iterator

from podplan._analyses.check.life import Life
from podplan._analyses.check.rules.drain_blocked import DrainBlocked
from podplan._analyses.fix.edit import Edit, Loss
from podplan._analyses.fix.target import Target
from podplan._engine.actors.eviction import status_of
from podplan._kube.objects.meta import FieldPath


def propose(target: Target) -> Iterator[Edit]:
    if target.question is not DrainBlocked:
        return
    context, workload = target.context, target.workload
    variants = context.world.variants.of(workload)
    for budget in {one.id: one for variant in variants for one in context.start.policies.budgets(variant)}.values():
        life, deployed = Life(context, workload), context.deploy(0)
        smallest = context.after(deployed, life.scaling(life.sizes[0]) if life.rescales else None, 0)
        status = status_of(smallest.state, budget)
        if status.disruptions_allowed or not (changes := _one_eviction(target, status.current_healthy)):
            continue
        (_, field), value = next(iter(changes.items()))
        is_alone = status.current_healthy <= 1
        yield Edit(
            target=budget.id,
            changes=changes,
            summary=f"Let the PodDisruptionBudget {budget.name} allow one eviction, with {field}: {value}.",
            loss=Loss.UPTIME if is_alone else Loss.A_POD_FOR_A_WHILE,
            cost=f"{'The only' if is_alone else 'One'} replica is down during a drain.",
        )
        if is_alone and target.owner.has_replica_sets and workload.id not in context.setup.autoscalers:
            yield target.edit(
                f"Run 2 replicas, so that the PodDisruptionBudget {budget.name} can spare one.",
                # It ranks last among mild edits, as podplan cannot tell whether two may run at once.
                Loss.STRICTNESS,
                {("spec", "replicas"): 2},
                "One more pod runs, and the application must bear two copies.",
            )


def _one_eviction(target: Target, healthy: int) -> dict[FieldPath, int | None]:
    """Unlike a number of pods to keep, `maxUnavailable` stays right when the replicas change."""
    if target.workload.scalable:
        return {("spec", "maxUnavailable"): 1, ("spec", "minAvailable"): None}
    return {("spec", "minAvailable"): healthy - 1, ("spec", "maxUnavailable"): None} if healthy > 1 else {}
