"""Karpenter's consolidation: first the empty nodes, then several nodes at once, then one at a time."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from podplan._engine.actors.consolidation import Hold, Removal
from podplan._engine.actors.eviction import status_of
from podplan._engine.actors.karpenter.rounds import fleet_of, pending_pods, plan_for
from podplan._engine.state.pods import READY, RUNNING
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.controllers.karpenter.places import Choose, Claim, needs
from podplan._kube.controllers.karpenter.pools import Offering, Pool
from podplan._kube.objects.karpenter import CAPACITY_TYPE, DISRUPTED, INSTANCE_TYPE, SPOT
from podplan._kube.objects.labels import DO_NOT_DISRUPT
from podplan._kube.objects.node import Node
from podplan._kube.objects.quantity import scaled

_MOST_AT_ONCE = 100
_PROTECTS = re.compile(r"true|([0-9.]+[numµ]?[smh])+")
"""Karpenter ignores any other value of a pod's do-not-disrupt annotation."""


class Candidate(NamedTuple):
    slot: int
    node: Node
    pool: Pool
    pods: Counter[PodVariant]
    """The pods that would have to go elsewhere."""

    @property
    def type(self) -> str:
        return self.node.metadata.labels.get(INSTANCE_TYPE, "")

    @property
    def cost(self) -> float:
        """How much its going disrupts: about one for each pod."""
        each = ((1 + one.cost / 2**27 + one.cls.priority / 2**25, count) for one, count in self.pods.items())
        return sum(max(-10, min(10, cost)) * count for cost, count in each)


