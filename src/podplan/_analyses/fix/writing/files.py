"""The edited documents of files, and the writing of those files."""

import codecs
import os
import stat
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from podplan._analyses.fix.edit import Raw
from podplan._analyses.fix.writing.diff import Difference
from podplan._analyses.fix.writing.splice import last_document, spliced
from podplan._atomic import staged
from podplan._errors import InputError, Problem
from podplan._kube.objects.meta import FieldPath
from podplan._sources.manifests.documents import ParsedFile
from podplan._sources.manifests.files import read_file
from podplan._sources.manifests.loose import real
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.text import Text
from podplan._sources.manifests.yaml_values import Span


@dataclass(frozen=True)
class FileChange:
    edits: list[tuple[Source, Raw]]
    text: str

    @property
    def source(self) -> Source:
        return self.edits[0][0]

    @property
    def path(self) -> Path:
        return real(Path(self.source.file))

    def difference(self) -> Difference:
        mark = "\ufeff" if self.source.encode("") == codecs.BOM_UTF8 else ""
        return Difference(self.source.file, mark + self.source.text, mark + self.text)

    def confirm(self) -> None:
        """Raises InputError unless the file is writable and as it was read, and its new text means what was meant."""
        source = self.source
        if not _is_as_read(source):
            raise InputError.of("has changed since it was read, so nothing was written", file=source.file)
        # Replacing a file takes no heed of its own mode.
        target = Path(source.file).resolve()
        if not (target.stat().st_mode & stat.S_IWUSR and os.access(target, os.W_OK)):
            raise InputError.of("is read-only, so nothing was written", file=source.file)
        if not os.access(target.parent, os.W_OK):
            raise InputError.of("is in a read-only folder, so nothing was written", file=source.file)
        edited = {(one.span, one.prefix): raw for one, raw in self.edits}
        meant = [edited.get((one.span, one.prefix), one.raw) for one in _entries(source.file, source.text)]
        if [one.raw for one in _entries(source.file, self.text)] != (meant or list(edited.values())):
            raise InputError.of("cannot be edited safely, so nothing was written", file=source.file)


class Documents:
    """The documents that are edited so far. The methods that take an edit raise CannotSplice."""

    def __init__(self) -> None:
        self._files: dict[Path, dict[tuple[Span, FieldPath], tuple[Source, Raw]]] = {}

    def current(self, source: Source) -> Raw:
        return self._edits(source).get((source.span, source.prefix), (source, source.raw))[1]

    def put(self, source: Source, raw: Raw) -> None:
        spliced([(source, raw)])
        self._files.setdefault(real(Path(source.file)), {})[source.span, source.prefix] = source, raw

    def text_with(self, source: Source, raw: Raw) -> str:
        """The text that the source's file would have with one more edit."""
        return spliced(list((self._edits(source) | {(source.span, source.prefix): (source, raw)}).values()))

    def changes(self) -> list[FileChange]:
        each = (list(edits.values()) for edits in self._files.values())
        return [FileChange(edits, spliced(edits)) for edits in each]

    def _edits(self, source: Source) -> dict[tuple[Span, FieldPath], tuple[Source, Raw]]:
        return self._files.get(real(Path(source.file)), {})


def values_document(file: Path) -> Source | None:
    """The document of a values file that wins. None for a pipe, an encrypted file, or one that is no map."""
    with suppress(InputError):
        if file.is_file() and not file.absolute().is_relative_to("/dev"):
            source = last_document(Text.decode(read_file(file), str(file), on_disk=True))
            return source if isinstance(source.raw, dict) and "sops" not in source.raw else None
    return None


def write_all(changes: Sequence[FileChange]) -> None:
    """Writes all the files or none. Raises InputError."""
    for change in changes:
        change.confirm()
    with ExitStack() as drafts:

        def stage(source: Source, text: str) -> Callable[[], None]:
            return drafts.enter_context(staged(Path(source.file), source.encode(text)))

        # The old texts are staged too, so that a full disk cannot prevent their return.
        undoing = [(one.source, stage(one.source, one.source.text)) for one in changes]
        commits = [stage(one.source, one.text) for one in changes]
        try:
            for commit in commits:
                commit()
        except BaseException as error:
            if left := [problem for source, undo in undoing for problem in _restore(source, undo)]:
                raise InputError([*(error.problems if isinstance(error, InputError) else ()), *left]) from error
            raise


def _restore(source: Source, undo: Callable[[], None]) -> list[Problem]:
    try:
        if not _is_as_read(source):
            undo()
    except InputError:
        return [Problem(source.file, None, None, "was changed, and could not be changed back")]
    return []


def _is_as_read(source: Source) -> bool:
    return read_file(Path(source.file)) == source.encode(source.text)


def _entries(file: str, text: str) -> list[Source]:
    return [source for document in ParsedFile(Text(file, text)).documents for source in document.entries()]
