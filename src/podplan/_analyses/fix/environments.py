"""`fix` over all environments. A file that several of them read changes only if each is shown to bear the change."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace as with_options
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from podplan._analyses.check.check import CheckOptions
from podplan._analyses.environments import Deadline, joined_gaps, joined_notes, turns
from podplan._analyses.fix.draft import Draft, Originals
from podplan._analyses.fix.edit import Raw
from podplan._analyses.fix.plan import Planned, Waive, plan_fixes
from podplan._analyses.fix.result import Addressed, FixPlan, ForeignEdit
from podplan._analyses.fix.verifier import Verifier
from podplan._analyses.fix.writing.files import FileChange, write_all
from podplan._engine.budget import Budget, OutOfBudget
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.units import File, Unit

Entry = TypeVar("Entry", bound=Addressed | ForeignEdit)
_WORK_FOR_A_BYSTANDER = 200_000


def run_fix(
    environments: Sequence[Loaded],
    options: CheckOptions,
    waive: Waive,
    deadline: Deadline,
    *,
    write: bool = False,
    off_limits: Mapping[Path, str],
    unpicked: Callable[[], Sequence[Loaded]],
) -> FixPlan:
    """`unpicked` gives the environments that are not to be fixed. Raises InputError if a file cannot be written."""
    off_limits = dict(off_limits)
    planned: dict[str | None, Planned] = {}
    everyone: list[Originals] = []
    while True:
        for loaded, workloads, seconds in turns(environments, options.workloads, deadline):
            earlier = planned.get(loaded.environment)
            if earlier is None or any(change.path in off_limits for change in earlier.files):
                asked = with_options(options, workloads=workloads, budget_seconds=seconds)
                planned[loaded.environment] = plan_fixes(Originals(loaded, off_limits), asked, waive)
        files = {change.path: change for one in planned.values() for change in one.files}
        if files and not everyone:
            everyone = [Originals(loaded) for loaded in (*environments, *unpicked())]
        notes, disputed = _hear_bystanders(everyone, planned, options, deadline)
        if not disputed:
            break
        off_limits |= disputed
    if write:
        write_all(list(files.values()))
    plans = [one.plan for one in planned.values()]
    return FixPlan(
        fixed=_joined([plan.fixed for plan in plans]),
        remaining=_joined([plan.remaining for plan in plans]),
        diff="".join(change.difference().unified() for change in files.values()),
        patches=_joined([plan.patches for plan in plans]),
        written=tuple(change.source.file for change in files.values()) if write else (),
        assumptions=(*joined_notes(list(map(_name, planned)), [plan.assumptions for plan in plans]), *notes),
        not_checked=joined_gaps([plan.not_checked for plan in plans]),
    )


def _hear_bystanders(
    everyone: Sequence[Originals], planned: Mapping[str | None, Planned], options: CheckOptions, deadline: Deadline
) -> tuple[list[str], dict[Path, str]]:
    """Notes on the files that change for an environment which did not ask, and the files that must not change."""
    notes, disputed = list[str](), dict[Path, str]()
    for other in everyone if len(everyone) > 1 else ():
        environment = other.loaded.environment
        own = planned[environment].files if environment in planned else []
        texts = {change.path: change.text for change in own}
        changes = (change for one in planned.values() for change in one.files if change.path in other.readers.by_file)
        unasked = {change.path: change for change in changes if texts.get(change.path) != change.text}
        is_apart = unasked and texts.keys().isdisjoint(unasked)
        if is_apart and _bears(other, list(unasked.values()), own, options, deadline):
            files = (change.source.file for change in unasked.values())
            notes += [f"{file} also serves {_name(environment)}, where the edit makes nothing worse." for file in files]
        else:
            why = f"also serves {_name(environment)}, for which the same edit is not verified"
            disputed |= dict.fromkeys(unasked, why)
    return notes, disputed


def _bears(
    other: Originals, unasked: list[FileChange], own: list[FileChange], options: CheckOptions, deadline: Deadline
) -> bool:
    """Whether edits to plain manifests make no verdict of this environment worse than its own fixes leave it."""
    before, after = (_with_edits(other, changes) for changes in (own, [*own, *unasked]))
    if before is None or after is None:
        return False
    with suppress(OutOfBudget):
        verifier = Verifier(before, options, Budget(_WORK_FOR_A_BYSTANDER, deadline.end), ())
        edited = [one for one in verifier.before.workloads if before.raw(one) != after.raw(one)]
        setbacks = verifier.setbacks(verifier.verdicts(after), edited or verifier.before.workloads, moves_pods=True)
        return all(one.before is None and not one.finding.is_error for one in setbacks)
    return False


def _with_edits(originals: Originals, changes: list[FileChange]) -> Draft | None:
    """The environment with these changes, or None unless each is to a modelled object that it reads unrendered."""
    edited: dict[str, Raw] = {}
    for change in changes:
        units = originals.readers.by_file.get(change.path, [])
        for source, raw in change.edits:
            targets = [target for unit in units for target in _alike(originals, unit, source.raw)]
            if not (targets and all(isinstance(unit, File) for unit in units)):
                return None
            edited |= dict.fromkeys(targets, raw)
    return Draft(originals, edited)


def _alike(originals: Originals, unit: Unit, raw: Raw) -> Iterator[str]:
    return (target for target in originals.targets_in(unit).values() if originals.source(target).raw == raw)


def _joined(each: Sequence[Sequence[Entry]]) -> tuple[Entry, ...]:
    """What all the environments have alike is listed once, with no environment."""
    if len(each) == 1:
        return tuple(each[0])
    bare = [[replace(one, environment=None) for one in some] for some in each]
    shared: list[Entry] = [one for one in bare[0] if all(one in some for some in bare)]
    return (*shared, *(one for some in each for one in some if replace(one, environment=None) not in shared))


def _name(environment: str | None) -> str:
    return environment or "the rest"
