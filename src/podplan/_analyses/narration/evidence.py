"""The lines of a manifest that an answer points at."""

from podplan._kube.objects.meta import FieldPath, Object, field_name
from podplan._results import Evidence, Location
from podplan._sources.manifests.inventory import Inventory


def evidence_at(inventory: Inventory, obj: Object, path: FieldPath, note: str) -> Evidence | None:
    """It is None for an object that came from no text."""
    source = inventory.source(obj).holder_of(path)
    location = source.location(path)
    if location is None:
        return None
    first, lines = source.excerpt(path)
    field = field_name(source.written_at(path)[1])
    return Evidence(
        workload=obj.id, field=field, location=Location(file=location.file, line=first), lines=lines, note=note
    )
