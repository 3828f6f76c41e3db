"""Values that remember which field of a resource each of their parts came from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from podplan._errors import InputError, Problem
from podplan._kube.objects.meta import FieldPath, field_name
from podplan._kube.objects.raw import value_at
from podplan._results import Location
from podplan._sources.manifests.source import Source


class Link(NamedTuple):
    source: Source
    path: FieldPath
    is_copy: bool = True
    """False if the field only decides the value, so that the value cannot be written back to it."""


class Traced(NamedTuple):
    value: Any = None
    links: Mapping[FieldPath, Link] = {}
    """A field that is absent may have a link too, which says where it would be written."""

    @classmethod
    def of(cls, source: Source) -> "Traced":
        return cls(source.raw, {(): Link(source, ())})

    @classmethod
    def mapping(cls, parts: Mapping[str, "Traced"]) -> "Traced":
        return cls({key: one.value for key, one in parts.items() if one.value is not None}, _joined(parts.items()))

    @classmethod
    def sequence(cls, items: Iterable["Traced"]) -> "Traced":
        kept = [one for one in items if one.value is not None]
        return cls([one.value for one in kept], _joined(enumerate(kept)))

    def link(self, path: FieldPath = ()) -> Link | None:
        for length in range(len(path), -1, -1):
            if found := self.links.get(path[:length]):
                return found._replace(path=(*found.path, *path[length:])) if found.is_copy else found
        return None

    def at(self, key: str | int) -> "Traced":
        links = {path[1:]: link for path, link in self.links.items() if path[:1] == (key,)}
        value = value_at(self.value, (key,)) if isinstance(self.value, dict | list) else None
        return Traced(value, links).or_from(self.link((key,)))

    def find(self, dotted: str) -> "Traced":
        """The value at a dotted path. A key may hold dots itself, as a label's does. A list's keys are names."""
        if isinstance(self.value, list) and all(isinstance(item, dict) for item in self.value):
            return Traced.mapping({str(one.value.get("name")): one for one in self.items()}).find(dotted)
        if not isinstance(self.value, dict | None):
            raise self.wrong("expected a mapping")
        steps = dotted.split(".")
        keys = (".".join(steps[:length]) for length in range(len(steps), 0, -1))
        key = next((key for key in keys if key in (self.value or ())), steps[0])
        return self.at(key) if key == dotted else self.at(key).find(dotted[len(key) + 1 :])

    def or_from(self, link: Link | None, *, is_copy: bool = True) -> "Traced":
        """The same value, with `link` as its origin unless it has one."""
        if link is None or () in self.links:
            return self
        return Traced(self.value, {**self.links, (): link._replace(is_copy=link.is_copy and is_copy)})

    def items(self) -> list["Traced"]:
        if not isinstance(self.value, list | None):
            raise self.wrong("expected a list")
        return [self.at(index) for index in range(len(self.value or ()))]

    def wrong(self, cause: str) -> InputError:
        link = self.link()
        if link:
            return InputError([link.source.problem(link.path, cause)])
        return InputError.of(f"an entry under `operators` gives {self.value!r}: {cause}")


def _joined(parts: Iterable[tuple[str | int, Traced]]) -> dict[FieldPath, Link]:
    return {(key, *path): link for key, one in parts for path, link in one.links.items()}


@dataclass(frozen=True, eq=False)
class Derived(Source):
    """An object that an operator makes. `raw` is that object, and its lines are those of the operator's resource."""

    traced: Traced = field(default=Traced(), kw_only=True)

    @classmethod
    def of(cls, traced: Traced, resource: Source, path: FieldPath = ()) -> "Derived":
        traced = traced.or_from(Link(resource, path), is_copy=False)
        return cls(resource.file, traced.value, traced=traced)

    @property
    def is_complete(self) -> bool:
        return False

    def written_at(self, path: FieldPath) -> tuple[Source, FieldPath]:
        link = self.traced.link(path)
        assert link, "the whole object has a link"
        lengths = range(len(link.path), -1, -1)
        written = (link.path[:length] for length in lengths)
        return link.source, next(one for one in written if value_at(link.source.raw, one) is not None)

    def locate(self, path: FieldPath) -> int:
        return Source.locate(*self.written_at(path))

    def location(self, path: FieldPath = ()) -> Location | None:
        return Source.location(*self.written_at(path))

    def excerpt(self, path: FieldPath) -> tuple[int, tuple[str, ...]]:
        source, written = self.written_at(path)
        return source.excerpt(written or ("kind",))

    def problem(self, path: FieldPath, cause: str, field: str | None = None) -> Problem:
        link = self.traced.link(path)
        assert link
        if not link.path:
            cause = f"the entry under `operators` makes a {self.raw['kind']} with a faulty {field_name(path)}: {cause}"
        return link.source.problem(link.path, cause)
