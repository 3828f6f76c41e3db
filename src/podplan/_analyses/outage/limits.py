"""What the hard rules guarantee of a service, whatever the run."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cache, cached_property

from podplan._analyses.check.premises import premises_of
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.proofs.shares import most_in_zone, most_on_a_node
from podplan._analyses.check.proofs.steady import with_victims_freed
from podplan._analyses.check.question import Question
from podplan._analyses.check.rules.unschedulable import Unschedulable
from podplan._analyses.check.rules.zone_outage import ZoneOutage
from podplan._analyses.outage.cases import Case, Column
from podplan._analyses.outage.questions import FewerDeployed, NotRecovered, losses
from podplan._analyses.services.groups import ServiceGroup
from podplan._engine.actors.actor import TAINTS_AND_AUTOSCALERS
from podplan._engine.actors.registry import is_accounted_for
from podplan._engine.state.pods import CRASHING
from podplan._engine.state.workload import Workload


class Limits:
    def __init__(self, proofs: ProofContext, service: ServiceGroup) -> None:
        if proofs.context.world.descheduler:
            from podplan._analyses.check.descheduling.proving import among_evictions

            proofs = among_evictions(proofs)
        self._proofs, self._service = proofs, service
        self.fewest_left = cache(self._fewest_left)
        self.recovers = cache(self._recovers)
        self.may_be_preempted = cache(self._may_be_preempted)
        lives = [proofs.life(one) for one in service.members]
        smallest = max(sum(one.fewest for one in lives), min(one.sizes[0] for one in lives))
        self.sizes = range(smallest, sum(one.sizes[-1] for one in lives) + 1)

    @cached_property
    def undeployed(self) -> list[Question]:
        """The question whether it deploys, for each workload of which no proof shows it."""
        asked = (Unschedulable(self._proofs, one) for one in self._service.members)
        return [one for one in asked if one.applies() and not _is_proved(one)]

    @cached_property
    def most_missing(self) -> int:
        """How many replicas may have no running pod before anything is lost."""
        return sum(self._most_missing(one.workload) for one in self.undeployed)

    def _most_missing(self, workload: Workload) -> int:
        largest = self._proofs.life(workload).sizes[-1]
        running = bisect_left(
            range(1, largest), True, key=lambda pods: not _is_proved(FewerDeployed(self._proofs, workload, pods))
        )
        return largest - running

    @cached_property
    def premises_of_deploy(self) -> tuple[str, ...]:
        """What podplan cannot check, and could decide whether and where its pods run before the loss."""
        return _premises(ask(self._proofs, one) for one in self._service.members for ask in (Unschedulable, ZoneOutage))

    @cached_property
    def premises_of_recovery(self) -> tuple[str, ...]:
        """What podplan cannot check, and could keep its replacements from running."""
        return _premises(NotRecovered(self._proofs, one, ()) for one in self._service.members)

    def _fewest_left(self, column: Column, missing: int = 0) -> Case:
        """No case is worse at the moment of the loss, if no more than `missing` replicas were without a pod."""
        proofs, members = self._proofs, self._service.members
        missing += sum(proofs.context.start.pods(one).count((CRASHING,)) for one in members)
        lost = self._most_lost(members, column) + missing
        kept = sum(max(0, proofs.life(one).fewest - self._most_lost([one], column)) for one in members) - missing
        # A majority is hardest to keep at an even size, and one replica alone fails no command.
        sizes = {min(max(size, self.sizes[0]) + more, self.sizes[-1]) for size in (0, lost + kept) for more in (0, 1)}
        cases = (Case.of(self._service, size, max(0, size - lost, kept)) for size in sorted(sizes))
        return max(cases, key=lambda one: one.rank)

    def _most_lost(self, workloads: Sequence[Workload], column: Column) -> int:
        proofs = self._proofs
        if not (proofs.context.steps.is_foreseeable and is_accounted_for(proofs.context.world, TAINTS_AND_AUTOSCALERS)):
            return self.sizes[-1]
        return most_in_zone(proofs, workloads, column) if column else most_on_a_node(proofs, workloads)

    def _recovers(self, column: Column) -> bool:
        """Whether counting shows that every replacement runs."""
        return all(NotRecovered(self._proofs, one, [column]).is_excluded() for one in self._service.members)

    def _may_be_preempted(self, column: Column) -> bool:
        """Whether another workload's replacement may take the room of a pod that the loss has left."""
        proofs, members, world = self._proofs, self._service.members, self._proofs.context.world
        lowest = min(variant.cls.priority for one in members for variant in world.variants.of(one))
        if lowest >= world.priorities[-1]:
            return False
        if not proofs.context.steps.is_foreseeable or (each := losses(proofs.context, [column])) is None:
            return True
        grown = {one: max(most, proofs.life(one).sizes[-1]) for one, most in proofs.most_pods(members).items()}
        after = (proofs.after(loss).freed(grown) for loss in each)
        return any(with_victims_freed(proofs, bounds, lowest) is not bounds for bounds in after)


def _is_proved(question: Question) -> bool:
    return question.is_excluded() or question.solve().is_impossible


def _premises(questions: Iterable[Question]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(premise.sentence for one in questions for premise in premises_of(one)))
