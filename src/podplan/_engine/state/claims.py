"""The volumes of claims that have no lasting name: those of ephemeral volumes, and those that have been deleted.

Pods are counted and not named, so such a claim is named after its volume or topology. A pod that has to be told from
its siblings by its ephemeral volumes is a variant of its own for as long as that matters.
"""

from collections.abc import Mapping
from dataclasses import replace

from podplan._engine.state.pods import Phase
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant, Workload
from podplan._kube.cluster.storage import ClaimBinding

REGROUP = "regroup"
"""The action of an event in which a pod only changes its variant."""


def regroup(state: State, variant: PodVariant, phase: Phase, node: int, volumes: Mapping[str, ClaimBinding]) -> None:
    """Changes one pod into the variant whose ephemeral volumes, by name, have exactly these bindings."""
    world, plain = state.world, variant.plain or variant
    held = tuple(sorted(volumes.items()))
    if held and (plain, held) not in world.volume_holders:
        cls = plain.cls.with_claims({name: binding.claim for name, binding in held})
        world.volume_holders[plain, held] = replace(plain, cls=cls, plain=plain, ephemeral=held)
        for binding in volumes.values():
            if binding.volume is None:
                world.cluster.bind_volume(binding)  # Its name says its topology, so this holds in every state.
    holder = world.volume_holders[plain, held] if held else plain
    if holder is not variant:
        state.begin(REGROUP, variant.workload)
        state.move(variant, phase, None, node)
        state.move(holder, None, phase, node)


def delete_claim(state: State, workload: Workload, claim: str) -> None:
    """Deletes the claim. Its volume stays taken, as Released, until it is reclaimed."""
    binding = state.pods(workload).volumes.get(claim)
    state.release_volume(workload, claim)
    if binding and binding.volume:
        state.bind_volume(workload, binding.unnamed())


def released_volumes(state: State, workload: Workload) -> list[ClaimBinding]:
    """The volumes that the workload's deleted claims have left behind."""
    pods = state.pods(workload)
    unnamed = [binding for binding in pods.volumes.values() if binding.is_unnamed]
    held = {binding for variant, _ in pods.groups for _, binding in variant.ephemeral} if unnamed else ()
    return [binding for binding in unnamed if binding not in held]
