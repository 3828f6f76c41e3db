"""The attach/detach controller: which volumes only one node can hold at a time."""

from collections.abc import Mapping

from podplan._kube.objects.storage import CSIDriver, PersistentVolume, PersistentVolumeClaim


def attaches_to_one_node(
    claim: PersistentVolumeClaim, volume: PersistentVolume | None, drivers: Mapping[str, CSIDriver]
) -> bool:
    """Whether a pod on a second node waits until the first node lets go. An unknown volume is taken to be a disk."""
    modes = volume.spec.access_modes if volume and volume.spec.access_modes else claim.spec.access_modes
    if "ReadWriteMany" in modes or "ReadOnlyMany" in modes:
        return False
    if volume is None:
        return True
    source = volume.spec
    if source.csi is not None:
        return source.csi.driver not in drivers or drivers[source.csi.driver].spec.attach_required
    return source.host_path is None and source.local is None and source.nfs is None


def multi_attach_message(volume: str) -> str:
    return (
        f'Multi-Attach error for volume "{volume}" '
        "Volume is already exclusively attached to one node and can't be attached to another"
    )
