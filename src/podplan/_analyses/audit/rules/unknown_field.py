"""`unknown-field`: fields near the placement fields that Kubernetes does not know. The reader collects them."""

from collections.abc import Iterator

from podplan._analyses.audit.fleet import Fleet, Hit
from podplan._analyses.rule import Rule
from podplan._kube.objects.meta import Object
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.unknown_fields import UnknownField

RULE = Rule(
    "unknown-field",
    "warning",
    "A placement field is misspelt or in the wrong place",
    "kubectl refuses an unknown field by default, but a client that does not ask for strict validation has "
    "the API server drop it. The pods then run without the rule.",
    "Rename or move the field as the finding says.",
)


def find(fleet: Fleet) -> Iterator[Hit]:
    for inventory in (fleet.loaded.cluster, fleet.loaded.manifests):
        for obj in inventory.objects:
            # What a server stored can only have fields that are newer than podplan.
            if obj.metadata.uid and inventory is fleet.loaded.cluster:
                continue
            # Asking for every source would parse all of a cluster's dump, and find nothing more.
            source = inventory.origins.get(id(obj))
            if isinstance(source, Source):
                yield from (_hit(obj, unknown) for unknown in source.unknown_fields)


def _hit(obj: Object, unknown: UnknownField) -> Hit:
    message = f"Kubernetes has no field {unknown.field}, so it is refused or dropped."
    if unknown.suggestion is None:
        return Hit(obj.id, message, obj, unknown.path, "unknown field")
    if "." in unknown.suggestion:
        return Hit(obj.id, f"{message} It belongs at {unknown.suggestion}.", obj, unknown.path, "in the wrong place")
    return Hit(obj.id, f"{message} Did you mean {unknown.suggestion}?", obj, unknown.path, "misspelt")
