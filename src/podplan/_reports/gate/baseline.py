"""The baseline: the findings that a project already has, so that only new ones fail."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Literal, get_args

import msgspec

from podplan._analyses.catalogue import AUDIT_RULES, CHECK_RULES
from podplan._atomic import write_atomically
from podplan._kube.ownership import Ownership
from podplan._reports.gate.stored import Stored, read_stored
from podplan._reports.gate.waivers import NOT_CHECKED, known_as, suppress
from podplan._reports.summary import environment_key
from podplan._results import Level, Location, NotChecked, Report, Result
from podplan._sources.manifests.files import RENDERED
from podplan._sources.manifests.loose import relative

_FORMAT_VERSION = 1
_ACCEPTED = "in the baseline"
_Known = Literal["unguarded", "possible", "always"]
_MILDEST_FIRST: tuple[_Known, ...] = get_args(_Known)


class Entry(Stored, frozen=True, kw_only=True, omit_defaults=True):
    """Holds no file, line or wording, so it outlasts edits that leave the finding as it is."""

    workload: str
    rule: str
    level: Level
    verdict: _Known
    field: str = ""
    """Tells apart the hits of one audit rule on one workload."""
    environment: str = ""
    """An entry that names none holds in each. In the file, a path starts at the file's folder."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.workload, self.rule, self.field

    def covers(self, other: "Entry") -> bool:
        no_worse = _MILDEST_FIRST.index(other.verdict) <= _MILDEST_FIRST.index(self.verdict)
        return no_worse and other.level in (self.level, "warning")


class _File(Stored, frozen=True, kw_only=True):
    podplan_baseline: int
    findings: tuple[Entry, ...] = ()


def read_baseline(path: Path) -> tuple[Entry, ...]:
    stored, _ = read_stored(path, _File, what="baseline", version_key="podplanBaseline", newest=_FORMAT_VERSION)
    return tuple(_moved(entry, path.parent, Path()) for entry in stored.findings)


def write_baseline(path: Path, entries: Iterable[Entry]) -> None:
    """An entry a line, sorted, so that changes are easy to review and to merge."""
    moved = (_moved(entry, Path(), path.parent) for entry in entries)
    lines = sorted(msgspec.json.format(msgspec.json.encode(entry), indent=0).decode() for entry in moved)
    findings = ",".join(f"\n    {line}" for line in lines)
    document = f'{{\n  "podplanBaseline": {_FORMAT_VERSION},\n  "findings": [{findings}\n  ]\n}}\n'
    write_atomically(path, document.encode())


def apply_baseline(report: Report, entries: Iterable[Entry], ownership: Ownership) -> Report:
    """Each entry accepts one finding that is no worse than it was."""
    unused = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: not entry.environment):
        unused[entry.key].append(entry)

    def excuse(found: Entry, location: Location | None = None) -> str | None:
        keys = ((name, *found.key[1:]) for name in known_as(ownership, found.workload, found.rule))
        here = (entry for key in keys for entry in unused[key] if _applies(entry, found, location))
        known = next((entry for entry in here if entry.covers(found)), None)
        if known is None:
            return None
        unused[known.key].remove(known)
        return _ACCEPTED

    return suppress(
        report, lambda result: excuse(_of_result(result), result.location), lambda gap: excuse(_of_gap(gap))
    )


def updated(
    entries: Iterable[Entry],
    report: Report,
    rules: Collection[str],
    workloads: Collection[str],
    *,
    picked: bool = False,
) -> list[Entry]:
    """The report's findings, and the old entries that it did not ask about or left undecided.

    `rules` and `workloads` are what was asked; no `workloads` means all. `picked` says that `--environment` left
    some environments out.
    """
    unknown = [_of_result(result) for result in report.results if result.verdict == "unknown"]
    undecided = {(one.workload, one.rule, name) for one in unknown for name in ("", one.environment)}
    undecided_everywhere = {(one.workload, one.rule) for one in unknown if not one.environment}
    names = (*report.environments, *(one.environment for one in report.results))
    checked = {environment_key(name) for name in names if name}
    found = [_of_result(one) for one in report.results if one.verdict in _MILDEST_FIRST and not one.suppressed]
    found += map(_of_gap, report.not_checked)
    renewed = {(entry.key, entry.environment) for entry in found}
    # Only `check` knows all that is not checked: `audit` sees what the reader lists, and no more.
    asked = {*rules, NOT_CHECKED} if set(rules) == set(CHECK_RULES) else set(rules)

    def is_settled(entry: Entry) -> bool:
        in_scope = entry.rule in asked and (not workloads or entry.workload in workloads)
        in_scope &= not picked or entry.environment in checked
        is_open = (*entry.key[:2], entry.environment) in undecided or entry.key[:2] in undecided_everywhere
        return (entry.key, entry.environment) in renewed or (in_scope and not is_open)

    return [*(entry for entry in entries if not is_settled(entry)), *found]


def _applies(entry: Entry, found: Entry, location: Location | None) -> bool:
    """An environment's entry also holds where that folder is checked alone, and so is called nothing."""
    if entry.environment in ("", found.environment):
        return True
    file = location.file.removesuffix(RENDERED) if location and not found.environment else ""
    return bool(file) and Path(environment_key(file)).is_relative_to(entry.environment)


def _moved(entry: Entry, start: Path, to: Path) -> Entry:
    """The entry with its environment, if that is a path from `start`, as one from `to`."""
    name = entry.environment
    if not name or ("/" not in name and not os.path.lexists(start / name)):
        return entry
    return msgspec.structs.replace(entry, environment=relative(start / name, to).as_posix())


def _of_result(result: Result) -> Entry:
    # An unknown verdict may be the worst one.
    verdict = next((known for known in _MILDEST_FIRST if known == result.verdict), _MILDEST_FIRST[-1])
    field = result.evidence[0].field if result.rule in AUDIT_RULES and result.evidence else ""
    # Without indices, the entry survives when a list is put in another order.
    field = re.sub(r"\[\d+\]", "", field)
    return Entry(
        workload=result.workload,
        rule=result.rule,
        level=result.level,
        verdict=verdict,
        field=field,
        environment=environment_key(result.environment),
    )


def _of_gap(gap: NotChecked) -> Entry:
    return Entry(
        workload=gap.object,
        rule=NOT_CHECKED,
        level="warning",
        verdict="always",
        environment=environment_key(gap.environment),
    )
