"""Asks `check`'s proofs and searches whether some run is worse than those that have been seen."""

from collections.abc import Callable, Collection, Mapping, Sequence

from podplan._analyses.check.check_context import CheckContext, Trial
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.proofs.gate import accounts_for
from podplan._analyses.check.proofs.progress import Wait
from podplan._analyses.check.proofs.steady import keeps_its_pods
from podplan._analyses.check.rules.unschedulable import Unschedulable
from podplan._analyses.check.rules.zone_outage import ZoneOutage
from podplan._analyses.check.rules.zone_recovery import ZoneRecovery
from podplan._analyses.outage.cases import Case, Column, at_the_loss, ready_by_node
from podplan._engine.actors.actor import TAINTS_AND_AUTOSCALERS
from podplan._engine.actors.user import TakeDown
from podplan._engine.search.exhaustive import End
from podplan._engine.state.pods import BOUND
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._engine.status import is_stuck

_MOST_NODES_PROVED = 60


def losses(context: CheckContext, columns: Collection[Column]) -> list[TakeDown] | None:
    """Every loss that the columns stand for, or None if they are too many for a proof."""
    if None in columns and context.world.size > _MOST_NODES_PROVED:
        return None
    there = (one for one in range(context.world.size) if None in columns and one not in context.steps.gone)
    return [*(context.outages[zone] for zone in columns if zone), *map(context.node_loss, there)]


class FewerDeployed(Unschedulable):
    """Only its proof is of use: a new workload of one size gets at least so many of its pods to run."""

    def __init__(self, proofs: ProofContext, workload: Workload, pods: int) -> None:
        super().__init__(proofs, workload)
        self._pods = pods

    @accounts_for(TAINTS_AND_AUTOSCALERS)
    def prove_never(self) -> bool:
        is_new = self.workload not in self.world.base and self.context.applied[self.workload] == 1
        if not is_new or self.life.rescales or not keeps_its_pods(self.proofs, self.workload):
            return False
        return self.prover.always_runs(Wait(self.latest, range(self._pods), first_placement=True))


class FewerLeft(ZoneOutage):
    """It fails where some loss leaves less of the service than in the known case."""

    def __init__(self, proofs: ProofContext, workload: Workload, known: Mapping[Column, Case]) -> None:
        super().__init__(proofs, workload)
        self._known = known
        self.named_zones = [zone for zone in known if zone]

    def fails(self, end: End[State]) -> bool:
        if is_stuck(end, self.workload) or not self.service.replicas(end.state):
            return False
        return any(at_the_loss(end.state, self.service, one).rank > case.rank for one, case in self._known.items())

    def topologies(self) -> Sequence[Callable[[int], str | None]]:
        by_node = [lambda node: self.world.nodes[node].name] if None in self._known else []
        return [self.domain_of, *by_node] if self.named_zones else by_node

    def prove_never(self) -> bool:
        return False

    def prove_always(self) -> bool:
        return False


class NotRecovered(ZoneRecovery):
    """It fails where a replacement never runs after one of these losses."""

    def __init__(self, proofs: ProofContext, workload: Workload, columns: Collection[Column]) -> None:
        super().__init__(proofs, workload)
        self._columns = columns
        self.named_zones = [zone for zone in columns if zone]

    def trials(self, deployed: State) -> Sequence[Trial]:
        zones = [self.context.outages[zone] for zone in self.named_zones]
        hosts = [node for node, _ in deployed.pods(self.workload).by_node(BOUND).most_common()]
        if self.may_be_preempted:
            hosts += (node for node in deployed.present_nodes() if node not in hosts)
        nodes = map(self.context.node_loss, hosts if None in self._columns else ())
        return [*(one for one in super().trials(deployed) if one in zones), *nodes]

    @accounts_for(TAINTS_AND_AUTOSCALERS)
    def prove_never(self) -> bool:
        if not self.workload.kind.replaces_pods or (each := losses(self.context, self._columns)) is None:
            return False
        return all(self.prover.always_runs(self.wait_after(one)) for one in each)

    def prove_always(self) -> bool:
        return False


class Preempted(NotRecovered):
    """It fails where so few run in the end that the loss is graver than in the known case."""

    def __init__(self, proofs: ProofContext, workload: Workload, column: Column, known: Case) -> None:
        super().__init__(proofs, workload, [column])
        self._known = known

    def fails(self, end: End[State]) -> bool:
        service = self.context.services[self.workload]
        replicas, ready = service.replicas(end.state), ready_by_node(end.state, service).total()
        return super().fails(end) and Case.of(service, replicas, replicas, ready).gravity > self._known.gravity
