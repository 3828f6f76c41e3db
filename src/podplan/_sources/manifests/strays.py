"""Tells a broken manifest, which is an error, from what is only met in a folder and is no manifest."""

from typing import Any

from podplan._sources.manifests.collector import claims_to_be_an_object
from podplan._sources.manifests.parts import Part


def set_aside_if_stray(part: Part) -> None:
    if part.sources and not any(_is_meant_as_manifest(source.raw) for source in part.sources):
        part.sources, part.warnings, part.skipped = [], [], True


def _is_meant_as_manifest(raw: Any) -> bool:
    """Whether this looks like a manifest. Other tools' files may have a `kind` or an `apiVersion`, but only that."""
    return claims_to_be_an_object(raw) and len(raw.keys() & {"apiVersion", "kind", "metadata", "spec"}) > 1