class Disruption:
    """What Karpenter would remove in one state."""

    def __init__(self, state: State) -> None:
        self._state, self._fleet = state, fleet_of(state)
        self._nodes = [
            Candidate(index, node, pool, self._displaced(index))
            for index, node in state.present_nodes().items()
            if (pool := self._fleet.pool_of(node))
        ]

    def next_removal(self, choose: Choose) -> Removal | None:
        empty = self._within_budgets([one for one in self._free if not one.pods], "Empty")
        if empty:
            return Removal(tuple(one.slot for one in empty), DISRUPTED)
        used = list(_cheapest_first([one for one in self._free if one.pods], choose))
        several, found = self._within_budgets(used, "Underutilized")[:_MOST_AT_ONCE], None
        # This is Karpenter's binary search for the longest run of nodes that can go together.
        low, high = 1, len(several) - 1
        while low <= high:
            middle = (low + high) // 2
            if isinstance(tried := self._without(several[: middle + 1], choose), Removal):
                found, low = tried, middle + 1
            else:
                high = middle - 1
        singles = (self._without([one], choose) for one in used)
        return found or next((one for one in singles if isinstance(one, Removal)), None)

    def holds(self) -> dict[int, Hold]:
        found = {one.slot: self._obstacle(one) or self._without([one], lambda some: some[0]) for one in self._nodes}
        by_chance = Hold("its pods fit elsewhere only if Karpenter happens to try them in another order")
        return {index: hold if isinstance(hold, Hold) else by_chance for index, hold in found.items()}

    @cached_property
    def _free(self) -> list[Candidate]:
        return [one for one in self._nodes if not self._obstacle(one)]

    def _displaced(self, index: int) -> Counter[PodVariant]:
        pods: Counter[PodVariant] = Counter()
        for variant, phase, count in self._state.residents(index):
            if variant.workload.evictable and phase in RUNNING:
                pods[variant] += count
        return pods

    def _obstacle(self, one: Candidate) -> Hold | None:
        state, spec, pool = self._state, one.pool.source.spec, f"the NodePool {one.pool.name}"
        if spec.replicas is not None:
            return Hold(f"{pool} has a fixed number of replicas")
        if spec.disruption.consolidate_after == "Never":
            return Hold(f"{pool} has consolidateAfter: Never")
        if one.node.metadata.annotations.get(DO_NOT_DISRUPT) == "true":
            return Hold(f"the node has the annotation {DO_NOT_DISRUPT}")
        for variant, phase, _ in state.residents(one.slot):
            workload = variant.workload
            if phase in RUNNING and _PROTECTS.fullmatch(variant.pod.metadata.annotations.get(DO_NOT_DISRUPT, "")):
                return Hold(f"a pod of {workload.id} has the annotation {DO_NOT_DISRUPT}", workload)
            budgets = state.policies.budgets(variant) if variant in one.pods else []
            if len(budgets) > 1:
                return Hold(f"more than one PodDisruptionBudget selects a pod of {workload.id}", workload)
            for budget in budgets:
                is_exempt = phase != READY and budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
                if not (is_exempt or status_of(state, budget).disruptions_allowed):
                    return Hold(f"the PodDisruptionBudget {budget.name} lets no pod of {workload.id} go", workload)
        if one.pods and spec.disruption.consolidation_policy == "WhenEmpty":
            workload = _largest(one.pods).workload
            return Hold(f"{pool} removes only empty nodes, and it has a pod of {workload.id}", workload)
        if self._allowance(one.pool, "Underutilized" if one.pods else "Empty") <= 0:
            return Hold(f"the disruption budgets of {pool} let no node go")
        return None

    def _allowance(self, pool: Pool, reason: str) -> int:
        total, down = self._sizes[pool]
        budgets = pool.source.spec.disruption.budgets
        active = (one for one in budgets if not one.schedule and reason in (one.reasons or (reason,)))
        limits = (int(one.nodes) if str(one.nodes).isdigit() else one.nodes for one in active)
        return min((scaled(limit, total, round_up=True) - down for limit in limits), default=total)

    @cached_property
    def _sizes(self) -> dict[Pool, tuple[int, int]]:
        """For each pool, the number of its nodes, and of those that are down."""
        totals = Counter(one.pool for one in self._nodes)
        down = Counter(one.pool for one in self._nodes if self._state.is_down(one.slot))
        return {pool: (total, down[pool]) for pool, total in totals.items()}

    def _within_budgets(self, nodes: Sequence[Candidate], reason: str) -> list[Candidate]:
        taken: Counter[Pool] = Counter()
        chosen = []
        for one in nodes:
            taken[one.pool] += 1
            if taken[one.pool] <= self._allowance(one.pool, reason):
                chosen.append(one)
        return chosen

    def _without(self, nodes: Sequence[Candidate], choose: Choose) -> Removal | Hold:
        """The removal of the nodes, if their pods fit on the others and on at most one cheaper new one."""
        trial = self._state.copy()
        trial.begin("suppose")
        displaced = sum((one.pods for one in nodes), Counter[PodVariant]())
        for one in nodes:
            for variant, phase, count in list(trial.residents(one.slot)):
                trial.move(variant, phase, None, one.slot, count)
            trial.set_node(one.slot, None)
        waiting, variants = pending_pods(trial), {variant.cls: variant for variant in displaced}
        stuck = waiting.copy()
        for variant, count in displaced.items():
            waiting[variant.cls] += count
        plan = plan_for(trial, waiting, choose)
        if left_over := Counter(plan.left_over) - stuck:
            workload = variants[next(iter(left_over))].workload
            return Hold(f"a pod of {workload.id} fits on no other node, and on none that Karpenter can add", workload)
        removal = Removal(tuple(one.slot for one in nodes), DISRUPTED)
        if not plan.claims:
            return removal
        homeless: list[PodClass] = [cls for claim in plan.claims for cls in claim.pods if cls in variants]
        workload = _largest(Counter(variants[cls] for cls in homeless) or displaced).workload
        why = f"Karpenter finds no other node for a pod of {workload.id}"
        if len(plan.claims) > 1:
            return Hold(f"{why}, and it would take {len(plan.claims)} new ones to replace this one", workload)
        are_spot = all(one.node.metadata.labels.get(CAPACITY_TYPE) == SPOT for one in nodes)
        if are_spot and plan.claims[0].offerings & plan.claims[0].pool.values(CAPACITY_TYPE).get(SPOT, 0):
            return Hold(f"{why}, and does not replace a spot node with another", workload)
        if cheaper := self._cheaper(plan.claims[0], nodes):
            return removal._replace(replacement=choose(cheaper))
        return Hold(f"{why}, and no cheaper node would do", workload)

    def _cheaper(self, claim: Claim, nodes: Sequence[Candidate]) -> Sequence[Offering]:
        prices, pool = self._fleet.market.prices, claim.pool
        # Replacing several nodes with one of their own types would only be a slower way to delete the others.
        same = (prices[one.type] for one in nodes if claim.offerings & pool.values(INSTANCE_TYPE).get(one.type, 0))
        limit = min((sum(prices.get(one.type, 0) for one in nodes), *same))
        offerings = claim.offerings & pool.where(lambda one: round(one.price - limit, 9) < 0)
        return pool.cheapest(offerings) if pool.is_varied_enough(offerings) else ()


def _largest(pods: Counter[PodVariant]) -> PodVariant:
    return max(pods, key=lambda one: (needs(one.cls)["cpu"], needs(one.cls)["memory"]))


def _cheapest_first(nodes: list[Candidate], choose: Choose) -> Iterator[Candidate]:
    """Nodes of equal cost go by age, which is open."""
    for _, alike in groupby(sorted(nodes, key=lambda one: one.cost), lambda one: one.cost):
        rest = {one.slot: one for one in alike}
        while rest:
            yield rest.pop(choose(list(rest)))
