"""Seeded runs of one question. One bad run settles that it can fail."""

from podplan._analyses.check.question import Question
from podplan._analyses.check.searches import Failure

FEW, MANY = 3, 24
_EVENTS_FOR_MANY = 6_000
"""Large runs are sampled less often."""
_TRIALS_IN_A_RUN = 8


class SampledRuns:
    def __init__(self, question: Question) -> None:
        self._question = question
        self._taken = self._events = 0
        self.deployed = 0
        """The runs in which the workload deployed."""
        self.failures: list[Failure] = []
        """The worst of each run that fails."""

    def extend(self, runs: int) -> None:
        """Raises OutOfBudget."""
        while self._taken < runs and (not self._taken or self._events < _EVENTS_FOR_MANY):
            self._take(self._taken)
            self._taken += 1

    def hold_back(self) -> Failure | None:
        """A run in which the other workloads' replacements take their places first."""
        question, context = self._question, self._question.context
        deployed = context.run(0)
        for trial in question.trials(deployed.state)[:_TRIALS_IN_A_RUN] if question.starts_from(deployed) else ():
            # It is worth a run of its own only if the cluster ends up with no room for one more.
            if not context.run(0, trial).state.scheduler().feasible(question.variant.cls):
                end = context.run(0, trial, question.workload)
                if question.fails(end):
                    return Failure(deployed, trial, end)
        return None

    def worst(self) -> Failure:
        severity = self._question.severity
        return max(self.failures, key=lambda one: (severity(one.end), -one.end.state.event.depth))

    def _take(self, number: int) -> None:
        question, context = self._question, self._question.context
        deployed = context.run(number)
        self._events += deployed.state.event.depth
        if not question.starts_from(deployed):
            return
        found = []
        for trial in question.trials(deployed.state)[:_TRIALS_IN_A_RUN]:
            end = context.run(number, trial)
            self._events += (end.state.event.depth - deployed.state.event.depth) * (1 + len(context.world.nodes) // 20)
            if question.fails(end):
                found.append(Failure(deployed, trial, end))
        self.deployed += 1
        if found:
            self.failures.append(max(found, key=lambda one: question.severity(one.end)))
