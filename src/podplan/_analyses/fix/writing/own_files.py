"""The places in an overlay's own folder where one of its objects is written or patched."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from podplan._analyses.fix.edit import Raw
from podplan._analyses.fix.renders import Identity
from podplan._errors import InputError
from podplan._kube.objects.meta import FieldPath
from podplan._sources.manifests.documents import Document
from podplan._sources.manifests.files import kustomization_in
from podplan._sources.manifests.loose import list_at, mapping_in, real, sources_in, text_at, texts_at
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.units import Overlay

_BASES = {"base", "bases", "common", "shared", "components"}


class Place(NamedTuple):
    source: Source
    text_field: FieldPath = ()
    """For a patch that is written inside a kustomization, the field that holds its text."""


class OwnFiles:
    def __init__(self, overlay: Overlay) -> None:
        from podplan._sources.manifests.overlay_parts import parts_of

        self._overlay, self._top = overlay, real(overlay.path)
        self._kustomizations = parts_of(overlay).kustomizations
        self.fields = self._kustomizations[self._top]
        """The overlay's kustomization, with what Flux or Argo CD adds."""

    @property
    def kustomization(self) -> Source | None:
        return next(iter(self._documents(kustomization_in(self._top))), None)

    def places_of(self, raw: Raw) -> list[Place]:
        """The patches of the object, the last to apply first, and then its manifest."""
        patches: list[Place] = []
        manifests: list[Place] = []
        for folder, fields in self._kustomizations.items():
            patches += reversed([place for place, patch in self._patches(folder, fields) if _is_about(patch, raw)])
            written = (one for name in texts_at(fields, "resources") for one in self._documents(folder / name))
            manifests += [Place(source) for source in written if _is_about(source.raw, raw)]
        return [*patches, *sorted(manifests, key=lambda one: -len(Identity.of(one.source.raw).name))]

    def _patches(self, folder: Path, fields: Raw) -> Iterator[tuple[Place, Any]]:
        names = [
            *texts_at(fields, "patchesStrategicMerge"),
            *(text_at(one, "path") for one in list_at(fields, "patches")),
        ]
        for name in filter(None, names):
            yield from ((Place(source), source.raw) for source in self._documents(folder / name))
        for holder in self._documents(kustomization_in(folder)):
            for index, entry in enumerate(list_at(holder.raw, "patches")):
                with suppress(InputError):
                    yield Place(holder, ("patches", index, "patch")), mapping_in(text_at(entry, "patch"))

    def _documents(self, file: Path | None) -> list[Source]:
        if file is None or not self._is_own(path := real(file)) or not os.path.isfile(path):  # noqa: PTH113
            return []
        with suppress(InputError):
            documents = sources_in(self._overlay.path / path.relative_to(self._top))
            entries = (entry for one in documents for entry in Document(one).entries())
            return [entry for entry in entries if isinstance(entry.raw, dict) and "sops" not in entry.raw]
        return []

    def _is_own(self, file: Path) -> bool:
        """A folder that is named like a base may serve overlays and clusters that are not in the input."""
        if not file.is_relative_to(self._top):
            return False
        root = real(self._overlay.root) if self._overlay.declared_by and self._overlay.root else self._top
        return _BASES.isdisjoint(file.relative_to(root).parts if file.is_relative_to(root) else ())


def _is_about(written: Any, built: Raw) -> bool:
    """Whether a manifest or a patch may be the built object's, whose name can have a prefix and a suffix."""
    one, other = Identity.of(written), Identity.of(built)
    return one.kind == other.kind and bool(one.name) and (one.name in other.name or "${" in one.name)
