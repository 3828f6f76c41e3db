"""What a pod holds on its node that can keep other pods out: host ports, disks, claims and its priority."""

from collections.abc import Hashable, Iterator

from podplan._kube.cluster.load import host_ports
from podplan._kube.cluster.pod_class import ANY_ADDRESS, HostPort, PodClass
from podplan._kube.objects.pod import Volume
from podplan._kube.versions import KubeVersion

Holding = tuple[Hashable, ...]
ANY_DISK: Holding = ("any disk",)
"""A pod holds this once for each of its volumes that may have to be attached."""


def holdings(cls: PodClass, version: KubeVersion) -> Iterator[Holding]:
    yield priority_holding(cls.priority)
    for port in host_ports(cls, version):
        yield from port_holdings(port)
    for use in cls.claims:
        yield ANY_DISK
        if use.claim and use.volume.persistent_volume_claim:
            yield claim_holding(use.claim)
    for volume in cls.spec.volumes:
        if volume.aws_elastic_block_store or volume.gce_persistent_disk or volume.azure_disk or volume.cinder:
            yield ANY_DISK
        for disk, read_only in _inline_disks(volume):
            yield (*disk, read_only)


def priority_holding(priority: int) -> Holding:
    return ("priority", priority)


def claim_holding(claim: str) -> Holding:
    return ("claim", claim)


def port_holdings(port: HostPort) -> tuple[Holding, Holding]:
    """Two holdings: the port number on any address, and the port number on this port's own address."""
    number = ("port", port.protocol, port.port)
    return number, (*number, port.address)


def port_rivals(port: HostPort) -> list[Holding]:
    """The holdings that keep a pod from taking this port."""
    number, exact = port_holdings(port)
    return [number] if port.address == ANY_ADDRESS else [exact, (*number, ANY_ADDRESS)]


def disk_rivals(volume: Volume) -> list[Holding]:
    """The holdings that keep a pod from mounting this volume. Only read-only mounts can share a disk."""
    return [
        (*disk, reader)
        for disk, read_only in _inline_disks(volume)
        for reader in (False, True)[: 1 if read_only else 2]
    ]


def _inline_disks(volume: Volume) -> Iterator[tuple[Holding, bool]]:
    if gce := volume.gce_persistent_disk:
        yield ("gce", gce.pd_name), gce.read_only
    if ebs := volume.aws_elastic_block_store:
        yield ("ebs", ebs.volume_id), False
    if iscsi := volume.iscsi:
        yield ("iscsi", iscsi.iqn), iscsi.read_only
    if rbd := volume.rbd:
        for monitor in rbd.monitors:
            yield ("rbd", monitor, rbd.pool, rbd.image), rbd.read_only
