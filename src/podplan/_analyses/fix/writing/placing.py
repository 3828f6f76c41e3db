"""Finds the file that an edit goes into. For a rendered object, that is a file which it is rendered from."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from podplan._analyses.fix.draft import Originals
from podplan._analyses.fix.edit import Raw, changed
from podplan._analyses.fix.merging import carried_over
from podplan._analyses.fix.readers import declarer
from podplan._analyses.fix.renders import Identity
from podplan._analyses.fix.writing.files import Documents
from podplan._analyses.fix.writing.kustomize_patches import patch_entries
from podplan._analyses.fix.writing.own_files import OwnFiles
from podplan._analyses.fix.writing.splice import CannotSplice, with_document
from podplan._errors import InputError
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.raw import value_at
from podplan._sources.manifests.loose import list_at, mapping_in, real, text_at
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.units import Overlay, Release, Unit

_MOST_OWN_PLACES = 2


class CannotPlace(Exception):
    """No file can take the edit. The message is a clause that says why, or is empty."""


class Placer:
    """Each method raises CannotPlace, and then leaves all as it was."""

    def __init__(self, originals: Originals) -> None:
        self.documents = Documents()
        self._renders, self._readers = originals.renders, originals.readers
        self._rendered: dict[Unit, dict[Identity, Raw]] = {}
        self._overlays: dict[Overlay, Overlay] = {}

    def place(self, source: Source, raw: Raw) -> None:
        """Makes the object of a file or of an overlay become `raw`."""
        if source.editable:
            self._write(source, raw, source.unit)
        elif isinstance(source.unit, Overlay):
            self._in_overlay(source.unit, source, raw)
        else:
            raise CannotPlace

    def _in_overlay(self, overlay: Overlay, source: Source, raw: Raw) -> None:
        expected = {**self._rendered.get(overlay, {}), Identity.of(raw): raw}
        old, state = self.current(source), self._overlays.get(overlay, overlay)
        own = OwnFiles(overlay)
        refusal = CannotPlace("no patch that podplan tried gives just this edit")
        for holder, new, entry in self._ways(overlay, own, old, raw):
            try:
                if entry:
                    trial = replace(state, extra={**state.extra, "patches": [*list_at(state.extra, "patches"), entry]})
                else:
                    self._refuse_if_shared(holder, overlay)
                    text = self.documents.text_with(holder, new)
                    trial = replace(state, edited={**state.edited, real(Path(holder.file)): holder.encode(text)})
                if self._renders.has_exactly(overlay, trial, expected):
                    self.place(holder, new)
                    self._overlays[overlay], self._rendered[overlay] = trial, expected
                    return
            except (CannotPlace, CannotSplice) as error:
                refusal = CannotPlace(*error.args)
        raise CannotPlace if self._renders.left < 1 else refusal

    def _ways(self, overlay: Overlay, own: OwnFiles, old: Raw, new: Raw) -> Iterator[tuple[Source, Raw, Raw | None]]:
        """Each document that may take the edit, what it would become, and the patch if it is not the overlay's own."""
        for holder, field in own.places_of(old)[:_MOST_OWN_PLACES]:
            raw = self.current(holder)
            with suppress(CannotPlace, InputError):
                text = value_at(raw, field)
                edited = with_inner_document(text, carried_over(mapping_in(text), old, new)) if field else None
                yield holder, changed(raw, field, edited) if field else carried_over(raw, old, new), None
        holders = [(own.kustomization, ("patches",), False), (*self._declared_patches(overlay), True)]
        for found, field, is_outside in reversed(holders) if _is_declared_by_flux(overlay) else holders:
            for entry in patch_entries(old, new, own.fields) if found else ():
                assert found is not None
                yield found, appended(self.current(found), field, entry), entry if is_outside else None

    def _declared_patches(self, overlay: Overlay) -> tuple[Source | None, FieldPath]:
        """The object that declares the overlay, and its list of patches."""
        with suppress(CannotPlace):
            holder = holder_of(overlay)
            # `flux bootstrap` writes its own Kustomization anew.
            if holder and _is_declared_by_flux(overlay) and text_at(holder.raw, "metadata", "name") != "flux-system":
                return holder, ("spec", "patches")
            if holder and holder.raw["kind"] == "Application" and not list_at(holder.raw, "spec", "sources"):
                return holder, ("spec", "source", "kustomize", "patches")
        return None, ()

    def current(self, source: Source) -> Raw:
        """The document or the built object, with what is placed so far."""
        if source.editable or source.unit is None:
            return self.documents.current(source)
        raw: Raw = self._rendered.get(source.unit, {}).get(Identity.of(source.raw), source.raw)
        return raw

    def _write(self, source: Source, raw: Raw, unit: Unit | None) -> None:
        self._refuse_if_shared(source, unit if unit and unit.declared_by else None)
        try:
            self.documents.put(source, raw)
        except CannotSplice as error:
            raise CannotPlace(*error.args) from None

    def _refuse_if_shared(self, source: Source, unit: Unit | None) -> None:
        file = Path(source.file)
        if why := self._readers.off_limits.get(real(file)):
            raise CannotPlace(f"{file} {why}")
        if unit and (others := self._readers.of(file, besides=unit)):
            raise CannotPlace(f"{file} is also a part of {others[0].name}")


def holder_of(unit: Release | Overlay) -> Source | None:
    """The object that declares the unit. Raises CannotPlace if it is a template."""
    holder = declarer(unit)
    if holder and holder.raw["kind"] == "ApplicationSet":
        raise CannotPlace(f"the ApplicationSet {Identity.of(holder.raw).name} may make other applications too")
    return holder


def _is_declared_by_flux(overlay: Overlay) -> bool:
    return overlay.declared_by is not None and overlay.declared_by.raw["kind"] == "Kustomization"


def appended(raw: Raw, field: FieldPath, item: Raw) -> Any:
    return changed(raw, field, [*list_at(value_at(raw, field)), item])


def with_inner_document(text: str, raw: Raw) -> str:
    try:
        return with_document(text, raw)
    except CannotSplice as error:
        raise CannotPlace(*error.args) from None
