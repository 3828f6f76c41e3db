"""The Deployment controller: how large each ReplicaSet should be."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from podplan._kube.objects.quantity import scaled
from podplan._kube.objects.workloads import DeploymentStrategy


class Pace(NamedTuple):
    """How many pods a rollout may run above, and lack below, the number of replicas."""

    surge: int
    unavailable: int


class ReplicaSetCounts(NamedTuple):
    size: int
    """`spec.replicas`."""
    available: int
    has_pods: bool
    """Whether any pod is left, terminating ones included."""


def pace(strategy: DeploymentStrategy, replicas: int) -> Pace:
    if strategy.type == "Recreate":
        return Pace(0, replicas)
    surge = scaled(strategy.rolling_update.max_surge, replicas, round_up=True)
    unavailable = scaled(strategy.rolling_update.max_unavailable, replicas, round_up=False)
    # Two percentages can both round to zero, which would allow no step at all.
    return Pace(surge, min(replicas, unavailable if surge or unavailable else 1))


def next_sizes(strategy: DeploymentStrategy, replicas: int, sets: Sequence[ReplicaSetCounts]) -> list[int]:
    """The sizes after one sync. `sets` runs from the oldest ReplicaSet to that of the present template."""
    *old, new = sets
    old_sizes = [counts.size for counts in old]
    if strategy.type == "Recreate":
        must_wait = any(counts.size or counts.has_pods for counts in old)
        return [*(0 for _ in old), new.size if must_wait else replicas]
    allowed = pace(strategy, replicas)
    new_size = min(replicas, max(new.size, replicas + allowed.surge - sum(old_sizes)))
    if new_size != new.size:
        return [*old_sizes, new_size]
    return [*_shrunk(old, keep=replicas - allowed.unavailable - new.available), new.size]


def _shrunk(old: Sequence[ReplicaSetCounts], keep: int) -> list[int]:
    """Brings the old ReplicaSets down to `keep` pods in all: unavailable pods first, then the oldest."""
    sizes = [counts.size for counts in old]
    if any(0 < counts.size < counts.available for counts in old):
        return sizes  # The last cut has not shown in the status yet.
    excess = sum(sizes) - keep
    for floors in ([counts.available for counts in old], [0] * len(old)):
        for index, floor in enumerate(floors):
            cut = max(0, min(excess, sizes[index] - floor))
            sizes[index] -= cut
            excess -= cut
    return sizes


def sizes_after_scaling(
    strategy: DeploymentStrategy, before: int, after: int, sets: Sequence[ReplicaSetCounts]
) -> list[int]:
    """The sizes once `replicas` has changed. In mid-rollout the change is shared out in proportion."""
    sizes = [counts.size for counts in sets]
    active = [index for index, size in enumerate(sizes) if size]
    newest = len(sets) - 1
    if len(active) <= 1 or sets[newest].size == sets[newest].available == after == before:
        only = active[0] if len(active) == 1 else newest
        return [after if index == only else 0 for index in range(len(sets))]
    if strategy.type == "Recreate":
        return sizes
    ceiling = after + pace(strategy, after).surge if after else 0
    growth = ceiling / max(1, before + pace(strategy, before).surge)
    to_share = ceiling - sum(sizes)
    growing = to_share > 0
    active.sort(key=lambda index: (-sizes[index], -index if growing else index))
    for index in active:
        if to_share:
            fair = math.floor(sizes[index] * growth + 0.5) - sizes[index]
            share = min(fair, to_share) if growing else max(fair, to_share)
            sizes[index] += share
            to_share -= share
    sizes[active[0]] = max(0, sizes[active[0]] + to_share)
    return sizes
