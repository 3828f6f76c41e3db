"""Edits for the pods of an operator's resource. They go to the resource, and only where it has a field for them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from podplan._analyses.fix.edit import Edit, Loss
from podplan._analyses.fix.target import Target
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.raw import value_at
from podplan._sources.operators.expansion import Expansion
from podplan._sources.operators.traced import Derived, Link

_LOSSES = {
    "freedom": Loss.FREEDOM,
    "pace": Loss.PACE,
    "money": Loss.MONEY,
    "uptime": Loss.UPTIME,
    "strictness": Loss.STRICTNESS,
    "guarantee": Loss.THE_GUARANTEE,
}


def in_resources(target: Target, expansion: Expansion, edits: Iterable[Edit]) -> Iterator[Edit]:
    """The entry's own remedies, and each of `edits` in a form that would last. `expansion` is the draft's."""
    if asked := expansion.sets.get(target.workload.id):
        for remedy in asked.entry.fixes:
            if target.question.rule.name in remedy.rules and asked.scope.holds(remedy.when):
                edit = Edit(
                    target="", changes={}, summary=remedy.summary, loss=_LOSSES[remedy.gives_up], cost=remedy.cost
                )
                changes = [
                    (asked.scope.find(path).link(), asked.scope.fill(value).value)
                    for path, value in remedy.changes.items()
                ]
                yield from _redirected(expansion, edit, changes)
    for edit in edits:
        source = expansion.manifests.sources.get(edit.target)
        if isinstance(source, Derived):
            changes = [(source.traced.link(path), value) for path, value in edit.changes.items()]
            yield from (one for one in _redirected(expansion, edit, changes) if _has_its_effect(target, one, edit))
        elif not (asked and _is_the_operators(target, edit.target)):
            yield edit


def _is_the_operators(target: Target, edited: str) -> bool:
    obj = target.draft.originals.objects.get(edited)
    return edited == target.workload.id or obj is None or obj.metadata.controller is not None


def _redirected(expansion: Expansion, edit: Edit, changes: list[tuple[Link | None, Any]]) -> Iterator[Edit]:
    """The edit as one of a resource, if all its changes are to fields of one manifest."""
    for resource in expansion.manifest_resources.values():
        written: dict[FieldPath, Any] = {
            link.path: value for link, value in changes if link and link.is_copy and link.source is resource.source
        }
        if len(written) == len(changes):
            yield replace(edit, target=resource.key, changes=written)


def _has_its_effect(target: Target, edit: Edit, meant: Edit) -> bool:
    """An operator may merge a field with defaults of its own, or take the field in place of them."""
    draft = target.draft.after(edit)
    if draft is None:
        return False
    old, new = target.draft.raw(meant.target), draft.raw(meant.target)
    return all(
        value_at(new, path) != value_at(old, path)
        if value is None and value_at(old, path)
        else value_at(new, path) == value
        for path, value in meant.changes.items()
    )
