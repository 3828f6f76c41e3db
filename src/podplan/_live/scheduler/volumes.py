"""Gets volumes for claims that wait for their first consumer. The volume controller or a provisioner does the rest."""

from collections.abc import Iterable
from enum import Enum, auto

from podplan._cluster.storage import Storage, VolumeBinding
from podplan._live.scheduler import writes
from podplan._live.scheduler.picture import Picture
from podplan._live.scheduler.writer import ApiWriter
from podplan._objects.labels import BIND_COMPLETED, SELECTED_NODE


class Progress(Enum):
    UNDER_WAY = auto()
    BOUND = auto()
    GIVEN_UP = auto()


def request(server: ApiWriter, picture: Picture, bindings: Iterable[VolumeBinding], node: str) -> None:
    for binding in bindings:
        claim = picture.storage.claims[binding.claim]
        if binding.volume:
            volume = picture.storage.volumes[binding.volume]
            if volume.spec.claim_ref is None:
                picture.learn(writes.reserve_volume(server, picture[volume.id], claim))
        elif claim.metadata.annotations.get(SELECTED_NODE) != node:
            picture.learn(writes.request_disk(server, picture[claim.id], node))


def progress(storage: Storage, bindings: Iterable[VolumeBinding]) -> Progress:
    outstanding = False
    for binding in bindings:
        claim = storage.claims.get(binding.claim)
        if claim is None:
            return Progress.GIVEN_UP
        annotations = claim.metadata.annotations
        # A provisioner that cannot make the disk on that node removes the annotation.
        promised = storage.reserved_for(claim) if binding.volume else SELECTED_NODE in annotations
        if not promised and not claim.spec.volume_name:
            return Progress.GIVEN_UP
        outstanding |= BIND_COMPLETED not in annotations or claim.spec.volume_name not in storage.volumes
    return Progress.UNDER_WAY if outstanding else Progress.BOUND
