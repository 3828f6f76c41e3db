"""Scores can bring an evicted pod back to the node that is being drained."""

from collections.abc import Sequence

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.question import Question
from podplan._analyses.narration.causes import Cause, blame_spec
from podplan._analyses.rule import Rule
from podplan._engine.actors.drain import blocks_drain, ignores_cordons, still_listed
from podplan._engine.search.exhaustive import End
from podplan._engine.state.pods import BOUND, RUNNING
from podplan._engine.state.state import State
from podplan._engine.state.step import Choices, Guide


class DrainReturns(Question):
    rule = Rule(
        "drain-returns",
        "warning",
        "An evicted pod can come back to the node that is being drained",
        "A pod that tolerates every taint also tolerates a cordon. The drain has just emptied the pod's node, so "
        "the scheduler tends to put the replacement there. The drain still reports success, and the pod is lost when "
        "the node is switched off.",
        "Tolerate only the taints that the pod needs, and not node.kubernetes.io/unschedulable.",
    )
    if_safe = "No evicted pod comes back to the node that is being drained"
    disturbs = True

    def applies(self) -> bool:
        workload = self.workload
        is_replaced = workload.evictable and workload.scalable and workload.pods_can_move and workload.replicas > 0
        return is_replaced and ignores_cordons(self.variant) and not self.variant.node_name

    def trials(self, deployed: State) -> Sequence[Trial]:
        return [self.context.drain(node) for node in deployed.pods(self.workload).by_node(BOUND)]

    def fails(self, end: End[State]) -> bool:
        state, pods = end.state, end.state.pods(self.workload)
        never_evicted = sum(pods.listed[variant] for variant in still_listed(state, self.workload))
        return sum(count for _, _, node, count in pods.each(RUNNING) if node == state.draining) > never_evicted

    def severity(self, end: End[State]) -> int:
        """A drain that reports success is worse here, since drain-blocked reports the other kind."""
        return int(not blocks_drain(end.state, self.workload))

    def cause(self, end: End[State]) -> Cause:
        assert end.state.draining is not None
        node = self.world.nodes[end.state.draining].name
        blame = blame_spec(self.variant, ("tolerations",), "tolerates the cordon")
        opening = f"The drain of {node} finishes, but" if self.severity(end) else f"While {node} is drained,"
        return Cause(f"{opening} a replacement is placed on {node} again.", blame=(blame,))

    def guides(self) -> Sequence[Guide]:
        def towards_the_drained_node(state: State, choices: Choices) -> Choices:
            return [(step, sorted(options, key=lambda one: one[0] != state.draining)) for step, options in choices]

        return [towards_the_drained_node]
