"""The lines of a manifest that an answer points at."""

from podplan._kube.objects.meta import FieldPath, field_name
from podplan._results import Evidence, Location
from podplan._sources.manifests.source import Source


def evidence_at(source: Source, owner: str, path: FieldPath, note: str) -> Evidence | None:
    """`owner` is the id to show beside the lines. An object that came from no text gives None."""
    source = source.holder_of(path)
    location = source.location(path)
    if location is None:
        return None
    first, lines = source.excerpt(path)
    field = field_name(source.written_at(path)[1])
    return Evidence(
        workload=owner, field=field, location=Location(file=location.file, line=first), lines=lines, note=note
    )
