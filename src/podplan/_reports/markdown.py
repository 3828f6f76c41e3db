"""A report or a plan as Markdown, for a pull request's comment or a job's summary. The worst comes first."""

from collections.abc import Iterable, Iterator, Sequence

from podplan._analyses.catalogue import AUDIT_RULES
from podplan._reports.brevity import (
    SEE_THE_REST,
    Told,
    in_one_line,
    other_rows,
    others_title,
    row,
    sections,
    table_title,
    undecided,
    undecided_title,
)
from podplan._reports.finding import draw_details
from podplan._reports.markup import block, code, code_line, folded, prose
from podplan._reports.page import Page
from podplan._reports.plan_summary import (
    SIGNS,
    ChangeGroup,
    change_groups,
    gated,
    mended,
    old_gaps,
    plan_tally,
    still_failing,
    weakened,
)
from podplan._reports.summary import (
    Policy,
    fix_notes,
    how_often,
    needs_advice,
    outcome,
    place,
    same_cause_note,
    subject,
    tally,
)
from podplan._results import ONLY_SCORES, Plan, Report, Result

_MOST_BYTES = 65_000
"""GitHub takes 65,536 characters in a comment. Counting bytes is safe however it counts those."""
_BYTES_FOR_CHANGES, _BYTES_FOR_A_LIST = 10_000, 3_500
_MOST_DETAILS = 12


def render(report: Report, policy: Policy) -> str:
    judged = gated(report)
    word = outcome(judged, policy)
    opening = [f"## podplan{' plan' * isinstance(report, Plan)}: {word}"]
    unknown = undecided(one for one in judged.results if one.suppressed is None)
    shown = sections(judged, policy)
    closing = [part for results in shown.tables for part in _table(results)]
    closing += _section("No remedy, and no outage", (f"{some[0].rule}: {in_one_line(some)}" for some in shown.lines))
    closing += [prose(SEE_THE_REST)] if shown.is_shortened else []
    closing += _section("Undecided", map(_undecided, unknown))
    closing += _section("Not checked", (f"{subject(gap)}: {gap.why}" for gap in judged.not_checked))
    if isinstance(report, Plan):
        opening += _changes(report)
        closing += _section("Mended", mended(report))
        closing += _section("No longer proved", weakened(report))
        closing += _section("Already failing at the base", still_failing(report), is_folded=True)
        notes, last = [*report.assumptions, *filter(None, [old_gaps(report)])], plan_tally(report, policy)
    else:
        closing += _section("Safe only if", _premises(report.results), is_folded=True)
        notes, last = list(report.assumptions), tally(report, policy)
    closing += [*_section("Assumed", notes, is_folded=True), f"**{word}:** {prose(last)}"]
    room = _MOST_BYTES - sum(map(_size, (*opening, *closing)))
    return "\n\n".join([*opening, *_findings(shown.told, policy, room), *closing]) + "\n"


def _undecided(results: Sequence[Result]) -> str:
    first = results[0]
    return f"{undecided_title(results) if results[1:] else f'{first.rule} of {subject(first)}'}: {first.message}"


def _changes(plan: Plan) -> list[str]:
    entries = ["\n".join(map(code_line, _lines_of(group))) for group in change_groups(plan)]
    if not entries:
        return []
    shown = _fitting(entries, _BYTES_FOR_CHANGES)
    body = block("\n".join(shown), "diff", most_lines=_BYTES_FOR_CHANGES)
    return [f"Changes from {code(plan.base)}:", body, *_more(len(entries) - len(shown), "changes")]


def _lines_of(group: ChangeGroup) -> Iterator[str]:
    action, title, details = group
    # In a diff, it is `!` that marks a changed line.
    yield f"{'!' if action == 'change' else SIGNS[action]} {title}"
    yield from (f"    {one}" for one in details[:_MOST_DETAILS])
    if details[_MOST_DETAILS:]:
        yield f"    ... and {len(details) - _MOST_DETAILS:,} more"


def _table(results: Sequence[Result]) -> list[str]:
    title = f"Warning: {results[0].rule} of {table_title(results)}"
    return [*_section(title, map(row, results)), _advice(results[0])]


