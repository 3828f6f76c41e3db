"""Where an object came from, and what was written there."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath
from typing import Any

import msgspec

from podplan._errors import Problem
from podplan._kube.hooks import ARGO_HOOK
from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.meta import FieldPath, field_name
from podplan._kube.objects.raw import value_at, without_nulls
from podplan._kube.objects.workloads import Controller
from podplan._results import Location
from podplan._sources.manifests.helm_output import without_helm_messages
from podplan._sources.manifests.positions import Position, positions
from podplan._sources.manifests.text import Text
from podplan._sources.manifests.units import Overlay, Release, Unit
from podplan._sources.manifests.unknown_fields import UnknownField
from podplan._sources.manifests.yaml_values import Span

_LONGEST_LINE = 400
_INSTANCE = "app.kubernetes.io/instance"


@dataclass(frozen=True, eq=False)
class Passage:
    """A stretch of a file that parses alone: a document, or an item of a List."""

    text: Text
    span: Span

    @cached_property
    def root(self) -> Position:
        start, end = self.span
        # An item's first line must keep its column.
        column = min(self.text.column_at(start), _LONGEST_LINE)
        return positions(" " * column + without_helm_messages(self.text.content[start:end]), start - column)


@dataclass(frozen=True, eq=False)
class Source:
    file: str
    raw: Any
    """The object as it was written, with the fields that the typed one drops. Never change it."""
    passage: Passage | None = None
    """None for an object that came from no text, such as a live cluster's. Every line number is then 0."""
    prefix: FieldPath = ()
    """The path from the top of the passage to the object."""
    template: str | None = None
    """The chart's template that it was rendered from."""
    unknown_fields: tuple[UnknownField, ...] = ()
    unit: Unit | None = None
    """The file, release or overlay whose text holds it."""
    template_from: "Source | None" = None
    """The other workload in which its pod template is written."""

    @property
    def default_namespace(self) -> str | None:
        """Where its unit puts the objects that name no namespace."""
        return self.unit.namespace if self.unit else None

    def id_in(self, namespace: str) -> str:
        """The id of an object that may be invalid, or of a kind that is not modelled. `namespace` is the default."""
        metadata = value_at(self.raw, ("metadata",))
        metadata = metadata if isinstance(metadata, dict) else {}
        namespace = metadata.get("namespace") or self.default_namespace or namespace
        return f"{value_at(self.raw, ('kind',))}/{namespace}/{metadata.get('name') or ''}"

    @property
    def line(self) -> int:
        return self.locate(())

    @property
    def text(self) -> str:
        """The whole file, without its byte-order mark and with its line ends as they are."""
        return self.passage.text.content if self.passage else ""

    @property
    def span(self) -> Span:
        """The passage's offsets in `text`."""
        return self.passage.span if self.passage else (0, 0)

    @property
    def editable(self) -> bool:
        """Whether it is the user's own file, rather than a pipe or something that podplan rendered."""
        return self.passage is not None and self.passage.text.on_disk

    def encode(self, text: str) -> bytes:
        """An edited `text`, in the file's own encoding."""
        original = self.passage.text if self.passage else Text(self.file, "")
        return original.bom + text.encode(original.encoding)

    @property
    def is_complete(self) -> bool:
        """False for an object that podplan has derived, which has only the fields that bear on placement."""
        return True

    def shares_release(self, other: "Source") -> bool:
        """Whether this hook's release has the other object. Rendered text may split releases over files in any way."""
        first, second = self.unit, other.unit
        if first and second and (first.declared_as or second.declared_as):
            return first.declared_as == second.declared_as
        if isinstance(first, Release) or isinstance(second, Release):
            return first is second
        charts = {one.template and one.template.partition("/")[0] for one in (self, other)}
        instances = [value_at(one.raw, ("metadata", "labels", _INSTANCE)) for one in (self, other)]
        if len(charts) > 1 or (all(instances) and instances[0] != instances[1]):
            return False
        if first is second or any(charts) or all(instances):
            return True
        # Argo CD syncs a folder of plain files as one application.
        is_argos = value_at(self.raw, ("metadata", "annotations", ARGO_HOOK)) is not None
        is_plain = not (isinstance(first, Overlay) or isinstance(second, Overlay))
        return is_argos and is_plain and PurePath(self.file).parent == PurePath(other.file).parent

    def written_at(self, path: FieldPath) -> tuple["Source", FieldPath]:
        """The object and the field in which the user finds this field."""
        return self, path

    def locate(self, path: FieldPath) -> int:
        """The line of a field, or of its nearest ancestor that is written."""
        if self.passage is None:
            return 0
        whole = (*self.prefix, *path)
        return self.passage.text.line_at(self.passage.root.find(whole).start if whole else self.passage.span[0])

    def location(self, path: FieldPath = ()) -> Location | None:
        return Location(file=self.file, line=self.locate(path)) if self.passage else None

    def excerpt(self, path: FieldPath) -> tuple[int, tuple[str, ...]]:
        """The first line's number, and the lines, of the field that `locate` finds."""
        if self.passage is None:
            return 0, ()
        text, found = self.passage.text, self.passage.root.find((*self.prefix, *path))
        first = text.line_at(found.start)
        lines = text.lines(first, text.line_at(max(found.start, found.end - 1)))
        if len(lines) == 1 and len(lines[0]) > _LONGEST_LINE:
            # Minified JSON is one line, of which only the field is worth showing.
            return first, (text.content[found.start : min(found.end, found.start + _LONGEST_LINE)],)
        return first, lines

    def problem(self, path: FieldPath, cause: str, field: str | None = None) -> Problem:
        if self.template:
            cause += f" (rendered from {self.template})"
        return Problem(self.file, self.locate(path) or None, field or field_name(path) or None, cause)

    def holder_of(self, path: FieldPath) -> "Source":
        """The source in which a field of the typed object is written."""
        return self.template_from if self.template_from and path[:2] == Controller.template_path else self

    def within(self, path: FieldPath, raw: Any) -> "Source":
        return replace(self, raw=raw, prefix=(*self.prefix, *path))

    @cached_property
    def template_digest(self) -> str:
        """A hash of the whole pod template, including unmodelled fields. For a bare pod, it covers the spec."""
        part = self.holder_of(Controller.template_path).raw
        for key in getattr(KINDS.get(self.raw.get("kind")), "template_path", ("spec",)):
            part = part.get(key) or {}
        return hashlib.sha256(msgspec.json.encode(without_nulls(part), order="sorted")).hexdigest()
