"""What the hard rules guarantee of a service, whatever the run."""

from functools import cache, cached_property

from podplan._analyses.check.premises import premises_of
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.proofs.shares import most_in_zone, most_on_a_node
from podplan._analyses.check.question import Question
from podplan._analyses.check.rules.unschedulable import Unschedulable
from podplan._analyses.outage.cases import Case, Column
from podplan._analyses.outage.questions import NotRecovered
from podplan._analyses.services.groups import ServiceGroup
from podplan._engine.actors.actor import TAINTS_AND_AUTOSCALERS
from podplan._engine.actors.registry import is_accounted_for
from podplan._engine.state.pods import CRASHING


class Limits:
    def __init__(self, proofs: ProofContext, service: ServiceGroup) -> None:
        if proofs.context.world.descheduler:
            from podplan._analyses.check.descheduling.proving import among_evictions

            proofs = among_evictions(proofs)
        self._proofs, self._service = proofs, service
        self.fewest_left = cache(self._fewest_left)
        self.recovers = cache(self._recovers)

    @cached_property
    def undeployed(self) -> list[Question]:
        """The question whether it deploys, for each workload of which no proof shows it."""
        asked = (Unschedulable(self._proofs, one) for one in self._service.members)
        return [one for one in asked if one.applies() and not (one.is_excluded() or one.solve().is_impossible)]

    @cached_property
    def premises(self) -> tuple[str, ...]:
        """What podplan cannot check, and could keep its pods from running."""
        asked = (NotRecovered(self._proofs, one, ()) for one in self._service.members)
        return tuple(dict.fromkeys(premise.sentence for one in asked for premise in premises_of(one)))

    def _fewest_left(self, column: Column) -> Case:
        """No case is worse at the moment of the loss, once the service has deployed."""
        proofs, members = self._proofs, self._service.members
        smallest, largest = (sum(proofs.life(one).sizes[end] for one in members) for end in (0, -1))
        lost = largest
        if proofs.context.steps.is_foreseeable and is_accounted_for(proofs.context.world, TAINTS_AND_AUTOSCALERS):
            lost = most_in_zone(proofs, members, column) if column else most_on_a_node(proofs, members)
        lost += sum(proofs.context.start.pods(one).count((CRASHING,)) for one in members)
        # A majority is hardest to keep at an even size, and one replica alone fails no command.
        sizes = {smallest, min(smallest + 1, largest)}
        return max((Case.of(self._service, size, max(0, size - lost)) for size in sizes), key=lambda one: one.rank)

    def _recovers(self, column: Column) -> bool:
        """Whether counting shows that every replacement runs."""
        return all(NotRecovered(self._proofs, one, [column]).is_excluded() for one in self._service.members)
