"""Volumes, claims, storage classes and CSI drivers."""

from typing import ClassVar

from msgspec import field

from podplan._kube.objects.labels import LEGACY_STORAGE_CLASS, PROVISIONED_BY
from podplan._kube.objects.meta import LabelSelector, Object, ObjectMeta, Part
from podplan._kube.objects.node import NodeSelector
from podplan._kube.objects.quantity import ResourceList


class ResourceRequirements(Part, frozen=True, kw_only=True):
    """The requests and limits of a container, a pod or a claim."""

    requests: ResourceList = field(default_factory=dict)
    limits: ResourceList = field(default_factory=dict)


class GcePersistentDisk(Part, frozen=True, kw_only=True):
    pd_name: str = ""
    read_only: bool = False


class DiskById(Part, frozen=True, kw_only=True):
    volume_id: str = field(default="", name="volumeID")


class AzureDisk(Part, frozen=True, kw_only=True):
    disk_name: str = ""
    disk_uri: str = field(default="", name="diskURI")


class IscsiDisk(Part, frozen=True, kw_only=True):
    iqn: str = ""
    read_only: bool = False


class RbdImage(Part, frozen=True, kw_only=True):
    monitors: tuple[str, ...] = ()
    pool: str = "rbd"
    image: str = ""
    read_only: bool = False


class CsiVolume(Part, frozen=True, kw_only=True):
    driver: str = ""
    volume_handle: str = ""


class Present(Part, frozen=True, kw_only=True):
    """A field that matters only by being set."""


class DiskSource(Part, frozen=True, kw_only=True):
    """The sources that a pod's volume and a PersistentVolume have in common."""

    csi: CsiVolume | None = None
    gce_persistent_disk: GcePersistentDisk | None = None
    aws_elastic_block_store: DiskById | None = None
    cinder: DiskById | None = None
    azure_disk: AzureDisk | None = None
    iscsi: IscsiDisk | None = None
    rbd: RbdImage | None = None
    host_path: Present | None = None


class ClaimReference(Part, frozen=True, kw_only=True):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class VolumeNodeAffinity(Part, frozen=True, kw_only=True):
    required: NodeSelector | None = None


class PersistentVolumeSpec(DiskSource, frozen=True, kw_only=True):
    capacity: ResourceList = field(default_factory=dict)
    access_modes: tuple[str, ...] = ()
    claim_ref: ClaimReference | None = None
    storage_class_name: str = ""
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str | None = None
    node_affinity: VolumeNodeAffinity | None = None
    persistent_volume_reclaim_policy: str = "Retain"
    local: Present | None = None
    nfs: Present | None = None


class VolumeStatus(Part, frozen=True, kw_only=True):
    phase: str = ""
    """The phase is empty in a manifest, because only a controller sets it."""


class PersistentVolume(Object, frozen=True, kw_only=True):
    namespaced: ClassVar[bool] = False

    spec: PersistentVolumeSpec = PersistentVolumeSpec()
    status: VolumeStatus = VolumeStatus()

    @property
    def storage_class(self) -> str:
        return self.metadata.annotations.get(LEGACY_STORAGE_CLASS, self.spec.storage_class_name)

    @property
    def is_reusable(self) -> bool:
        """Whether it is offered again once its claim is deleted. Otherwise it stays Released, fails or is deleted."""
        spec = self.spec
        if spec.persistent_volume_reclaim_policy == "Recycle":
            return spec.host_path is not None or spec.nfs is not None
        # The static provisioner of local volumes wipes a deleted one, and publishes it again.
        is_republished = self.metadata.annotations.get(PROVISIONED_BY, "").startswith("local-volume-provisioner")
        return spec.persistent_volume_reclaim_policy == "Delete" and is_republished


class DataSource(Part, frozen=True, kw_only=True):
    kind: str = ""
    name: str = ""


class PersistentVolumeClaimSpec(Part, frozen=True, kw_only=True):
    access_modes: tuple[str, ...] = ()
    selector: LabelSelector | None = None
    resources: ResourceRequirements = ResourceRequirements()
    volume_name: str = ""
    storage_class_name: str | None = None
    """None means the default class, and the empty string means no class."""
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str | None = None
    data_source: DataSource | None = None
    data_source_ref: DataSource | None = None


class PersistentVolumeClaim(Object, frozen=True, kw_only=True):
    spec: PersistentVolumeClaimSpec = PersistentVolumeClaimSpec()
    status: VolumeStatus = VolumeStatus()

    @property
    def storage_class(self) -> str | None:
        return self.metadata.annotations.get(LEGACY_STORAGE_CLASS, self.spec.storage_class_name)


class ClaimTemplate(Part, frozen=True, kw_only=True):
    metadata: ObjectMeta = ObjectMeta()
    spec: PersistentVolumeClaimSpec = PersistentVolumeClaimSpec()


class TopologyRequirement(Part, frozen=True, kw_only=True):
    key: str = ""
    values: tuple[str, ...] = ()


class TopologyTerm(Part, frozen=True, kw_only=True):
    match_label_expressions: tuple[TopologyRequirement, ...] = ()


class StorageClass(Object, frozen=True, kw_only=True):
    api_version: ClassVar[str] = "storage.k8s.io/v1"
    namespaced: ClassVar[bool] = False

    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()

    @property
    def binds_late(self) -> bool:
        return self.volume_binding_mode == "WaitForFirstConsumer"

    @property
    def provisions(self) -> bool:
        return self.provisioner not in ("", "kubernetes.io/no-provisioner")


class VolumeLimit(Part, frozen=True, kw_only=True):
    count: int | None = None


class CSINodeDriver(Part, frozen=True, kw_only=True):
    name: str = ""
    topology_keys: tuple[str, ...] = ()
    allocatable: VolumeLimit | None = None


class CSINodeSpec(Part, frozen=True, kw_only=True):
    drivers: tuple[CSINodeDriver, ...] = ()


class CSINode(Object, frozen=True, kw_only=True):
    api_version: ClassVar[str] = "storage.k8s.io/v1"
    namespaced: ClassVar[bool] = False

    spec: CSINodeSpec = CSINodeSpec()


class CSIDriverSpec(Part, frozen=True, kw_only=True):
    attach_required: bool = True
    storage_capacity: bool = False
    prevent_pod_scheduling_if_missing: bool = False


class CSIDriver(Object, frozen=True, kw_only=True):
    api_version: ClassVar[str] = "storage.k8s.io/v1"
    namespaced: ClassVar[bool] = False

    spec: CSIDriverSpec = CSIDriverSpec()
