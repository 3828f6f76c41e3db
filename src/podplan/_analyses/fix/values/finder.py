"""Turns edits to a chart's objects into values, and finds all that those values change."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import msgspec

from podplan._analyses.fix.draft import Draft
from podplan._analyses.fix.edit import Edit, Raw
from podplan._analyses.fix.merging import carried_over, operations
from podplan._analyses.fix.renders import Identity, is_same
from podplan._analyses.fix.values.descheduler import policy_guesses, profiles_in
from podplan._analyses.fix.values.settings import with_values
from podplan._errors import InputError
from podplan._kube.apiserver.immutable import update_faults
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.raw import value_at, without_nulls
from podplan._sources.manifests.loose import merged
from podplan._sources.manifests.units import Release

_LEAVE_PODS_BE = ("strategy", "updateStrategy", "minAvailable", "maxUnavailable")


@dataclass(frozen=True)
class ByValues:
    """Values that make some edits, and what else they do."""

    values: Raw
    draft: Draft
    others: tuple[str, ...]
    """The modelled objects that change too."""
    unmodelled: tuple[str, ...]
    moves_pods: bool


class ValueFinder:
    """Looks for the values that lead from `start` to `meant`, which has the edits made."""

    def __init__(self, start: Draft, meant: Draft, edits: Sequence[Edit]) -> None:
        self._start, self._meant = start, meant
        self._paths: dict[str, list[FieldPath]] = {}
        for edit in edits:
            self._paths.setdefault(edit.target, []).extend(edit.changes)
        originals = start.originals
        units = {originals.source(one).unit if originals.is_in_manifests(one) else None for one in self._paths}
        self.release = unit if len(units) == 1 and isinstance(unit := units.pop(), Release) else None
        """The release of the edited objects, if they all come from one."""

    def guesses(self) -> list[Raw]:
        if self.release is None:
            return []
        from podplan._analyses.fix.values.guesses import guesses

        start, originals = self._start, self._start.originals
        catalogue, values = originals.catalogue(self.release), start.values.get(self.release, {})
        if originals.policy in self._paths:
            return list(policy_guesses(merged(catalogue.values, values), start, self._meant))
        each = (
            guesses(catalogue, originals.source(target), values, start.raw(target), self._meant.raw(target), paths)
            for target, paths in self._paths.items()
        )
        return [reduce(merged, together) for together in zip(*each, strict=False)]

    def tried(self, guess: Raw) -> ByValues | None:
        """Renders the guess. Gives None unless it makes the edits, and the API server would take the result."""
        start, release, originals = self._start, self.release, self._start.originals
        assert release is not None
        earlier = start.values.get(release, {})
        values = merged(earlier, guess)
        targets = originals.targets_in(release)
        expected = {one: self._meant.raw(target) for one, target in targets.items() if target in self._meant.edited}
        effect = originals.renders.effect(release, with_values(release, values), expected)
        if effect is None:
            return None
        rendered, edited = dict(start.rendered), {}
        for identity, target in targets.items():
            was, now = start.as_rendered(target), effect.get(identity, originals.source(target).raw)
            if not is_same(was, now):
                rendered[target], edited[target] = now, carried_over(start.raw(target), was, now)
        draft = Draft(originals, {**start.edited, **edited}, {**start.values, release: values}, rendered)
        if not (self._makes_the_edits(draft) and all(self._is_accepted(draft, target) for target in edited)):
            return None
        changes = (operations(without_nulls(start.raw(one)), without_nulls(raw)) for one, raw in edited.items())
        return ByValues(
            guess,
            draft,
            others=tuple(target for target in edited if target not in self._paths),
            unmodelled=tuple(_named(identity) for identity in effect if identity not in targets),
            moves_pods=any(path[1:2] and path[1] not in _LEAVE_PODS_BE for each in changes for _, path, _ in each),
        )

    def _makes_the_edits(self, draft: Draft) -> bool:
        """A chart may word a new rule in its own way, such as with another weight. All else must be as meant."""
        for target, paths in self._paths.items():
            if target == draft.originals.policy:
                return profiles_in(draft) == profiles_in(self._meant)
            old, meant, got = (without_nulls(one.raw(target)) for one in (self._start, self._meant, draft))
            for path in paths:
                wanted, found = value_at(meant, path), value_at(got, path)
                is_reworded = isinstance(wanted, dict) and isinstance(found, dict) and found != value_at(old, path)
                if found != wanted and not is_reworded:
                    return False
        return True

    def _is_accepted(self, draft: Draft, target: str) -> bool:
        if target == draft.originals.policy:
            return True
        try:
            old, new = self._start.object(target), draft.object(target)
        except InputError:
            return False
        is_frozen = getattr(old, "is_immutable", False)
        refused = not is_frozen and any(update_faults(old.kind, *map(msgspec.to_builtins, (old, new))))
        return not refused and self._start.accepts(target, draft.raw(target))


def _named(identity: Identity) -> str:
    return f"{identity.kind}/{identity.name}"
