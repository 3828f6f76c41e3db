"""Gets volumes for claims that wait for their first consumer. The volume controller or a provisioner does the rest."""

from collections.abc import Iterable
from enum import Enum, auto

from podplan._kube.cluster.storage import ClaimBinding, Storage
from podplan._kube.objects.labels import BIND_COMPLETED, SELECTED_NODE
from podplan._servers.scheduler import writes
from podplan._servers.scheduler.cache import ClusterCache
from podplan._servers.scheduler.writer import ApiWriter


class BindingProgress(Enum):
    UNDER_WAY = auto()
    BOUND = auto()
    GIVEN_UP = auto()


def request(server: ApiWriter, picture: ClusterCache, bindings: Iterable[ClaimBinding], node: str) -> None:
    for binding in bindings:
        claim = picture.storage.claims[binding.claim]
        if binding.volume:
            volume = picture.storage.volumes[binding.volume]
            if volume.spec.claim_ref is None:
                picture.learn(writes.reserve_volume(server, picture[volume.id], claim))
        elif claim.metadata.annotations.get(SELECTED_NODE) != node:
            picture.learn(writes.request_disk(server, picture[claim.id], node))


def progress(storage: Storage, bindings: Iterable[ClaimBinding]) -> BindingProgress:
    outstanding = False
    for binding in bindings:
        claim = storage.claims.get(binding.claim)
        if claim is None:
            return BindingProgress.GIVEN_UP
        annotations = claim.metadata.annotations
        # A provisioner that cannot make the disk on that node removes the annotation.
        promised = storage.reserved_for(claim) if binding.volume else SELECTED_NODE in annotations
        if not promised and not claim.spec.volume_name:
            return BindingProgress.GIVEN_UP
        outstanding |= BIND_COMPLETED not in annotations or claim.spec.volume_name not in storage.volumes
    return BindingProgress.UNDER_WAY if outstanding else BindingProgress.BOUND
