"""Turns edited objects into changes to files, or into patches where a manifest is not in an editable file."""

import codecs
import json
import os
import shlex
import stat
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from podplan._analyses.fix.draft import Draft
from podplan._analyses.fix.edit import Raw
from podplan._analyses.fix.writing.diff import Difference
from podplan._analyses.fix.writing.splice import CannotSplice, spliced
from podplan._atomic import write_atomically
from podplan._errors import InputError
from podplan._sources.manifests.documents import ParsedFile
from podplan._sources.manifests.files import RENDERED, STDIN, read_file
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.text import Text


@dataclass(frozen=True)
class FileChange:
    edits: list[tuple[Source, Raw]]
    text: str

    @property
    def source(self) -> Source:
        return self.edits[0][0]

    def difference(self) -> Difference:
        mark = "\ufeff" if self.source.encode("") == codecs.BOM_UTF8 else ""
        return Difference(self.source.file, mark + self.source.text, mark + self.text)

    def confirm(self) -> None:
        """Raises InputError unless the file is writable and as it was read, and its new text means what was meant."""
        source = self.source
        if read_file(Path(source.file)) != source.encode(source.text):
            raise InputError.of("has changed since it was read, so nothing was written", file=source.file)
        # Replacing a file takes no heed of its own mode.
        target = Path(source.file).resolve()
        if not (target.stat().st_mode & stat.S_IWUSR and os.access(target, os.W_OK)):
            raise InputError.of("is read-only, so nothing was written", file=source.file)
        if not os.access(target.parent, os.W_OK):
            raise InputError.of("is in a read-only folder, so nothing was written", file=source.file)
        edited = {(one.span, one.prefix): raw for one, raw in self.edits}
        meant = [edited.get((one.span, one.prefix), one.raw) for one in _entries(source.file, source.text)]
        if [one.raw for one in _entries(source.file, self.text)] != meant:
            raise InputError.of("cannot be edited safely, so nothing was written", file=source.file)


@dataclass(frozen=True)
class Patch:
    """A `kubectl patch` for an object that podplan cannot edit where it is written."""

    target: str
    edit_in: str
    command: str
    diff: str


class Changes:
    def __init__(self, draft: Draft, targets: Iterable[str]) -> None:
        self.patches: list[Patch] = []
        by_file: defaultdict[str, list[tuple[Source, Raw]]] = defaultdict(list)
        for target in dict.fromkeys(targets):
            source = draft.originals.source(target)
            edit = source, draft.raw(target)
            if not (source.editable and draft.originals.is_in_manifests(target)):
                self.patches.append(_patch(draft, target, _origin(source)))
                continue
            try:
                spliced([edit])
                by_file[source.file].append(edit)
            except CannotSplice as error:
                self.patches.append(_patch(draft, target, f"{source.file}:{source.line}, by hand, as {error}"))
        self.files = [FileChange(edits, spliced(edits)) for edits in by_file.values()]

    def other_places(self) -> list[str]:
        """Where the user must edit by hand. That includes Helm templates, as rendering overwrites podplan's edit."""
        templates = (source.template for change in self.files for source, _ in change.edits)
        also = (f"{template} too, from which the file was rendered" for template in templates if template)
        return list(dict.fromkeys([*(patch.edit_in for patch in self.patches), *also]))

    def write(self) -> None:
        """Writes the files. None is touched unless all of them pass `confirm`."""
        for change in self.files:
            change.confirm()
        for change in self.files:
            write_atomically(Path(change.source.file), change.source.encode(change.text))


def _entries(file: str, text: str) -> list[Source]:
    return [source for document in ParsedFile(Text(file, text)).documents for source in document.entries()]


def _origin(source: Source) -> str:
    if source.template:
        return f"{source.template}, or the chart's values"
    if source.file.endswith(RENDERED):
        return f"the sources of {source.file.removesuffix(RENDERED)}"
    if not source.line and source.raw.get("metadata", {}).get("uid"):
        return "the manifest that the running object was applied from"
    return "what was piped in" if source.file == STDIN else f"the manifest behind {source.file}"


def _patch(draft: Draft, target: str, edit_in: str) -> Patch:
    source, obj, raw = draft.originals.source(target), draft.originals.objects[target], draft.raw(target)
    body = json.dumps(_merge_patch(source.raw, raw), separators=(",", ":"))
    command = ["kubectl", "patch", obj.kind.lower(), obj.name, "-n", obj.namespace, "--type", "merge", "-p", body]
    old, new = (yaml.safe_dump(json.loads(json.dumps(one)), sort_keys=False) for one in (source.raw, raw))
    return Patch(target, edit_in, shlex.join(command), Difference(target, old, new).unified())


def _merge_patch(old: Any, new: Any) -> Any:
    """The JSON merge patch (RFC 7386) from `old` to `new`: null removes a key, and a list is replaced whole."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    removed = {key: None for key in old if key not in new}
    return {key: _merge_patch(old.get(key), value) for key, value in new.items() if old.get(key) != value} | removed
