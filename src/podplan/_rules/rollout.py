"""What the questions about a rolling update share."""

from collections.abc import Sequence

from podplan._objects.workloads import DaemonSet, StatefulSet
from podplan._rules.inquiry import Trial
from podplan._rules.question import Question
from podplan._simulation.state import State
from podplan._simulation.workloads import Revision, Style


class RolloutQuestion(Question):
    """The rollout is the update that the input brings, or else a restart, which follows any that is under way."""

    def rolls(self) -> bool:
        owner = self.workload.owner
        by_hand = isinstance(owner, StatefulSet | DaemonSet) and owner.spec.update_strategy.type == "OnDelete"
        return self.workload in self.inquiry.restarts and not by_hand and self.workload.replicas > 0

    def rollouts(self) -> list[tuple[Trial, Revision]]:
        inquiry, workload = self.inquiry, self.workload
        found: list[tuple[Trial, Revision]] = [(None, self.latest)] if inquiry.is_rolling(workload) else []
        if self.rolls() and workload not in inquiry.setup.updated:
            restart = inquiry.restarts[workload]
            found.append((restart, restart.specs[0].revision))
        return found

    def trials(self, deployed: State) -> Sequence[Trial]:
        return [trial for trial, _ in self.rollouts()]

    def extra_pods(self) -> int:
        return 1 if self.workload.style is Style.DAEMON else self.workload.replicas
