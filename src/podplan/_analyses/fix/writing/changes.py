"""Turns a draft into changes to files, and into patches for the objects that no file can take."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import yaml

from podplan._analyses.fix.draft import Draft
from podplan._analyses.fix.edit import Raw
from podplan._analyses.fix.merging import merge_patch
from podplan._analyses.fix.renders import is_same
from podplan._analyses.fix.result import ForeignEdit
from podplan._analyses.fix.values.settings import as_flags
from podplan._analyses.fix.writing.diff import Difference
from podplan._analyses.fix.writing.placing import CannotPlace, Placer
from podplan._analyses.fix.writing.releases import ReleaseWriter
from podplan._kube.objects.raw import value_at
from podplan._sources.manifests.files import RENDERED, STDIN
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.units import Release

_NO_VALUE = ", as podplan found no value of the chart that does just this"


class _Readable(yaml.SafeDumper):
    """Writes a text of several lines as those lines, so that a diff shows the one that changes."""


_Readable.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)
)


class Changes:
    def __init__(self, draft: Draft, targets: Iterable[str]) -> None:
        self._draft, self._placer = draft, Placer(draft.originals)
        self.patches: list[ForeignEdit] = []
        by_release: defaultdict[Release, list[str]] = defaultdict(list)
        for target in dict.fromkeys(targets):
            source = draft.originals.source(target)
            if not draft.originals.is_in_manifests(target):
                self._leave(target, source.raw, _origin(source))
            elif isinstance(source.unit, Release):
                by_release[source.unit].append(target)
            else:
                self._place(target, source)
        for release, its_targets in by_release.items():
            self._place_in_release(release, its_targets)
        self.files = self._placer.documents.changes()

    def other_places(self) -> list[str]:
        """Where the user must edit by hand. That includes Helm templates, as rendering overwrites podplan's edit."""
        templates = (source.template for change in self.files for source, _ in change.edits)
        also = (f"{template} too, from which the file was rendered" for template in templates if template)
        return list(dict.fromkeys([*(patch.edit_in for patch in self.patches), *also]))

    def _place(self, target: str, source: Source) -> None:
        try:
            self._placer.place(source, self._draft.raw(target))
        except CannotPlace as why:
            where = f"{source.file}:{source.line}" if source.editable else _origin(source)
            self._leave(target, source.raw, f"{where}, by hand, as {why}" if why.args else where)

    def _place_in_release(self, release: Release, targets: list[str]) -> None:
        draft, originals = self._draft, self._draft.originals
        writer, name = ReleaseWriter(self._placer, draft, release), release.name.removesuffix(RENDERED)
        by_hand = [target for target in targets if not is_same(draft.raw(target), draft.as_rendered(target))]
        try:
            if writer.values:
                writer.set_values()
        except CannotPlace as why:
            where = f"the values of {name}, as {why}" if why.args else f"the values of {name}"
            for target in (one for one in targets if one in draft.rendered):
                self._leave(target, originals.source(target).raw, where, draft.rendered[target], writer.values)
        else:
            with suppress(CannotPlace):
                if by_hand:
                    writer.post_render(by_hand)
                return
        tail = ", or the chart's values" if originals.renders.was_cut_short else _NO_VALUE
        for target in by_hand:
            where = originals.source(target).template or f"the chart of {name}"
            self._leave(target, draft.as_rendered(target), where + tail)

    def _leave(self, target: str, old: Raw, edit_in: str, new: Raw | None = None, values: Raw | None = None) -> None:
        """Leaves the edit to the user, with a `kubectl patch` that makes it."""
        obj, new = self._draft.originals.objects[target], new or self._draft.raw(target)
        patch = merge_patch(old, new)
        if value_at(patch, ("spec", "strategy", "type")) == "Recreate":
            # The running object has this field by default, and the API server refuses it beside Recreate.
            patch["spec"]["strategy"]["rollingUpdate"] = None
        body = json.dumps(patch, separators=(",", ":"))
        command = ["kubectl", "patch", obj.kind.lower(), obj.name, "-n", obj.namespace, "--type", "merge", "-p", body]
        texts = (yaml.dump(json.loads(json.dumps(one)), Dumper=_Readable, sort_keys=False) for one in (old, new))
        self.patches.append(
            ForeignEdit(
                object=target,
                edit_in=edit_in,
                patch=shlex.join(command) if obj.name else "",
                diff=Difference(target, *texts).unified(),
                values=values,
                helm_flags=as_flags(values) if values else None,
            )
        )


def _origin(source: Source) -> str:
    if source.template:
        return f"{source.template}, or the chart's values"
    if source.file.endswith(RENDERED):
        return f"the sources of {source.file.removesuffix(RENDERED)}"
    if not source.line and source.raw.get("metadata", {}).get("uid"):
        return "the manifest that the running object was applied from"
    return "what was piped in" if source.file == STDIN else f"the manifest behind {source.file}"
