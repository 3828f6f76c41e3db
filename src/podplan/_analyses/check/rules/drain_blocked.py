"""Draining some node never finishes, because of this workload's pods."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.proofs.evenness import never_exceeds
from podplan._analyses.check.proofs.gate import accounts_for, holds_in
from podplan._analyses.check.proofs.in_place import settled_spreads
from podplan._analyses.check.proofs.progress import Prover, Wait
from podplan._analyses.check.proofs.steady import keeps_its_pods
from podplan._analyses.check.question import Question
from podplan._analyses.narration.causes import Cause, drain_cause
from podplan._analyses.rule import Rule
from podplan._engine.actors.actor import TAINTS_AND_AUTOSCALERS
from podplan._engine.actors.drain import blocks_drain, ignores_cordons
from podplan._engine.actors.eviction import status_of
from podplan._engine.actors.scheduler import may_preempt
from podplan._engine.reductions.colours import Colouring
from podplan._engine.reductions.view import View
from podplan._engine.search.exhaustive import End
from podplan._engine.state.pods import BOUND, CRASHING, FINISHED, READY, Desired
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._kube.controllers.disruption import counts_by_scale
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.policy import PodDisruptionBudget

_GROUPS = 8
"""The drains of many nodes are proved in this many groups, where that is possible."""


class DrainBlocked(Question):
    rule = Rule(
        "drain-blocked",
        "error",
        "Draining some node never finishes",
        "A PodDisruptionBudget allows no eviction, either as written or because the replacement of an evicted pod "
        "cannot be placed, so the budget never recovers. Crashing pods, and the finished pods of a Job that the budget "
        "also selects, count against it.",
        "Let one budget select the pods and no Job's, let it allow one eviction, and leave the replacement somewhere "
        "to go.",
    )
    if_safe = "Any node can be drained"
    hangs = True
    disturbs = True
    likely_trials = 1
    needs_controller = False
    reads = ("PodDisruptionBudget",)
    precedence: ClassVar[int | None] = 3

    def applies(self) -> bool:
        workload = self.workload
        if not workload.evictable or (workload.kind.recurs and not self.context.start.pods(workload).groups):
            return False
        if isinstance(workload.owner, Pod) or not workload.scalable:
            return bool(self._budgets)
        return workload.replicas > 0

    def trials(self, deployed: State) -> Sequence[Trial]:
        hosts = deployed.pods(self.workload).by_node(BOUND)
        # Preferring the first of the fullest nodes lets more workloads share one sampled drain.
        return [self.context.drain(node) for node in sorted(hosts, key=lambda node: (-hosts[node], node))]

    def fails(self, end: End[State]) -> bool:
        return blocks_drain(end.state, self.workload)

    def cause(self, end: End[State]) -> Cause:
        return drain_cause(end.state, self.workload)

    def passes_from(self, deployed: State) -> bool:
        """The budget lets all the pods of any one node go at once."""
        if deployed.active or not self._needs_only_its_budget:
            return False
        hosts = deployed.pods(self.workload).by_node(BOUND)
        allowed = status_of(deployed, self._budgets[0]).disruptions_allowed
        return all(pods <= allowed and not deployed.is_down(node) for node, pods in hosts.items())

    @cached_property
    def _needs_only_its_budget(self) -> bool:
        return not self.context.steps.changes_policies and holds_in(self.world, self._prove_only_evictions_count)

    @accounts_for(TAINTS_AND_AUTOSCALERS)
    def _prove_only_evictions_count(self) -> bool:
        """Whether nothing uses up its one budget during a drain, apart from the eviction of each pod on the node."""
        has_its_own = len(self._budgets) == 1 and self._guarded == [self.workload] and self.workload.pods_can_move
        return has_its_own and not (self._comes_back() or self._may_be_preempted_in_a_drain())

    @accounts_for(TAINTS_AND_AUTOSCALERS)
    def prove_never(self) -> bool:
        start, workload, proofs = self.context.start, self.workload, self.proofs
        if any(map(start.is_down, self._hosts_at_start())):
            return False
        comes_back = self._comes_back()
        if proofs.after().is_transient(workload) or not (self._budgets or comes_back):
            return True
        if comes_back and self.world.can_grow:
            return False  # A pod that comes back is never Pending, and brings no node.
        if len(self._budgets) > 1 or (self._budgets and not self._least_allowed()):
            return False
        guarded = [one for one in self._guarded or [workload] if not proofs.after().is_transient(one)]
        if not all(one.pods_can_move for one in guarded):
            return False
        # A Job has no scale, so while its pod waits for a node, a budget that needs one allows nothing.
        jobs = [one for one in self._guarded if one not in guarded] if any(map(counts_by_scale, self._budgets)) else []
        if jobs and not self._replacements_run(jobs):
            return False
        if guarded == [workload] and not comes_back and self._needs_no_replacement():
            return True
        return self._replacements_run(guarded)

    def _hosts_at_start(self) -> list[int]:
        return list(self.context.start.pods(self.workload).by_node(BOUND))

    def _comes_back(self) -> bool:
        return any(one.node_name or ignores_cordons(one) for one in self.world.variants.of(self.workload))

    def _replacements_run(self, guarded: list[Workload]) -> bool:
        hosts = self._possible_hosts()
        groups = (
            [hosts[first::_GROUPS] for first in range(_GROUPS)]
            if len(hosts) > 2 * _GROUPS
            else [[one] for one in hosts]
        )
        return all(self._replaces_pods_of(nodes, one) for nodes in groups for one in guarded)

    def _needs_no_replacement(self) -> bool:
        """Whether the budget lets all the pods of any one node go at once."""
        # A pod that is preempted, or that the autoscaler adds and no node takes, would use up the budget.
        if self.life.rescales or not keeps_its_pods(self.proofs, self.workload) or self._may_be_preempted_in_a_drain():
            return False
        return never_exceeds(self.proofs, self.workload, None, self._least_allowed())

    def _may_be_preempted_in_a_drain(self) -> bool:
        priority = min(one.cls.priority for one in self.world.variants.of(self.workload))
        if priority >= self.world.priorities[-1]:
            return False
        movable = (one for one in self.world.workloads.values() if one.pods_can_move and one.evictable)
        return any(variant.cls.priority > priority for one in movable for variant in self.world.variants.of(one))

    def _wait_of(self, workload: Workload) -> Wait:
        """The wait of a replacement for a workload under the same budget."""
        assert workload.latest
        wait = self.wait_after(None)
        if workload is not self.workload:
            wait = Wait(workload.latest, beside=(self.workload, wait.siblings.stop) if wait.siblings else None)
        # A pod that fits on the cordoned node goes back there sooner than preempt elsewhere.
        elif any(
            ignores_cordons(one) and may_preempt(self.context.start, one) for one in self.world.variants.of(workload)
        ):
            wait = wait._replace(at_once=True)
        return wait._replace(settled_spreads=settled_spreads(self.proofs, workload))

    def _replaces_pods_of(self, nodes: list[int], workload: Workload) -> bool:
        """Whether the workload's replacements always run, whichever of the nodes is drained."""
        assert workload.latest
        wait = self._wait_of(workload)
        # With minDomains, it matters that a cordon can take a whole domain away.
        counts_domains = any(
            one.source.min_domains for one in self.world.variants.examples(workload.latest)[0].cls.spread
        )
        if (
            len(nodes) > 1
            and not counts_domains
            and Prover(self.proofs).always_runs(wait._replace(disturbance=tuple(nodes)))
        ):
            return True
        # The solver's bad state for a pod that cannot wait need not be one in which a drain is blocked.
        prover = Prover(self.proofs) if wait.at_once else self.prover
        return all(prover.always_runs(wait._replace(disturbance=self.context.drain(node))) for node in nodes)

    @accounts_for(TAINTS_AND_AUTOSCALERS)
    def prove_always(self) -> bool:
        policies = self.context.start.policies
        if self.workload.kind.finishes or any(
            len(policies.budgets(variant)) != len(self._budgets) for variant in self.world.variants.of(self.workload)
        ):
            return False
        return len(self._budgets) > 1 or (
            bool(self._budgets)
            and self._allowed(self.workload.replicas, []) == 0
            and not self.context.setup.initial.crashing
        )

    def _least_allowed(self) -> int:
        """The evictions that the budget allows at the smallest size, with the finished pod of every Job there."""
        smallest = min(self.life.sizes[0], self.workload.replicas or self.life.sizes[0])
        return self._allowed(smallest, [one for one in self._guarded if one.kind.finishes]) or 0

    def _allowed(self, replicas: int, finished: list[Workload]) -> int | None:
        """The evictions that the budget allows once all its pods have settled, or None if that is not known."""
        state, start = self.context.start.copy(), self.context.start
        for one in self._guarded:
            assert one.latest
            variant, pods = self.world.variants.examples(one.latest)[0], state.edit(one)
            if one.kind.finishes:
                pods.groups = {(variant, FINISHED): {0: 1}} if one in finished else {}
            elif one in self.context.movers or one is self.workload:
                size = replicas if one is self.workload else one.replicas
                is_uniform = len({len(state.policies.budgets(other)) for other in self.world.variants.of(one)}) == 1
                if not (is_uniform and one.pods_can_move):
                    return None
                crashing = min(size, start.pods(one).count((CRASHING,)))
                pods.desired = Desired(one.owner, size, (one.latest,), (size,))
                pods.groups = {(variant, READY): {0: size - crashing}, (variant, CRASHING): {0: crashing}}
        return status_of(state, self._budgets[0]).disruptions_allowed

    def _possible_hosts(self) -> list[int]:
        context, world = self.context, self.world
        stays = not (self.life.restart or self.life.rescales or self.workload in context.movers)
        if stays and keeps_its_pods(self.proofs, self.workload):
            return self._hosts_at_start()
        view = View(movers=list(world.workloads.values()), disturbs=True, named_nodes=context.steps.script.named_nodes)
        colouring = Colouring(world, view, context.relations, preemption=False, keys=())
        alike = {
            (colouring.group_colours[colouring.group_of[node]], colouring.colours[node]): node
            for node in range(len(world.nodes))
            if node not in context.steps.gone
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
