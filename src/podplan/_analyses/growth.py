"""Grows the assumed cluster until the workloads fit."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from podplan._engine.actors.user import DEPLOY
from podplan._engine.budget import Budget, OutOfBudget
from podplan._engine.release import Release
from podplan._engine.search.seeded_run import SeededRun
from podplan._engine.setup import Setup
from podplan._engine.status import unplaced
from podplan._kube.objects.node import Node
from podplan._sources.clusters.assumed import assumed_nodes
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.limits import MAX_NODES
from podplan._wording import listed


def node_count(loaded: Loaded) -> int:
    return len(loaded.cluster.of(Node))


def resized(loaded: Loaded, nodes: int) -> Loaded:
    others = [obj for obj in loaded.cluster.objects if not isinstance(obj, Node)]
    cluster = Inventory.from_objects([*assumed_nodes(loaded, nodes), *others], "the assumed cluster")
    return replace(loaded, cluster=cluster)


def grown(loaded: Loaded, build: Callable[[Loaded], Setup], deadline: float | None = None) -> Loaded:
    """With the fewest nodes on which every workload fits that fits on any number. A given cluster stays as it is.

    Past the deadline the cluster may be too small, so whatever is asked of it must have the same deadline.
    """
    try:
        return _grown(loaded, build, Budget(float("inf"), deadline)) if loaded.assumed_cluster else loaded
    except OutOfBudget:
        note = "The time ran out before the assumed cluster was grown to fit the workloads; --cluster spares that work."
        return replace(_with_nodes_for_the_steps(loaded), assumptions=(*loaded.assumptions, note))


def _with_nodes_for_the_steps(loaded: Loaded) -> Loaded:
    """A step may name a node that growth would have added, and must not be refused for that."""
    numbers = [int(number) for step in loaded.steps for number in re.findall(r"\bnode-(\d{1,9})\b", step)]
    return resized(loaded, min(MAX_NODES, node_count(loaded) + max(numbers))) if numbers else loaded


def _grown(loaded: Loaded, build: Callable[[Loaded], Setup], budget: Budget) -> Loaded:
    first = node_count(loaded)

    @cache
    def misfits(nodes: int) -> dict[str, int]:
        budget.spend(0)
        setup = build(loaded if nodes == first else resized(loaded, nodes))
        # An update that hangs is a finding, and no reason to grow.
        first_versions = list({spec.workload: spec for spec in reversed(setup.specs)}.values())[::-1]
        script = Release(first_versions, is_upgrade=False).in_order(DEPLOY)
        state = SeededRun("growth", budget).finish(setup.start(), script).state
        waiting = (one for one in state.active if not one.kind.per_node and unplaced(state, one))
        return {workload.id: workload.replicas for workload in waiting}

    if not misfits(first):
        return loaded
    enough = min(MAX_NODES, first * (1 + sum(misfits(first).values())))
    hopeless = misfits(enough).keys()
    sizes = range(first, enough + 1)
    nodes = sizes[bisect_left(sizes, True, hi=len(sizes) - 1, key=lambda size: misfits(size).keys() <= hopeless)]
    if nodes == first:
        return loaded
    helped = listed(sorted(misfits(first).keys() - hopeless))
    note = f"The assumed cluster is grown to {nodes:,} nodes, so that {helped} can fit."
    return replace(resized(loaded, nodes), assumptions=(*loaded.assumptions, note))
