"""Sorts the findings by how much the text and Markdown reports say about each."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from podplan._analyses.check.rules import QUESTIONS
from podplan._reports.summary import FindingGroup, Policy, findings, subject
from podplan._results import Report, Result
from podplan._wording import counted, listed

SEE_THE_REST = "--full shows every finding in full, and --workload ID those of one workload."
_FINDINGS_IN_FULL = 10
_MOST_NAMED = 6
_HARMLESS = ("fine", "degraded")


class Told(NamedTuple):
    finding: FindingGroup
    in_full: bool


class Sections(NamedTuple):
    told: list[Told]
    """The findings that are told one by one."""
    tables: list[list[Result]]
    """Findings of one rule and one cause that no edit removes, and that matter. Each takes a row."""
    lines: list[list[Result]]
    """Those of one rule that no edit removes, and that cost no availability. They share a line."""

    @property
    def is_shortened(self) -> bool:
        return bool(self.tables or self.lines or not all(one.in_full for one in self.told))


def sections(report: Report, policy: Policy) -> Sections:
    found = findings(report, policy)
    if policy.in_full:
        return Sections([Told(one, True) for one in found], [], [])
    alike: dict[tuple[bool, str, str | None], list[Result]] = defaultdict(list)
    for result, _ in found:
        if result.inherent and not result.fixes and result.level == "warning":
            is_minor = _costs_no_availability(result) and not policy.fails(result)
            alike[is_minor, result.rule, result.advice].append(result)
    lines = [some for (is_minor, *_), some in alike.items() if is_minor]
    tables = [some for (is_minor, *_), some in alike.items() if not is_minor and some[1:]]
    grouped = {id(result) for some in (*lines, *tables) for result in some}
    told: list[Told] = []
    in_full: set[tuple[str, str | None]] = set()
    for finding in (one for one in found if id(one.result) not in grouped):
        result = finding.result
        is_whole = len(in_full) < _FINDINGS_IN_FULL and (subject(result), result.related_to) not in in_full
        told.append(Told(finding, is_whole))
        in_full |= {(subject(result), result.rule)} if is_whole else set()
    return Sections(told, tables, lines)


def in_one_line(results: Sequence[Result]) -> str:
    names = listed(map(subject, results), _MOST_NAMED)
    return f"{names}: no service goes down, and no edit removes it. {results[0].advice}"


def table_title(results: Sequence[Result]) -> str:
    return f"{counted(len(results), 'workload')}, for one cause that no edit removes"


def gist(result: Result) -> str:
    """The first sentence of the message."""
    return result.message.partition(". ")[0].removesuffix(".") + "."


def _costs_no_availability(result: Result) -> bool:
    """A skew takes no replica down. What it does to an outage is another rule's finding."""
    return result.impact in _HARMLESS if result.impact else QUESTIONS[result.rule].about_skew
