"""Finds where each field of a document is written. This is computed only on demand."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import yaml
from yaml import AliasEvent, CollectionEndEvent, MappingStartEvent, ScalarEvent

from podplan._kube.objects.meta import FieldPath
from podplan._sources.manifests.scalars import as_key, resolve
from podplan._sources.manifests.yaml_values import end_of, events, is_merge_key


@dataclass(slots=True)
class Position:
    """The offsets of a value, starting at its key if it has one. An alias has its anchor's children."""

    start: int
    end: int
    children: dict[str | int, "Position"] = field(default_factory=dict)

    def find(self, path: FieldPath) -> "Position":
        """The field at `path`, or its nearest ancestor that is written."""
        position = self
        for step in path:
            if step not in position.children:
                break
            position = position.children[step]
        return position


def positions(text: str, offset: int) -> Position:
    """The positions in a document that has already parsed once, and that starts at `offset` in its file."""
    try:
        next_event = events(text)
        next_event(), next_event()
        return _position(next_event(), next_event, {}, offset)
    except (yaml.YAMLError, ValueError, RecursionError):
        # Some JSON is not YAML.
        return Position(offset, offset + len(text))


def _position(event: Any, next_event: Callable[[], Any], anchors: dict[str, Position], offset: int) -> Position:
    here = Position(offset + event.start_mark.index, offset + event.end_mark.index)
    if type(event) is AliasEvent:
        here.children = anchors[str(event.anchor)].children
        return here
    if event.anchor:
        anchors[event.anchor] = here
    if type(event) is ScalarEvent:
        return here
    while not isinstance(inner := next_event(), CollectionEndEvent):
        child = _position(inner, next_event, anchors, offset)
        if type(event) is not MappingStartEvent:
            here.children[len(here.children)] = child
        else:
            value = _position(next_event(), next_event, anchors, offset)
            child = Position(child.start, value.end, value.children)
            if is_merge_key(inner):
                for other in reversed(value.children.values()) if 0 in value.children else [value]:
                    here.children |= other.children
            elif type(inner) is ScalarEvent:
                here.children[inner.value if inner.style or inner.tag else as_key(resolve(inner.value))] = child
        here.end = child.end
    if event.flow_style:
        here.end = offset + end_of(inner)
    return here
