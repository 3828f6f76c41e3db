"""Weakens results that rest on something that podplan assumed or could not see."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial

from msgspec.structs import replace

from podplan._inputs.loaded import Loaded
from podplan._manifests.limits import MAX_NODES
from podplan._results import Result
from podplan._rules.arguments.scene import Scenes
from podplan._rules.decide import Answer, decide
from podplan._rules.findings import result_of
from podplan._rules.question import Question
from podplan._rules.samples import FEW, Samples
from podplan._rules.workload import FAILING, QUESTIONS
from podplan._search.budget import OutOfBudget
from podplan._simulation.growth import node_count, resized
from podplan._simulation.workloads import PodKind
from podplan._wording import counted, listed

_STORAGE_KINDS = ("PersistentVolume", "PersistentVolumeClaim", "StorageClass", "CSINode", "CSIDriver")
_RULES_THAT_READ = {
    "PodDisruptionBudget": ("drain-blocked",),
    "HorizontalPodAutoscaler": ("scale-up-blocked", "scale-down-skew"),
    "CronJob": (),
}
_ZONES = 3
_HUNG_BY_DISKS = ("unschedulable", "rollout-deadlock")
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

    def __init__(self, scenes: Scenes, open_scenes: Callable[[Loaded], Scenes], work: int) -> None:
        loaded = scenes.inquiry.setup.loaded
        self._nodes = node_count(loaded)
        self._scenes = cache(lambda nodes: scenes if nodes == self._nodes else open_scenes(resized(loaded, nodes)))
        self._work = work

    def weighed(self, result: Result, most_pods: int) -> Result:
        """A finding that depends on the assumed size is only a warning."""
        if result.verdict not in FAILING:
            return self._with_disks_moving(result) if result.rule in _HUNG_BY_DISKS else result
        sizes = range(self._nodes + 1, min(MAX_NODES, max(2 * self._nodes, 3 * (most_pods + 1))) + 1)
        if result.rule in _GROWTH_CANNOT_HELP or not sizes or not self._looks_gone(result, sizes[-1]):
            return result
        first = sizes[bisect_left(sizes, True, hi=len(sizes) - 1, key=partial(self._looks_gone, result))]
        # The next whole round of zones may be safe where one more node only makes the failure rare.
        tried = dict.fromkeys((first, first + -first % _ZONES, sizes[-1]))
        nodes = next((size for size in tried if self._verdict(result, size).verdict in ("never", "unguarded")), None)
        if nodes is None:
            return result
        note = f"This is on the assumed cluster of {counted(self._nodes, 'node')}; it goes away from {nodes:,} nodes."
        return replace(
            result, level="warning", message=f"{result.message} {note}", gone_from_nodes=nodes, capacity=None
        )

    def _with_disks_moving(self, result: Result) -> Result:
        """With one node in a zone, a ReadWriteOnce disk never has to move. Few real clusters are like that."""
        nodes = 2 * self._nodes
        if not self._question(result, self._nodes).kind.shared_disks:
            return result
        answer = self._verdict(result, nodes)
        if answer.failure is None:
            return result
        found = result_of(self._question(result, nodes), answer)
        note = f"This needs a second node in the disk's zone, so it is shown on {nodes:,} assumed nodes."
        return replace(found, level="warning", message=f"{found.message} {note}", capacity=None)

    def _looks_gone(self, result: Result, nodes: int) -> bool:
        question = self._question(result, nodes)
        if question.is_excluded():
            return True
        samples = Samples(question)
        try:
            samples.extend(2 * FEW)
        except OutOfBudget:
            return False
        return not samples.failures

    def _verdict(self, result: Result, nodes: int) -> Answer:
        return decide(self._question(result, nodes), self._work, briefly=True)

    def _question(self, result: Result, nodes: int) -> Question:
        scenes = self._scenes(nodes)
        return QUESTIONS[result.rule](scenes, scenes.inquiry.world.workloads[result.workload])
