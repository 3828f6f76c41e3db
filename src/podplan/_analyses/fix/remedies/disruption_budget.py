"""A PodDisruptionBudget that allows one eviction."""

from collections.abc import Iterator

from podplan._analyses.check.life import Life
from podplan._analyses.check.rules.drain_blocked import DrainBlocked
from podplan._analyses.fix.edit import Edit, Loss
from podplan._analyses.fix.target import Target
from podplan._engine.actors.eviction import status_of


def propose(target: Target) -> Iterator[Edit]:
    if not issubclass(target.question, DrainBlocked):
        return
    context, workload = target.context, target.workload
    variants = context.world.variants.of(workload)
    for budget in {one.id: one for variant in variants for one in context.start.policies.budgets(variant)}.values():
        life, deployed = Life(context, workload), context.deploy(0)
        smallest = context.after(deployed, life.scaling(life.sizes[0]) if life.rescales else None, 0)
        status = status_of(smallest.state, budget)
        healthy = status.current_healthy
        is_alone = healthy <= 1
        # Unlike a number of pods to keep, `maxUnavailable` stays right when the replicas change.
        forms = [("maxUnavailable", 1, "minAvailable")] if workload.scalable else []
        if not is_alone and (not forms or target.is_from_a_chart(budget.id)):
            forms.append(("minAvailable", healthy - 1, "maxUnavailable"))
        if status.disruptions_allowed or not forms:
            continue
        for field, value, other in forms:
            yield Edit(
                target=budget.id,
                changes={("spec", field): value, ("spec", other): None},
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
