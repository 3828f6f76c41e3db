"""One rule, asked of one workload."""

from collections.abc import Sequence
from typing import ClassVar, final

from podplan._analyses.check.check_context import CheckContext, Trial
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.proofs.gate import holds_in
from podplan._analyses.narration.causes import Cause
from podplan._analyses.rule import Rule
from podplan._engine.budget import Budget
from podplan._engine.search.exhaustive import End
from podplan._engine.state.state import State
from podplan._engine.state.step import Choices
from podplan._engine.state.workload import PodVariant, Revision, Workload
from podplan._engine.status import is_stuck
from podplan._engine.workloads.registry import controller_of


class Question:
    """The rule fails in a run if, after deploying, one of its trials comes to a bad end."""

    rule: ClassVar[Rule]
    safe: ClassVar[str]
    """What holds if it never fails."""
    hangs: ClassVar[bool] = False
    """Whether a failing run is one that never finishes."""
    disturbs: ClassVar[bool] = False
    """Whether its trials move other workloads' pods."""
    keys: ClassVar[tuple[str, ...]] = ()
    """The topology keys that `fails` looks at."""
    needs_controller: ClassVar[bool] = True
    """Whether it is left out for pods whose controller is unknown."""
    reads: ClassVar[tuple[str, ...]] = ()
    """Of the kinds that only some rules read, such as PodDisruptionBudget, those that this one does."""
    about_capacity: ClassVar[bool] = False
    """Whether its result says if the pods fit, or fit once the cluster has grown."""
    about_skew: ClassVar[bool] = False
    """Whether it judges a spread constraint's own skew, which more nodes do not improve."""
    about_crowding: ClassVar[bool] = False
    """Whether it fails when too many replicas share a place, which an added spread constraint may cure."""
    hung_by_disks: ClassVar[bool] = False
    """Whether it can fail because a ReadWriteOnce disk has to move between two nodes of a zone."""
    precedence: ClassVar[int | None] = None
    """Of findings with one cause, the one with the lowest number is shown for all. None is always shown."""
    advice: ClassVar[str] = ""
    """What helps, if no edit and no capacity ever does."""
    advice_on_disks: ClassVar[str] = ""
    """What to add to the advice for a workload that has claims."""

    def __init__(self, proofs: ProofContext, workload: Workload) -> None:
        assert workload.latest
        self.proofs = proofs
        self.context: CheckContext = proofs.context
        self.world = self.context.world
        self.workload = workload
        self.controller = controller_of(workload)
        self.latest: Revision = workload.latest
        self.variant: PodVariant = self.world.variants.examples(workload.latest)[0]

    def applies(self) -> bool:
        raise NotImplementedError

    def needs_a_deploy(self) -> bool:
        """Whether it is asked only of the runs in which the workload has deployed."""
        return True

    def starts_from(self, deployed: End[State]) -> bool:
        return not (self.needs_a_deploy() and is_stuck(deployed, self.workload))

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

    def most_replicas(self) -> int:
        return self.workload.replicas

    @final
    def is_excluded(self) -> bool:
        return holds_in(self.world, self.prove_never)

    @final
    def is_prevented(self, budget: Budget) -> bool:
        return holds_in(self.world, self.prove_unguarded, budget)

    @final
    def is_certain(self) -> bool:
        return holds_in(self.world, self.prove_always)

    def prove_never(self) -> bool:
        """Whether a proof without search shows that the hard rules let no run fail."""
        return False

    def prove_unguarded(self, budget: Budget) -> bool:
        """Whether a proof without search shows that the scores let no run fail."""
        return False

    def prove_always(self) -> bool:
        """Whether a proof without search shows that every run fails."""
        return False

    def guide(self, state: State, choices: Choices) -> Choices:
        """Steers the search for a failing run."""
        return choices
