"""VolumeRestrictions: disks that one node cannot mount twice, and claims that only one pod may use."""

from collections.abc import Iterator
from functools import cached_property, partial

from podplan._kube.cluster.holdings import Holding, claim_holding, disk_rivals
from podplan._kube.cluster.masks import EVERY_NODE, Mask
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.scheduling import messages
from podplan._kube.scheduling.plugin import Check, Evidence, Plugin, PreFilterRejection
from podplan._kube.scheduling.reasons import UnusableClaim, VolumeInUse
from podplan._kube.scheduling.volumes import Claim
from podplan._kube.versions import Behaviour


class VolumeRestrictions(Plugin):
    def refusal(self) -> PreFilterRejection | None:
        for claim in self.incoming.claims:
            if claim.problem and claim.declared is None and not claim.use.volume.ephemeral:
                return PreFilterRejection(claim.problem, claim.use.path, UnusableClaim(claim.key))
        return None

    def checks(self) -> Iterator[Check]:
        for position, volume in enumerate(self.cls.spec.volumes):
            if rivals := disk_rivals(volume):
                mounted = self.cluster.pod_index.nodes_holding(rivals)
                yield Check(messages.DISK_IN_USE, mounted, partial(self._mounters, position, rivals), 0)
        if self._exclusive:
            message = (
                messages.CLAIM_IN_USE
                if self.version.has(Behaviour.READ_WRITE_ONCE_POD_REWORDED)
                else messages.CLAIM_IN_USE_AT_FIRST
            )
            yield Check(message, self._claim_in_use, self._users, 0)

    def skips_filter(self) -> bool:
        return not any(map(disk_rivals, self.cls.spec.volumes)) and not self._claim_in_use()

    def _mounters(self, position: int, rivals: list[Holding], node: int) -> list[Evidence]:
        return [(("volumes", position), VolumeInUse(None, self.cluster.classes_holding(rivals, 1 << node)))]

    @cached_property
    def _exclusive(self) -> dict[str, Claim]:
        return {
            claim.name: claim
            for claim in self.incoming.claims
            if claim.declared
            and "ReadWriteOncePod" in claim.declared.spec.access_modes
            and not claim.use.volume.ephemeral
        }

    def _claim_in_use(self) -> Mask:
        # In a dry run, kube-scheduler counts each use of a claim with the same name, whatever its namespace.
        supposed = [
            (cls.namespace, name, count) for cls, count in self.cluster.supposed.items() for name in _claim_names(cls)
        ]
        conflicts = sum(count for _, name, count in supposed if name in self._exclusive)
        for name, claim in self._exclusive.items():
            holders = self.cluster.pod_index.holders(claim_holding(claim.key)).by_node
            users = sum(count for node, count in holders.items() if self.cluster.nodes[node])
            conflicts += users > sum(count for *used, count in supposed if used == [self.cls.namespace, name])
        return EVERY_NODE if conflicts > 0 else 0

    def _users(self, node: int) -> Iterator[Evidence]:
        for claim in self._exclusive.values():
            if users := self.cluster.classes_holding([claim_holding(claim.key)], self.index.present):
                yield claim.use.path, VolumeInUse(claim.key, users)


def _claim_names(cls: PodClass) -> list[str]:
    return [volume.persistent_volume_claim.claim_name for volume in cls.spec.volumes if volume.persistent_volume_claim]
