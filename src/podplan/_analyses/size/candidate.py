"""What passes and what fails on a cluster of one size."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from podplan._analyses.check.check import work_for_each
from podplan._analyses.check.check_context import IN_ORDER_RUNS
from podplan._analyses.check.decide import sample_together
from podplan._analyses.check.proofs.disks import disk_reaches
from podplan._analyses.check.rules.zone_recovery import ZoneRecovery
from podplan._analyses.check.verdicts import Verdicts
from podplan._analyses.outage.outage import DEPLOYS, services_among
from podplan._analyses.outage.worst import WorstCases
from podplan._analyses.services.groups import ServiceGroup
from podplan._kube.cluster.masks import members
from podplan._wording import counted, zone_title

OUTAGE = "outage"
"""In place of a rule's name, it stands for `outage`'s judgement of a service under the loss of each zone."""
Check = tuple[str, str]
"""A workload and a rule, or a service and OUTAGE."""
_WORK_FOR_A_SERVICE = 12_000
"""A search for a run that takes a service down seldom finishes, and is repeated at several sizes."""


class Candidate:
    """Each method raises OutOfBudget once the time is up."""

    def __init__(self, verdicts: Verdicts) -> None:
        self.verdicts = verdicts
        self._screened: dict[str, WorstCases] = {}
        self._searched: set[str] = set()

    def subjects(self, rule: str) -> list[str]:
        if rule != OUTAGE:
            return self.verdicts.workloads
        return [name for name, service in self._services.items() if self._most_replicas(service) > 1]

    def single_replicas(self) -> list[str]:
        """The services that go down with their one replica's zone, at any size."""
        return [name for name, service in self._services.items() if self._most_replicas(service) == 1]

    def is_seen_to_fail(self, check: Check) -> bool:
        """Whether one of a few runs fails, which is far cheaper to ask than `fails`."""
        if check[1] == OUTAGE:
            return bool(self._screen(check[0]).casualty)
        return self.verdicts.is_seen_to_fail(*check, at_extremes=True)

    def fails(self, check: Check) -> bool:
        return bool(self.casualties([check])) if check[1] == OUTAGE else self.verdicts.fails(*check)

    def some_failing(self, checks: Sequence[Check]) -> list[Check]:
        """It is empty only if none fails."""
        failing = self.verdicts.some_failing([one for one in checks if one[1] != OUTAGE])
        return failing or self.casualties(checks)

    def is_safe(self, check: Check) -> bool:
        return not self.fails(check) if check[1] == OUTAGE else self.verdicts.is_safe(*check)

    def is_undecided(self, check: Check) -> bool:
        return check[1] != OUTAGE and self.verdicts.verdict(*check) == "unknown"

    def waits_for_a_disk(self, check: Check) -> bool:
        """Whether it asks for replacements after a zone's loss, of pods whose disks are each in one zone."""
        if check[1] != ZoneRecovery.rule.name:
            return False
        world = self.verdicts.context.world
        latest = world.workloads[check[0]].latest
        assert latest
        variant = world.variants.examples(latest)[0]
        keeps_a_disk = any(not use.volume.ephemeral for use in variant.cls.claims)
        return keeps_a_disk and all(
            nodes > 0 and len({world.nodes[node].zone for node in members(nodes)}) == 1
            for nodes in disk_reaches(self.verdicts.proofs, variant)
        )

    def message(self, check: Check) -> str:
        """Ask it only of a check that fails."""
        if check[1] != OUTAGE:
            return self.verdicts.message(*check)
        casualty = self._screen(check[0]).casualty
        assert casualty
        zone, case = casualty
        left = f"{min(case.left, case.recovered):,} of {counted(case.replicas, 'replica')}"
        quorum = self._services[check[0]].quorum(case.replicas)
        return f"Losing {zone_title(zone or '')} can leave {left}{f', and its quorum is {quorum:,}' if quorum else ''}."

    @cached_property
    def _services(self) -> dict[str, ServiceGroup]:
        context = self.verdicts.context
        services = services_among(context, context.setup.named) if len(context.outages) > 1 else []
        # The voters behind a Service and its other pods are two services of one name.
        names = Counter(one.name for one in services)
        return {one.name if names[one.name] == 1 else one.members[0].id: one for one in services}

    def _most_replicas(self, service: ServiceGroup) -> int:
        return sum(self.verdicts.proofs.life(one).sizes[-1] for one in service.members)

    def _screen(self, name: str) -> WorstCases:
        if name not in self._screened:
            context = self.verdicts.context
            worst = WorstCases(self.verdicts.proofs, self._services[name], list(context.outages), only_casualties=True)
            for number in range(IN_ORDER_RUNS):
                if not worst.casualty:
                    worst.observe(context.deploy(number), number, shared=True, in_full=True)
            self._screened[name] = worst
        return self._screened[name]

    def casualties(self, checks: Sequence[Check]) -> list[Check]:
        """Those of the services that a zone's loss can take down. They take their sampled deploys together."""
        context, names = self.verdicts.context, [name for name, rule in checks if rule == OUTAGE]
        new = [one for name in names if name not in self._searched and (one := self._screen(name)).cases]
        for worst in new:
            worst.live()
        for number in range(IN_ORDER_RUNS, DEPLOYS):
            for worst in (one for one in new if not one.casualty):
                worst.observe(context.deploy(number), number, shared=True)
        work = min(_WORK_FOR_A_SERVICE, work_for_each(len(context.setup.named)))
        hunts = {hunt: worst for worst in new for hunt in worst.hunts_for_a_casualty(work)}
        sample_together(list(hunts))
        for hunt, worst in hunts.items():
            if not worst.casualty and (failure := hunt.answer().failure):
                worst.observe_failure(failure)
        context.budget(1).spend(0)  # A search that the time limit cut short must not count.
        self._searched.update(names)
        return [(name, OUTAGE) for name in names if self._screen(name).casualty]
