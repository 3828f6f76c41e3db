"""A rollout strategy under which an old pod makes way first."""

from collections.abc import Iterator

from podplan._analyses.check.rules.rollout_deadlock import RolloutDeadlock
from podplan._analyses.fix.edit import Edit, Loss
from podplan._analyses.fix.target import Target
from podplan._kube.controllers.deployment import Pace, pace
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.workloads import DaemonSet, Deployment

_STRATEGY = ("spec", "strategy")
_DAEMON_PACE = ("spec", "updateStrategy", "rollingUpdate")


def propose(target: Target) -> Iterator[Edit]:
    owner = target.owner
    if target.question is not RolloutDeadlock:
        return
    if isinstance(owner, Deployment) and owner.spec.strategy.type != "Recreate":
        yield from making_way(
            target, (*_STRATEGY, "rollingUpdate"), pace(owner.spec.strategy, target.workload.replicas)
        )
        yield target.edit(
            "Use the Recreate strategy, so that all old pods go before a new one comes.",
            Loss.UPTIME,
            {(*_STRATEGY, "type"): "Recreate", (*_STRATEGY, "rollingUpdate"): None},
            "Every replica is down during a rollout.",
        )
    elif isinstance(owner, DaemonSet) and owner.spec.update_strategy.rolling_update.max_surge not in (0, "0%"):
        yield target.edit(
            "Set maxSurge: 0 and maxUnavailable: 1, so that a node's old pod goes before its new one comes.",
            Loss.PACE,
            {(*_DAEMON_PACE, "maxSurge"): 0, (*_DAEMON_PACE, "maxUnavailable"): 1},
            "One node at a time is without the pod during a rollout.",
        )


def making_way(target: Target, path: FieldPath, allowed: Pace) -> Iterator[Edit]:
    """Edits of the `maxSurge` and `maxUnavailable` under `path`, which now come to `allowed`."""
    replicas = target.workload.replicas
    surge, unavailable = (*path, "maxSurge"), (*path, "maxUnavailable")
    cost = f"{'The only' if replicas == 1 else 'One'} replica is down during a rollout."
    # A ReplicaSet that a quota has refused retries ever more slowly, so under one a surge only holds things up.
    has_quota = bool(target.context.start.policies.quotas(target.owner.namespace))
    if not allowed.unavailable and not has_quota:
        summary = "Set maxUnavailable: 1, so that an old pod can make way for a new one."
        yield target.edit(summary, Loss.A_POD_FOR_A_WHILE, {unavailable: 1}, cost)
    if not allowed.unavailable:
        summary = "Set maxSurge: 0 and maxUnavailable: 1, so that an old pod goes before a new one comes."
        yield target.edit(summary, Loss.PACE, {surge: 0, unavailable: 1}, cost)
    elif allowed.surge:
        summary = "Set maxSurge: 0, so that old pods go before new ones come."
        yield target.edit(summary, Loss.PACE, {surge: 0}, "A rollout takes longer.")
