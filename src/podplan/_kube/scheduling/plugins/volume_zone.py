"""VolumeZone: a volume that is labelled with zones or regions can be used only there."""

from collections.abc import Iterator
from functools import partial

from podplan._kube.cluster.masks import Mask
from podplan._kube.objects.storage import PersistentVolume
from podplan._kube.scheduling import messages
from podplan._kube.scheduling.plugin import Check, Evidence, Plugin, PreFilterRejection
from podplan._kube.scheduling.reasons import UnusableClaim, VolumeOutOfReach
from podplan._kube.scheduling.volumes import ZONE_SUCCESSORS, Claim, zone_reach


class VolumeZone(Plugin):
    def _bound(self) -> Iterator[tuple[Claim, PersistentVolume | None]]:
        for claim in self.incoming.claims:
            if claim.volume_name and not claim.use.volume.ephemeral:
                yield claim, self.cluster.storage.volumes.get(claim.volume_name)

    def refusal(self) -> PreFilterRejection | None:
        for claim, volume in self._bound():
            if volume is None:
                return PreFilterRejection(
                    messages.NO_SUCH_VOLUME.format(volume=claim.volume_name), claim.use.path, UnusableClaim(claim.key)
                )
        return None

    def checks(self) -> Iterator[Check]:
        for claim, volume in self._bound():
            if volume and not volume.metadata.labels.keys().isdisjoint(ZONE_SUCCESSORS):
                nodes = zone_reach(self.cluster, volume)
                yield Check(messages.VOLUME_ZONE, ~nodes, partial(_out_of_reach, claim, nodes))


def _out_of_reach(claim: Claim, nodes: Mask, node: int) -> list[Evidence]:
    return [(claim.use.path, VolumeOutOfReach(claim.key, claim.volume_name, nodes))]
