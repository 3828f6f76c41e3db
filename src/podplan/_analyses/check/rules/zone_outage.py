"""At some point of a workload's life, one zone holds more than its share of the replicas."""

from collections.abc import Sequence

from podplan._analyses.check.proofs.shares import most_in_zone
from podplan._analyses.check.rules.outage import OutageQuestion
from podplan._analyses.narration.causes import Cause
from podplan._analyses.rule import Rule
from podplan._engine.actors.user import TakeDown
from podplan._engine.budget import Budget
from podplan._engine.search.exhaustive import End
from podplan._engine.search.seeded_run import SeededRun
from podplan._engine.state.state import State
from podplan._engine.state.workload import Workload
from podplan._engine.workloads.registry import shortfall
from podplan._kube.cluster.masks import members
from podplan._kube.objects.labels import LEGACY_ZONE, ZONE
from podplan._wording import counted, zone_title


class ZoneOutage(OutageQuestion):
    rule = Rule(
        "zone-outage",
        "warning",
        "One zone holds more than its even share of the replicas",
        "After deploying, a rollout or scaling, one zone holds more than replicas / zones, rounded up, so losing it "
        "costs more than it has to. Soft rules are scores, and free capacity can outweigh them. A single "
        "replica is not reported.",
        "Spread over topology.kubernetes.io/zone with DoNotSchedule, and for a Deployment with matchLabelKeys: "
        "[pod-template-hash]. The pods need nodes that they can use in each zone.",
    )
    if_safe = "No zone holds more than its share of the replicas"
    keys = (ZONE, LEGACY_ZONE)
    topology_key = ZONE
    precedence = 8

    def domain_of(self, node: int) -> str | None:
        return self.world.nodes[node].zone

    def most_in_a_domain(self) -> int:
        return max(most_in_zone(self.proofs, self.service.members, zone) for zone in self.context.outages)

    def allowed(self, replicas: int) -> int:
        return -(-replicas // len(self.context.outages))

    def applies(self) -> bool:
        return super().applies() and len(self.context.outages) >= 2

    def cause(self, end: End[State]) -> Cause:
        zone, count = self.fullest(end.state)
        replicas = self.service.replicas(end.state)
        sentence = (
            f"{self.when(end)}, losing {zone_title(zone)} takes {count:,} of "
            f"{counted(replicas, 'replica')}{self.whose()}, where an even spread would lose {self.allowed(replicas):,}"
        )
        if stranded := self._stranded(end.state, zone):
            sentence += f", and {counted(stranded, 'replacement')} {'stays' if stranded == 1 else 'stay'} Pending"
        usable = set[str | None]().union(*map(self._usable_zones, self.service.members))
        peers = tuple(self.peers)
        if len(usable) < len(self.context.outages):
            limit = f"Its pods can use nodes in only {counted(len(usable), 'zone')}."
            return Cause(f"{sentence}. {limit}", bystanders=peers)
        return Cause(f"{sentence}.", blame=self.blame("no rule spreads these over zones"), bystanders=peers)

    def _usable_zones(self, workload: Workload) -> set[str | None]:
        assert workload.latest
        cls = self.world.variants.examples(workload.latest)[0].cls
        usable = {self.domain_of(node) for node in members(self.proofs.after().state.scheduler().eligible(cls))}
        return usable | self.world.fleet.zones_for(cls) if self.world.fleet else usable

    def _stranded(self, state: State, zone: str) -> int:
        """In one run, in which the service's replacements go first."""
        end = alone_after(state, self.context.outages[zone], self.service.members)
        return sum(shortfall(end.state, one) for one in self.service.members)


def alone_after(state: State, loss: TakeDown, workloads: Sequence[Workload]) -> End[State]:
    """One run of the loss, in which no other workload's pods are replaced."""
    state = state.copy()
    loss.start(state, workloads)
    state.active = dict.fromkeys(workloads)
    return SeededRun("outage", Budget(float("inf")), scope=workloads).finish(state)
