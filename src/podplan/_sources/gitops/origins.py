"""Leads an object that came out of kustomize back to the user's own file."""

from contextlib import suppress
from functools import lru_cache

from podplan._errors import InputError
from podplan._sources.manifests.loose import at, relative, sources_in, text_at
from podplan._sources.manifests.overlay_parts import parts_of
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.units import Overlay


def origin_of(source: Source) -> Source:
    """The document with the last word on the object: its outermost patch, or else its definition.

    The object itself is the answer if it was not built by kustomize, or if several definitions fit.
    """
    if not isinstance(source.unit, Overlay):
        return source
    kind, name = text_at(source.raw, "kind"), text_at(source.raw, "metadata", "name")
    alike = [one for one in _documents(source.unit) if text_at(one.raw, "kind") == kind]
    # An overlay may add a prefix or a suffix to the name.
    names = (written for one in alike if (written := text_at(one.raw, "metadata", "name")) in name)
    longest = max(names, key=len, default=None)
    found = [one for one in alike if text_at(one.raw, "metadata", "name") == longest] if longest else []
    if len([one for one in found if _is_definition(one)]) > 1:
        namespace = at(source.raw, "metadata", "namespace")
        found = [one for one in found if at(one.raw, "metadata", "namespace") == namespace]
    return found[-1] if len([one for one in found if _is_definition(one)]) == 1 else source


def _is_definition(source: Source) -> bool:
    """Whether the document has a field that a whole object needs, and that a patch seldom repeats."""
    paths = (("chart", "spec", "sourceRef"), ("chartRef",), ("project",), ("generators",))
    return any(at(source.raw, "spec", *path) for path in paths)


@lru_cache(maxsize=1)
def _documents(overlay: Overlay) -> list[Source]:
    """The documents of the overlay's files, with each base before what is laid over it."""
    documents = []
    for file in parts_of(overlay).paths.values():
        if file.suffix in (".yaml", ".yml", ".json"):
            with suppress(InputError):
                documents += sources_in(file if overlay.path.is_absolute() else relative(file))
    return documents
