"""Fills in an entry's templates from a resource."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import Any

from podplan._kube.objects.pod import REQUIRED
from podplan._kube.objects.quantity import milli
from podplan._sources.operators.entry import Condition, Template
from podplan._sources.operators.traced import Link, Traced

REFERENCE = re.compile(r"\$\{([^{}]*)\}")
IS_SET = "*"
_MOST_ITEMS = 100
_ARITHMETIC: dict[str, Callable[[list[int]], int]] = {
    "$sum": sum,
    "$minus": lambda numbers: max(0, numbers[0] - sum(numbers[1:])),
}
OVER_LISTS = ("$first", "$merge", "$require", "$name", "$max", *_ARITHMETIC)


class Scope:
    """What a template can refer to, by the first step of a path."""

    def __init__(self, roots: Mapping[str, Traced], read: set[Link] | None = None) -> None:
        self._roots = roots
        self.read = set() if read is None else read
        """The fields that templates have copied or asked about."""

    def having(self, **roots: Traced) -> "Scope":
        return Scope({**self._roots, **roots}, self.read)

    def find(self, path: str) -> Traced:
        root, _, rest = path.partition(".")
        found = self._roots.get(root, Traced())
        found = found.find(rest) if rest else found
        self.read.update(found.links.values())
        return found

    def holds(self, condition: Condition) -> bool:
        if isinstance(condition, list):
            return any(map(self.holds, condition))
        return all(_matches(self.find(path).value, wanted) for path, wanted in condition.items())

    def cause_of(self, condition: Condition) -> Link | None:
        """The first field of the condition that is written, or else its first."""
        found = [self.find(path) for path in paths_in(condition)]
        return next((one.link() for one in sorted(found, key=lambda one: one.value is None) if one.link()), None)

    def fill(self, template: Template) -> Traced:
        if isinstance(template, str):
            return self._text(template)
        if isinstance(template, list):
            return Traced.sequence(map(self.fill, template))
        if not isinstance(template, dict):
            return Traced(template)
        if "$if" in template:
            branch = template.get("then" if self.holds(template["$if"]) else "else")
            return self.fill(branch).or_from(self.cause_of(template["$if"]), is_copy=False)
        if "$each" in template:
            over, name = self.fill(template["$each"]), template.get("as", "item")
            made = (self.having(**{name: one}).fill(template["make"]).or_from(one.link()) for one in items_of(over))
            return Traced.sequence(made).or_from(over.link())
        if "$with" in template:
            return self.having(**{template.get("as", "item"): self.fill(template["$with"])}).fill(template["make"])
        if word := next((word for word in OVER_LISTS if word in template), None):
            return _combined(word, [self.fill(one) for one in template[word]])
        return Traced.mapping({key: self.fill(one) for key, one in template.items()})

    def text(self, template: Template) -> str:
        found = self.fill(template)
        if isinstance(found.value, dict | list):
            raise found.wrong("expected text")
        return "" if found.value is None else str(found.value)

    def _text(self, template: str) -> Traced:
        if whole := REFERENCE.fullmatch(template):
            return self.find(whole[1])
        parts = {path: self.text(f"${{{path}}}") for path in REFERENCE.findall(template)}
        text = REFERENCE.sub(lambda match: parts[match[1]], template) if all(parts.values()) else None
        return Traced(text).or_from(self.cause_of(parts), is_copy=False)


def paths_in(condition: Condition) -> Iterator[str]:
    for alternative in condition if isinstance(condition, list) else [condition]:
        yield from alternative


def items_of(over: Traced) -> list[Traced]:
    """A list's items, or for a number those below it."""
    items = over.value if type(over.value) is int else len(over.items())
    if items > _MOST_ITEMS:
        raise over.wrong(f"more than {_MOST_ITEMS}, which is podplan's limit")
    return [Traced(one) for one in range(items)] if type(over.value) is int else over.items()


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, list):
        return any(_matches(value, one) for one in wanted)
    if wanted == IS_SET:
        return bool(value)
    if isinstance(value, list):
        return any(wanted in (item, _name_of(item)) for item in value if wanted is not None)
    return type(value) is type(wanted) and bool(value == wanted)


