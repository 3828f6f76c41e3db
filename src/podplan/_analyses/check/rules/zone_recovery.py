"""After some zone is lost, replacements stay Pending."""

from collections.abc import Sequence

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.proofs.disks import stays_in_its_zones
from podplan._analyses.check.proofs.gate import accounts_for
from podplan._analyses.check.proofs.shortage import never_fits
from podplan._analyses.check.question import Question
from podplan._analyses.narration.causes import Cause, stuck_cause
from podplan._analyses.rule import Rule
from podplan._engine.actors.actor import TAINTS_AND_AUTOSCALERS
from podplan._engine.search.exhaustive import End
from podplan._engine.state.pods import BOUND, LOST, STARTING
from podplan._engine.state.state import State
from podplan._engine.workloads.registry import shortfall, wanted_pods
from podplan._kube.objects.labels import LEGACY_ZONE, ZONE
from podplan._wording import counted, zone_title

FORCE_DELETE = "A StatefulSet replaces a lost pod only once someone force-deletes it, as is assumed here."


class ZoneRecovery(Question):
    rule = Rule(
        "zone-recovery",
        "warning",
        "After a zone is lost, replacements stay Pending",
        "A lost zone's nodes stay in the cluster, tainted, and strict spread still counts the zone with zero pods. "
        "Zonal disks and a lack of room in the other zones also strand replacements.",
        "Keep room for a zone's pods in the other zones. If a strict spread still counts the lost zone, let it honour "
        "taints. If a disk holds the pod, use storage that spans zones.",
    )
    if_safe = "After any zone is lost, every replacement is placed"
    hangs = True
    disturbs = True
    keys = (ZONE, LEGACY_ZONE)
    about_capacity = True
    precedence = 5

    def applies(self) -> bool:
        workload = self.workload
        replaced = workload.scalable and workload.kind.replaces_pods and workload.replicas > 0
        return replaced and len(self.context.outages) >= 2

    @property
    def may_be_preempted(self) -> bool:
        return self.variant.cls.priority < self.world.priorities[-1]

    def trials(self, deployed: State) -> Sequence[Trial]:
        hosts = {self.world.nodes[node].zone for node in deployed.pods(self.workload).by_node(BOUND)}
        return [outage for zone, outage in self.context.outages.items() if zone in hosts or self.may_be_preempted]

    def severity(self, end: End[State]) -> int:
        return shortfall(end.state, self.workload)

    def cause(self, end: End[State]) -> Cause:
        state, workload = end.state, self.workload
        outage = next(event for event in reversed(state.event.history()) if event.action == "down")
        lost = sum(move[5] for move in outage.moves if move[0].workload is workload and move[3] in (LOST, STARTING))
        stranded = shortfall(state, workload)
        zone = zone_title(outage.stage.partition(" ")[2])
        opening = (
            f"Losing {zone} takes {lost:,} of {counted(wanted_pods(state, workload), 'replica')}, "
            f"and {counted(stranded, 'replacement')} never {'runs' if stranded == 1 else 'run'}."
        )
        return stuck_cause(state, workload, "replacement").after(opening)

    def remark(self) -> str:
        return FORCE_DELETE if self.workload.kind.has_ordinals else ""

    @accounts_for(TAINTS_AND_AUTOSCALERS)
    def prove_never(self) -> bool:
        return all(self.prover.always_runs(self.wait_after(one)) for one in self.context.outages.values())

    @accounts_for(TAINTS_AND_AUTOSCALERS)
    def prove_always(self) -> bool:
        if stays_in_its_zones(self.proofs, self.latest) and all(node.zone for node in self.world.nodes):
            return True
        return any(never_fits(self.proofs, self.latest, None, one) for one in self.context.outages.values())
