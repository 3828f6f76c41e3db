"""What an Argo Rollout does that is not modelled."""

from collections.abc import Iterator

from podplan._engine.state.workload import Workload
from podplan._engine.state.world import World
from podplan._kube.cluster.pod_class import Spread, Term
from podplan._kube.objects.rollout import Canary, Rollout
from podplan._wording import listed


def about_updates(workload: Workload) -> Iterator[str]:
    owner = workload.owner
    steps = owner.strategy.steps if isinstance(owner, Rollout) and isinstance(owner.strategy, Canary) else ()
    if numbers := [str(number) for number, step in enumerate(steps, 1) if step.experiment]:
        yield f"The pods of the experiment in step {listed(numbers)} of {owner.name} find room, and hinder no others."


def about_pods(world: World, workload: Workload) -> Iterator[str]:
    owner = workload.owner
    if not isinstance(owner, Rollout):
        return
    if owner.metadata.uid and owner.spec.restart_at not in ("", owner.status.restarted_at):
        yield f"The evictions that restartAt asks of {owner.name} finish, and leave its pods where they are."
    if keys := owner.role_keys and sorted(owner.role_keys & _selected_keys(world, workload.namespace)):
        yield f"It makes no difference that {owner.name} changes {listed(keys)}, which a hard rule reads, on its pods."


def _selected_keys(world: World, namespace: str) -> set[str]:
    classes = [variant.cls for one in world.in_namespace[namespace] for variant in world.variants.of(one)]
    rules: list[Spread | Term] = [
        *(one for cls in classes for one in cls.spread),
        *(one for cls in classes for one in cls.terms),
    ]
    selectors = [rule.query.selector for rule in rules if rule.hard and rule.query.selector]
    return {key for one in selectors for key in (*one.match_labels, *(each.key for each in one.match_expressions))}
