"""A workload's rollout preempts the pods of another."""

from podplan._analyses.check.proofs.gate import accounts_for
from podplan._analyses.check.rules.rollout import RolloutQuestion
from podplan._analyses.narration.causes import Cause, blame_spec
from podplan._analyses.rule import Rule
from podplan._engine.actors.actor import TAINTS_AND_AUTOSCALERS
from podplan._engine.actors.scheduler import may_preempt
from podplan._engine.search.exhaustive import End
from podplan._engine.state.pods import BOUND
from podplan._engine.state.state import State
from podplan._wording import listed


class RolloutPreempts(RolloutQuestion):
    rule = Rule(
        "rollout-preempts",
        "warning",
        "A rollout preempts another workload's pods",
        "A rollout needs room for a new pod while the old one is still there. If the pod has a higher priority than "
        "its neighbours and no node has that room, the scheduler deletes some of them, even against their "
        "PodDisruptionBudget.",
        "Keep room for the new pod, set preemptionPolicy: Never in the PriorityClass, or raise the victims' priority.",
    )
    if_safe = "A rollout preempts no other workload"

    def applies(self) -> bool:
        others = (one for one in self.world.workloads.values() if one is not self.workload)
        lower = (
            variant.cls.priority < self.variant.cls.priority
            for one in others
            for variant in self.world.variants.of(one)
        )
        return self.life.rolls and may_preempt(self.context.start, self.variant) and any(lower)

    def fails(self, end: End[State]) -> bool:
        return end.state.pods(self.workload).has_preempted

    def cause(self, end: End[State]) -> Cause:
        events = reversed(end.state.event.history())
        event = next(one for one in events if one.action == "preempt" and one.workload is self.workload)
        victims = tuple(
            dict.fromkeys(move[0].workload for move in event.moves if move[0].workload is not self.workload)
        )
        node = self.world.nodes[event.moves[-1][4]].name
        sentence = f"A rollout finds no room for a new pod, and preempts {listed(one.id for one in victims)} on {node}."
        blame = blame_spec(self.variant, ("priorityClassName",), f"gives priority {self.variant.cls.priority:,}")
        return Cause(sentence, blame=(blame,), bystanders=victims)

    @accounts_for(TAINTS_AND_AUTOSCALERS)
    def prove_never(self) -> bool:
        replicas = max(self.life.sizes[-1], self.context.start.pods(self.workload).count(BOUND))
        # Each pod may have a predecessor that is still terminating, and scaling leaves more of those.
        pods = (2 + self.life.rescales) * self.controller.most_pods(replicas, rolling=True) - 1
        return all(self.prover.never_preempts(revision, pods) for _, revision in self.rollouts())
