"""What the rules share that ask whether one zone or one node holds too many of the replicas."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import ClassVar

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.proofs.evenness import never_exceeds
from podplan._analyses.check.proofs.gate import accounts_for
from podplan._analyses.check.proofs.steady import keeps_its_pods
from podplan._analyses.check.rules.rollout import RolloutQuestion
from podplan._analyses.narration.causes import Blame, blame_spec
from podplan._analyses.narration.history import unchanged_workloads
from podplan._analyses.services.groups import ServiceGroup
from podplan._engine.actors.actor import TAINTS_AND_AUTOSCALERS
from podplan._engine.search.exhaustive import End
from podplan._engine.state.pods import RUNNING
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._engine.status import is_stuck
from podplan._engine.workloads.registry import shortfall
from podplan._wording import listed


class OutageQuestion(RolloutQuestion):
    """It counts the replicas of the workload's whole service."""

    about_crowding = True
    topology_key: ClassVar[str | None]

    def __init__(self, proofs: ProofContext, workload: Workload) -> None:
        super().__init__(proofs, workload)
        self.service = self.context.services.get(workload) or ServiceGroup(workload.id, (workload,), ())
        self.peers = [one for one in self.service.members if one is not workload]

    def most_in_a_domain(self) -> int:
        """What the hard rules let one domain hold of the service."""
        raise NotImplementedError

    def domain_of(self, node: int) -> str | None:
        raise NotImplementedError

    def allowed(self, replicas: int) -> int:
        """The most of that many replicas that one domain may hold."""
        raise NotImplementedError

    def applies(self) -> bool:
        largest = sum(self.proofs.life(one).sizes[-1] for one in self.service.members)
        return self.workload.scalable and self.workload.kind.replaces_pods and largest >= 2

    def trials(self, deployed: State) -> Sequence[Trial]:
        return list(dict.fromkeys([None, *super().trials(deployed)]))

    def fails(self, end: End[State]) -> bool:
        replicas = self.service.replicas(end.state)
        return (
            replicas >= 2 and not is_stuck(end, self.workload) and self.fullest(end.state)[1] > self.allowed(replicas)
        )

    def severity(self, end: End[State]) -> int:
        return self.fullest(end.state)[1]

    @accounts_for(TAINTS_AND_AUTOSCALERS)
    def prove_never(self) -> bool:
        if self.peers:
            smallest = sum(min(one.replicas, self.proofs.life(one).fewest) for one in self.service.members)
            return self.most_in_a_domain() <= self.allowed(max(2, smallest))
        return never_exceeds(self.proofs, self.workload, self.topology_key, self.allowed(max(2, self.life.sizes[0])))

    @accounts_for(TAINTS_AND_AUTOSCALERS)
    def prove_always(self) -> bool:
        stay = (one not in self.context.movers and keeps_its_pods(self.proofs, one) for one in self.service.members)
        return all(stay) and self.fails(End(self.context.start))

    def topologies(self) -> Sequence[Callable[[int], str | None]]:
        return [self.domain_of]

    def blame(self, otherwise: str) -> tuple[Blame, ...]:
        spread = [one for one in self.variant.cls.spread if self.topology_key in (None, one.topology_key)]
        if not spread:
            return (Blame(self.workload.owner, ("spec", "replicas"), otherwise),)
        rule = spread[0]
        note = "is only a preference"
        uncounted = [one.name for one in self.peers if not rule.counts(self.world.variants.of(one)[-1].cls)]
        if not rule.counts(self.variant.cls):
            note = "does not count the workload's own pods"
        elif uncounted:
            note = f"does not count the pods of {listed(uncounted)}"
        elif rule.hard:
            note = f"allows a skew of {rule.max_skew}, and holds only at the moment when a pod is placed"
        return (blame_spec(self.variant, rule.path, note),)

    def when(self, end: End[State]) -> str:
        verb = end.state.event.stage.partition(" ")[0]
        if verb == "scale":
            return "After scaling"
        if verb == "deschedule":
            return "After the descheduler's evictions"
        is_unchanged = self.workload in unchanged_workloads(end.state)
        if verb == "restart" or (self.context.is_rolling(self.workload) and not is_unchanged):
            return "After a rollout"
        return "After deploying" if self.workload in self.context.movers and not is_unchanged else "As it runs now"

    def whose(self) -> str:
        """The words after "replicas" that say which workloads are counted."""
        return f" of {self.service.name} ({listed(one.name for one in self.service.members)})" if self.peers else ""

    def fullest(self, state: State) -> tuple[str, int]:
        """A peer whose rollout hangs has more pods than replicas, and is left out."""
        counted = (self.workload, *(one for one in self.peers if not shortfall(state, one)))
        hosts = (node for one in counted for node in state.pods(one).by_node(RUNNING).elements())
        counts = Counter(filter(None, map(self.domain_of, hosts)))
        return counts.most_common(1)[0] if counts else ("", 0)
