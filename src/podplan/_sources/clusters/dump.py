"""Works out how much of a cluster a `kubectl get` dump covers. A dump does not say which kinds were asked for."""

from collections.abc import Iterator

from podplan._kube.objects import policy
from podplan._kube.objects.meta import Object
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.policy import HorizontalPodAutoscaler, LimitRange, PodDisruptionBudget, ResourceQuota
from podplan._kube.objects.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from podplan._sources.manifests.inventory import Inventory
from podplan._wording import listed

_Kinds = tuple[type[Object], ...]

_RESTRICTING: _Kinds = (Pod, PodDisruptionBudget, ResourceQuota, LimitRange, HorizontalPodAutoscaler)
"""If a dump omits these kinds, the cluster looks safer than it is."""
_REQUIRED_BY_NAME: _Kinds = (policy.RuntimeClass, StorageClass)
"""If a dump that counts as a whole cluster omits these kinds, podplan refuses pods that would run."""


class Dump:
    def __init__(self, inventory: Inventory) -> None:
        self._stored = [obj for obj in inventory.objects if obj.metadata.uid]
        self._kinds = set(map(type, inventory.objects))
        # Every cluster has both kinds, so a dump that lacks one left kinds out, and what it lacks may well exist.
        has_basics = {policy.Namespace, policy.PriorityClass} <= set(map(type, self._stored))
        self.is_whole = has_basics and self._kinds.issuperset(self._kinds_in_use())

    @property
    def assumptions(self) -> tuple[str, ...]:
        if not any(isinstance(obj, Node) for obj in self._stored):
            return ()  # Someone wrote this file, and so it is all that they meant.
        relevant = (*_RESTRICTING, *(_REQUIRED_BY_NAME if self.is_whole else ()))
        absent = [kind.kind for kind in relevant if kind not in self._kinds]
        names = listed(absent, limit=len(absent), joiner="or")
        return (f"The dump holds no {names}, so the cluster is taken to have none.",) if absent else ()

    def _kinds_in_use(self) -> Iterator[type[Object]]:
        """Kinds that the cluster must have, going by what runs in it."""
        for obj in self._stored:
            if isinstance(obj, Pod) and obj.spec.node_name and not obj.is_finished:
                if obj.spec.runtime_class_name:
                    yield policy.RuntimeClass
                if any(volume.persistent_volume_claim or volume.ephemeral for volume in obj.spec.volumes):
                    yield PersistentVolumeClaim
            elif isinstance(obj, PersistentVolumeClaim) and obj.status.phase == "Bound":
                yield PersistentVolume
