"""Finds what is wrong with a user's entries, before any resource meets them."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import msgspec

from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.operated import is_quorum
from podplan._kube.objects.raw import value_at
from podplan._sources.operators.entry import Entry
from podplan._sources.operators.template import OVER_LISTS, REFERENCE, paths_in
from podplan._wording import listed

_Faults = Iterator[tuple[FieldPath, str]]
_KEYS = {"$if": ("then", "else"), "$each": ("make", "as"), "$with": ("make", "as"), **dict.fromkeys(OVER_LISTS, ())}
_MOST_LOOPS = 2
_NEEDED: tuple[FieldPath, ...] = (("name",), ("replicas",), ("parent", "name"), ("budget", "name"), ("budget", "spec"))


def faults_of(entries: Sequence[Entry], rules: Collection[str]) -> _Faults:
    """The paths start at the key `operators`."""
    for index, entry in enumerate(entries):
        yield from ((("operators", index, *path), cause) for path, cause in _of_entry(entry, rules))


def _of_entry(entry: Entry, rules: Collection[str]) -> _Faults:
    if "." not in entry.group or "/" in entry.group:
        yield ("group",), "expected a custom resource's API group without its version, such as example.com"
    if not (entry.kind.isascii() and entry.kind.isalnum()):
        yield ("kind",), "expected a kind, which has only letters and digits"
    if entry.kind in KINDS:
        yield ("kind",), f"podplan has its own model of a {entry.kind}"
    if not entry.selector:
        yield ("selector",), "needs a label that tells these pods from all others"
    if entry.each is not None and entry.part is None:
        yield ("each",), "needs `part`, which names each of the sets"
    if not isinstance(entry.quorum, dict | None) and not is_quorum(entry.quorum) and "${" not in str(entry.quorum):
        yield ("quorum",), "expected majority, or a number from 1 up"
    roots = {"metadata", "spec", *(["parent"] if entry.parent else [])}
    in_set = roots | ({"item"} if entry.each is not None else set())
    named = in_set | {"name"}
    written = msgspec.to_builtins(entry)
    for path in _NEEDED:
        if written[path[0]] is not None or len(path) == 1:
            yield from [(path, "needs a value")] if value_at(written, path) in (None, "") else ()
    yield from _of_condition(entry.when, ("when",), {"metadata", "spec"})
    for keys, known in (
        (("parent",), {"metadata", "spec"}),
        (("each",), roots),
        (("name", "part"), in_set),
        (("replicas", "selector", "pod", "disks", "settings", "quorum", "switchover"), named),
    ):
        for key in keys:
            yield from _of_template(written[key], (key,), known)
    if entry.budget:
        yield from _of_condition(entry.budget.when, ("budget", "when"), named | {"count"})
        for key in ("name", "spec"):
            yield from _of_template(written["budget"][key], ("budget", key), named | {"count"})
    yield from _of_condition(entry.choices, ("choices",), in_set)
    for key in ("unmodelled", "otherPods"):
        for index, one in enumerate(written[key]):
            yield from _of_condition([{one: 0} if isinstance(one, str) else one], (key, index), named)
    for index, remedy in enumerate(entry.fixes):
        yield from _of_condition(remedy.when, ("fixes", index, "when"), named)
        yield from _of_condition(remedy.changes, ("fixes", index, "set"), in_set)
        yield from _of_template(remedy.changes, ("fixes", index, "set"), named)
        for rule in (rule for rule in remedy.rules if rule not in rules):
            yield ("fixes", index, "rules"), f"there is no rule {rule!r}; see `podplan rules`"


def _of_template(template: Any, path: FieldPath, roots: set[str], loops: int = 0) -> _Faults:
    if isinstance(template, str):
        yield from _of_paths(REFERENCE.findall(template), path, roots)
        if "${" in REFERENCE.sub("", template):
            yield path, "a `${` is never closed"
    elif isinstance(template, list | tuple):
        for index, item in enumerate(template):
            yield from _of_template(item, (*path, index), roots, loops)
    elif isinstance(template, dict):
        if word := next((key for key in template if str(key).startswith("$")), None):
            yield from _of_word(word, template, path, roots, loops)
        for key, item in template.items():
            if word in ("$each", "$with") and key == "make":
                yield from _of_template(
                    item, (*path, key), roots | {str(template.get("as", "item"))}, loops + (word == "$each")
                )
            elif key != "$if":
                yield from _of_template(item, (*path, key), roots, loops)


def _of_word(word: str, template: dict[str, Any], path: FieldPath, roots: set[str], loops: int) -> _Faults:
    here, operand = (*path, word), template[word]
    if word not in _KEYS:
        yield here, f"unknown key; there are {listed(_KEYS, 9)}"
        return
    for key in template.keys() - {word, *_KEYS[word]}:
        yield (*path, key), f"unknown key beside {word}"
    if word == "$if":
        yield from _of_condition(operand, here, roots)
    elif word in OVER_LISTS:
        if not (isinstance(operand, list) and operand):
            yield here, "expected a list that is not empty"
    elif "make" not in template or not isinstance(template.get("as", ""), str):
        yield here, "needs `make`, and any `as` must be a plain word"
    elif word == "$each" and loops >= _MOST_LOOPS:
        yield here, f"more than {_MOST_LOOPS} of these lie within each other"


def _of_condition(condition: Any, path: FieldPath, roots: set[str]) -> _Faults:
    if all(isinstance(one, dict) for one in (condition if isinstance(condition, list) else [condition])):
        yield from _of_paths(list(map(str, paths_in(condition))), path, roots)
    else:
        yield path, "expected a mapping from paths to values, or a list of such mappings"


def _of_paths(references: list[str], path: FieldPath, roots: set[str]) -> _Faults:
    for reference in references:
        if reference.partition(".")[0] not in roots:
            yield path, f"the path {reference!r} must start with {listed(sorted(roots), 9, joiner='or')}"
