"""One rule, asked of one workload."""

from collections.abc import Callable, Collection, Sequence
from typing import ClassVar, final

from podplan._analyses.check.check_context import CheckContext, Trial
from podplan._analyses.check.crowding import crowded, crowding
from podplan._analyses.check.proofs.bounds import Disturbance, ProofContext
from podplan._analyses.check.proofs.evenness import Evenness
from podplan._analyses.check.proofs.gate import holds_in
from podplan._analyses.check.proofs.packing import Packing
from podplan._analyses.check.proofs.progress import Prover, Wait
from podplan._analyses.narration.causes import Cause
from podplan._analyses.rule import Rule
from podplan._engine.search.exhaustive import End
from podplan._engine.state.pods import RUNNING
from podplan._engine.state.state import State
from podplan._engine.state.step import Guide
from podplan._engine.state.workload import PodVariant, Revision, Workload
from podplan._engine.status import is_stuck, own_spread
from podplan._engine.workloads.registry import controller_of


class Question:
    """The rule fails in a history if, at some point of it, one of its trials comes to a bad end."""

    rule: ClassVar[Rule]
    if_safe: ClassVar[str]
    """The sentence for a verdict of `never`, without its full stop."""
    hangs: ClassVar[bool] = False
    """Whether a failing run is one that never finishes."""
    disturbs: ClassVar[bool] = False
    """Whether its trials move other workloads' pods."""
    keys: ClassVar[tuple[str, ...]] = ()
    """The topology keys that `fails` looks at."""
    follows_life: ClassVar[bool] = True
    """Whether it is also asked after restarts, and at every size that the autoscaler allows."""
    shrinks: ClassVar[bool] = False
    """Whether its trials scale the workload down."""
    likely_trials: ClassVar[int] = 3
    """How many of its first trials a sampled run takes on a large input, if they disturb other workloads."""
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
    about_descheduler: ClassVar[bool] = False
    """Whether its trial is the descheduler's cycles without end, which only a seeded run can take."""
    hung_by_disks: ClassVar[bool] = False
    """Whether it can fail because a ReadWriteOnce disk has to move between two nodes of a zone."""
    precedence: ClassVar[int | None] = None
    """Findings that seem to have one cause are related to the one with the lowest number. None stands alone."""
    advice: ClassVar[str] = ""
    """What helps, if no edit and no capacity ever does."""

    def __init__(self, proofs: ProofContext, workload: Workload) -> None:
        assert workload.latest
        self.proofs = proofs
        self.context: CheckContext = proofs.context
        self.world = self.context.world
        self.workload = workload
        self.controller = controller_of(workload)
        self.life = proofs.life(workload)
        self.prover = Prover(proofs)
        self.latest: Revision = workload.latest
        self.variant: PodVariant = self.world.variants.examples(workload.latest)[0]
        self.peers: Sequence[Workload] = ()
        """The other workloads whose pods `fails` counts."""
        self.named_zones: Collection[str] = ()
        """The zones that the question tells apart by name, so that a search may not swap them."""

    def applies(self) -> bool:
        raise NotImplementedError

    def needs_a_deploy(self) -> bool:
        """Whether it is asked only of the runs in which the workload has deployed."""
        return True

    def starts_from(self, deployed: End[State]) -> bool:
        return not (self.context.is_halted(deployed) or (self.needs_a_deploy() and is_stuck(deployed, self.workload)))

    def trials(self, deployed: State) -> Sequence[Trial]:
        raise NotImplementedError

    def fails(self, end: End[State]) -> bool:
        return is_stuck(end, self.workload)

    def cause(self, end: End[State]) -> Cause:
        raise NotImplementedError

    def shown(self, end: End[State]) -> End[State]:
        """The moment of a failing run at which its trace stops."""
        return end

    def severity(self, end: End[State]) -> int:
        """Of the failing runs, one with the highest is shown."""
        return 0

    def remark(self) -> str:
        """A sentence that goes with any verdict."""
        return ""

    def wait_after(self, disturbance: Disturbance) -> Wait:
        """A replacement's wait. If the workload can restart or change its size, its pods may be anywhere before."""
        life = self.life
        most = max(
            life.sizes[-1],
            self.workload.replicas,
            self.proofs.most_pods([self.workload])[self.workload] * (not self.workload.kind.has_replica_sets),
        )
        return Wait(self.latest, range(most) if life.restart or life.rescales else None, life.sizes[-1], disturbance)

    def guides(self) -> Sequence[Guide]:
        """Ways to order the steps so that a run heads for the failure. None of them drops a step."""
        return [crowding([self.workload, *self.peers], domain_of) for domain_of in self.topologies()]

    def topologies(self) -> Sequence[Callable[[int], str | None]]:
        """If the rule fails when pods crowd into a domain, each way to tell a node's domain."""
        return ()

    def crowded_state(self, passing: End[State]) -> State | None:
        """A bad state, made by moving the pods of a run that passes. A spread that no history breaks is kept."""
        revision = self.life.restart.request.revision if self.life.restart else self.latest
        evenness = Evenness(self.proofs, revision)
        kept = {spread.path for spread in evenness.hard_spread() if evenness.keeps_its_skew(spread)}
        if self.shrinks:
            kept.clear()
        for domain_of in self.topologies():
            for state in crowded(passing.state, self.workload, domain_of, self.peers):
                variant = next(state.pods(self.workload).each(RUNNING))[0]
                if any(one.rule.path in kept and one.skew > one.rule.max_skew for one in own_spread(state, variant)):
                    break
                if self.fails(End(state)):
                    return state
        if not (self.world.fleet and (self.about_crowding or self.about_skew)):
            return None
        from podplan._analyses.check.one_large_node import on_one_large_node

        states = on_one_large_node(self.context, self.variant, self.trials)
        return next((one for one in states if self.fails(End(one))), None)

    def passes_from(self, deployed: State) -> bool:
        """Whether a proof shows that no trial fails straight after this deploy, so that none need be run."""
        return False

    def is_hopeless(self, state: State) -> bool:
        """Whether no failure can follow from this state, so that a search need not go on."""
        return False

    @final
    def is_excluded(self) -> bool:
        """Whether a proof by counting shows that the verdict is `never`."""
        if not self.context.steps.is_foreseeable:
            return self.is_excluded_whatever_the_steps()
        return holds_in(self.world, self.prove_never)

    def is_excluded_whatever_the_steps(self) -> bool:
        """A proof that rests on nothing about the nodes, or about where the pods are."""
        return False

    @final
    def solve(self) -> Packing:
        """Tries the proof again with a solver, which may come upon a bad state instead."""
        counting, self.prover = self.prover, Prover(self.proofs, solves=True)
        try:
            return Packing(True) if self.is_excluded() else Packing(state=self.prover.bad_state)
        finally:
            self.prover = counting

    @final
    def needs_only_limits(self) -> bool:
        """Whether the verdict would be `never` if Karpenter's pools had no limits."""
        if not (self.hangs and self.world.fleet):
            return False
        usual, self.prover = self.prover, Prover(self.proofs, minds_limits=False)
        try:
            return self.is_excluded()
        finally:
            self.prover = usual

    @final
    def is_certain(self) -> bool:
        """Whether a proof shows that the verdict is `always`. Ask it only if every sampled run fails."""
        return self.context.steps.is_foreseeable and holds_in(self.world, self.prove_always)

    def prove_never(self) -> bool:
        """Whether the hard rules let no run of any history fail. False only sends the question to the search."""
        return False

    def prove_always(self) -> bool:
        """Whether a proof without search shows that every run fails."""
        return False
