"""Finds the other workloads that could overturn a verdict unseen, through a quota, a budget or a hard rule."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from podplan._analyses.check.check_context import CheckContext
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.proofs.progress import is_admitted
from podplan._analyses.check.question import Question
from podplan._engine.reductions import relations as ways
from podplan._engine.state.workload import Workload
from podplan._engine.workloads.registry import controller_of

_PLACING = ways.COUNTED | ways.ATTRACTS | ways.REPELS | ways.SHARES_PORT


class _Ties(NamedTuple):
    """The neighbours of one workload that may change unseen, by what ties each to it."""

    by_rule: list[Workload]
    by_budget: list[Workload]
    by_quota: list[Workload]


def changing_neighbours(question: Question) -> Iterator[tuple[Workload, str]]:
    """Each neighbour that is autoscaled or that another scheduler places, and what the two share."""
    ties = _ties(question.proofs, question.workload)
    is_drain = "PodDisruptionBudget" in question.reads
    # A drain waits for a replacement only where a budget does.
    waits = question.hangs and (not is_drain or bool(question.context.start.policies.budgets(question.variant)))
    if waits or question.about_skew or question.about_crowding:
        yield from ((one, "a placement rule") for one in ties.by_rule)
    if is_drain:
        yield from ((one, "a PodDisruptionBudget") for one in ties.by_budget)
    if waits:
        yield from ((one, "a ResourceQuota") for one in ties.by_quota)


@lru_cache(maxsize=1)
def _ties(proofs: ProofContext, workload: Workload) -> _Ties:
    context = proofs.context
    relations, policies, variants = context.relations, context.start.policies, context.world.variants
    autoscaled = filter(None, map(context.world.workloads.get, context.setup.autoscalers))
    others = [one for one in autoscaled if one is not workload and one.latest and proofs.life(one).rescales]
    others += (one for one in _placed_elsewhere(context) if one is not workload and one not in others)
    nearby = [one for one in others if one.namespace == workload.namespace]
    own = [variant.cls for variant in variants.of(workload)]
    return _Ties(
        [
            one
            for one in others
            if any(relations.bearing(v.cls, cls) & _PLACING for v in variants.of(one) for cls in own)
        ],
        [one for one in nearby if relations.share_budget(one, workload, policies)],
        nearby
        if nearby and policies.quotas(workload.namespace) and _may_use_up_quota(proofs, workload, nearby)
        else [],
    )


@lru_cache(maxsize=1)
def _placed_elsewhere(context: CheckContext) -> list[Workload]:
    """The workloads of the manifests that another scheduler places. No run has their new pods."""
    setup = context.setup
    return [one for one in setup.named if one.latest and one.latest.written and not setup.is_scheduled_here(one)]


def _may_use_up_quota(proofs: ProofContext, workload: Workload, others: list[Workload]) -> bool:
    """Whether a quota may refuse a pod of the workload's rollout once all are at their largest."""
    assert workload.latest
    bounds = proofs.after().freed({workload: 0} | {one: proofs.life(one).sizes[-1] for one in others})
    pods = controller_of(workload).most_pods(proofs.life(workload).sizes[-1], rolling=True)
    return not is_admitted(bounds, bounds.state.world.variants.examples(workload.latest)[0], max(0, pods - 1))
