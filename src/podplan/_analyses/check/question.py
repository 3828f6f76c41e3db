"""One rule, asked of one workload."""

from collections.abc import Sequence
from typing import ClassVar

from podplan._analyses.check.check_context import CheckContext, Trial
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.narration.causes import Cause
from podplan._engine.budget import Budget
from podplan._engine.search.exhaustive import End
from podplan._engine.search.model import Choices
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant, Revision, Workload
from podplan._engine.status import is_stuck


class Question:
    """The rule fails in a run if, after deploying, one of its trials comes to a bad end."""

    rule: ClassVar[str]
    safe: ClassVar[str]
    """What holds if it never fails."""
    hangs: ClassVar[bool] = False
    """Whether a failing run is one that never finishes."""
    disturbs: ClassVar[bool] = False
    """Whether its trials move other workloads' pods."""
    keys: ClassVar[tuple[str, ...]] = ()
    """The topology keys that `fails` looks at."""

    def __init__(self, proofs: ProofContext, workload: Workload) -> None:
        assert workload.latest
        self.proofs = proofs
        self.context: CheckContext = proofs.context
        self.world = self.context.world
        self.workload = workload
        self.latest: Revision = workload.latest
        self.variant: PodVariant = self.world.variants.examples(workload.latest)[0]

    def applies(self) -> bool:
        raise NotImplementedError

    def starts_from(self, deployed: End[State]) -> bool:
        return not is_stuck(deployed, self.workload)

    def trials(self, deployed: State) -> Sequence[Trial]:
        raise NotImplementedError

    def fails(self, end: End[State]) -> bool:
        return is_stuck(end, self.workload)

    def cause(self, end: End[State]) -> Cause:
        raise NotImplementedError

    def severity(self, end: End[State]) -> int:
        """Of the failing runs, one with the highest is shown."""
        return 0

    def remark(self) -> str:
        """A sentence that goes with any verdict."""
        return ""

    def extra_pods(self) -> int:
        """How many pods a trial may place on one node, beyond the workload's replicas."""
        return 0

    def is_excluded(self) -> bool:
        """Whether an argument shows that the hard rules let no run fail."""
        return False

    def is_prevented(self, budget: Budget) -> bool:
        """Whether an argument shows that the scores let no run fail."""
        return False

    def is_certain(self) -> bool:
        """Whether an argument shows that every run fails."""
        return False

    def guide(self, state: State, choices: Choices) -> Choices:
        """Steers the search for a failing run."""
        return choices
