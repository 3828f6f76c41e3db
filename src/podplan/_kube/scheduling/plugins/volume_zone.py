"""VolumeZone: a volume that is labelled with zones or regions can be used only there."""

from collections.abc import Iterator
from functools import partial

from podplan._kube.cluster.masks import Mask, union
from podplan._kube.objects.labels import LEGACY_REGION, LEGACY_ZONE, REGION, ZONE
from podplan._kube.objects.storage import PersistentVolume
from podplan._kube.scheduling.plugin import Check, Evidence, Plugin, PreFilterRejection
from podplan._kube.scheduling.reasons import UnusableClaim, VolumeOutOfReach
from podplan._kube.scheduling.volumes import Claim

_SUCCESSORS = {LEGACY_ZONE: ZONE, LEGACY_REGION: REGION, ZONE: ZONE, REGION: REGION}


class VolumeZone(Plugin):
    def _bound(self) -> Iterator[tuple[Claim, PersistentVolume | None]]:
        for claim in self.incoming.claims:
            if claim.volume_name and not claim.use.volume.ephemeral:
                yield claim, self.cluster.storage.volumes.get(claim.volume_name)

    def refusal(self) -> PreFilterRejection | None:
        for claim, volume in self._bound():
            if volume is None:
                return PreFilterRejection(
                    f'persistentvolume "{claim.volume_name}" not found', claim.use.path, UnusableClaim(claim.key)
                )
        return None

    def checks(self) -> Iterator[Check]:
        for claim, volume in self._bound():
            if volume and not volume.metadata.labels.keys().isdisjoint(_SUCCESSORS):
                nodes = self._reach(volume)
                yield Check("node(s) had no available volume zone", ~nodes, partial(_out_of_reach, claim, nodes))

    def _reach(self, volume: PersistentVolume) -> Mask:
        nodes = self.index.present
        for key, successor in _SUCCESSORS.items():
            values = [value.strip() for value in volume.metadata.labels.get(key, "").split("__")]
            if all(values):
                own, newer = self.index.domains(key), self.index.domains(successor)
                nodes &= union(map(own.with_value, values)) | ~own.labelled & union(map(newer.with_value, values))
        # A node with no zone or region label passes, because it is assumed to be in a single-zone cluster.
        return nodes | self.index.present & ~union(self.index.domains(key).labelled for key in _SUCCESSORS)


def _out_of_reach(claim: Claim, nodes: Mask, node: int) -> list[Evidence]:
    return [(claim.use.path, VolumeOutOfReach(claim.key, claim.volume_name, nodes))]
