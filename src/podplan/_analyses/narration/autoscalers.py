"""What a run takes for granted about the autoscalers of pods."""

from collections import defaultdict
from collections.abc import Iterator

from podplan._engine.setup import Setup
from podplan._kube.controllers.pod_autoscaler import in_force
from podplan._kube.objects.keda import ScaledObject
from podplan._wording import counted, listed


def about_autoscalers(setup: Setup) -> Iterator[str]:
    held = defaultdict(list)
    for workload, kind in setup.held_in_range.items():
        held[kind].append(workload.id)
    for kind, ids in held.items():
        yield f"The replicas of {listed(ids)} are brought within the {kind}'s range."
    if setup.woken:
        yield f"The autoscaler scales {listed(one.id for one in setup.woken)} up from zero."
    for one in in_force(setup.loaded.manifests.objects):
        if one.target_id not in setup.world.workloads and not one.metadata.uid:
            yield f"{one.id} scales nothing here, since its target {one.target_id} is no workload of the input."
    named = {one.id for one in setup.named}
    for one in (one for one in in_force(setup.objects) if one.target_id in named):
        chosen = setup.autoscalers.get(one.target_id)
        if one.is_off:
            yield f"{one.id} stays paused, and leaves the replicas as they are."
        elif chosen and chosen.id != one.id:
            yield f"{one.target_id} has several autoscalers. It follows {chosen.id}, and not {one.id}."
        elif isinstance(one, ScaledObject) and one.paused_at is not None:
            yield f"{one.id} stays paused at {counted(one.paused_at, 'replica')}."
