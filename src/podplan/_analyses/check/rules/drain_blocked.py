"""Draining some node never finishes, because of this workload's pods."""

from collections.abc import Sequence
from functools import cached_property

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.proofs.gate import accounts_for
from podplan._analyses.check.proofs.progress import always_runs, keeps_its_pods
from podplan._analyses.check.question import Question
from podplan._analyses.narration.causes import Cause, drain_cause
from podplan._analyses.rule import Rule
from podplan._engine.actors.actor import TAINTS_AND_NEW_NODES
from podplan._engine.actors.drain import blocks_drain
from podplan._engine.actors.eviction import status_of
from podplan._engine.reductions.colours import Colouring
from podplan._engine.reductions.view import View
from podplan._engine.search.exhaustive import End
from podplan._engine.state.pods import BOUND
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._engine.workloads.registry import shortfall
from podplan._kube.controllers.node_lifecycle import CORDON_TAINT
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.policy import PodDisruptionBudget
from podplan._kube.objects.selectors import tolerates


class DrainBlocked(Question):
    rule = Rule(
        "drain-blocked",
        "error",
        "Draining some node never finishes",
        "A PodDisruptionBudget allows no eviction, either as written or because the replacement of an evicted pod "
        "cannot be placed, so the budget never recovers.",
        "Let the budget allow one eviction, and leave the replacement somewhere to go.",
    )
    safe = "Any node can be drained"
    hangs = True
    disturbs = True
    needs_controller = False
    reads = ("PodDisruptionBudget",)
    precedence = 3

    def applies(self) -> bool:
        workload = self.workload
        if not workload.evictable or (workload.kind.recurs and not self.context.start.pods(workload).groups):
            return False
        if isinstance(workload.owner, Pod) or not workload.scalable:
            return bool(self._budgets)
        return workload.replicas > 0

    def trials(self, deployed: State) -> Sequence[Trial]:
        hosts = deployed.pods(self.workload).by_node(BOUND)
        return [self.context.drain(node) for node, _ in hosts.most_common()]

    def fails(self, end: End[State]) -> bool:
        return blocks_drain(end.state, self.workload)

    def cause(self, end: End[State]) -> Cause:
        return drain_cause(end.state, self.workload)

    @accounts_for(TAINTS_AND_NEW_NODES)
    def prove_never(self) -> bool:
        start, workload = self.context.start, self.workload
        if any(start.is_down(node) for node in start.pods(workload).by_node(BOUND)):
            return False
        comes_back = any(
            variant.node_name or tolerates(variant.cls.spec.tolerations, CORDON_TAINT)
            for variant in self.world.variants.of(workload)
        )
        if not self._budgets and not comes_back:
            return True
        if comes_back and self.world.spares:
            return False  # A pod that comes back is never Pending, and brings no node.
        if len(self._budgets) > 1 or (self._budgets and not self._allowed_when_healthy()):
            return False
        guarded = self._guarded or [workload]
        if any(not one.pods_can_move for one in guarded):
            return False
        return all(
            one.latest and always_runs(self.proofs, one.latest, disturbance=self.context.drain(node))
            for node in self._possible_hosts()
            for one in guarded
        )

    @accounts_for(TAINTS_AND_NEW_NODES)
    def prove_always(self) -> bool:
        policies = self.context.start.policies
        if any(
            len(policies.budgets(variant)) != len(self._budgets) for variant in self.world.variants.of(self.workload)
        ):
            return False
        return len(self._budgets) > 1 or (bool(self._budgets) and self._allowed_when_healthy() == 0)

    def _allowed_when_healthy(self) -> int | None:
        """None if no run is at hand in which all the budget's pods are."""
        state = self.context.run(0).state
        if any(shortfall(state, one) or not state.pods(one).desired for one in self._guarded):
            return None
        return status_of(state, self._budgets[0]).disruptions_allowed

    def _possible_hosts(self) -> list[int]:
        context, world = self.context, self.world
        if self.workload not in context.movers and keeps_its_pods(self.proofs, self.workload):
            return list(context.start.pods(self.workload).by_node(BOUND))
        view = View(movers=list(world.workloads.values()), disturbs=True)
        colouring = Colouring(world, view, context.relations, preemption=False, keys=())
        alike = {
            (colouring.group_colours[colouring.group_of[node]], colouring.colours[node]): node
            for node in range(len(world.nodes))
        }
        return list(alike.values())

    @cached_property
    def _budgets(self) -> list[PodDisruptionBudget]:
        policies = self.context.start.policies
        return list(
            {
                id(one): one for variant in self.world.variants.of(self.workload) for one in policies.budgets(variant)
            }.values()
        )

    @cached_property
    def _guarded(self) -> list[Workload]:
        """The workloads that share a budget with this one."""
        context = self.context
        neighbours = self.world.in_namespace[self.workload.namespace]
        return [one for one in neighbours if context.relations.share_budget(one, self.workload, context.start.policies)]
