"""Weakens results that rest on something that podplan assumed or could not see."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from functools import cache

from msgspec.structs import replace

from podplan._inputs.loaded import Loaded
from podplan._manifests.limits import MAX_NODES
from podplan._results import Result
from podplan._rules.arguments.scene import Scenes
from podplan._rules.decide import decide
from podplan._rules.workload import FAILING, QUESTIONS
from podplan._simulation.growth import node_count, resized
from podplan._simulation.workloads import PodKind
from podplan._wording import counted, listed

_STORAGE_KINDS = ("PersistentVolume", "PersistentVolumeClaim", "StorageClass", "CSINode", "CSIDriver")
_RULES_THAT_READ = {
    "PodDisruptionBudget": ("drain-blocked",),
    "HorizontalPodAutoscaler": ("scale-up-blocked", "scale-down-skew"),
    "CronJob": (),
}
_GROWTH_CANNOT_HELP = ("scale-down-skew", "rollout-skew")


def without_blind_spots(result: Result, kinds: Sequence[PodKind], unreadable: Collection[str]) -> Result:
    """No verdict stands that an object which RBAC hides could overturn."""
    if not unreadable or result.verdict == "unknown":
        return result
    uses_claims = any(kind.cls.claims for kind in kinds)
    if result.verdict in FAILING:
        could_help = {
            "Node": True,
            "Pod": any(term.hard and not term.anti for kind in kinds for term in kind.cls.terms),
            "PriorityClass": any(kind.cls.spec.priority_class_name for kind in kinds),
            "RuntimeClass": any(kind.cls.spec.runtime_class_name for kind in kinds),
        } | dict.fromkeys(_STORAGE_KINDS[:3], uses_claims)
        hidden = [kind for kind in unreadable if could_help.get(kind)]
        seen = "A run fails"
    else:
        relevant = (kind for kind in unreadable if uses_claims or kind not in _STORAGE_KINDS)
        hidden = [kind for kind in relevant if result.rule in _RULES_THAT_READ.get(kind, (result.rule,))]
        seen = "No run fails"
    if not hidden:
        return result
    return Result(
        workload=result.workload,
        rule=result.rule,
        level=result.level,
        verdict="unknown",
        message=f"Not decided. {seen} on what could be read, but RBAC hides {listed(sorted(hidden), 9)} objects.",
        location=result.location,
    )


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
        note = f"This is on the assumed cluster of {counted(self._nodes, 'node')}; it goes away from {nodes:,} nodes."
        message = f"{result.message} {note}"
        return replace(result, level="warning", message=message, gone_from_nodes=nodes, capacity=None)

    def _is_gone(self, result: Result, nodes: int) -> bool:
        scenes = self._scenes(nodes)
        question = QUESTIONS[result.rule](scenes, scenes.inquiry.world.workloads[result.workload])
        return decide(question, self._work, briefly=True).verdict in ("never", "unguarded")
