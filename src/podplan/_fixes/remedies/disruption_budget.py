"""A PodDisruptionBudget that allows one eviction."""

from collections.abc import Iterator

from podplan._fixes.edit import Edit, Loss
from podplan._fixes.subject import Subject
from podplan._objects.meta import FieldPath
from podplan._objects.workloads import Deployment
from podplan._simulation.steps.eviction import status_of


def propose(subject: Subject) -> Iterator[Edit]:
    if subject.rule != "drain-blocked":
        return
    inquiry, workload = subject.inquiry, subject.workload
    kinds = inquiry.world.kinds.of(workload)
    for budget in {one.id: one for kind in kinds for one in inquiry.start.policies.budgets(kind)}.values():
        status = status_of(inquiry.run(0).state, budget)
        if status.disruptions_allowed or not (changes := _one_eviction(subject, status.current_healthy)):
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
        if is_alone and isinstance(subject.owner, Deployment) and workload.id not in inquiry.setup.autoscalers:
            yield subject.edit(
                f"Run 2 replicas, so that the PodDisruptionBudget {budget.name} can spare one.",
                # It ranks last among mild edits, as podplan cannot tell whether two may run at once.
                Loss.STRICTNESS,
                {("spec", "replicas"): 2},
                "One more pod runs, and the application must bear two copies.",
            )


def _one_eviction(subject: Subject, healthy: int) -> dict[FieldPath, int | None]:
    """Unlike a number of pods to keep, `maxUnavailable` stays right when the replicas change."""
    if subject.workload.scalable:
        return {("spec", "maxUnavailable"): 1, ("spec", "minAvailable"): None}
    return {("spec", "minAvailable"): healthy - 1, ("spec", "maxUnavailable"): None} if healthy > 1 else {}
