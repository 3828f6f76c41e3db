"""How a passage of YAML or JSON is written: where each key and value stands, and in which style."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from yaml import AliasEvent, CollectionEndEvent, MappingStartEvent, ScalarEvent

from podplan._sources.manifests.yaml_values import end_of, events


@dataclass
class Written:
    """A value. `start` is that of its anchor or tag, if it has one."""

    kind: Literal["scalar", "alias", "map", "list"]
    start: int
    end: int
    is_flow: bool = False
    text: str = ""
    quote: str = ""
    ends_in_block_scalar: bool = False
    keys: list["Written"] = field(default_factory=list)
    values: list["Written"] = field(default_factory=list)

    def index_of(self, step: str | int) -> int | None:
        """The position of a key or an item, or None. If a key is written twice, the last one counts."""
        if isinstance(step, int):
            return step if step < len(self.values) else None
        return max((index for index, key in enumerate(self.keys) if key.text == step), default=None)

    def entry_start(self, index: int) -> int:
        return (self.keys or self.values)[index].start

    def scalars(self) -> Iterator["Written"]:
        if self.kind == "scalar":
            yield self
        for part in (*self.keys, *self.values):
            yield from part.scalars()


def parse(text: str) -> Written:
    next_event = events(text)
    next_event(), next_event()
    return _written(next_event(), next_event, text)


def _written(event: Any, next_event: Callable[[], Any], text: str) -> Written:
    start, end = event.start_mark.index, end_of(event)
    if type(event) is AliasEvent:
        return Written("alias", start, end)
    if type(event) is ScalarEvent:
        if event.style in ("|", ">"):
            # A block scalar takes the line ends after it along.
            end = start + len(text[start:end].rstrip())
            return Written("scalar", start, end, text=event.value, ends_in_block_scalar=True)
        return Written("scalar", start, end, text=event.value, quote=event.style if event.style in ("'", '"') else "")
    here = Written("map" if type(event) is MappingStartEvent else "list", start, end, bool(event.flow_style))
    while not isinstance(inner := next_event(), CollectionEndEvent):
        if here.kind == "map":
            here.keys.append(_written(inner, next_event, text))
            inner = next_event()
        here.values.append(_written(inner, next_event, text))
    here.end = end_of(inner) if here.is_flow else here.values[-1].end
    here.ends_in_block_scalar = not here.is_flow and here.values[-1].ends_in_block_scalar
    return here