def _findings(told: Sequence[Told], policy: Policy, room: int) -> list[str]:
    """Those that are told in full take up to two thirds of the room, and the others a line each."""
    told = sorted(told, key=lambda one: not one.in_full)
    full = _fitting((_in_full(one, policy) for one in told if one.in_full), room * 2 // 3)
    lines = (_in_a_line(one, policy) for one in told[len(full) :])
    brief = _fitting(lines, room - sum(map(_size, full)) - 200)
    rest = ["### More findings", "\n".join(brief)] if brief else []
    left_out = sum(1 + len(one.others) for one in told[len(full) + len(brief) :])
    return [*full, *rest, *_more(left_out, "findings")]


def _in_a_line(told: Told, policy: Policy) -> str:
    result = told.finding.result
    parts = [f"- {_title(result)}.", prose(result.message)]
    parts += [f"**Fix:** {prose(one.summary)}" for one in result.fixes[:1]]
    parts += [_advice(result)] if needs_advice(result) else []
    return " ".join(parts) + (f" {_others(told.others, policy, indent='  ')}" if told.others else "")


def _advice(result: Result) -> str:
    return f"**What helps:** {prose(result.advice or '')}"


def _others(others: Sequence[Result], policy: Policy, indent: str = "") -> str:
    rows = [f"{indent}- {prose(text)}" for text in other_rows(others, policy)]
    shown = _fitting(rows, _BYTES_FOR_A_LIST)
    more = (f"{indent}- {text}" for text in _more(len(rows) - len(shown), "rows"))
    return "\n".join([f"{prose(others_title(others))}:", *shown, *more])


def _in_full(told: Told, policy: Policy) -> str:
    result, same_cause = told.finding
    sentences = [result.message, *(f"Premise: {one}" for one in result.premises)]
    sentences += [same_cause_note(same_cause)] if same_cause else []
    where = code(place(result.location)) if result.location else "Cause"
    parts = [f"### {_title(result)}", f"{where}: {prose(' '.join(sentences))}"]
    for fix in result.fixes[:1]:
        parts += [f"**Fix:** {prose(fix.summary)}", *([block(fix.diff, "diff")] if fix.diff else [])]
        parts += ["\n".join(f"- {label}: {prose(text)}" for label, text in fix_notes(fix))]
    parts += [_advice(result)] if needs_advice(result) else []
    parts += [_others(told.others, policy)] if told.others else []
    if result.evidence or result.end or result.trace:
        page = Page(width=120)
        draw_details(page, result)
        parts.append(folded("How it comes about", block(page.text(), most_lines=90)))
    return "\n\n".join(filter(None, parts))


def _title(result: Result) -> str:
    verdict = "" if result.rule in AUDIT_RULES else f": {how_often(result)}"
    where = f" in {code(result.environment)}" if result.environment else ""
    return f"{result.level.capitalize()}: {result.rule} of {code(result.workload)}{where}{verdict}"


def _premises(results: Iterable[Result]) -> Iterable[str]:
    resting = (one for one in results if one.verdict == "unguarded" and one.suppressed is None)
    return dict.fromkeys(premise for one in resting for premise in one.premises if premise != ONLY_SCORES)


def _section(title: str, items: Iterable[str], *, is_folded: bool = False) -> list[str]:
    lines = [f"- {prose(item)}" for item in items]
    shown = _fitting(lines, _BYTES_FOR_A_LIST)
    body = "\n\n".join(filter(None, ["\n".join(shown), *_more(len(lines) - len(shown), "entries")]))
    if not lines:
        return []
    return [folded(f"{title} ({len(lines):,})", body)] if is_folded else [f"### {title}", body]


def _fitting(parts: Iterable[str], room: int) -> list[str]:
    kept = []
    for part in parts:
        room -= _size(part)
        if room < 0:
            break
        kept.append(part)
    return kept


def _more(count: int, what: str) -> list[str]:
    return [f"Left out for lack of room: {count:,} of the {what}. `-o json` has them all."] if count else []


def _size(part: str) -> int:
    return len(part.encode(errors="backslashreplace")) + 2
