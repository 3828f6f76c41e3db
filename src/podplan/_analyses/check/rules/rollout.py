"""What the questions about a rolling update share."""

from collections.abc import Sequence

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.question import Question
from podplan._engine.state.state import State
from podplan._engine.state.workload import Revision


class RolloutQuestion(Question):
    """The rollouts are the update that the input brings or that is under way, if there is one, and then a restart."""

    def rolls(self) -> bool:
        by_hand = self.controller.updates_by_hand()
        return self.workload in self.context.restarts and not by_hand and self.workload.replicas > 0

    def rollouts(self) -> list[tuple[Trial, Revision]]:
        context, workload = self.context, self.workload
        found: list[tuple[Trial, Revision]] = [(None, self.latest)] if context.is_rolling(workload) else []
        if self.rolls() and (context.restarts_after_updates or workload not in context.setup.updated):
            restart = context.restarts[workload]
            found.append((restart, restart.specs[0].revision))
        return found

    def trials(self, deployed: State) -> Sequence[Trial]:
        return [trial for trial, _ in self.rollouts()]

    def extra_pods(self) -> int:
        return 1 if self.workload.kind.per_node else self.workload.replicas
