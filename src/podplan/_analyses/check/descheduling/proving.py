"""Asks a rule's proof again, with the pods that the descheduler may evict floating. If it fails, that is a premise."""

import copy
from collections.abc import Iterator
from functools import lru_cache

from podplan._analyses.check.descheduling.exposure import exposures
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.question import Question
from podplan._analyses.check.rules import QUESTIONS
from podplan._kube.descheduler.schema import Unmodelled
from podplan._wording import listed

_PROVED_WHEREVER_PODS_FLOAT = frozenset(
    (
        *("unschedulable", "rollout-deadlock", "scale-up-blocked", "zone-recovery", "drain-blocked"),
        *("rollout-skew", "scale-down-skew", "zone-outage", "node-outage", "replicas-reset", "step-blocked"),
    )
)
"""The rules whose proofs allow for `CheckContext.descheduled`. They hold at whatever moment a pod is evicted."""


@lru_cache(maxsize=512)
def holds_among_evictions(proofs: ProofContext, rule: str, workload: str) -> bool:
    """Whether the descheduler evicts nothing, or the rule is proved whatever it evicts."""
    exposed, subject = exposures(proofs), proofs.context.world.workloads[workload]
    if not exposed:
        return True
    if rule not in _PROVED_WHEREVER_PODS_FLOAT or (subject in exposed and not subject.kind.replaces_pods):
        return False
    question = QUESTIONS[rule](among_evictions(proofs), subject)
    # The pods of a whole running cluster are too many for the solver.
    may_solve = not proofs.context.is_large or exposed.keys() <= proofs.context.movers.keys()
    return question.is_excluded() or (may_solve and question.solve().is_impossible)


def premises(question: Question) -> Iterator[str]:
    """What a safe verdict takes for granted about the descheduler."""
    exposed, workload = exposures(question.proofs), question.workload
    if question.about_descheduler:
        unknown = (one.name for one in exposed.get(workload, ()) if isinstance(one.arguments, Unmodelled))
        yield from (f"The descheduler's plugin {name} leaves its pods alone." for name in unknown)
    elif not holds_among_evictions(question.proofs, question.rule.name, workload.id):
        whose = "its pods" if workload in exposed else f"the pods of {listed(one.id for one in exposed)}"
        yield f"The descheduler, which may evict {whose}, does not bring the failure about."


@lru_cache(maxsize=8)
def among_evictions(proofs: ProofContext) -> ProofContext:
    context = copy.copy(proofs.context)
    context.descheduled = {**exposures(proofs), **context.displaced}.keys()
    context.movers = proofs.context.movers | dict.fromkeys(context.descheduled)
    return ProofContext(context)
