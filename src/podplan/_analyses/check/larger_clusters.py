"""Tells which findings depend on the size of the assumed cluster."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache, partial

from msgspec.structs import replace

from podplan._analyses.check.decide import Answer, Judgement
from podplan._analyses.check.findings import result_of
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.question import Question
from podplan._analyses.check.rules import QUESTIONS
from podplan._analyses.check.sampled_runs import FIRST_HISTORIES, SampledRuns
from podplan._analyses.growth import node_count, resized
from podplan._engine.budget import OutOfBudget
from podplan._results import FAILING, Result
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.limits import MAX_NODES
from podplan._wording import counted

_ZONES = 3


class LargerClusters:
    """Asks a question again of the assumed cluster at other sizes."""

    def __init__(self, proofs: ProofContext, open_proofs: Callable[[Loaded], ProofContext], work: int) -> None:
        loaded = proofs.context.setup.loaded
        self._nodes = node_count(loaded)
        self._proofs = cache(lambda nodes: proofs if nodes == self._nodes else open_proofs(resized(loaded, nodes)))
        self._work = work

    def weighed(self, result: Result) -> Result:
        """A finding that depends on the assumed size is only a warning."""
        question = self._question(result, self._nodes)
        if result.verdict not in FAILING:
            return (
                self._with_disks_moving(result) if question.hung_by_disks and question.variant.shared_disks else result
            )
        sizes = range(self._nodes + 1, min(MAX_NODES, max(2 * self._nodes, 3 * (question.life.sizes[-1] + 1))) + 1)
        if question.about_skew or not sizes or not self._looks_gone(result, sizes[-1]):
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
        samples = SampledRuns(question)
        try:
            samples.extend(FIRST_HISTORIES)
        except OutOfBudget:
            return False
        return not samples.failures

    def _verdict(self, result: Result, nodes: int) -> Answer:
        return Judgement(self._question(result, nodes), self._work, briefly=True).answer()

    def _question(self, result: Result, nodes: int) -> Question:
        proofs = self._proofs(nodes)
        return QUESTIONS[result.rule](proofs, proofs.context.world.workloads[result.workload])
