"""`unknown-field`: fields near the placement fields that Kubernetes does not know. The reader collects them."""

from collections.abc import Iterator

from podplan._audit.fleet import Fleet
from podplan._audit.hit import Hit
from podplan._manifests.unknown_fields import UnknownField
from podplan._objects.meta import Object


def find(fleet: Fleet) -> Iterator[Hit]:
    for inventory in (fleet.loaded.cluster, fleet.loaded.manifests):
        for obj in inventory.objects:
            # What has been through the API server can only have fields that are newer than podplan.
            if obj.metadata.uid and inventory is fleet.loaded.cluster:
                continue
            for unknown in inventory.source(obj).unknown_fields:
                yield _hit(obj, unknown)


def _hit(obj: Object, unknown: UnknownField) -> Hit:
    message = f"Kubernetes has no field {unknown.field}, so it is refused or dropped."
    if unknown.suggestion is None:
        return Hit(obj.id, message, obj, unknown.path, "unknown field")
    if "." in unknown.suggestion:
        return Hit(obj.id, f"{message} It belongs at {unknown.suggestion}.", obj, unknown.path, "in the wrong place")
    return Hit(obj.id, f"{message} Did you mean {unknown.suggestion}?", obj, unknown.path, "misspelt")
