"""How one class of pod bears on placing another, apart from the room that it takes."""

from collections.abc import Iterable, Sequence

from podplan._engine.state.policies import Policies
from podplan._engine.state.workload import Workload
from podplan._engine.state.world import World
from podplan._kube.cluster.holdings import ANY_DISK, holdings
from podplan._kube.cluster.pod_class import PodClass

COUNTED = 1
"""A DoNotSchedule spread constraint counts the other pod."""
ATTRACTS = 2
"""Required affinity selects the other pod."""
REPELS = 4
"""The required anti-affinity of either pod selects the other."""
SHARES_PORT = 8
SHARES_STORAGE = 16
"""The pods share a claim, a disk, a stock of volumes, or a node's limit on attachments."""
COUNTED_SOFTLY = 32
WEIGHS = 64
"""Affinity between the pods changes the scores."""

HARD = COUNTED | ATTRACTS | REPELS | SHARES_PORT | SHARES_STORAGE
ANY = HARD | COUNTED_SOFTLY | WEIGHS


class Relations:
    def __init__(self, world: World) -> None:
        self._world = world
        self._of_classes: dict[tuple[PodClass, PodClass], int] = {}
        self._of_workloads: dict[tuple[Workload, Workload], int] = {}
        storage = world.cluster.storage
        for workload in world.workloads.values():
            world.variants.of(workload)  # So that every claim which is shared is known to be.
        self._storage_is_scarce = any(
            driver.allocatable for node in storage.csi_nodes.values() for driver in node.spec.drivers
        ) or any(storage.unclaimed(name) for name in {volume.storage_class for volume in storage.volumes.values()})

    def bearing(self, other: PodClass, on: PodClass) -> int:
        """The ways in which pods of `other` affect where a pod of `on` goes."""
        if other.namespace != on.namespace and not (on.terms or other.terms or on.host_ports or on.spec.volumes):
            return 0
        if (other, on) not in self._of_classes:
            self._of_classes[other, on] = self._work_out(other, on)
        return self._of_classes[other, on]

    def between(self, other: Workload, on: Workload) -> int:
        if (other, on) not in self._of_workloads:
            ways = 0
            for placed in self._world.variants.of(on):
                for variant in self._world.variants.of(other):
                    ways |= self.bearing(variant.cls, placed.cls)
            self._of_workloads[other, on] = ways
        return self._of_workloads[other, on]

    def circle(
        self, centre: Iterable[Workload], among: Sequence[Workload], ways: int, policies: Policies
    ) -> set[Workload]:
        """The given workloads, and all that bear on them directly or through others, or share a quota or budget."""
        found, queue = set(centre), list(centre)
        while queue:
            workload = queue.pop()
            for other in among:
                if other not in found and (
                    self.between(other, workload) & ways or self.share_policy(other, workload, policies)
                ):
                    found.add(other)
                    queue.append(other)
        return found

    def share_policy(self, one: Workload, other: Workload, policies: Policies) -> bool:
        same_namespace = one.namespace == other.namespace
        return same_namespace and (bool(policies.quotas(one.namespace)) or self.share_budget(one, other, policies))

    def share_budget(self, one: Workload, other: Workload, policies: Policies) -> bool:
        budgets = [
            {id(budget) for variant in self._world.variants.of(each) for budget in policies.budgets(variant)}
            for each in (one, other)
        ]
        return not budgets[0].isdisjoint(budgets[1])

    def _work_out(self, other: PodClass, on: PodClass) -> int:
        cluster, ways = self._world.cluster, 0
        for spread in self._world.scheduler.spread_of(on):
            if spread.counts(other):
                ways |= COUNTED if spread.hard else COUNTED_SOFTLY
        for term in on.terms:
            if cluster.selects(term, other):
                ways |= WEIGHS if not term.hard else REPELS if term.anti else ATTRACTS
        for term in other.terms:
            if cluster.selects(term, on):
                ways |= REPELS if term.hard and term.anti else WEIGHS
        if on.host_ports or on.spec.volumes:
            # The first three parts name the port or the disk, whatever its address or mode.
            held = [
                {holding[:3] if holding[0] == "port" else holding[:2] for holding in holdings(cls, cluster.version)}
                for cls in (other, on)
            ]
            for holding in held[0] & held[1]:
                if holding[0] == "port":
                    ways |= SHARES_PORT
                elif holding[0] == "claim":
                    ways |= SHARES_STORAGE if holding[1] in self._world.variants.shared_claims else 0
                elif holding[0] != "priority" and (holding != ANY_DISK or self._storage_is_scarce):
                    ways |= SHARES_STORAGE
        return ways
