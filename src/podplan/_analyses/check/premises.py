"""Withdraws `never` where something that podplan does not model could stop the pods that a rule needs."""

from collections.abc import Iterator
from functools import lru_cache

from msgspec.structs import replace

from podplan._analyses.check.neighbours import changing_neighbours
from podplan._analyses.check.question import Question
from podplan._analyses.check.unchecked import Premise, Stage, Unchecked
from podplan._analyses.narration.trace import picture
from podplan._engine.state.workload import Workload
from podplan._engine.workloads.registry import shortfall
from podplan._kube.objects.labels import HOSTNAME
from podplan._results import LARGEST_MAP, Picture, PodGroup, Result
from podplan._wording import counted, listed

_unchecked = lru_cache(maxsize=1)(Unchecked)
_NEW_POD = frozenset((Stage.POD, Stage.PLACE))


def with_premises(result: Result, question: Question) -> Result:
    """A safe verdict that rests on premises becomes `unguarded`, and lists them."""
    if result.verdict not in ("never", "unguarded"):
        return result
    return resting_on(premises_of(question, result), result, question)


def premises_of(question: Question, result: Result | None = None) -> list[Premise]:
    """What a proof about the question takes for granted, and what the result does, if one is given."""
    premises = [
        *_premises(question),
        *_about_neighbours(question),
        *_about_unready_pods(question),
        *_about_extra_replicas(question),
        *(_about_karpenter(result, question) if result else ()),
    ]
    premises += (*_about_startup_taints(question), *_about_new_hosts(question), *_about_the_descheduler(question))
    if result and result.verdict == "unguarded" and not (result.exhaustive or question.context.steps.is_foreseeable):
        premises.append(Premise("The steps leave no worse a cluster than they did in the runs that were tried."))
    return premises


def resting_on(premises: list[Premise], result: Result, question: Question) -> Result:
    if not premises or result.verdict not in ("never", "unguarded"):
        return result
    sentences = tuple(dict.fromkeys((*result.premises, *(one.sentence for one in premises))))
    rests = f"rests on {counted(len(sentences), 'premise')} that podplan cannot check"
    was_proved = result.verdict == "never"
    claim, _, remark = result.message.removesuffix(".").partition(". ")
    message = f"{claim}, but that {rests}." if was_proved else f"{claim}. It also {rests}."
    return replace(
        result,
        verdict="unguarded",
        message=f"{message} {remark}." if remark else message,
        premises=sentences,
        exhaustive=was_proved or result.exhaustive,
        end=result.end or _bad_state(question, premises),
    )


def _premises(question: Question) -> Iterator[Premise]:
    unchecked, stages = _unchecked(question.context.setup), _stages(question)
    if not stages:
        return
    yield from (one for one in unchecked.premises(question.workload) if one.stage in stages)
    if Stage.POD in stages:
        for other in _companions(question):
            if other is not question.workload and _is_deployed_now(question, other):
                yield from (one for one in unchecked.premises(other) if one.stage in _NEW_POD | {Stage.APPLY})
    if Stage.EVICTION in stages:
        # A drain waits for a replacement only where a budget does.
        for other in _under_the_same_budget(question):
            yield from (one for one in unchecked.premises(other) if one.stage in _NEW_POD)


def _about_neighbours(question: Question) -> Iterator[Premise]:
    stage = Stage.EVICTION if "PodDisruptionBudget" in question.reads else Stage.PLACE
    for other, shared in changing_neighbours(question):
        if scheduler := question.world.other_scheduler(other):
            placed = f"The pods of {other.id}, which {scheduler} places"
            yield Premise(f"{placed} and with which it shares {shared}, do not hinder it.", stage)
        else:
            yield Premise(f"The autoscaler of {other.id}, with which it shares {shared}, leaves its size alone.", stage)


def _about_unready_pods(question: Question) -> Iterator[Premise]:
    """A pod that runs and is not ready may be warming up, or may fail its probe for good."""
    workload, unready = question.workload, question.context.setup.initial.failing_probes
    if not (unready and question.hangs):
        return
    if "PodDisruptionBudget" in question.reads:
        awaited = _under_the_same_budget(question)
    else:
        is_under_way = question.context.is_rolling(workload) and workload not in question.context.setup.updated
        awaited = [workload] if question.controller.waits_for_crashing_pods() or is_under_way else []
    for one in filter(unready.__contains__, awaited):
        yield Premise(f"The pods of {one.name} that run and are not ready become ready.", Stage.EVICTION)


