"""Asks `check`'s proofs and searches whether some run is worse than those that have been seen."""

from collections.abc import Callable, Collection, Mapping, Sequence

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.proofs.gate import accounts_for
from podplan._analyses.check.rules.zone_outage import ZoneOutage
from podplan._analyses.check.rules.zone_recovery import ZoneRecovery
from podplan._analyses.outage.cases import Case, Column, at_the_loss, replicas_of
from podplan._engine.actors.actor import TAINTS_AND_AUTOSCALERS
from podplan._engine.search.exhaustive import End
from podplan._engine.state.pods import BOUND
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._engine.status import is_stuck

_MOST_NODES_PROVED = 60


class FewerLeft(ZoneOutage):
    """It fails where some loss leaves less of the service than in the known case."""

    def __init__(self, proofs: ProofContext, workload: Workload, known: Mapping[Column, Case]) -> None:
        super().__init__(proofs, workload)
        self._known = known
        self.named_zones = [zone for zone in known if zone]

    def fails(self, end: End[State]) -> bool:
        if is_stuck(end, self.workload) or not replicas_of(end.state, self.service):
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
        self._has_nodes = None in columns
        self.named_zones = [zone for zone in columns if zone]

    def trials(self, deployed: State) -> Sequence[Trial]:
        zones = [self.context.outages[zone] for zone in self.named_zones]
        hosts = [node for node, _ in deployed.pods(self.workload).by_node(BOUND).most_common()]
        if self.may_be_preempted:
            hosts += (node for node in deployed.present_nodes() if node not in hosts)
        nodes = map(self.context.node_loss, hosts if self._has_nodes else ())
        return [*(one for one in super().trials(deployed) if one in zones), *nodes]

    @accounts_for(TAINTS_AND_AUTOSCALERS)
    def prove_never(self) -> bool:
        context = self.context
        if not self.workload.kind.replaces_pods or (self._has_nodes and self.world.size > _MOST_NODES_PROVED):
            return False
        zones = (context.outages[zone] for zone in self.named_zones)
        there = (one for one in range(self.world.size) if one not in context.steps.gone)
        nodes = map(context.node_loss, there if self._has_nodes else ())
        return all(self.prover.always_runs(self.wait_after(one)) for one in (*zones, *nodes))

    def prove_always(self) -> bool:
        return False
