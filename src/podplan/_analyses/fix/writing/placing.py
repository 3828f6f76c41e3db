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
from podplan._analyses.fix.values.settings import in_parameters, overriders, values_file, with_values
from podplan._analyses.fix.writing.files import Documents, values_document
from podplan._analyses.fix.writing.kustomize_patches import patch_entries
from podplan._analyses.fix.writing.own_files import OwnFiles
from podplan._analyses.fix.writing.splice import CannotSplice, with_document
from podplan._errors import InputError
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.raw import value_at
from podplan._sources.manifests.loose import list_at, mapping_at, mapping_in, merged, real, repository_root, text_at
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.units import Overlay, Release, Unit
from podplan._wording import listed

_MOST_OWN_PLACES = 2


class CannotPlace(Exception):
    """No file can take the edit. The message is a clause that says why, or is empty."""


def takes_post_renderers(release: Release) -> bool:
    return release.applied_as is not None and release.applied_as.raw["kind"] == "HelmRelease"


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

    def set_values(self, release: Release, values: Raw) -> None:
        if file := values_file(release):
            _refuse_if_overridden(release, values)
            self._in_values_file(release, file, values)
        elif holder := self._holder(release):
            self.place(holder, _with_inline_values(self._current(holder), release, values))
        else:
            _refuse_if_overridden(release, values)
            raise CannotPlace("no values file was given")

    def post_render(
        self, release: Release, values: Raw, rendered: dict[Identity, Raw], meant: dict[Identity, Raw]
    ) -> None:
        """Adds a post-renderer that turns the objects, as they are `rendered` with `values`, into those `meant`."""
        holder = self._holder(release) if takes_post_renderers(release) else None
        if holder is None:
            raise CannotPlace
        read = self._renders.sources[release]
        forms = [list(patch_entries(rendered.get(one, read[one].raw), raw, {})) for one, raw in meant.items()]
        trial = with_values(release, values)
        effect = self._renders.effect(release, trial, rendered) if values else {}
        for patches in ([each[index] for each in forms] for index in (0, -1)):
            patched = replace(trial, post_renderers=(*release.post_renderers, {"patches": patches}))
            if self._renders.has_exactly(release, patched, {**(effect or {}), **meant}):
                self._append(holder, ("spec", "postRenderers"), {"kustomize": {"patches": patches}})
                return
        raise CannotPlace

    def _in_values_file(self, release: Release, file: Path, values: Raw) -> None:
        source = values_document(file)
        if source is None:
            raise CannotPlace(f"{file} is not a plain file of values")
        root = release.root or repository_root(file.parent)
        if root and not real(file).is_relative_to(real(root)):
            raise CannotPlace(f"{file} leads out of the repository")
        for other in self._readers.of(file, besides=release):
            if not (isinstance(other, Release) and self._renders.has_exactly(other, with_values(other, values), {})):
                raise CannotPlace(f"in {file} they would change {other.name} too")
        self._write(source, merged(self._current(source), values), None)

    def _in_overlay(self, overlay: Overlay, source: Source, raw: Raw) -> None:
        expected = {**self._rendered.get(overlay, {}), Identity.of(raw): raw}
        old, state = self._current(source), self._overlays.get(overlay, overlay)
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
            raw = self._current(holder)
            with suppress(CannotPlace, InputError):
                text = value_at(raw, field)
                edited = _with_document(text, carried_over(mapping_in(text), old, new)) if field else None
                yield holder, changed(raw, field, edited) if field else carried_over(raw, old, new), None
        holders = [(own.kustomization, ("patches",), False), (*self._declared_patches(overlay), True)]
        for found, field, is_outside in reversed(holders) if _is_declared_by_flux(overlay) else holders:
            for entry in patch_entries(old, new, own.fields) if found else ():
                assert found is not None
                yield found, _appended(self._current(found), field, entry), entry if is_outside else None

    def _declared_patches(self, overlay: Overlay) -> tuple[Source | None, FieldPath]:
        """The object that declares the overlay, and its list of patches."""
        with suppress(CannotPlace):
            holder = self._holder(overlay)
            # `flux bootstrap` writes its own Kustomization anew.
            if holder and _is_declared_by_flux(overlay) and text_at(holder.raw, "metadata", "name") != "flux-system":
                return holder, ("spec", "patches")
            if holder and holder.raw["kind"] == "Application" and not list_at(holder.raw, "spec", "sources"):
                return holder, ("spec", "source", "kustomize", "patches")
        return None, ()

    def _holder(self, unit: Release | Overlay) -> Source | None:
        holder = declarer(unit)
        if holder and holder.raw["kind"] == "ApplicationSet":
            raise CannotPlace(f"the ApplicationSet {Identity.of(holder.raw).name} may make other applications too")
        return holder

    def _append(self, holder: Source, field: FieldPath, item: Raw) -> None:
        self.place(holder, _appended(self._current(holder), field, item))

    def _current(self, source: Source) -> Raw:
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


def _refuse_if_overridden(release: Release, values: Raw) -> None:
    if overriding := overriders(release, values):
        raise CannotPlace(f"they must take the place of {listed(overriding)}")


def _with_inline_values(raw: Raw, release: Release, values: Raw) -> Raw:
    field = release.values_field
    if parameters := list_at(value_at(raw, field[:-1]), "parameters"):
        parameters, values = in_parameters(parameters, values)
        raw = changed(raw, (*field[:-1], "parameters"), parameters)
    _refuse_if_overridden(release, values)
    inline = value_at(raw, field)
    if values and isinstance(inline, str):
        raw = changed(raw, field, _with_document(inline, merged(mapping_in(inline), values)))
    elif values:
        raw = changed(raw, field, merged(mapping_at(inline), values))
    return raw


def _is_declared_by_flux(overlay: Overlay) -> bool:
    return overlay.declared_by is not None and overlay.declared_by.raw["kind"] == "Kustomization"


def _appended(raw: Raw, field: FieldPath, item: Raw) -> Any:
    return changed(raw, field, [*list_at(value_at(raw, field)), item])


def _with_document(text: str, raw: Raw) -> str:
    try:
        return with_document(text, raw)
    except CannotSplice as error:
        raise CannotPlace(*error.args) from None