def _about_extra_replicas(question: Question) -> Iterator[Premise]:
    """A hard spread holds only until pods are deleted. Only the rule about scaling down tries these deletions."""
    is_about_spread = (question.about_skew or question.about_crowding) and not question.shrinks
    if is_about_spread and question.life.overshoot and any(one.hard for one in question.variant.cls.spread):
        extra = f"Each apply sets {question.life.overshoot:,} replicas, above the autoscaler's maximum"
        yield Premise(f"{extra}, and scaling back leaves the pods as evenly spread.", Stage.PLACE)


def _about_karpenter(result: Result, question: Question) -> Iterator[Premise]:
    """A result that only runs or a search support depends on how Karpenter's batches form."""
    if not question.world.fleet or (result.verdict != "never" and not question.hangs) or question.is_excluded():
        return
    if question.needs_only_limits():
        limited = listed(pool.name for pool in question.world.fleet.market.pools if pool.limits)
        yield Premise(f"The limits of Karpenter's NodePool {limited} leave room for a node when a pod needs one.")
    else:
        yield Premise("Karpenter sees all the pending pods at once, and the nodes that it buys register together.")


def _about_new_hosts(question: Question) -> Iterator[Premise]:
    """An assumed node is in no run, but one that comes for another workload is an empty domain of a spread."""
    if question.about_skew and any(one.hard and one.topology_key == HOSTNAME for one in question.variant.cls.spread):
        groups = [one.name for one in question.context.setup.loaded.node_groups if one.spares and not one.is_stated]
        if groups:
            yield Premise(f"cluster-autoscaler adds no node to {listed(groups, 6, joiner='or')} meanwhile.")


def _about_startup_taints(question: Question) -> Iterator[Premise]:
    if not (question.world.fleet and question.hangs) or question.workload.kind.per_node:
        return
    from podplan._analyses.check.proofs.bought import lasting_startup_taints

    stages = _stages(question)
    if Stage.PLACE in stages or (Stage.EVICTION in stages and _budgets_of(question, question.workload)):
        for key in lasting_startup_taints(question.proofs, question.variant.cls):
            yield Premise(f"Something removes the startup taint {key}, which no DaemonSet in the input tolerates.")


def _about_the_descheduler(question: Question) -> Iterator[Premise]:
    if question.world.descheduler:
        from podplan._analyses.check.descheduling.proving import premises

        yield from map(Premise, premises(question))


def _stages(question: Question) -> frozenset[Stage]:
    """The premises that bear on the rule."""
    workload = question.workload
    if not question.hangs:
        return frozenset((Stage.PLACE,) if question.about_crowding else ())
    if "PodDisruptionBudget" in question.reads:
        return frozenset((Stage.EVICTION,))
    if question.disturbs:
        return _NEW_POD
    if question.rule.name.startswith("rollout-"):
        return _NEW_POD | {Stage.APPLY, Stage.REVISION}
    if _is_deployed_now(question, workload):
        return _NEW_POD | {Stage.APPLY} if workload.latest and workload.latest.written else _NEW_POD
    return _NEW_POD if question.needs_a_deploy() else frozenset()


def _is_deployed_now(question: Question, workload: Workload) -> bool:
    """Whether the deploy has to create a pod of the workload."""
    is_written = workload.latest is not None and workload.latest.written
    is_displaced = workload in question.context.displaced
    return is_written or is_displaced or workload.kind.recurs or shortfall(question.context.start, workload) > 0


def _budgets_of(question: Question, workload: Workload) -> set[str]:
    budgets = question.context.start.policies.budgets
    return {one.name for variant in question.world.variants.of(workload) for one in budgets(variant)}


def _companions(question: Question) -> Iterator[Workload]:
    """The workloads that the pods must be placed beside."""
    world = question.world
    terms = [term for term in question.variant.cls.terms if term.hard and not term.anti]
    for other in world.workloads.values() if terms else ():
        if any(world.cluster.selects(term, one.cls) for term in terms for one in world.variants.of(other)):
            yield other


def _under_the_same_budget(question: Question) -> list[Workload]:
    own = _budgets_of(question, question.workload)
    neighbours = question.world.in_namespace[question.workload.namespace] if own else ()
    return [one for one in neighbours if own & _budgets_of(question, one)]


def _bad_state(question: Question, premises: list[Premise]) -> Picture:
    """The pods that run at the start stay where they are, and those that are still needed are Pending."""
    workload, start = question.workload, question.context.start
    nodes = None if question.world.size <= LARGEST_MAP else ()
    now = picture(start, [workload], nodes)
    if now.pods and all(one.stage == Stage.EVICTION for one in premises):
        return now
    missing = max(1, workload.replicas - sum(group.count for group in now.pods))
    waiting = PodGroup(workload=workload.id, revision=question.latest.number, node=None, phase="pending", count=missing)
    return replace(now, pods=(*now.pods, waiting))
