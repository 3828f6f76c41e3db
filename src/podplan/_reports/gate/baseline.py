"""The baseline: the findings that a project already has, so that only new ones fail."""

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
from podplan._results import Level, NotChecked, Report, Result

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
    return stored.findings


def write_baseline(path: Path, entries: Iterable[Entry]) -> None:
    """An entry a line, sorted, so that changes are easy to review and to merge."""
    lines = sorted(msgspec.json.format(msgspec.json.encode(entry), indent=0).decode() for entry in entries)
    findings = ",".join(f"\n    {line}" for line in lines)
    document = f'{{\n  "podplanBaseline": {_FORMAT_VERSION},\n  "findings": [{findings}\n  ]\n}}\n'
    write_atomically(path, document.encode())


def apply_baseline(report: Report, entries: Iterable[Entry], ownership: Ownership) -> Report:
    """Each entry accepts one finding that is no worse than it was."""
    unused = defaultdict(list)
    for entry in entries:
        unused[entry.key].append(entry)

    def excuse(found: Entry) -> str | None:
        keys = ((name, *found.key[1:]) for name in known_as(ownership, found.workload, found.rule))
        known = next((entry for key in keys for entry in unused[key] if entry.covers(found)), None)
        if known is None:
            return None
        unused[known.key].remove(known)
        return _ACCEPTED

    return suppress(report, lambda result: excuse(_of_result(result)), lambda gap: excuse(_of_gap(gap)))


def updated(
    entries: Iterable[Entry], report: Report, rules: Collection[str], workloads: Collection[str]
) -> list[Entry]:
    """The report's findings, and the old entries that it did not ask about or left undecided.

    `rules` and `workloads` are what was asked; no `workloads` means all.
    """
    undecided = {(result.workload, result.rule) for result in report.results if result.verdict == "unknown"}
    found = [_of_result(one) for one in report.results if one.verdict in _MILDEST_FIRST and not one.suppressed]
    found += map(_of_gap, report.not_checked)
    renewed = {entry.key for entry in found}
    # Only `check` knows all that is not checked: `audit` sees what the reader lists, and no more.
    asked = {*rules, NOT_CHECKED} if set(rules) == set(CHECK_RULES) else set(rules)

    def is_settled(entry: Entry) -> bool:
        in_scope = entry.rule in asked and (not workloads or entry.workload in workloads)
        return entry.key in renewed or (in_scope and (entry.workload, entry.rule) not in undecided)

    return [*(entry for entry in entries if not is_settled(entry)), *found]


def _of_result(result: Result) -> Entry:
    # An unknown verdict may be the worst one.
    verdict = next((known for known in _MILDEST_FIRST if known == result.verdict), _MILDEST_FIRST[-1])
    field = result.evidence[0].field if result.rule in AUDIT_RULES and result.evidence else ""
    # Without indices, the entry survives when a list is put in another order.
    field = re.sub(r"\[\d+\]", "", field)
    return Entry(workload=result.workload, rule=result.rule, level=result.level, verdict=verdict, field=field)


def _of_gap(gap: NotChecked) -> Entry:
    return Entry(workload=gap.object, rule=NOT_CHECKED, level="warning", verdict="always")
