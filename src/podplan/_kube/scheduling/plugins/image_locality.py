"""ImageLocality: prefers nodes that have the pod's images. Larger and more widespread images count for more."""

from functools import cached_property

from podplan._kube.cluster.masks import EVERY_NODE, Mask
from podplan._kube.scheduling.levels import Levels, added, within
from podplan._kube.scheduling.plugin import MAX_SCORE, Plugin
from podplan._kube.versions import Behaviour

_NEGLIGIBLE_BYTES = 23 * 2**20
_MOST_BYTES_PER_CONTAINER = 1000 * 2**20


class ImageLocality(Plugin):
    @cached_property
    def _scores(self) -> Levels:
        containers = self.cls.spec.containers
        if self.version.has(Behaviour.INIT_CONTAINER_IMAGES_SCORED):
            containers += self.cls.spec.init_containers
        wanted = [container.image for container in containers]
        if self.version.has(Behaviour.IMAGE_VOLUMES_SCORED):
            # These add to the sum, but only containers raise the size that earns the top score.
            wanted += (volume.image.reference for volume in self.cls.spec.volumes if volume.image)
        images, present = self.index.images(), self.index.present
        sizes = {0: EVERY_NODE}
        for image in wanted:
            size, holders = images.get(_tagged(image), (0, 0))
            if holders := holders & present:
                sizes = added(sizes, [(int(size * (holders.bit_count() / present.bit_count())), holders)])
        useful = _MOST_BYTES_PER_CONTAINER * len(containers) - _NEGLIGIBLE_BYTES
        points = [
            (MAX_SCORE * max(0, min(size - _NEGLIGIBLE_BYTES, useful)) // useful, nodes)
            for size, nodes in sizes.items()
        ]
        return added({0: present}, points)

    def ranks(self) -> bool:
        return len(self._scores) > 1

    def raw_scores(self, nodes: Mask) -> Levels:
        return within(self._scores, nodes)


def _tagged(image: str) -> str:
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"
