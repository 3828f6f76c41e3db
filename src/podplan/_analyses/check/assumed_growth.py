"""Asks again, with the nodes that cluster-autoscaler is only assumed to add, about a workload whose pods wait."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from podplan._analyses.check.premises import resting_on
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.rules import QUESTIONS
from podplan._analyses.check.unchecked import Premise
from podplan._engine.state.workload import Workload
from podplan._results import FAILING, Result
from podplan._sources.loaded import Loaded
from podplan._wording import listed

Decide = Callable[[ProofContext, Workload], list[Result]]


class AssumedGrowth:
    """A verdict is first sought on the nodes that there are, so that no `never` rests on an assumed one."""

    def __init__(self, loaded: Loaded, open_proofs: Callable[[Loaded], ProofContext]) -> None:
        self._loaded, self._open = loaded, open_proofs
        self._groups = [one.name for one in loaded.node_groups if one.spares and not one.is_stated]

    def weighed(self, results: list[Result], workload: Workload, decide: Decide) -> Sequence[Result]:
        if not (self._groups and any(one.verdict in FAILING and QUESTIONS[one.rule].hangs for one in results)):
            return results
        proofs, before = self._proofs, {one.rule: one for one in results}
        twin = proofs.context.world.workloads[workload.id]
        groups = listed(self._groups, 6, joiner="or")
        premise = Premise(f"cluster-autoscaler can add the nodes that {workload.name} needs to {groups}.")
        weighed = []
        for result in decide(proofs, twin):
            earlier = before.get(result.rule)
            if earlier and _stands(earlier, result):
                weighed.append(earlier)
            else:
                weighed.append(resting_on([premise], result, QUESTIONS[result.rule](proofs, twin)))
        return weighed

    @cached_property
    def _proofs(self) -> ProofContext:
        groups = tuple(replace(one, is_stated=True) for one in self._loaded.node_groups)
        return self._open(replace(self._loaded, node_groups=groups))


def _stands(earlier: Result, with_growth: Result) -> bool:
    """Whether the result on the nodes that there are holds whether or not more come."""
    if earlier.verdict in FAILING:
        return not QUESTIONS[earlier.rule].hangs
    if earlier.verdict == "never":
        return with_growth.verdict == "never"
    return with_growth.verdict not in FAILING
