"""Draining some node never finishes, because of this workload's pods."""

from collections.abc import Sequence
from functools import cached_property

from podplan._controllers.node_lifecycle import CORDON_TAINT
from podplan._objects.pod import Pod
from podplan._objects.policy import PodDisruptionBudget
from podplan._objects.selectors import tolerates
from podplan._objects.workloads import CronJob
from podplan._rules.arguments.progress import always_runs, keeps_its_pods
from podplan._rules.inquiry import Trial
from podplan._rules.question import Question
from podplan._search.model import End
from podplan._simulation.causes import Cause, drain_cause
from podplan._simulation.colours import Colouring
from podplan._simulation.pods import BOUND
from podplan._simulation.state import State
from podplan._simulation.status import shortfall
from podplan._simulation.steps.eviction import status_of
from podplan._simulation.steps.nodes import blocks_drain
from podplan._simulation.view import View
from podplan._simulation.workloads import Style, Workload


class DrainBlocked(Question):
    rule = "drain-blocked"
    safe = "Any node can be drained"
    hangs = True
    disturbs = True

    def applies(self) -> bool:
        workload = self.workload
        if not workload.evictable or isinstance(workload.owner, CronJob):
            return False
        if isinstance(workload.owner, Pod) or not workload.scalable:
            return bool(self._budgets)
        return workload.replicas > 0

    def trials(self, deployed: State) -> Sequence[Trial]:
        hosts = deployed.pods(self.workload).by_node(BOUND)
        return [self.inquiry.drain(node) for node, _ in hosts.most_common()]

    def fails(self, end: End[State]) -> bool:
        return blocks_drain(end.state, self.workload)

    def cause(self, end: End[State]) -> Cause:
        return drain_cause(end.state, self.workload)

    def is_excluded(self) -> bool:
        start, workload = self.inquiry.start, self.workload
        if any(start.is_down(node) for node in start.pods(workload).by_node(BOUND)):
            return False
        comes_back = any(
            kind.node_name or tolerates(kind.cls.spec.tolerations, CORDON_TAINT)
            for kind in self.world.kinds.of(workload)
        )
        if not self._budgets and not comes_back:
            return True
        if comes_back and self.world.spares:
            return False  # A pod that comes back is never Pending, and brings no node.
        if len(self._budgets) > 1 or (self._budgets and not self._allowed_when_healthy()):
            return False
        guarded = self._guarded or [workload]
        if any(one.style in (Style.BARE, Style.DAEMON) for one in guarded):
            return False
        return all(
            one.latest and always_runs(self.scenes, one.latest, disturbance=self.inquiry.drain(node))
            for node in self._possible_hosts()
            for one in guarded
        )

    def is_certain(self) -> bool:
        policies = self.inquiry.start.policies
        if any(len(policies.budgets(kind)) != len(self._budgets) for kind in self.world.kinds.of(self.workload)):
            return False
        return len(self._budgets) > 1 or (bool(self._budgets) and self._allowed_when_healthy() == 0)

    def _allowed_when_healthy(self) -> int | None:
        """None if no run is at hand in which all the budget's pods are."""
        state = self.inquiry.run(0).state
        if any(shortfall(state, one) or not state.pods(one).desired for one in self._guarded):
            return None
        return status_of(state, self._budgets[0]).disruptions_allowed

    def _possible_hosts(self) -> list[int]:
        inquiry, world = self.inquiry, self.world
        if self.workload not in inquiry.movers and keeps_its_pods(self.scenes, self.workload):
            return list(inquiry.start.pods(self.workload).by_node(BOUND))
        view = View(movers=list(world.workloads.values()), disturbs=True)
        colouring = Colouring(world, view, inquiry.relations, preemption=False, keys=())
        alike = {
            (colouring.group_colours[colouring.group_of[node]], colouring.colours[node]): node
            for node in range(len(world.nodes))
        }
        return list(alike.values())

    @cached_property
    def _budgets(self) -> list[PodDisruptionBudget]:
        policies = self.inquiry.start.policies
        return list(
            {id(one): one for kind in self.world.kinds.of(self.workload) for one in policies.budgets(kind)}.values()
        )

    @cached_property
    def _guarded(self) -> list[Workload]:
        """The workloads that share a budget with this one."""
        inquiry = self.inquiry
        neighbours = self.world.in_namespace[self.workload.namespace]
        return [one for one in neighbours if inquiry.relations.share_budget(one, self.workload, inquiry.start.policies)]
