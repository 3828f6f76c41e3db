"""What the rules about a rolling update share."""

from collections.abc import Sequence

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.question import Question
from podplan._engine.actors.user import DEPLOY
from podplan._engine.state.state import State
from podplan._engine.state.workload import Revision


class RolloutQuestion(Question):
    """The rollouts are the update that the input brings or that is under way, if there is one, and then restarts."""

    def rollouts(self) -> list[tuple[Trial, Revision]]:
        found: list[tuple[Trial, Revision]] = [(None, self.latest)] if self.context.is_rolling(self.workload) else []
        restart = self.life.restart
        return [*found, (restart, restart.request.revision)] if restart else found

    def trials(self, deployed: State) -> Sequence[Trial]:
        return [trial for trial, _ in self.rollouts() if trial or deployed.event.stage == DEPLOY]