def _combined(word: str, parts: list[Traced]) -> Traced:
    if word == "$merge":
        return reduce(_merged, parts)
    if word == "$first":
        return next((one for one in parts if one.value is not None), parts[0]).or_from(parts[0].link())
    if word == "$require":
        return _required(parts[0], parts[1:])
    if word == "$name":
        return Traced(re.sub(r"[_$]", "-", "".join(str(one.value) for one in parts if one.value is not None)).lower())
    if word == "$max":
        return max(parts, key=_amount).or_from(next(filter(None, map(Traced.link, parts)), None), is_copy=False)
    if wrong := next((one for one in parts if type(one.value) is not int), None):
        raise wrong.wrong("expected a whole number")
    cause = next(filter(None, (one.link() for one in reversed(parts))), None)
    return Traced(_ARITHMETIC[word]([one.value for one in parts])).or_from(cause, is_copy=False)


def _amount(traced: Traced) -> int:
    try:
        return milli(str(traced.value))
    except ValueError:
        raise traced.wrong("expected a number, or a quantity such as 500Mi") from None


def _required(affinity: Traced, expressions: list[Traced]) -> Traced:
    """The affinity, with the expressions in each term of its required node affinity."""
    path = ("nodeAffinity", REQUIRED, "nodeSelectorTerms")
    added = Traced.mapping({"matchExpressions": Traced.sequence(expressions)})
    added = added.or_from(next(filter(None, added.links.values()), None), is_copy=False)
    terms = Traced.sequence([_merged(one, added) for one in affinity.find(".".join(path)).items()] or [added])

    def replacing(whole: Traced, keys: tuple[str, ...]) -> Traced:
        origin = whole.link() if whole.value else added.link()
        if keys and not isinstance(whole.value, dict | None):
            raise whole.wrong("expected a mapping")
        if not keys:
            return terms.or_from(origin)
        others = {key: whole.at(key) for key in whole.value or ()}
        return Traced.mapping(others | {keys[0]: replacing(whole.at(keys[0]), keys[1:])}).or_from(origin)

    return replacing(affinity, path)


def _merged(base: Traced, over: Traced) -> Traced:
    """Mappings merge by key, and lists by their items' names. Items without a name add up."""
    if isinstance(base.value, dict) and isinstance(over.value, dict | None):
        # A field that is absent on both sides may still have a link.
        keys = dict.fromkeys([*base.value, *(over.value or ()), *_linked_keys(base), *_linked_keys(over)])
        result = Traced.mapping({key: _merged(base.at(key), over.at(key)) for key in keys})
    elif isinstance(base.value, list) and isinstance(over.value, list | None):
        items: dict[object, Traced] = {}
        for item in (*base.items(), *over.items()):
            name = _name_of(item.value) or len(items)
            items[name] = _merged(items[name], item) if name in items else item
        result = Traced.sequence(items.values())
    elif over.value is None:
        if base.value is not None:
            return base.or_from(over.link())
        result = Traced(None, {path: link for one in (base, over) for path, link in one.links.items() if path})
    else:
        return over
    return result.or_from(_origin(base, over))


def _origin(base: Traced, over: Traced) -> Link | None:
    """Of the two values' links, one that an edit can follow comes first."""
    return min(filter(None, (over.link(), base.link())), key=lambda link: not link.is_copy, default=None)


def _linked_keys(traced: Traced) -> list[str]:
    return [path[0] for path in traced.links if path and isinstance(path[0], str)]


def _name_of(item: Any) -> str | None:
    name = item.get("name") if isinstance(item, dict) else None
    return name if isinstance(name, str) else None
