"""NodeVolumeLimits: a CSI driver can attach only so many volumes to a node."""

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import partial

from podplan._kube.cluster.holdings import ANY_DISK
from podplan._kube.cluster.masks import Mask, members
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.cluster.state import Cluster
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.storage import DiskSource
from podplan._kube.scheduling import messages
from podplan._kube.scheduling.plugin import Check, Evidence, Plugin
from podplan._kube.scheduling.reasons import AttachLimit, Unequipped
from podplan._kube.scheduling.volumes import resolve_claims
from podplan._kube.versions import Behaviour

_EBS, _GCE = "ebs.csi.aws.com", "pd.csi.storage.gke.io"
_AZURE, _CINDER = "disk.csi.azure.com", "cinder.csi.openstack.org"
_MIGRATED = {
    "kubernetes.io/aws-ebs": _EBS,
    "kubernetes.io/gce-pd": _GCE,
    "kubernetes.io/azure-disk": _AZURE,
    "kubernetes.io/cinder": _CINDER,
}
Disk = tuple[str, Hashable]
"""A CSI driver and a volume handle. The handle is None for a volume that each pod has to itself."""


class NodeVolumeLimits(Plugin):
    def checks(self) -> Iterator[Check]:
        if not self.cluster.storage.csi_nodes:
            return
        for driver, path in required_drivers(self.cluster, self.cls).items():
            yield self._installed(driver, path)
        wanted: dict[str, list[tuple[Hashable, FieldPath]]] = {}
        for (driver, handle), path in _disks(self.cluster, self.cls):
            wanted.setdefault(driver, []).append((handle, path))
        for driver, disks in wanted.items():
            if limits := self._nodes_by_limit(driver):
                handles = [handle for handle, _ in disks]
                evidence = partial(self._evidence, disks[0][1], driver, handles)
                yield Check(messages.VOLUME_LIMIT, partial(self._over, driver, handles, limits), evidence, 0)

    def _installed(self, driver: str, path: FieldPath) -> Check:
        """A node that has no CSINode passes, since podplan makes none for the nodes that it assumes or adds."""
        storage = self.cluster.storage
        lacking = self.index.derived.get(
            ("lacks driver", driver, storage.limits_revision),
            lambda: self.index.named(
                name for name, node in storage.csi_nodes.items() if all(one.name != driver for one in node.spec.drivers)
            ),
        )
        evidence = [(path, Unequipped(f"the CSI driver {driver}"))]
        return Check(messages.NO_DRIVER.format(driver=driver), lacking, lambda _: evidence, 0)

    def _evidence(self, path: FieldPath, driver: str, handles: list[Hashable], node: int) -> list[Evidence]:
        return [(path, self._usage(driver, handles, node))]

    def _nodes_by_limit(self, driver: str) -> dict[int, Mask]:
        def group() -> dict[int, Mask]:
            nodes: dict[int, Mask] = {}
            for name in self.cluster.storage.csi_nodes:
                if (limit := self._limit(driver, name)) is not None:
                    nodes[limit] = nodes.get(limit, 0) | self.index.named([name])
            return nodes

        return self.index.derived.get(("attach limits", driver, self.cluster.storage.limits_revision), group)

    def _limit(self, driver: str, node_name: str) -> int | None:
        entries = self.cluster.storage.csi_nodes[node_name].spec.drivers
        return next((entry.allocatable.count for entry in entries if entry.name == driver and entry.allocatable), None)

    def _over(self, driver: str, handles: list[Hashable], limits: dict[int, Mask]) -> Mask:
        # Counting every pod's disks, of all drivers, gives an upper bound, so few nodes need an exact count.
        held = self.cluster.tally(self.cluster.pod_index.holders(ANY_DISK), None).current().levels
        over = 0
        for limit, limited in limits.items():
            for count, nodes in held.items():
                for node in members(nodes & limited) if count + len(handles) > limit else ():
                    usage = self._usage(driver, handles, node)
                    over |= (usage.new > 0 and usage.attached + usage.new > limit) << node
        return over

    def _usage(self, driver: str, handles: list[Hashable], node: int) -> AttachLimit:
        pods = Counter(self.cluster.supposed)
        for (cls, _), count in self.cluster.pods_on[node].items():
            pods[cls] += count
        attached: Counter[Hashable] = Counter()
        holders: dict[PodClass, None] = {}
        for cls, count in (+pods).items():
            for (other_driver, handle), _ in _disks(self.cluster, cls):
                if other_driver == driver:
                    attached[handle] += count
                    holders[cls] = None
        unshared = attached.pop(None, 0)
        new = len(set(handles) - {None, *attached}) + handles.count(None)
        limit = self._limit(driver, self.cluster.name_of(node)) or 0
        return AttachLimit(driver, len(attached) + unshared, new, limit, tuple(holders))


def required_drivers(cluster: Cluster, cls: PodClass) -> dict[str, FieldPath]:
    """The pod's CSI drivers that keep it from a node which lacks them, each with a volume that uses it."""
    if not cluster.version.has(Behaviour.MISSING_CSI_DRIVER_EXCLUDES):
        return {}
    strict = {name for name, one in cluster.storage.drivers.items() if one.spec.prevent_pod_scheduling_if_missing}
    return {driver: path for (driver, _), path in _disks(cluster, cls) if driver in strict}


def _disks(cluster: Cluster, cls: PodClass) -> Iterator[tuple[Disk, FieldPath]]:
    storage = cluster.storage
    for position, inline in enumerate(cls.spec.volumes):
        if disk := _in_tree_disk(inline):
            yield disk, ("volumes", position)
    for claim in resolve_claims(cluster, cls):
        if volume := storage.volumes.get(claim.volume_name or ""):
            csi = volume.spec.csi
            if disk := (csi.driver, csi.volume_handle) if csi else _in_tree_disk(volume.spec):
                yield disk, claim.use.path
        elif claim.declared and (storage_class := storage.classes.get(storage.class_name(claim.declared))):
            driver = _MIGRATED.get(storage_class.provisioner, storage_class.provisioner)
            yield (driver, ("claim", claim.use.claim) if claim.use.claim else None), claim.use.path


def _in_tree_disk(source: DiskSource) -> Disk | None:
    if source.aws_elastic_block_store:
        return _EBS, source.aws_elastic_block_store.volume_id.rpartition("/")[2]
    if source.gce_persistent_disk:
        return _GCE, source.gce_persistent_disk.pd_name
    if source.azure_disk:
        return _AZURE, source.azure_disk.disk_uri
    return (_CINDER, source.cinder.volume_id) if source.cinder else None
