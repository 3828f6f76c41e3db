"""Sorts the findings by how much the text and Markdown reports say about each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from podplan._analyses.check.rules import QUESTIONS
from podplan._reports.summary import FindingGroup, Policy, findings, place, subject
from podplan._results import Report, Result
from podplan._wording import counted, listed

SEE_THE_REST = "--full shows every finding in full, and --workload ID those of one workload."
_FINDINGS_IN_FULL = 10
_MOST_NAMED = 6
_MANY = 3
_HARMLESS = ("fine", "degraded")
_AT_WORST = {"down": " At worst, its service goes down.", "quorum-lost": " At worst, it loses its quorum."}


class Told(NamedTuple):
    finding: FindingGroup
    in_full: bool
    others: Sequence[Result] = ()
    """Other workloads' findings of the same rule, which have no fix and for which the same helps."""


class Sections(NamedTuple):
    told: list[Told]
    """The findings that are told one by one."""
    tables: list[list[Result]]
    """Findings of one rule and one cause that no edit removes, and that matter. Each takes a row."""
    lines: list[list[Result]]
    """Those of one rule that no edit removes, and that cost no availability. They share a line."""

    @property
    def is_shortened(self) -> bool:
        return bool(self.tables or self.lines or any(one.others or not one.in_full for one in self.told))


def sections(report: Report, policy: Policy) -> Sections:
    found = findings(report, policy)
    if policy.in_full:
        return Sections([Told(one, True) for one in found], [], [])
    alike: dict[tuple[bool, str, str | None], list[Result]] = defaultdict(list)
    for result, _ in found:
        if result.inherent and not result.fixes and result.level == "warning":
            alike[_is_minor(result, policy), result.rule, result.advice].append(result)
    lines = [some for (is_minor, *_), some in alike.items() if is_minor]
    tables = [some for (is_minor, *_), some in alike.items() if not is_minor and some[1:]]
    grouped = {id(result) for some in (*lines, *tables) for result in some}
    return Sections(list(_told([one for one in found if id(one.result) not in grouped])), tables, lines)


def _told(found: list[FindingGroup]) -> Iterator[Told]:
    """A lack of room that many findings share is told in full once, and so is a rule whose findings repeat."""
    repeats = _repeats([one.result for one in found])
    listed_below = {id(result) for others in repeats.values() for result in others}
    lacks = Counter(one.result.lacks for one in found if one.result.lacks)
    in_full: set[tuple[str, str | None]] = set()
    stories: set[object] = set()
    for finding in (one for one in found if id(one.result) not in listed_below):
        result, others = finding.result, repeats.get(id(finding.result), [])
        story = result.lacks if lacks[result.lacks] >= _MANY else result.rule if others else id(result)
        is_new = story not in stories and (subject(result), result.related_to) not in in_full
        is_whole = is_new and len(in_full) < _FINDINGS_IN_FULL
        if is_whole:
            in_full.add((subject(result), result.rule))
            stories.add(story)
        yield Told(finding, is_whole, others)


def _repeats(results: list[Result]) -> dict[int, list[Result]]:
    """By the id of a finding, the later ones that repeat it. An error repeats another only in a lack of room."""
    alike: dict[tuple[object, ...], list[Result]] = defaultdict(list)
    for result in results:
        if result.advice and not result.fixes and (result.lacks or result.level == "warning"):
            alike[result.level, result.rule, result.advice].append(result)
    return {id(some[0]): some[1:] for some in alike.values() if len(some) >= _MANY}


def undecided(results: Iterable[Result]) -> list[list[Result]]:
    """The `unknown` results. Many that were cut short alike are one group, and any other is alone."""
    alike: dict[object, list[Result]] = defaultdict(list)
    for result in (one for one in results if one.verdict == "unknown"):
        alike[result.message if result.out_of_time else id(result)].append(result)
    return [group for some in alike.values() for group in ([some] if len(some) >= _MANY else ([one] for one in some))]


def undecided_title(results: Sequence[Result]) -> str:
    names = list(dict.fromkeys(map(subject, results)))
    return f"{counted(len(results), 'check')} of {listed(names, _MOST_NAMED)}"


def others_title(others: Sequence[Result]) -> str:
    return f"The same helps {counted(len(others), 'more workload')} with {others[0].rule}"


def other_rows(others: Sequence[Result], policy: Policy) -> list[str]:
    """A row for each finding that takes a service down or fails the command, and one for all the rest."""
    rows = [row(one) + _AT_WORST.get(one.impact or "", "") for one in others if not _is_minor(one, policy)]
    if minor := [subject(one) for one in others if _is_minor(one, policy)]:
        rows.append(listed(minor, _MOST_NAMED))
    return rows


def in_one_line(results: Sequence[Result]) -> str:
    names = listed(map(subject, results), _MOST_NAMED)
    return f"{names}: no service goes down, and no edit removes it. {results[0].advice}"


def table_title(results: Sequence[Result]) -> str:
    return f"{counted(len(results), 'workload')}, for one cause that no edit removes"


def row(result: Result) -> str:
    """The workload, its line, and the first sentence of the message."""
    where = f" ({place(result.location)})" if result.location else ""
    return f"{subject(result)}{where}: {result.message.partition('. ')[0].removesuffix('.')}."


def _is_minor(result: Result, policy: Policy) -> bool:
    """Whether it costs no availability and passes. What a skew does to an outage is another rule's finding."""
    is_harmless = result.impact in _HARMLESS if result.impact else QUESTIONS[result.rule].about_skew
    return is_harmless and not policy.fails(result)
