"""At some point of a workload's life, one zone holds more than its share of the replicas."""

from podplan._analyses.check.rules.outage import OutageQuestion
from podplan._analyses.narration.causes import Cause
from podplan._analyses.rule import Rule
from podplan._engine.budget import Budget
from podplan._engine.search.exhaustive import End
from podplan._engine.search.seeded_run import SeededRun
from podplan._engine.state.state import State
from podplan._engine.workloads.registry import shortfall, wanted_pods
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
        "Spread over topology.kubernetes.io/zone with DoNotSchedule and matchLabelKeys: [pod-template-hash].",
    )
    if_safe = "No zone holds more than its share of the replicas"
    keys = (ZONE, LEGACY_ZONE)
    topology_key = ZONE
    precedence = 8

    def domain_of(self, node: int) -> str | None:
        return self.world.nodes[node].zone

    def allowed(self, replicas: int) -> int:
        return -(-replicas // len(self.context.outages))

    def applies(self) -> bool:
        return super().applies() and len(self.context.outages) >= 2

    def cause(self, end: End[State]) -> Cause:
        zone, count = self.fullest(end.state)
        replicas = wanted_pods(end.state, self.workload)
        sentence = (
            f"{self.when(end)}, losing {zone_title(zone)} takes {count:,} of "
            f"{counted(replicas, 'replica')}, where an even spread would lose {self.allowed(replicas):,}"
        )
        if stranded := self._stranded(end.state, zone):
            sentence += f", and {counted(stranded, 'replacement')} {'stays' if stranded == 1 else 'stay'} Pending"
        eligible = members(self.proofs.after().state.scheduler().eligible(self.variant.cls))
        usable = {self.domain_of(node) for node in eligible}
        if self.world.fleet:
            usable |= self.world.fleet.zones_for(self.variant.cls)
        if len(usable) < len(self.context.outages):
            return Cause(f"{sentence}. Its pods can use nodes in only {counted(len(usable), 'zone')}.")
        return Cause(f"{sentence}.", blame=self.blame("no rule spreads these over zones"))

    def _stranded(self, state: State, zone: str) -> int:
        """In one run, in which this workload's replacements go first."""
        state = state.copy()
        self.context.outages[zone].start(state, {self.workload})
        state.active = {self.workload: None}
        return shortfall(
            SeededRun("outage", Budget(float("inf")), scope={self.workload}).finish(state).state, self.workload
        )
