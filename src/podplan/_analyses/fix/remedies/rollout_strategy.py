"""A strategy under which an Argo Rollout needs less room."""

from collections.abc import Iterator

from podplan._analyses.check.rules.rollout_deadlock import RolloutDeadlock
from podplan._analyses.fix.edit import Edit, Loss
from podplan._analyses.fix.remedies.pace import making_way
from podplan._analyses.fix.target import Target
from podplan._kube.controllers.rollout import canary_pace
from podplan._kube.objects.pod import PREFERRED, REQUIRED
from podplan._kube.objects.rollout import BlueGreen, Rollout


def propose(target: Target) -> Iterator[Edit]:
    owner = target.owner
    if target.question is not RolloutDeadlock or not isinstance(owner, Rollout):
        return
    strategy, path = owner.strategy, owner.strategy_path
    if strategy.anti_affinity and strategy.anti_affinity.required:
        yield target.edit(
            "Make the strategy's antiAffinity preferred, so that a new pod can go beside a stable one.",
            Loss.STRICTNESS,
            {(*path, "antiAffinity", PREFERRED): {"weight": 100}, (*path, "antiAffinity", REQUIRED): None},
            "During an update, new and stable pods can share a node.",
        )
    if isinstance(strategy, BlueGreen):
        return
    if not strategy.traffic_routing:
        yield from making_way(target, path, canary_pace(strategy, target.workload.replicas))
    elif not strategy.dynamic_stable_scale:
        yield target.edit(
            "Set dynamicStableScale: true, so that stable pods go as their traffic moves.",
            Loss.PACE,
            {(*path, "dynamicStableScale"): True, (*path, "scaleDownDelaySeconds"): None},
            "An abort has to start stable pods again before it can move the traffic back.",
        )
