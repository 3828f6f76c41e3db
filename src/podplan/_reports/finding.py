"""One finding in full: the cause, the lines that bring it about, where the pods are, how they got there, the fix."""

import re
from collections.abc import Sequence
from itertools import groupby

from podplan._analyses.catalogue import AUDIT_RULES
from podplan._reports.excerpt import draw_excerpt
from podplan._reports.page import Cell, Page, Style
from podplan._reports.picture import draw_picture
from podplan._reports.summary import fix_notes, how_often, needs_advice, place, same_cause_note, speaker, subject
from podplan._results import Fix, Result, TraceStep
from podplan._wording import counted, listed

_MOST_EXCERPTS = 4
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
_DEPLOY = "deploy"
_FIRST_ROWS = 7
_LAST_ROWS = 9
_SHORTEST_FOLD = 3
_STEPS_TOLD_IN_FULL = 8
# These actions follow from the others, so a long trace omits them. Placements and deletions decide a run.
_ROUTINE = frozenset(("scale-up", "scale-down", "create", "ready", "choose", "gone"))


def draw_finding(page: Page, result: Result, same_cause: Sequence[Result], *, brief: bool = False) -> None:
    page.gap()
    verdict = "" if result.rule in AUDIT_RULES else f": {how_often(result)}"
    page.line((f"{result.level}[{result.rule}]", result.level), " ", (subject(result), "bold"), verdict)
    for sentence in _SENTENCE_END.split(result.message):
        page.paragraph("  ", sentence)
    for premise in result.premises:
        page.paragraph(("  Premise: ", "bold"), premise)
    if same_cause:
        page.paragraph("  ", (same_cause_note(same_cause), "dim"))
    if not brief:
        draw_details(page, result)
    elif result.location:
        page.line(("  --> ", "accent"), place(result.location))
    if result.fixes:
        page.gap()
        draw_fix(page, result.fixes[0])
    if needs_advice(result):
        if not brief:
            page.gap()
        page.paragraph(("  What helps: ", "good"), result.advice or "")


def draw_details(page: Page, result: Result) -> None:
    for evidence in result.evidence[:_MOST_EXCERPTS]:
        draw_excerpt(page, evidence, result.workload)
    for evidence in result.evidence[_MOST_EXCERPTS:]:
        page.paragraph(("  --> ", "accent"), f"{place(evidence.location)}: {evidence.note}")
    if result.location and not result.evidence:
        page.line(("  --> ", "accent"), place(result.location))
    if result.end and (result.end.nodes or result.end.pods):
        _heading(page, "What the hard rules allow" if result.verdict == "unguarded" else "Where the pods end up")
        draw_picture(page, result.end, result.workload)
    # The steps of a deploy are shown only if it can also succeed, since then their order matters.
    only_deploy = all(step.stage == "deploy" for step in result.trace)
    if result.trace and not (only_deploy and result.verdict == "always"):
        _heading(page, "How they get there")
        _draw_steps(page, result.trace, spell_out_deploy=only_deploy)
    if result.scheduler_message:
        _heading(page, f"{speaker(result.scheduler_message)} says")
        page.paragraph("    ", result.scheduler_message)


def draw_fix(page: Page, fix: Fix) -> None:
    page.paragraph(("  Fix: ", "good"), (fix.summary, "bold"))
    for line in fix.diff.splitlines():
        if line.startswith(("+", "-")) and not line.startswith(("+++ ", "--- ")):
            style: Style = "good" if line[0] == "+" else "error"
            page.line("    ", (line, style))
    for label, text in fix_notes(fix):
        page.paragraph(f"    {label}: ", text)


def _heading(page: Page, title: str) -> None:
    page.gap()
    page.line("  ", (f"{title}:", "bold"))


def _draw_steps(page: Page, trace: tuple[TraceStep, ...], *, spell_out_deploy: bool) -> None:
    rows: list[list[Cell]] = []
    for stage, run in groupby(trace, key=lambda step: step.stage):
        steps = list(run)
        texts = [_deploy_summary(steps)] if stage == _DEPLOY and not spell_out_deploy else _folded(_decisive(steps))
        rows += [[(stage if position == 0 else "", "dim"), text] for position, text in enumerate(texts)]
    if len(rows) > _FIRST_ROWS + _LAST_ROWS + 1:
        left_out = counted(len(rows) - _FIRST_ROWS - _LAST_ROWS, "more step")
        rows[_FIRST_ROWS:-_LAST_ROWS] = [["", (f"... {left_out} (-o json and -o html have them all)", "dim")]]
    page.table(rows, indent=4)


def _decisive(steps: list[TraceStep]) -> list[TraceStep]:
    """The steps worth showing. A final `create` step is kept, because it makes the pod that finds no node."""
    routine = _ROUTINE if len(steps) > _STEPS_TOLD_IN_FULL else ("choose",)
    last = steps[-1] if steps[-1].action == "create" else None
    return [step for step in steps if step.action not in routine or step is last] or steps


def _deploy_summary(steps: list[TraceStep]) -> str:
    placed = [group for step in steps for group in step.pods if group.node is not None]
    pods = sum(group.count for group in placed)
    if pods <= 0:
        return steps[-1].text
    nodes = len({group.node for group in placed})
    return f"{counted(pods, 'pod')} {'is' if pods == 1 else 'are'} placed on {counted(nodes, 'node')}"


def _folded(steps: list[TraceStep]) -> list[str]:
    texts = []
    for _, run in groupby(
        steps,
        key=lambda step: (step.action, step.workload, max((group.revision for group in step.pods), default=step.text)),
    ):
        first, *rest = run
        if len(rest) + 1 < _SHORTEST_FOLD:
            texts += [step.text for step in (first, *rest)]
            continue
        places = [group.node for step in rest for group in step.pods if group.node and group.count > 0]
        nodes = dict.fromkeys(places or (step.node for step in rest if step.node))
        pods = sum(abs(group.count) for step in rest for group in step.pods if group.count < 0) or len(rest)
        texts.append(f"{first.text}, then {pods:,} more{f' on {listed(nodes)}' if nodes else ''}")
    return texts
