"""Writes a release's new values where they count, and a post-renderer for what no value does."""

from dataclasses import replace
from pathlib import Path

from podplan._analyses.fix.draft import Draft
from podplan._analyses.fix.edit import Raw, changed
from podplan._analyses.fix.merging import leaves
from podplan._analyses.fix.renders import Identity
from podplan._analyses.fix.values.settings import (
    in_parameters,
    overriders,
    values_file,
    with_source_replaced,
    with_values,
)
from podplan._analyses.fix.writing.files import values_document
from podplan._analyses.fix.writing.kustomize_patches import patch_entries
from podplan._analyses.fix.writing.placing import CannotPlace, Placer, appended, holder_of, with_inner_document
from podplan._kube.objects.raw import value_at
from podplan._sources.manifests.loose import list_at, mapping_at, mapping_in, merged, real, repository_root
from podplan._sources.manifests.units import Release
from podplan._wording import listed


def takes_post_renderers(release: Release) -> bool:
    return release.applied_as is not None and release.applied_as.raw["kind"] == "HelmRelease"


class ReleaseWriter:
    """Each method raises CannotPlace, and then leaves all as it was."""

    def __init__(self, placer: Placer, draft: Draft, release: Release) -> None:
        self._placer, self._draft, self._release = placer, draft, release
        self._renders = draft.originals.renders
        self.values = draft.values.get(release, {})

    def set_values(self) -> None:
        if file := values_file(self._release):
            self._refuse_if_overridden(self.values)
            self._in_file(file)
        elif holder := holder_of(self._release):
            self._placer.place(holder, self._with_inline_values(self._placer.current(holder)))
        else:
            self._refuse_if_overridden(self.values)
            raise CannotPlace("no values file was given")

    def post_render(self, targets: list[str]) -> None:
        """Adds a post-renderer that makes the rest of the draft's edits to these objects."""
        release, draft = self._release, self._draft
        holder = holder_of(release) if takes_post_renderers(release) else None
        if holder is None:
            raise CannotPlace
        meant = {Identity.of(draft.raw(target)): draft.raw(target) for target in targets}
        forms = [list(patch_entries(draft.as_rendered(target), draft.raw(target), {})) for target in targets]
        for patches in ([each[index] for each in forms] for index in (0, -1)):
            post_renderers = (*release.post_renderers, {"patches": patches})
            trial = replace(with_values(release, self.values), post_renderers=post_renderers)
            if self._renders.has_exactly(release, trial, self._effect() | meant):
                raw = appended(
                    self._placer.current(holder), ("spec", "postRenderers"), {"kustomize": {"patches": patches}}
                )
                self._placer.place(holder, raw)
                return
        raise CannotPlace

    def _effect(self) -> dict[Identity, Raw]:
        """All that the values change. They have been rendered already."""
        release, draft = self._release, self._draft
        if not self.values:
            return {}
        targets = draft.originals.targets_in(release).items()
        rendered = {identity: draft.rendered[target] for identity, target in targets if target in draft.rendered}
        return dict(self._renders.effect(release, with_values(release, self.values), rendered) or rendered)

    def _in_file(self, file: Path) -> None:
        source = values_document(file)
        if source is None:
            raise CannotPlace(f"{file} is not a plain file of values")
        root = self._release.root or repository_root(file.parent)
        if root and not real(file).is_relative_to(real(root)):
            raise CannotPlace(f"{file} leads out of the repository")
        others = self._draft.originals.readers.of(file, besides=self._release)
        for other in others:
            if not (
                isinstance(other, Release) and self._renders.has_exactly(other, with_values(other, self.values), {})
            ):
                raise CannotPlace(f"in {file} they would change {other.name} too")
        written = self._placer.current(source)
        self._placer.place(source, merged(written, self.values) if others else self._joined(written, self.values))

    def _with_inline_values(self, raw: Raw) -> Raw:
        field, values = self._release.values_field, self.values
        if parameters := list_at(value_at(raw, field[:-1]), "parameters"):
            parameters, values = in_parameters(parameters, values)
            raw = changed(raw, (*field[:-1], "parameters"), parameters)
        self._refuse_if_overridden(values)
        inline = value_at(raw, field)
        if values and isinstance(inline, str):
            raw = changed(raw, field, with_inner_document(inline, self._joined(mapping_in(inline), values)))
        elif values:
            raw = changed(raw, field, self._joined(mapping_at(inline), values))
        return raw

    def _joined(self, written: Raw, values: Raw) -> Raw:
        """The written values with the new ones. A key is removed rather than made null, if that renders the same."""
        whole = lean = merged(written, values)
        for path, value in leaves(values):
            lean = changed(lean, path, None) if value is None else lean
        trial = with_source_replaced(self._release, written, lean) if lean and lean != whole else None
        return lean if trial and self._renders.has_exactly(self._release, trial, self._effect()) else whole

    def _refuse_if_overridden(self, values: Raw) -> None:
        if overriding := overriders(self._release, values):
            raise CannotPlace(f"they must take the place of {listed(overriding)}")
