"""DynamicResources: only its score for a pod that lists no alternative devices, which is zero on every node."""

from podplan._kube.cluster.masks import Mask
from podplan._kube.scheduling.levels import Levels
from podplan._kube.scheduling.plugin import Plugin
from podplan._kube.versions import Behaviour


class DynamicResources(Plugin):
    def raw_scores(self, nodes: Mask) -> Levels | None:
        return {0: nodes} if self.version.has(Behaviour.DYNAMIC_RESOURCES_SCORED) else None
