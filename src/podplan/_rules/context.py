"""Weakens results that rest on something that podplan assumed or could not see."""

from bisect import bisect_left
from collections.abc import Callable, Collection
from functools import cache

from msgspec.structs import replace

from podplan._inputs.loaded import Loaded
from podplan._manifests.limits import MAX_NODES
from podplan._results import Result
from podplan._rules.arguments.scene import Scenes
from podplan._rules.decide import decide
from podplan._rules.workload import FAILING, QUESTIONS
from podplan._simulation.growth import node_count, resized
from podplan._wording import counted, listed

_STORAGE_KINDS = ("PersistentVolume", "PersistentVolumeClaim", "StorageClass", "CSINode", "CSIDriver")
_RULES_THAT_READ = {
    "PodDisruptionBudget": ("drain-blocked",),
    "HorizontalPodAutoscaler": ("scale-up-blocked", "scale-down-skew"),
    "CronJob": (),
}
_GROWTH_CANNOT_HELP = ("scale-down-skew", "rollout-skew")


def without_blind_spots(result: Result, uses_claims: bool, unreadable: Collection[str]) -> Result:
    """No verdict is safe that an object which RBAC hides could overturn."""
    hidden = sorted(
        kind
        for kind in unreadable
        if result.rule in _RULES_THAT_READ.get(kind, (result.rule,)) and (uses_claims or kind not in _STORAGE_KINDS)
    )
    if result.verdict not in ("never", "unguarded") or not hidden:
        return result
    message = f"Not decided. No run fails on what could be read, but RBAC hides {listed(hidden, len(hidden))} objects."
    return replace(result, verdict="unknown", message=message, capacity=None)


class LargerClusters:
    """Asks a question again of the assumed cluster at other sizes."""

    def __init__(self, loaded: Loaded, open_scenes: Callable[[Loaded], Scenes], work: int) -> None:
        self._nodes = node_count(loaded)
        self._scenes = cache(lambda nodes: open_scenes(resized(loaded, nodes)))
        self._work = work

    def softened(self, result: Result, most_pods: int) -> Result:
        """A finding that a larger cluster removes is only a warning."""
        if result.verdict not in FAILING or result.rule in _GROWTH_CANNOT_HELP:
            return result
        sizes = range(self._nodes + 1, min(MAX_NODES, max(2 * self._nodes, 3 * (most_pods + 1))) + 1)
        if not sizes or not self._is_gone(result, sizes[-1]):
            return result
        nodes = sizes[bisect_left(sizes, True, hi=len(sizes) - 1, key=lambda size: self._is_gone(result, size))]
        message = f"{result.message} This is on the assumed cluster of {counted(self._nodes, 'node')}; it goes away from {nodes:,}."
        return replace(result, level="warning", message=message, gone_from_nodes=nodes, capacity=None)

    def _is_gone(self, result: Result, nodes: int) -> bool:
        scenes = self._scenes(nodes)
        question = QUESTIONS[result.rule](scenes, scenes.inquiry.world.workloads[result.workload])
        return decide(question, self._work, briefly=True).verdict in ("never", "unguarded")
